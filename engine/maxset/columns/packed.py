"""Rows as a window stores them, with each item id in as few bytes as will do. Reading them needs no copy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Bytes, Int64s, ragged
from maxset.native.intrinsics import load_word, signed, unsigned
from maxset.native.jit import lean_kernel, step


class PackedRows(NamedTuple):
    """Like `Rows`, but row `r` is the bytes `data[starts[r]:starts[r + 1]]`."""

    starts: Int64s
    data: Bytes
    width: int  # bytes of an item id
    weights: Int64s
    item_counts: Int64s

    @classmethod
    def counted(cls, starts: Int64s, data: Bytes, width: int, weights: Int64s, items: int) -> PackedRows:
        """The ids are all below `items`."""
        rows = cls(starts, data, width, weights, np.zeros(items, np.int64))
        _count_items(rows)
        return rows

    @property
    def id_count(self) -> int:
        return len(self.data) // self.width


def pack(ids: NDArray[np.integer[Any]], id_type: np.dtype[Any]) -> Bytes:
    data = ragged.with_spare_word(len(ids), id_type)
    data[:] = ids
    return data.view(np.uint8)


@step
def item_at(data: Bytes, at: int, width: int) -> np.uint64:
    """`data` must have a spare word after it, as that of an `Interner`, `pack` or `ragged.take` has."""
    # Plainly: the integer of data[at : at + width]
    return unsigned(load_word(data, at) & ((1 << 8 * width) - 1))


@step
def length_of(rows: PackedRows, row: int) -> int:
    # Plainly: the row's bytes // width, which is 1, 2 or 4.
    return signed((rows.starts[row + 1] - rows.starts[row]) >> (rows.width >> 1))


@lean_kernel
def _count_items(rows: PackedRows) -> None:
    starts, data, width, weights, item_counts = rows
    for row in range(len(weights)):
        first, weight = starts[row], weights[row]
        for index in range(length_of(rows, row) if weight else 0):
            item = item_at(data, first + index * width, width)
            item_counts[item] += weight
