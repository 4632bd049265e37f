"""What itemsets are worth: the values of their own items, summed over the baskets that hold them whole."""

import numpy as np

from maxset.budget import Budget
from maxset.columns import Int32s, Int64s
from maxset.columns.holders import Holders, holders_of
from maxset.native.intrinsics import prefetch
from maxset.native.jit import kernel, step
from maxset.store.values import ValuedRows

_VISITS_AT_ONCE = 1 << 20  # to rows, between two looks at the budget
_LOOK_AHEAD = 8


def value_sets(valued: ValuedRows, starts: Int64s, items: Int32s, budget: Budget) -> Int64s:
    """The value of each itemset. None is empty, and all their items are known."""
    holders = holders_of(valued.rows, np.bincount(items, minlength=len(valued.rows.item_counts)) > 0)
    values, done = np.zeros(len(starts) - 1, np.int64), 0
    while done < len(values):
        budget.check()
        done = _value_some(valued, holders, starts, items, values, done)
    return values


@kernel
def _value_some(
    valued: ValuedRows, holders: Holders, starts: Int64s, items: Int32s, values: Int64s, done: int
) -> int:
    """Only the rows that hold a set's rarest item are visited. Returns how many sets are now done."""
    bounds, visits = holders.starts, 0
    while done < len(values) and visits < _VISITS_AT_ONCE:
        first, end = starts[done], starts[done + 1]
        rarest = items[first]
        for at in range(first, end):
            if bounds[items[at] + 1] - bounds[items[at]] < bounds[rarest + 1] - bounds[rarest]:
                rarest = items[at]
        rows = holders.rows[bounds[rarest] : bounds[rarest + 1]]
        for at in range(len(rows)):
            prefetch(valued.rows.starts, rows[min(at + 2 * _LOOK_AHEAD, len(rows) - 1)])
            near = valued.rows.starts[rows[min(at + _LOOK_AHEAD, len(rows) - 1)]]
            prefetch(valued.rows.items, near)
            prefetch(valued.values, near)
            values[done] += value_in(valued, rows[at], items, first, end)
        visits += 1 + len(rows)
        done += 1
    return done


@step
def value_in(valued: ValuedRows, row: int, items: Int32s, first: int, end: int) -> int:
    """That of `items[first:end]` in one row, or 0 if it lacks any."""
    starts, held = valued.rows.starts, valued.rows.items
    value = 0
    for at in range(first, end):
        low, size = starts[row], starts[row + 1] - starts[row]
        while size > 1:
            half = size >> 1
            low += half * (held[low + half] <= items[at])  # Plainly: a binary search, with no branch.
            size -= half
        if held[low] != items[at]:
            return 0
        value += valued.values[low]
    return value
