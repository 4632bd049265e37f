"""A window with CloStream's Closed Table beside it."""

from numbers import Integral
from typing import Any

from maxset.incremental.clostream.index import ClosedIndex
from maxset.store.incoming import WindowError
from maxset.times import Duration
from maxset.window import Window

MOST_SETS = 50_000_000  # cids and the entries of their lists are numbered in 32 bits


class ClosedTable:
    """A window that updates its closed itemsets with each basket, and finds them by a scan.

    It has the methods of `Window`, and suits sparse data that is asked about often, at low thresholds. A
    change that leaves more than `max_sets` closed itemsets raises `TableFullError`. The window has then
    taken the change, and the table is built again once baskets leave.

    >>> table = ClosedTable(size=3)
    >>> table.extend([["gum"], ["tea", "jam"], ["jam", "tea", "egg"], ["egg"]])
    >>> [(itemset.items, itemset.count) for itemset in table.mine("closed", min_count=1)]
    [(('jam', 'tea'), 2), (('egg',), 2), (('egg', 'jam', 'tea'), 1)]
    """

    def __init__(
        self, size: int | None = None, duration: Duration | None = None, max_sets: int = 1_000_000
    ) -> None:
        if not isinstance(max_sets, Integral) or isinstance(max_sets, bool) or not 1 <= max_sets <= MOST_SETS:
            raise WindowError(f"max_sets must be a whole number from 1 to {MOST_SETS:,}, not {max_sets!r}")
        self.max_sets: int = int(max_sets)
        self.window: Window = Window(size, duration, indexes=[ClosedIndex(self.max_sets)])

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "window"), name)

    def __len__(self) -> int:
        return len(self.window)

    def __repr__(self) -> str:
        return f"<ClosedTable of {len(self):,} baskets>"
