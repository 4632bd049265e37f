"""What a window held at one moment."""

from typing import NamedTuple

import numpy as np

from maxset.columns import Flags, Int32s, Int64s, Rows, ragged
from maxset.columns.interner import Strings
from maxset.store.live import LiveEntries
from maxset.store.max_set import Table


class Contents(NamedTuple):
    table: Table
    live: LiveEntries
    arrived: int  # baskets that ever entered the window
    size: int | None
    duration_ms: int | None
    clock_ms: int | None
    grouped: bool  # then the oldest basket need not be the next to leave
    id_texts: Strings | None = None  # if the baskets have ids
    whole: LiveEntries | None = None  # all that the window holds, if `live` is only part of it

    def where(self, mask: Flags) -> Contents:
        return self._replace(live=self.live.where(mask), whole=self.whole or self.live)

    def newer(self, places: Int64s) -> Int64s:
        """How many baskets of the window, shown or not, came after each of those at these places."""
        return (self.whole or self.live).count_after(self.live.entries(places))

    def rows(self, without: Int32s | None = None) -> Rows:
        """The distinct baskets with their own counts, less these items, unpacked anew into a large copy."""
        rows = self.table.weighted(self.live.rows)
        if without is None or not rows.item_counts[without].any():
            return rows
        rows.item_counts[without] = 0
        ids = np.arange(len(rows.item_counts), dtype=np.int32)
        ids[without] = -1
        starts, items = ragged.drop_repeats(rows.starts, ids.take(rows.items), len(ids))
        return rows._replace(starts=starts, items=items)
