"""Counts given itemsets in weighted rows."""

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int32s, Int64s, Rows
from maxset.jit import kernel, step
from maxset.store import ragged
from maxset.store.memory import lowest_bit, signed

_MOST_WORDS = 64  # rows go through in blocks of 64 times this, with a bitmap for each item asked about
_BITMAP_WORDS = 1 << 21


def count_sets(rows: Rows, starts: Int64s, items: Int32s) -> Int64s:
    """For each itemset, the weight of the rows that hold it. The id -1 is an item that no row has."""
    item_count = len(rows.item_counts)
    codes, ids = ragged.renumber(np.where(items < 0, np.int32(item_count), items), item_count + 1)
    bitmap_of = np.full(item_count + 1, len(ids), np.int32)  # other items go to a spare bitmap
    bitmap_of[ids] = np.arange(len(ids))
    words = max(1, min(_MOST_WORDS, _BITMAP_WORDS // (len(ids) + 1), len(rows.weights) // 64 + 1))
    bitmaps, masks = np.empty((len(ids) + 1, words), np.uint64), np.empty((3, words), np.uint64)
    counts = np.zeros(len(starts) - 1, np.int64)
    for first in range(0, len(rows.weights), 64 * words):
        bitmaps.fill(0)
        masks.fill(0)
        weights = rows.weights[first : first + 64 * words]
        _fill_bitmaps(rows.starts[first:], rows.items, weights, bitmap_of, bitmaps, masks)
        _count_block(starts, codes, weights, bitmaps, masks, counts)
    return counts


@step
def bit_count(word: np.uint64) -> int:
    """LLVM knows this idiom, and makes one instruction of it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return signed((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def _fill_bitmaps(
    starts: Int64s,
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
        word, bit = row >> 6, np.uint64(1) << np.uint64(row & 63)
        masks[0, word] |= bit
        if weights[row] != 1:
            masks[1, word] |= bit
        for at in range(starts[row], starts[row + 1]):
            bitmaps[bitmap_of[items[at]], word] |= bit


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
                count += weights[64 * word + signed(lowest_bit(bits))] - 1
                bits &= bits - np.uint64(1)
        counts[itemset] += count
