"""What a window held at one moment."""

from typing import NamedTuple

from maxset.columns import Rows
from maxset.store.arrivals import LiveEntries
from maxset.store.max_set import Table


class Contents(NamedTuple):
    table: Table
    live: LiveEntries
    arrived: int  # baskets that ever entered the window
    size: int | None
    duration_ms: int | None
    clock_ms: int | None
    grouped: bool  # then the oldest basket need not be the next to leave

    def rows(self) -> Rows:
        """The distinct baskets with their own counts, unpacked anew into a large copy."""
        return self.table.weighted(self.live.rows)
