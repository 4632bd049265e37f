"""Finds the few baskets that hold an itemset, without reading the window.

Each row has a small Bloom filter of its items, stored with one bitmap for each bit. The bitmaps of
an itemset's bits leave a short list of rows, which are then checked.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from maxset.columns import Bytes, Int32s, Int64s
from maxset.jit import kernel, step
from maxset.store.max_set import Table
from maxset.store.memory import load_word, prefetch, unsigned

Bitmaps = NDArray[np.uint64]

_LEAST_BITS, _MOST_BITS = 192, 1024
_FREE_BITS = 1 << 26  # a small window can afford wider filters, which let fewer rows through
_BITS_AN_ITEM = 3
_LOOK_AHEAD = 8


class Index(NamedTuple):
    starts: Int64s
    data: Bytes
    shift: int  # an item id has two to this power of bytes
    weights: Int32s
    filters: Bitmaps


def new_filters(rows: int) -> Bitmaps:
    # An odd number of cache lines a bitmap, or they would all compete for the same few in the cache.
    bits = min(max(_FREE_BITS // (rows + 1), _LEAST_BITS), _MOST_BITS)
    return np.zeros((bits, 8 * (rows // 512 + 1 | 1)), np.uint64)


def index_of(table: Table, weights: Int32s, filters: Bitmaps) -> Index:
    return Index(*table.packed, table.id_type.itemsize // 2, weights, filters)


@step
def item_at(data: Bytes, at: int, shift: int) -> np.uint64:
    """An `Interner` leaves spare bytes after its data, so a whole word can be read."""
    return unsigned(load_word(data, at << shift) & ((1 << (8 << shift)) - 1))


@step
def _bit(item: np.uint64, which: int, bits: int) -> np.uint64:
    mixed = (np.int64(item) + 1) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D
    return unsigned((((mixed >> (48 - 16 * which)) & 0xFFFF) * bits) >> 16)


@kernel
def add_rows(index: Index, first_row: int) -> None:
    starts, data, shift, _, filters = index
    for row in range(first_row, len(starts) - 1):
        word, bit = unsigned(row >> 6), np.uint64(1) << np.uint64(row & 63)
        for at in range(starts[row] >> shift, starts[row + 1] >> shift):
            for which in range(_BITS_AN_ITEM):
                filters[_bit(item_at(data, at, shift), which, len(filters)), word] |= bit


@step
def find_holders(index: Index, items: Int32s, marks: Int32s, words: Bitmaps, rows: Int32s) -> tuple[int, int]:
    """Write the live rows that hold all the items to `rows`. Returns their number, and the steps taken.

    `marks` has a zero for each item id, and is left so.
    """
    starts, data, shift, weights, filters = index
    for word in range(len(words)):
        words[word] = ~np.uint64(0)
    for item in items:
        marks[item] = 1
        for which in range(_BITS_AN_ITEM):
            bitmap = filters[_bit(unsigned(item), which, len(filters))]
            for word in range(len(words)):
                words[word] &= bitmap[word]
    suspects = 0
    for word in range(len(words)):
        bits = words[word]
        while bits:
            rows[unsigned(suspects)] = 64 * word + np.int64(trailing_zeros(bits))
            suspects += 1
            bits &= bits - np.uint64(1)
    found = read = 0
    for suspect in range(suspects):
        distant = rows[min(suspect + 2 * _LOOK_AHEAD, suspects - 1)]
        prefetch(starts, distant)
        prefetch(weights, distant)
        prefetch(data, starts[rows[min(suspect + _LOOK_AHEAD, suspects - 1)]])
        row, held = rows[suspect], 0
        for at in range(starts[row] >> shift, starts[row + 1] >> shift):
            held += marks[item_at(data, at, shift)]
            read += 1
        rows[found] = row
        found += (held == len(items)) & (weights[row] > 0)
    for item in items:
        marks[item] = 0
    return found, len(words) * len(items) + 15 * suspects + read
