"""What the items of each entry are worth. Baskets with the same items share a row, but not their values."""

from typing import NamedTuple

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Bag, Int32s, Int64s, Rows, ragged
from maxset.columns.amounts import MAX_TOTAL, UNIT
from maxset.native.jit import kernel
from maxset.query import QueryError
from maxset.store.max_set import Table


class ValuesTooLarge(QueryError):
    """A sum of a window's values might not fit 64 bits."""


class ValuedRows(NamedTuple):
    """Distinct baskets with their item ids ascending, and what each item is worth in all their copies."""

    rows: Rows
    values: Int64s  # beside `rows.items`


class Values(NamedTuple):
    """Entry `e` has its values from `amounts[firsts[e]]` on, in its row's order, or with -1 has none."""

    amounts: Int64s
    firsts: Int64s

    def gathered(self, starts: Int64s) -> Int64s:
        """End to end, given where each entry's items start."""
        values, count = np.zeros(starts[-1], np.int64), len(self.firsts)
        _add_up(self, np.ones(count, np.int64), np.arange(count), starts, values)
        return values

    def baskets(self, table: Table, rows: Int32s) -> Baskets:
        starts, items = table.unpack(rows)
        return Baskets.of_codes(starts, items, table.names, self.gathered(starts))

    def by_row(self, table: Table, bag: Bag) -> ValuedRows:
        """Each entry counts as many times as its weight."""
        used, places = np.unique(bag.rows, return_inverse=True)
        starts, items = table.unpack(used)
        weights = np.ones(len(places), np.int64) if bag.weights is None else bag.weights
        values = np.zeros(len(items), np.int64)
        if _add_up(self, weights, places, starts, values) > MAX_TOTAL * UNIT:
            raise ValuesTooLarge(
                f"a window's values, without their signs, may add up to at most {MAX_TOTAL:,}"
            )
        totals = Bag(places.astype(np.int32), bag.weights).totals()
        return ValuedRows(Rows(starts, items, totals, table.count_items(bag)), values)


class ValueLog:
    """Only appended to, and `compact` moves to a new array, so a view keeps what it shows."""

    def __init__(self) -> None:
        self.amounts: Int64s = np.empty(0, np.int64)
        self._used = 0

    @property
    def nbytes(self) -> int:
        return self.amounts.nbytes

    def add(self, baskets: Baskets, table: Table) -> Int64s:
        """Returns where each basket's values begin. `table` has the baskets already."""
        assert baskets.values is not None
        first, end = self._used, self._used + len(baskets.values)
        if end > len(self.amounts):
            self.amounts = np.pad(self.amounts[:first], (0, end + end // 4 - first))
        keys = (np.arange(len(baskets)) * table.item_count).repeat(ragged.lengths_of(baskets.starts))
        keys += table.ids(baskets.dictionary).take(baskets.items)
        self.amounts[first:end], self._used = baskets.values.take(keys.argsort()), end
        return first + baskets.starts[:-1]

    def compact(self, firsts: Int64s, rows: Int32s, table: Table) -> None:
        """Keep only the values of these entries, and note in `firsts` where they now are."""
        bounds = table.packed.starts
        starts = ragged.starts_of((bounds[1:].take(rows) - bounds.take(rows)) // table.id_type.itemsize)
        self.amounts, self._used = Values(self.amounts, firsts).gathered(starts), int(starts[-1])
        firsts[:] = starts[:-1]


@kernel
def _add_up(entries: Values, weights: Int64s, places: Int64s, starts: Int64s, sums: Int64s) -> float:
    """Add each entry's values to the list at its place. Returns about their total, without signs."""
    amounts, firsts = entries
    total = 0.0
    for entry in range(len(firsts)):
        if firsts[entry] >= 0:
            start = starts[places[entry]]
            for at in range(starts[places[entry] + 1] - start):
                amount = amounts[firsts[entry] + at]
                sums[start + at] += amount * weights[entry]
                total += abs(float(amount)) * weights[entry]
    return total
