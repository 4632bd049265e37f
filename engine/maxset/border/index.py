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
from maxset.store.memory import load_word, prefetch

Bitmaps = NDArray[np.uint64]

_BITS = 192
_BITS_AN_ITEM = 3
_LOOK_AHEAD = 8


class Index(NamedTuple):
    starts: Int64s
    data: Bytes
    width: int  # bytes of an item id
    weights: Int32s
    filters: Bitmaps


def new_filters(rows: int) -> Bitmaps:
    # An odd number of cache lines a bitmap, or they would all compete for the same few in the cache.
    return np.zeros((_BITS, 8 * (rows // 512 + 1 | 1)), np.uint64)


def index_of(table: Table, weights: Int32s, filters: Bitmaps) -> Index:
    return Index(*table.packed, table.id_type.itemsize, weights, filters)


@step
def item_at(data: Bytes, at: int, width: int) -> np.uint32:
    """An `Interner` leaves spare bytes after its data, so a whole word can be read."""
    return np.uint32(load_word(data, at) & ((1 << 8 * width) - 1))


@step
def _bit(item: int, which: int) -> np.uint32:
    mixed = (item + 1) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D
    return np.uint32((((mixed >> (48 - 16 * which)) & 0xFFFF) * _BITS) >> 16)


@kernel
def add_rows(index: Index, first_row: int) -> None:
    starts, data, width, _, filters = index
    for row in range(first_row, len(starts) - 1):
        word, bit = np.uint32(row >> 6), np.uint64(1) << np.uint64(row & 63)
        for at in range(starts[row], starts[row + 1], width):
            for which in range(_BITS_AN_ITEM):
                filters[_bit(item_at(data, at, width), which), word] |= bit


@step
def find_holders(index: Index, items: Int32s, marks: Int32s, words: Bitmaps, rows: Int32s) -> tuple[int, int]:
    """Write the live rows that hold all the items to `rows`. Returns their number, and the steps taken.

    `marks` has a zero for each item id, and is left so.
    """
    starts, data, width, weights, filters = index
    for word in range(len(words)):
        words[word] = ~np.uint64(0)
    for item in items:
        marks[item] = 1
        for which in range(_BITS_AN_ITEM):
            bitmap = filters[_bit(np.uint32(item), which)]
            for word in range(len(words)):
                words[word] &= bitmap[word]
    suspects = 0
    for word in range(len(words)):
        bits = words[word]
        while bits:
            row = 64 * word + np.int64(trailing_zeros(bits))
            prefetch(starts, row)
            rows[suspects] = row
            suspects += weights[row] > 0
            bits &= bits - np.uint64(1)
    found = read = 0
    for suspect in range(suspects):
        prefetch(data, starts[rows[min(suspect + _LOOK_AHEAD, suspects - 1)]])
        row, held = rows[suspect], 0
        for at in range(starts[row], starts[row + 1], width):
            held += marks[item_at(data, at, width)]
            read += 1
        rows[found] = row
        found += held == len(items)
    for item in items:
        marks[item] = 0
    return found, len(words) * len(items) + 15 * suspects + read
