"""What every worker of the harness has in memory before it is forked."""

import maxset
import maxset_consumer.worker.app  # noqa: F401
from maxset_consumer import cli
from maxset_consumer.kafka.transaction import Transactions
from maxset_topics.records import Extractor

__all__ = ["Extractor", "Transactions", "cli"]

cli.build()
maxset.warm_up()
