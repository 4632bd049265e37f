"""Joins lines that share an id into baskets. The outcome depends on their times, not on their order."""

from dataclasses import dataclass

import numpy as np

from maxset_topics.segments import Segment


@dataclass(frozen=True)
class Closing:
    """When a basket is over: after a quiet gap, or at the end of its time bucket."""

    gap_ms: int
    bucket_ms: int | None

    def horizon(self, watermark_ms: int) -> int:
        """If no line earlier than the watermark can come, a basket that ends before this is closed."""
        return watermark_ms - (watermark_ms % self.bucket_ms if self.bucket_ms else self.gap_ms)

    def earliest_line(self, horizon_ms: int) -> int:
        """The earliest line that cannot belong to a basket that is closed at this horizon."""
        return horizon_ms + (0 if self.bucket_ms else self.gap_ms)

    def close(self, lines: Segment, horizon_ms: int) -> tuple[Segment, Segment]:
        """The closed baskets, in order of their last line's time, and the lines that stay open."""
        assert lines.ids is not None and lines.times is not None
        keys = lines.ids.items.astype(np.int64)
        if lines.groups is not None:
            keys = keys * lines.groups.name_count + lines.groups.items
        order = np.lexsort((lines.times, keys))
        keys, times = keys[order], lines.times[order]
        apart = np.diff(times // self.bucket_ms) != 0 if self.bucket_ms else np.diff(times) > self.gap_ms
        begins = np.append(True, apart | (np.diff(keys) != 0))
        firsts = np.flatnonzero(begins)
        ends = np.maximum.reduceat(times, firsts)
        origins = np.minimum.reduceat(lines.origins[order], firsts)

        closed = np.flatnonzero(ends < horizon_ms)
        closed = closed[np.lexsort((origins[closed], ends[closed]))]
        ranks = np.full(len(firsts), -1)
        ranks[closed] = np.arange(len(closed))
        basket_of = np.empty(len(lines), np.int64)
        basket_of[order] = ranks[np.cumsum(begins) - 1]
        done = basket_of >= 0
        baskets = Segment(
            lines.baskets.take(done).combine(basket_of[done], len(closed)),
            origins[closed],
            ends[closed],
            None if lines.groups is None else lines.groups.take(order[firsts[closed]]),
        )
        return baskets, lines.where(~done)
