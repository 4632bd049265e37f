"""What a window held at one moment."""

from typing import NamedTuple

from maxset.store.arrivals import Live
from maxset.store.max_set import Table


class Contents(NamedTuple):
    table: Table
    live: Live
    arrived: int  # baskets that ever entered the window
    size: int | None
    duration_ms: int | None
    clock_ms: int | None
    grouped: bool
