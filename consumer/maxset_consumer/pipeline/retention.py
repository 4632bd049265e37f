"""Which baskets a window keeps, which of those a snapshot shows, and which it must store."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from maxset import Window
from maxset.answers.view import View
from maxset.baskets import Baskets
from maxset_consumer.pipeline.segment_log import SegmentLog
from maxset_consumer.plan import Analysis
from maxset_topics.batch import (
    NEVER,
    Batch,
    count_by_partition,
    least_by_partition,
    offsets_of,
    partitions_of,
    pieces,
)
from maxset_topics.messages import Gap, TimeBounds
from maxset_topics.state import Entry


class KeepAll:
    """A landmark window, and the base of the other rules."""

    def add(self, window: Window, batch: Batch, clock_ms: int) -> None:
        window.extend(batch.baskets, groups=batch.groups, positions=batch.origins)

    def advance(self, window: Window, clock_ms: int) -> None:
        """Evict what has left by this time."""

    def shows(self, view: View, clock_ms: int) -> NDArray[np.bool_]:
        """Which baskets a snapshot at this time shows. It may be later than the window's own."""
        return np.ones(view.baskets, np.bool_)

    def bounds(self, clock_ms: int) -> TimeBounds | None:
        return None

    def lacks(self, gap: Gap, view: View, clock_ms: int) -> bool:
        """Whether the view might have held baskets from these lost offsets."""
        return True

    def trim(self, log: SegmentLog, clock_ms: int) -> list[Entry]:
        """Delete the segments that are no longer needed, and return those that went by age."""
        return []


@dataclass(frozen=True)
class KeepLastOfEachGroup(KeepAll):
    size: int

    def lacks(self, gap: Gap, view: View, clock_ms: int) -> bool:
        offsets = offsets_of(view.positions[partitions_of(view.positions) == gap.partition])
        return self._held(view, len(offsets)) < self.size or bool((offsets <= gap.first).any())

    def _held(self, view: View, of_partition: int) -> int:
        return view.baskets


class KeepLast(KeepLastOfEachGroup):
    def trim(self, log: SegmentLog, clock_ms: int) -> list[Entry]:
        log.keep_last(self.size)
        return []


class KeepLastOfEachPartition(KeepLastOfEachGroup):
    """The topic's count window: one unbroken stretch, from where the latest full partition starts."""

    def add(self, window: Window, batch: Batch, clock_ms: int) -> None:
        numbers, codes = np.unique(partitions_of(batch.origins), return_inverse=True)
        # What was stored without a time is older than all that has one.
        times = np.zeros(len(batch), np.int64) if batch.times is None else batch.times
        labels = Baskets.labels(map(str, numbers.tolist())).take(codes)
        _add_with_times(window, replace(batch, times=times, groups=labels), clock_ms)

    def recent(self, view: View) -> NDArray[np.bool_]:
        if view.times is None:
            return np.ones(view.baskets, np.bool_)
        earliest = least_by_partition(view.positions, view.times)
        full = count_by_partition(view.positions)[: len(earliest)] >= self.size
        return np.asarray(view.times >= earliest[full].max(initial=-NEVER))

    def shows(self, view: View, clock_ms: int) -> NDArray[np.bool_]:
        origins, shown = view.positions, self.recent(view)
        # Timestamps may be out of order, and a snapshot names its baskets by one span of offsets.
        firsts = least_by_partition(origins, origins, shown)
        for piece in pieces(len(origins)):
            shown[piece] = origins[piece] >= firsts.take(partitions_of(origins[piece]))
        return shown

    def _held(self, view: View, of_partition: int) -> int:
        return of_partition


@dataclass(frozen=True)
class KeepRecent(KeepAll):
    duration_ms: int

    def add(self, window: Window, batch: Batch, clock_ms: int) -> None:
        _add_with_times(window, batch, clock_ms)

    def advance(self, window: Window, clock_ms: int) -> None:
        window.advance(np.datetime64(clock_ms, "ms"))

    def shows(self, view: View, clock_ms: int) -> NDArray[np.bool_]:
        return (
            super().shows(view, clock_ms) if view.times is None else view.times > clock_ms - self.duration_ms
        )

    def bounds(self, clock_ms: int) -> TimeBounds | None:
        return TimeBounds(clock_ms - self.duration_ms, clock_ms) if clock_ms else None

    def lacks(self, gap: Gap, view: View, clock_ms: int) -> bool:
        return gap.noticed_ms > clock_ms - self.duration_ms

    def trim(self, log: SegmentLog, clock_ms: int) -> list[Entry]:
        return log.keep_later_than(clock_ms - self.duration_ms)


def retention_of(plan: Analysis, by_count: type[KeepLastOfEachGroup] = KeepLast) -> KeepAll:
    size, duration_ms = plan.extent
    if duration_ms:
        return KeepRecent(duration_ms)
    if size:
        return KeepLastOfEachGroup(size) if "group" in plan.scopes else by_count(size)
    return KeepAll()


def _add_with_times(window: Window, batch: Batch, clock_ms: int) -> None:
    times = None if batch.times is None else batch.times.view("datetime64[ms]")
    now = np.datetime64(clock_ms, "ms")
    window.extend(batch.baskets, times, now=now, groups=batch.groups, positions=batch.origins)
