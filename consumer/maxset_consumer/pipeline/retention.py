"""Which baskets a window keeps, which of those a snapshot shows, and which it must store."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from maxset import Window
from maxset.answers.view import View
from maxset.baskets import Baskets
from maxset_consumer.pipeline.segment_log import SegmentLog
from maxset_consumer.plan import WindowPlan
from maxset_topics.batch import (
    NEVER,
    OFFSET_BITS,
    Batch,
    count_by_partition,
    least_by_partition,
    offsets_of,
    partitions_of,
    pieces,
)
from maxset_topics.messages import Gap, TimeBounds
from maxset_topics.state import Entry

type Mask = NDArray[np.bool_]


class Retention:
    """The base of the rules."""

    is_for_each_partition: ClassVar = False

    def add(self, window: Window, batch: Batch, clock_ms: int) -> None:
        window.extend(batch.baskets, groups=batch.groups, positions=batch.origins)

    def advance(self, window: Window, clock_ms: int) -> None:
        """Evict what has left by this time."""

    def holds(self, view: View, clock_ms: int) -> Mask:
        """Which baskets of a wider window it would hold at this time, which may be after the window's."""
        return np.ones(view.baskets, np.bool_)

    def shown(self, view: View) -> View:
        """The part of what it holds that a snapshot shows."""
        return view

    def bounds(self, clock_ms: int) -> TimeBounds | None:
        return None

    def lacks(self, gap: Gap, view: View, clock_ms: int) -> bool:
        """Whether it might have held baskets from these lost offsets."""
        return True

    def trim(self, log: SegmentLog, clock_ms: int) -> list[Entry]:
        """Delete the segments that are no longer needed, and return those that went by age."""
        return []


@dataclass(frozen=True)
class KeepLastOfEachGroup(Retention):
    """With no size, this and the rules like it are landmark windows."""

    size: int | None

    def holds(self, view: View, clock_ms: int) -> Mask:
        held = super().holds(view, clock_ms)
        held[: -(self.size or view.baskets)] = False
        return held

    def lacks(self, gap: Gap, view: View, clock_ms: int) -> bool:
        offsets = offsets_of(view.positions[partitions_of(view.positions) == gap.partition])
        held = len(offsets) if self.is_for_each_partition else view.baskets
        return held < (self.size or NEVER) or bool((offsets <= gap.first).any())


class KeepLast(KeepLastOfEachGroup):
    def trim(self, log: SegmentLog, clock_ms: int) -> list[Entry]:
        log.keep_last(self.size or NEVER)
        return []


class KeepLastJoinedOfEachGroup(KeepLastOfEachGroup):
    """A joined basket's origin is only one of its lines, so its time tells whether a gap concerns it."""

    def add(self, window: Window, batch: Batch, clock_ms: int) -> None:
        _add_with_times(window, batch, clock_ms)

    def lacks(self, gap: Gap, view: View, clock_ms: int) -> bool:
        return (
            view.baskets < (self.size or NEVER)
            or view.times is None
            or int(view.times.min()) <= gap.noticed_ms
        )


class KeepLastJoined(KeepLastJoinedOfEachGroup, KeepLast):
    pass


class KeepLastOfEachPartition(KeepLastOfEachGroup):
    """The topic's count window: one unbroken stretch, from where the latest full partition starts."""

    is_for_each_partition: ClassVar = True

    def add(self, window: Window, batch: Batch, clock_ms: int) -> None:
        # What was stored without a time is older than all that has one.
        if batch.times is None:
            batch = replace(batch, times=np.zeros(len(batch), np.int64))
        if self.size:
            numbers, codes = np.unique(partitions_of(batch.origins), return_inverse=True)
            batch = replace(batch, groups=Baskets.labels(map(str, numbers.tolist())).take(codes))
        _add_with_times(window, batch, clock_ms)

    def holds(self, view: View, clock_ms: int) -> Mask:
        origins = view.positions
        if not self.size or self.size == view.size or not view.baskets:
            return np.ones(view.baskets, np.bool_)
        counts = count_by_partition(origins)[: (origins.max() >> OFFSET_BITS) + 1]
        firsts = np.sort(origins).take(counts.cumsum() - np.minimum(counts, self.size), mode="clip")
        return _from_firsts(origins, firsts)

    def recent(self, view: View) -> Mask:
        if view.times is None or not self.size:
            return np.ones(view.baskets, np.bool_)
        earliest = least_by_partition(view.positions, view.times)
        full = count_by_partition(view.positions)[: len(earliest)] >= self.size
        return np.asarray(view.times >= earliest[full].max(initial=-NEVER))

    def shown(self, view: View) -> View:
        if not self.size:
            return view
        # Timestamps may be out of order, and a snapshot names its baskets by one span of offsets.
        origins = view.positions
        return view.where(_from_firsts(origins, least_by_partition(origins, origins, self.recent(view))))


@dataclass(frozen=True)
class KeepRecent(Retention):
    duration_ms: int

    def add(self, window: Window, batch: Batch, clock_ms: int) -> None:
        _add_with_times(window, batch, clock_ms)

    def advance(self, window: Window, clock_ms: int) -> None:
        window.advance(np.datetime64(clock_ms, "ms"))

    def holds(self, view: View, clock_ms: int) -> Mask:
        return (
            super().holds(view, clock_ms) if view.times is None else view.times > clock_ms - self.duration_ms
        )

    def bounds(self, clock_ms: int) -> TimeBounds | None:
        return TimeBounds(clock_ms - self.duration_ms, clock_ms) if clock_ms else None

    def lacks(self, gap: Gap, view: View, clock_ms: int) -> bool:
        return gap.noticed_ms > clock_ms - self.duration_ms

    def trim(self, log: SegmentLog, clock_ms: int) -> list[Entry]:
        return log.keep_later_than(clock_ms - self.duration_ms)


def rules_of(plan: WindowPlan, by_count: type[KeepLastOfEachGroup] = KeepLast) -> list[Retention]:
    """One rule, unless the extent has both a duration and a size."""
    size, duration_ms = plan.extent
    if plan.has_joined_baskets:
        by_count = KeepLastJoinedOfEachGroup if plan.has_groups else KeepLastJoined
    elif plan.has_groups:
        by_count = KeepLastOfEachGroup
    by_time: list[Retention] = [KeepRecent(duration_ms)] if duration_ms else []
    return by_time + [by_count(size)] * bool(size or not duration_ms)


def _from_firsts(origins: NDArray[np.int64], firsts: NDArray[np.int64]) -> Mask:
    """Which origins are at or after the first of their partition."""
    chosen = np.empty(len(origins), np.bool_)
    for piece in pieces(len(origins)):
        chosen[piece] = origins[piece] >= firsts.take(partitions_of(origins[piece]))
    return chosen


def _add_with_times(window: Window, batch: Batch, clock_ms: int) -> None:
    times = None if batch.times is None else batch.times.view("datetime64[ms]")
    now = np.datetime64(clock_ms, "ms")
    window.extend(batch.baskets, times, now=now, groups=batch.groups, positions=batch.origins)
