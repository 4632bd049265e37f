"""Fills in the items that an update left out, however long ago the version that has them was."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int64s
from maxset_consumer.history.id_table import UNSET, IdTable
from maxset_consumer.history.spool import Spool
from maxset_consumer.pipeline.retained import RetainedWindow
from maxset_consumer.pipeline.revisions import SameTopic, all_one_topic, lacking_items
from maxset_consumer.plan import WindowPlan
from maxset_consumer.settings.mining import Extent
from maxset_topics.batch import Batch, Effect

LACKS_ITEMS = "its items are unchanged and were left out, and no earlier version that counts has them"


def with_items(
    versions: Iterable[Batch], reject: Callable[[Int64s], None], same_topic: SameTopic = all_one_topic
) -> Iterator[Batch]:
    """A version for which there are none becomes a removal, and `reject` hears its origin.

    A first pass learns which ids ever have a placeholder, so that only their items need be held.
    """
    needy, held = IdTable(), RetainedWindow(WindowPlan(Extent(), has_ids=True), same_topic=same_topic)
    with closing(Spool()) as spool:
        for batch in filter(None, versions):
            assert batch.row_ids is not None
            needy.set(batch.row_ids.take(batch.effects == Effect.PUT_KEEPING_ITEMS), 0)
            spool.put(0, batch)
        for batch in spool.take(0):
            assert batch.row_ids is not None and batch.effects is not None
            is_needy = (needy.get(batch.row_ids) != UNSET) & (batch.effects <= Effect.REMOVE)
            if len(rows := np.flatnonzero(is_needy | (batch.effects == Effect.TRUNCATE))):
                given = replace(batch, times=None, groups=None).take(rows)
                applied = held.add(given, 0)
                if (lacking := lacking_items(given, applied)).any():
                    reject(given.origins[lacking])
                batch = _with_rows(batch, rows, applied)
            yield batch


def _with_rows(batch: Batch, rows: Int64s, applied: Batch) -> Batch:
    assert batch.effects is not None and applied.effects is not None
    chosen = np.arange(len(batch))
    chosen[rows] = len(batch) + np.arange(len(rows))
    return replace(
        batch,
        baskets=Baskets.concat([batch.baskets, applied.baskets]).take(chosen),
        effects=np.append(batch.effects, applied.effects).take(chosen),
    )
