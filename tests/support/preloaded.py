"""What every forked command has in memory before it starts."""

import gc

import maxset
import maxset_consumer.worker.app  # noqa: F401
from maxset_consumer import cli

cli.build()
maxset.warm_up()
gc.freeze()  # or each fork's first full collection would copy all of this
