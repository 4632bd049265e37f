"""The batch: the one form in which baskets pass between stages, and into the state and re-keyed topics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Bytes, Flags, Int64s

OFFSET_BITS = 48  # an origin is a partition in the bits above these, and an offset in them
MAX_PARTITIONS = 1 << 15
NEVER = np.iinfo(np.int64).max
_PIECE_ROWS = 1 << 16


def origins_of(partition: int, offsets: Int64s) -> Int64s:
    return offsets + (partition << OFFSET_BITS)


def partitions_of(origins: Int64s) -> Int64s:
    return origins >> OFFSET_BITS


def offsets_of(origins: Int64s) -> Int64s:
    return origins & ((1 << OFFSET_BITS) - 1)


def pieces(count: int) -> Iterator[slice]:
    """For work on a whole window, whose temporary columns would be larger than the window itself."""
    return (slice(first, first + _PIECE_ROWS) for first in range(0, count, _PIECE_ROWS))


def count_by_partition(origins: Int64s) -> Int64s:
    counts = np.zeros(MAX_PARTITIONS, np.int64)
    for piece in pieces(len(origins)):
        found = np.bincount(partitions_of(origins[piece]))
        counts[: len(found)] += found
    return counts


def least_by_partition(origins: Int64s, values: Int64s, counted: NDArray[np.bool_] | None = None) -> Int64s:
    """The least of each partition's values, or `NEVER`, up to the last partition that is present."""
    least = np.full((origins.max(initial=0) >> OFFSET_BITS) + 1, NEVER)
    for piece in pieces(len(origins)):
        own = values[piece] if counted is None else np.where(counted[piece], values[piece], NEVER)
        np.minimum.at(least, partitions_of(origins[piece]), own)
    return least


class Effect(IntEnum):
    """What an entry does to the row with its id. Only a PUT has items.

    From REMOVE on, they need no group, basket id or time: where they have none, it is blank or `NO_TIME`.
    """

    PUT = 0
    PUT_KEEPING_ITEMS = 1  # all else is new
    REMOVE = 2
    TRUNCATE = 3  # removes every row of its topic, and has a blank id
    CANCEL = 4  # hides the basket of lines that has this id
    LIFT = 5  # shows it again


@dataclass(frozen=True)
class Batch:
    """Baskets, or lines of baskets, with one entry for each in every column that is present."""

    baskets: Baskets
    origins: Int64s  # in a file, the offset is the line
    times: Int64s | None = None  # epoch milliseconds
    groups: Baskets | None = None
    ids: Baskets | None = None  # of the basket that a line belongs to
    row_ids: Baskets | None = None  # of the row that an entry is a version of
    effects: Bytes | None = None  # each an `Effect`
    stamps: Int64s | None = None  # Kafka timestamps, until versions have been put in order by them
    sequence: Int64s | None = None  # beside them, what orders versions of one millisecond
    weights: Int64s | None = None  # how many baskets each stands for
    marks: Flags | None = None  # whether each meets the condition that is to be explained

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, chosen: NDArray[Any] | slice) -> Batch:
        return Batch(*(_taken(column, chosen) for column in self._columns))

    def where(self, mask: NDArray[np.bool_]) -> Batch:
        return self if mask.all() else self.take(mask)

    def split(self, keys: NDArray[np.integer[Any]]) -> dict[int, Batch]:
        """The rows of each distinct key, in their order."""
        order = np.argsort(keys, kind="stable")
        distinct, firsts = np.unique(keys[order], return_index=True)
        if len(distinct) < 2:
            return dict.fromkeys(distinct.tolist(), self)
        return dict(zip(distinct.tolist(), map(self.take, np.split(order, firsts[1:])), strict=True))

    @staticmethod
    def concat(batches: Sequence[Batch]) -> Batch:
        """Join one or more batches that have the same columns."""
        if len(batches) == 1:
            return batches[0]
        return Batch(*map(_joined, zip(*(batch._columns for batch in batches), strict=True)))

    @property
    def _columns(self) -> list[Any]:
        return [getattr(self, name) for name in _COLUMNS]


_COLUMNS = [column.name for column in fields(Batch)]


def _taken(column: Any, chosen: NDArray[Any] | slice) -> Any:
    if column is None:
        return None
    return column.take(chosen) if isinstance(column, Baskets) else column[chosen]


def _joined(parts: Sequence[Any]) -> Any:
    if not (present := [part for part in parts if part is not None]):
        return None
    return Baskets.concat(present) if isinstance(present[0], Baskets) else np.concatenate(present)
