"""What is kept of a past snapshot."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s
from maxset_topics.messages import Count, Items, Snapshot

_OVERHEAD_BYTES = 1000  # of the objects around the arrays


class Point(NamedTuple):
    """The counts of all its itemsets. Items are known by their hashes, to keep it small."""

    time_ms: int
    baskets: Count
    min_count: Count
    matching: Count | None  # these two are of an analysis that explains
    expected: float | None
    hashes: Int64s  # the items of one itemset after another
    ends: Int64s
    counts: NDArray[np.float64]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Point:
        listed, explained = [*snapshot.counts, *snapshot.itemsets], snapshot.explained
        return cls(
            snapshot.time_ms,
            snapshot.baskets,
            snapshot.min_count,
            explained.matching if explained else None,
            explained.expected if explained else None,
            np.fromiter(map(hash, chain.from_iterable(each.items for each in listed)), np.int64),
            np.cumsum([len(each.items) for each in listed], dtype=np.int64),
            np.array([each.count for each in listed], np.float64),
        )

    @property
    def nbytes(self) -> int:
        return self.hashes.nbytes + self.ends.nbytes + self.counts.nbytes + _OVERHEAD_BYTES

    def count_of(self, items: Items) -> tuple[float | None, float | None]:
        """Its count if it was listed, or else the least that it can have had, going by larger itemsets."""
        wanted = [*{*map(hash, items)}]
        hits = np.searchsorted(self.ends, np.flatnonzero(np.isin(self.hashes, wanted)), side="right")
        holders = np.flatnonzero(np.bincount(hits) == len(wanted))
        if not len(holders):
            return None, None
        sizes = self.ends[holders] - np.where(holders, self.ends[holders - 1], 0)
        most = float(self.counts[holders].max())
        return (most, None) if len(wanted) in sizes else (None, most)
