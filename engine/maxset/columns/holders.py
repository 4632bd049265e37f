"""The rows that hold each item."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxset.columns import Flags, Int32s, Int64s, Rows, ragged
from maxset.native.intrinsics import unsigned
from maxset.native.jit import kernel

_ROWS_AT_ONCE = 1 << 16
_STEPS_A_SLICE = 1 << 24  # some tens of milliseconds


class Holders(NamedTuple):
    """Item `i` is in the rows `rows[starts[i]:starts[i + 1]]`, which have `sizes[i]` items between them."""

    starts: Int64s
    rows: Int32s
    sizes: Int64s

    def of(self, item: int) -> Int32s:
        return self.rows[self.starts[item] : self.starts[item + 1]]


NO_HOLDERS = Holders(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))


def holders_of(rows: Rows, wanted: Flags) -> Holders:
    """Items that are not wanted get no rows, and rows without weight are left out."""
    lengths, sizes = np.zeros((2, len(wanted)), np.int64)
    _measure(rows, lengths, sizes)
    starts = ragged.starts_of(lengths * wanted)
    held = np.empty(starts[-1], np.int32)
    _fill(rows, wanted, starts[:-1].copy(), held)
    return Holders(starts, held, sizes)


def holding_any(rows: Rows, ids: Int32s) -> Rows:
    """Only the rows that hold one of these items. `item_counts` stays that of all the rows."""
    is_named = np.zeros(len(rows.item_counts), np.int64)
    is_named[ids] = 1
    chosen = np.flatnonzero(
        ragged.sums_of_mapped(rows.starts, rows.items, is_named).astype(bool) * rows.weights
    )
    return Rows(*ragged.take(rows.starts, rows.items, chosen), rows.weights[chosen], rows.item_counts)


def counts_in(rows: Rows, chosen: ragged.Indices) -> Int64s:
    """The weight of the chosen rows that hold each item."""
    counts = np.zeros_like(rows.item_counts)
    for first in range(0, len(chosen), _ROWS_AT_ONCE):
        part = chosen[first : first + _ROWS_AT_ONCE]
        starts, items = ragged.take(rows.starts, rows.items, part)
        np.add.at(counts, items, rows.weights[part].repeat(ragged.lengths_of(starts)))
    return counts


def slices(steps: Int64s) -> Iterator[slice]:
    """Runs of items that take so many steps each, short enough to look at a budget between them."""
    reached, first = ragged.starts_of(steps), 0
    while first < len(steps):
        end = min(int(reached.searchsorted(reached[first] + _STEPS_A_SLICE)), len(steps))
        yield slice(first, end)
        first = end


@kernel
def _measure(rows: Rows, lengths: Int64s, sizes: Int64s) -> None:
    starts, items, weights, _ = rows
    for row in range(len(weights)):
        first, end = starts[row], starts[row + 1]
        for at in range(unsigned(first), unsigned(end if weights[row] else first)):
            lengths[unsigned(items[at])] += 1
            sizes[unsigned(items[at])] += end - first


@kernel
def _fill(rows: Rows, wanted: Flags, cursors: Int64s, held: Int32s) -> None:
    starts, items, weights, _ = rows
    for row in range(len(weights)):
        for at in range(unsigned(starts[row]), unsigned(starts[row + (weights[row] != 0)])):
            item = unsigned(items[at])
            if wanted[item]:
                held[unsigned(cursors[item])] = row
                cursors[item] += 1
