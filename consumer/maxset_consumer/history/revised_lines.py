"""Turns versions of lines into versions of baskets, and holds a basket's lines only until its last change."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from maxset_consumer.history.id_table import IdTable
from maxset_consumer.history.spool import Spool
from maxset_consumer.pipeline.line_rows import LineRows
from maxset_topics.batch import Batch, Effect

_SPARE_LINES = 1 << 16


def revised_baskets(lines: Iterable[Batch]) -> Iterator[Batch]:
    """There must be no truncate. The baskets that a batch touches get the greatest of its stamps."""
    last_of_line, last_of_basket = IdTable(), IdTable()  # the number of the last batch that names each
    with closing(Spool()) as spool:
        for number, batch in enumerate(lines):
            assert batch.row_ids is not None and batch.ids is not None and batch.effects is not None
            last_of_line.set(batch.row_ids.take(batch.effects < Effect.CANCEL), number)
            last_of_basket.set(batch.ids, number)
            spool.put(0, batch)
        rows, kept = LineRows(), 0
        for number, batch in enumerate(spool.take(0)):
            baskets, _ = rows.apply(batch)
            if baskets:
                stamps = None if batch.stamps is None else np.full(len(baskets), batch.stamps.max())
                yield replace(baskets, stamps=stamps)
            if len(rows) > 2 * kept + _SPARE_LINES:
                held = rows.contents()
                assert held.row_ids is not None and held.ids is not None
                changes = np.maximum(last_of_line.get(held.row_ids), last_of_basket.get(held.ids)) > number
                rows.keep(held, np.isin(held.ids.items, held.ids.items[changes]))
                kept = len(rows)
