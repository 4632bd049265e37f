"""Counts given itemsets in weighted rows."""

import numpy as np
from numpy.typing import NDArray

from maxset.budget import Budget
from maxset.columns import Int32s, Int64s, Rows, ragged
from maxset.native.intrinsics import bit_count, lowest_bit, unsigned
from maxset.native.jit import kernel

_MOST_WORDS = 64  # in the bitmap of one item
_BITMAP_WORDS = 1 << 21  # in those of all the items


class Block:
    """Up to `size` rows at a time, as a bitmap for each of the item `ids`. Bit 0 is the first row."""

    def __init__(self, ids: Int32s, item_count: int, row_count: int) -> None:
        self._bitmap_of = np.full(item_count + 1, len(ids), np.int32)  # other items go to a spare bitmap
        self._bitmap_of[ids] = np.arange(len(ids))
        words = max(1, min(_MOST_WORDS, _BITMAP_WORDS // (len(ids) + 1), row_count // 64 + 1))
        self.size = 64 * words
        self.bitmaps = np.empty((len(ids) + 1, words), np.uint64)
        self.masks = np.empty((3, words), np.uint64)

    def load(self, firsts: Int64s, ends: Int64s, items: Int32s, weights: Int64s) -> None:
        """Row `r` is `items[firsts[r]:ends[r]]`."""
        self.bitmaps.fill(0)
        self.masks.fill(0)
        _fill_bitmaps(firsts, ends, items, weights, self._bitmap_of, self.bitmaps, self.masks)


def count_sets(rows: Rows, starts: Int64s, items: Int32s, budget: Budget | None) -> Int64s:
    """For each itemset, the weight of the rows that hold it. The id -1 is an item that no row has."""
    item_count = len(rows.item_counts)
    codes, ids = ragged.renumber(np.where(items < 0, np.int32(item_count), items), item_count + 1)
    block = Block(ids, item_count, len(rows.weights))
    counts = np.zeros(len(starts) - 1, np.int64)
    for first in range(0, len(rows.weights), block.size):
        if budget:
            budget.check()
        weights = rows.weights[first : first + block.size]
        block.load(rows.starts[first:], rows.starts[first + 1 :], rows.items, weights)
        _count_block(starts, codes, weights, block.bitmaps, block.masks, counts)
    return counts


@kernel
def _fill_bitmaps(
    firsts: Int64s,
    ends: Int64s,
    items: Int32s,
    weights: Int64s,
    bitmap_of: Int32s,
    bitmaps: NDArray[np.uint64],
    masks: NDArray[np.uint64],
) -> None:
    """Also marks, in the first two masks, the rows that have any weight and those that have more than 1."""
    for row in range(len(weights)):
        if weights[row] == 0:
            continue
        word, bit = row >> 6, np.uint64(1) << np.uint64(row & 63)  # Plainly: divmod(row, 64)
        masks[0, word] |= bit
        if weights[row] != 1:
            masks[1, word] |= bit
        for at in range(unsigned(firsts[row]), unsigned(ends[row])):
            bitmaps[unsigned(bitmap_of[unsigned(items[at])]), unsigned(word)] |= bit


@kernel
def _count_block(
    starts: Int64s,
    codes: Int32s,
    weights: Int64s,
    bitmaps: NDArray[np.uint64],
    masks: NDArray[np.uint64],
    counts: Int64s,
) -> None:
    live, heavy, holders = masks[0], masks[1], masks[2]
    for itemset in range(len(counts)):
        for word in range(len(holders)):
            holders[word] = live[word]
        for at in range(starts[itemset], starts[itemset + 1]):
            code = codes[at]
            for word in range(len(holders)):
                holders[word] &= bitmaps[code, word]
        count, any_heavy = 0, np.uint64(0)
        for word in range(len(holders)):
            count += bit_count(holders[word])
            any_heavy |= holders[word] & heavy[word]
        for word in range(len(holders) if any_heavy else 0):
            bits = holders[word] & heavy[word]
            while bits:
                count += weights[64 * word + lowest_bit(bits)] - 1
                bits &= bits - np.uint64(1)  # Plainly: drop the lowest set bit.
        counts[itemset] += count
