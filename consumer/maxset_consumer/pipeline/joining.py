"""Joins lines that share an id into baskets."""

from typing import Any, NamedTuple

import numpy as np

from maxset.columns import Int64s
from maxset_consumer.plan import JoinLines
from maxset_topics.batch import Batch


class JoinedLines(NamedTuple):
    """Which basket each line is of, and what is known of each basket."""

    lines: Batch
    basket_of: Int64s
    first_lines: Int64s
    origins: Int64s  # the least of its lines'
    last_origins: Int64s
    times: Int64s | None  # the greatest of its lines'

    @classmethod
    def of(cls, lines: Batch, rule: JoinLines) -> JoinedLines:
        """Lines join only within one group. The outcome depends on their times, not on their order."""
        assert lines.ids is not None
        keys = lines.ids.items.astype(np.int64)
        if lines.groups is not None:
            keys = keys * lines.groups.name_count + lines.groups.items
        order = np.lexsort((keys,) if lines.times is None else (lines.times, keys))
        apart: Any = np.diff(keys[order]) != 0
        times = None if lines.times is None else lines.times[order]
        if times is not None and rule.bucket_ms:
            apart |= np.diff(times // rule.bucket_ms) != 0
        elif times is not None and rule.gap_ms is not None:
            apart |= np.diff(times) > rule.gap_ms
        begins = np.append(True, apart)
        firsts, origins = np.flatnonzero(begins), lines.origins[order]
        basket_of = np.empty(len(lines), np.int64)
        basket_of[order] = np.cumsum(begins) - 1
        least, greatest = np.minimum.reduceat(origins, firsts), np.maximum.reduceat(origins, firsts)
        ends = None if times is None else np.maximum.reduceat(times, firsts)
        return cls(lines, basket_of, order[firsts], least, greatest, ends)

    def baskets(self, chosen: Int64s) -> Batch:
        """These baskets, in this order. One is marked if any of its lines is."""
        lines, ranks = self.lines, np.full(len(self.origins), -1)
        ranks[chosen] = np.arange(len(chosen))
        places = ranks[self.basket_of]
        return Batch(
            lines.baskets.take(places >= 0).combine(places[places >= 0], len(chosen)),
            self.origins[chosen],
            None if self.times is None else self.times[chosen],
            None if lines.groups is None else lines.groups.take(self.first_lines[chosen]),
            marks=None if lines.marks is None else np.isin(chosen, self.basket_of[lines.marks]),
        )

    def closed(self, before_ms: int) -> Batch:
        """The baskets that end before this time, in order of their ends."""
        assert self.times is not None
        closed = np.flatnonzero(self.times < before_ms)
        return self.baskets(closed[np.lexsort((self.origins[closed], self.times[closed]))])

    def open_lines(self, before_ms: int) -> Batch:
        assert self.times is not None
        return self.lines.where(self.times[self.basket_of] >= before_ms)
