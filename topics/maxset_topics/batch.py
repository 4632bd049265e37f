"""The batch: the one form in which baskets pass between stages, and into the state and re-keyed topics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Bytes, Int64s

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

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, chosen: NDArray[Any] | slice) -> Batch:
        return Batch(
            self.baskets.take(chosen),
            self.origins[chosen],
            None if self.times is None else self.times[chosen],
            None if self.groups is None else self.groups.take(chosen),
            None if self.ids is None else self.ids.take(chosen),
            None if self.row_ids is None else self.row_ids.take(chosen),
            None if self.effects is None else self.effects[chosen],
            None if self.stamps is None else self.stamps[chosen],
        )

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
        times = [batch.times for batch in batches if batch.times is not None]
        groups = [batch.groups for batch in batches if batch.groups is not None]
        ids = [batch.ids for batch in batches if batch.ids is not None]
        row_ids = [batch.row_ids for batch in batches if batch.row_ids is not None]
        effects = [batch.effects for batch in batches if batch.effects is not None]
        stamps = [batch.stamps for batch in batches if batch.stamps is not None]
        return Batch(
            Baskets.concat([batch.baskets for batch in batches]),
            np.concatenate([batch.origins for batch in batches]),
            np.concatenate(times) if times else None,
            Baskets.concat(groups) if groups else None,
            Baskets.concat(ids) if ids else None,
            Baskets.concat(row_ids) if row_ids else None,
            np.concatenate(effects) if effects else None,
            np.concatenate(stamps) if stamps else None,
        )
