"""Finds the few baskets that hold an itemset, without reading the window.

Each row has a small Bloom filter of its items, stored with one bitmap for each bit. The bitmaps of
an itemset's bits leave a short list of rows, which are then checked.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Bytes, Int32s, Int64s, ragged
from maxset.columns.packed import item_at
from maxset.native.intrinsics import lowest_bit, prefetch, signed, unsigned
from maxset.native.jit import kernel, step
from maxset.store.max_set import Table

Bitmaps = NDArray[np.uint64]

LISTED, REQUIRED = 1, 1 << 32  # the roles of an item

_LEAST_BITS = 64
_LEAST_BITS_FOR_AN_ITEM = 8
_FREE_BITS = 1 << 26  # a small window can afford wider filters, which let fewer rows through
_BITS_FOR_AN_ITEM = 28
_HASHES = 3  # `find_suspects` spells out each one
_LOOK_AHEAD = 8


class RowIndex(NamedTuple):
    starts: Int64s
    data: Bytes
    width: int  # bytes of an item id
    weights: Int32s
    is_weighted: bool  # then a row may stand for far more baskets than could be listed
    filters: Bitmaps


def new_filters(table: Table, rows: int) -> Bitmaps:
    lengths = ragged.lengths_of(table.packed.starts[:4096]) // table.id_type.itemsize
    wanted = _BITS_FOR_AN_ITEM * int(lengths @ lengths) // max(int(lengths.sum()), 1)  # long rows matter most
    least = max(_LEAST_BITS_FOR_AN_ITEM * int(lengths.sum()) // len(lengths), _LEAST_BITS)
    bits = max(min(wanted, _FREE_BITS // (rows + 1)), least)
    # An odd number of cache lines a bitmap, or they would all compete for the same few in the cache.
    # Plainly: 8 words a line, and the next odd number of lines.
    return np.zeros((bits, 8 * (rows // 512 + 1 | 1)), np.uint64)


def index_of(table: Table, weights: Int32s, is_weighted: bool, filters: Bitmaps) -> RowIndex:
    return RowIndex(*table.packed, table.id_type.itemsize, weights, is_weighted, filters)


@step
def _bit(item: np.uint64, which: int, bits: int) -> np.uint64:
    mixed = (signed(item) + 1) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D
    # Plainly: 16 bits of the hash, scaled to range(bits).
    return unsigned((((mixed >> (48 - 16 * which)) & 0xFFFF) * bits) >> 16)


@kernel
def add_rows(index: RowIndex, first_row: int) -> None:
    starts, data, width, _, _, filters = index
    for row in range(first_row, len(starts) - 1):
        word, bit = unsigned(row >> 6), np.uint64(1) << np.uint64(row & 63)  # Plainly: divmod(row, 64)
        at, end = starts[row], starts[row + 1]
        while at < end:
            item = item_at(data, at, width)
            for which in range(_HASHES):
                filters[_bit(item, which, len(filters)), word] |= bit
            at += width


@step
def find_suspects(filters: Bitmaps, items: Int32s, words: Bitmaps, places: Int32s, rows: Int32s) -> int:
    """Write to `rows` those that may hold all the items, and return their number."""
    for word in range(len(words)):
        words[word] = ~np.uint64(0)
    for item in items:
        first = filters[_bit(unsigned(item), 0, len(filters))]
        second = filters[_bit(unsigned(item), 1, len(filters))]
        third = filters[_bit(unsigned(item), 2, len(filters))]
        for word in range(len(words)):
            words[word] &= first[word] & second[word] & third[word]
    pending = found = 0
    for word in range(len(words)):
        places[unsigned(pending)] = word
        pending += words[word] != 0
    # Each round takes one row from every word that has any left, so no branch depends on how many it has.
    while pending:
        taking, pending = pending, 0
        for at in range(taking):
            place = unsigned(places[at])
            rows[unsigned(found + at)] = 64 * signed(place) + lowest_bit(words[place])
            words[place] &= words[place] - np.uint64(1)  # Plainly: drop the lowest set bit.
            places[unsigned(pending)] = place
            pending += words[place] != 0
        found += taking
    return found


@step
def list_holders(
    index: RowIndex, suspects: Int32s, roles: Int64s, size: int, out: Int32s, out_weights: Int32s
) -> tuple[int, int]:
    """List the LISTED items of the baskets that hold all `size` REQUIRED ones.

    Each basket ends with the last id of `roles`. A weighted row is listed once, and its weight goes to
    `out_weights`. Returns the list's length, or -1 if it does not fit, and the number of those weights.
    """
    starts, data, width, weights, is_weighted, _ = index
    listed = weighed = 0
    for place in range(len(suspects)):
        distant = suspects[unsigned(min(place + 2 * _LOOK_AHEAD, len(suspects) - 1))]
        prefetch(starts, distant)
        prefetch(weights, distant)
        near = suspects[unsigned(min(place + _LOOK_AHEAD, len(suspects) - 1))]
        prefetch(data, starts[unsigned(near)])
        prefetch(data, starts[unsigned(near + 1)])
        row = unsigned(suspects[place])
        copies = weights[row]
        while copies > 0:
            at, end, total = starts[row], starts[row + unsigned(1)], listed
            if listed + end - at >= len(out):
                return -1, 0
            while at < end:  # one sum keeps both the place in the list and the number of required items
                item = item_at(data, at, width)
                out[np.uint32(total)] = item
                total += roles[item]
                at += width
            held, kept = total >> 32, total & REQUIRED - 1  # Plainly: divmod(total, REQUIRED)
            out[unsigned(kept)] = len(roles) - 1
            listed += (kept + 1 - listed) * (held == size)  # Plainly: if held == size: listed = kept + 1
            if is_weighted:
                out_weights[unsigned(weighed)] = copies
                weighed += held == size
                break
            copies = (copies - 1) * (held == size)  # Plainly: if held != size: break
    return listed, weighed
