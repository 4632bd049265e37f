"""The flat array layouts that the parts of the engine hand to each other."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
type Count = Any  # of baskets, as users see it: an int, or a float if they are damped


class Bag(NamedTuple):
    """Rows of a table, which may repeat. Each stands for as many baskets as its weight, or for one."""

    rows: Int32s
    weights: Int64s | None = None

    @property
    def weight(self) -> int:
        return len(self.rows) if self.weights is None else int(self.weights.sum())

    def take(self, chosen: NDArray[Any] | slice) -> Bag:
        return Bag(self.rows[chosen], None if self.weights is None else self.weights[chosen])

    def first(self, weight: int) -> Bag:
        """The first baskets, up to this weight. The last row may give only part of its own."""
        if self.weights is None:
            return Bag(self.rows[:weight])
        return Bag(self.rows, np.diff(np.minimum(self.weights.cumsum(), weight), prepend=0))

    def totals(self, row_count: int = 0) -> Int64s:
        """The weight of every row of a table that has at least so many."""
        if self.weights is None:
            return np.bincount(self.rows, minlength=row_count)
        totals = np.zeros(max(row_count, int(self.rows.max(initial=-1)) + 1), np.int64)
        np.add.at(totals, self.rows, self.weights)  # bincount would round large weights
        return totals

    def distinct(self) -> tuple[Int32s, Int64s]:
        """The rows that have any weight, ascending, and that weight, at a cost that follows their number."""
        if self.weights is None:
            return np.unique(self.rows, return_counts=True)
        rows, places = np.unique(self.rows, return_inverse=True)
        totals = Bag(places.astype(np.int32), self.weights).totals()
        return rows[totals > 0], totals[totals > 0]


class Rows(NamedTuple):
    """Weighted baskets. Row `r` is `items[starts[r]:starts[r + 1]]`: distinct item ids in no set order."""

    starts: Int64s
    items: Int32s
    weights: Int64s  # 0 marks a row that has left the window
    item_counts: Int64s  # the weight of the rows that hold each item id


class Found(NamedTuple):
    """Counted itemsets in no set order. Itemset `s` is `items[starts[s]:starts[s + 1]]`."""

    starts: Int64s
    items: Int32s
    counts: Int64s
    limit: str | None = None  # the limit that cut the search short, if one did
