"""Which baskets a window keeps, which of those a snapshot shows, and which it must store."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from maxset import Window
from maxset.answers.view import View
from maxset.baskets import Baskets
from maxset.columns import Int64s
from maxset.store.revisions import Resolved
from maxset_consumer.pipeline.segment_log import SegmentLog
from maxset_consumer.plan import WindowPlan
from maxset_topics.batch import (
    NEVER,
    Batch,
    Effect,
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

    def add(self, window: Window, batch: Batch, clock_ms: int) -> Resolved | None:
        # A revised window is stored again from memory, so it keeps the times that it has.
        return _add(window, batch, None if batch.effects is None else batch.times, clock_ms)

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

    def add(self, window: Window, batch: Batch, clock_ms: int) -> Resolved | None:
        return _add(window, batch, batch.times, clock_ms)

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

    def add(self, window: Window, batch: Batch, clock_ms: int) -> Resolved | None:
        # What was stored without a time is older than all that has one.
        if batch.times is None:
            batch = replace(batch, times=np.zeros(len(batch), np.int64))
        if self.size:
            numbers, codes = np.unique(partitions_of(batch.origins), return_inverse=True)
            batch = replace(batch, groups=Baskets.labels(map(str, numbers.tolist())).take(codes))
        return _add(window, batch, batch.times, clock_ms)

    def holds(self, view: View, clock_ms: int) -> Mask:
        held = np.ones(view.baskets, np.bool_)
        if self.size and self.size != view.size:
            counts = count_by_partition(view.positions)
            order = np.argsort(partitions_of(view.positions).astype(np.int16), kind="stable")
            for end, count in zip(
                counts.cumsum()[counts > self.size], counts[counts > self.size], strict=True
            ):
                held[order[end - count : end - self.size]] = False
        return held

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
        origins, shown = view.positions, self.recent(view)
        firsts = least_by_partition(origins, origins, shown)
        for piece in pieces(len(origins)):
            shown[piece] = origins[piece] >= firsts.take(partitions_of(origins[piece]))
        return view.where(shown)


@dataclass(frozen=True)
class KeepRecent(Retention):
    duration_ms: int

    def add(self, window: Window, batch: Batch, clock_ms: int) -> Resolved | None:
        return _add(window, batch, batch.times, clock_ms)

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


def _add(window: Window, batch: Batch, times: Int64s | None, clock_ms: int) -> Resolved | None:
    effects = batch.effects
    keeping = None if effects is None else effects == Effect.PUT_KEEPING_ITEMS
    return window.extend(
        batch.baskets,
        None if times is None else times.view("datetime64[ms]"),
        now=np.datetime64(clock_ms, "ms"),
        groups=batch.groups,
        positions=batch.origins,
        weights=batch.weights,
        marks=batch.marks,
        ids=batch.row_ids,
        removals=None if effects is None else effects == Effect.REMOVE,
        same_items=keeping if keeping is not None and keeping.any() else None,
    )
