"""The batch: the one form in which baskets pass between stages, and into the state and re-keyed topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Int64s

OFFSET_BITS = 48  # an origin is a partition in the bits above these, and an offset in them


def origins_of(partition: int, offsets: Int64s) -> Int64s:
    return offsets + (partition << OFFSET_BITS)


def partitions_of(origins: Int64s) -> Int64s:
    return origins >> OFFSET_BITS


def offsets_of(origins: Int64s) -> Int64s:
    return origins & ((1 << OFFSET_BITS) - 1)


@dataclass(frozen=True)
class Batch:
    """Baskets, or lines of baskets, with one entry for each in every column that is present."""

    baskets: Baskets
    origins: Int64s  # in a file, the offset is the line
    times: Int64s | None = None  # epoch milliseconds
    groups: Baskets | None = None
    ids: Baskets | None = None

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, chosen: NDArray[Any] | slice) -> Batch:
        return Batch(
            self.baskets.take(chosen),
            self.origins[chosen],
            None if self.times is None else self.times[chosen],
            None if self.groups is None else self.groups.take(chosen),
            None if self.ids is None else self.ids.take(chosen),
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
        return Batch(
            Baskets.concat([batch.baskets for batch in batches]),
            np.concatenate([batch.origins for batch in batches]),
            np.concatenate(times) if times else None,
            Baskets.concat(groups) if groups else None,
            Baskets.concat(ids) if ids else None,
        )
