"""The stage that puts all partitions' versions in one order, by Kafka timestamp, and keeps their clock."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from maxset import Window
from maxset.columns import Int64s
from maxset_consumer.pipeline import event_time
from maxset_consumer.pipeline.floors import Floors
from maxset_consumer.pipeline.progress import Progress
from maxset_consumer.pipeline.stage import Outlook, Stage
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.pipeline.written_order import WrittenOrder, merged, stamps_of
from maxset_consumer.plan import MergeVersions
from maxset_topics.batch import NEVER, Batch, offsets_of, partitions_of
from maxset_topics.messages import Snapshot, Span
from maxset_topics.state import Merging, StateLog

_RELEASE_ROWS = 65_536
_IN_FLIGHT_MS = 500  # what a producer sent just before, to another partition, may land this much later


class _Waiting(NamedTuple):
    batch: Batch
    stamps: Int64s  # ascending
    is_stored: bool


class MergeSources(Stage):
    """A version waits until each other partition has passed its timestamp, or been read to its end."""

    def __init__(
        self, plan: MergeVersions, task: Task, window: Window, progress: Callable[[], Progress]
    ) -> None:
        super().__init__(task.context)
        self._state = task.state.merging = task.state.merging or Merging()
        self.floors = Floors(self._state)
        self._plan = plan
        self._task = task
        self._window = window
        self._progress = progress
        self._log = task.segment_log(self._state.waiting)
        self._waiting: defaultdict[int, deque[_Waiting]] = defaultdict(deque)
        self._order = WrittenOrder()
        self._arrivals: deque[tuple[int, int]] = deque()  # a time, and the greatest timestamp that had come
        self._new_rows = 0

    def feed(self, batch: Batch, clock_ms: int) -> Batch | None:
        self._hold(batch, is_stored=False)
        self._new_rows += len(batch)
        return self.release(clock_ms, thoroughly=True) if self._new_rows >= _RELEASE_ROWS else None

    def release(self, clock_ms: int, *, thoroughly: bool) -> Batch | None:
        self._new_rows, until_ms = 0, self._settled_ms()
        parts = [part for waiting in self._waiting.values() for part in _take_until(waiting, until_ms)]
        while self._arrivals and self._arrivals[0][1] <= until_ms:
            self._arrivals.popleft()
        if not parts:
            return None
        batch = merged(parts)
        self.floors.note_merged(len(batch))
        if self._may_narrow and len(self._order.latest.keys() | self._state.applied.keys()) > 1:
            self._state.ids_move = _ids_move(batch, self._window)
        return replace(batch, times=self._times(batch), stamps=None)

    def released_until(self, clock_ms: int) -> int:
        return self._state.clock.event_ms

    def look_ahead(self, outlook: Outlook) -> Outlook:
        """The sources' clocks are timestamps, so only the time that has passed since carries over."""
        clock, quiet = self._state.clock, outlook.quiet and not any(self._waiting.values())
        passed_ms = max(outlook.clock_ms - clock.stamp_ms, 0) if quiet and clock.event_ms else 0
        return Outlook(clock.event_ms + passed_ms, quiet, has_own_firsts=not self._may_narrow)

    def describe(self, cover: Snapshot) -> Snapshot:
        sources, applied, floors = self._progress().sources, self._applied(), self._state.floors
        return msgspec.structs.replace(
            cover,
            offsets={n: Span(max(floors.get(n, 0), sources[n].start), applied[n]) for n in sorted(sources)},
            lag=cover.lag + sum(sources[n].next - applied[n] for n in sources),
            loading=cover.loading
            or any(applied[n] < min(each.loading_until, each.next) for n, each in sources.items()),
        )

    def load(self, stored: StateLog) -> None:
        for batch in self._task.stored_batches(stored, self._state.waiting):
            for source, rows in batch.split(partitions_of(batch.origins)).items():
                if rows := rows.where(offsets_of(rows.origins) >= self._state.applied.get(source, 0)):
                    self._hold(rows, is_stored=True)

    def save(self) -> None:
        firsts = [int(waiting[0].stamps[0]) for waiting in self._waiting.values() if waiting]
        self._log.keep_later_than(min(firsts, default=NEVER) - 1)
        for source, waiting in self._waiting.items():
            for each in waiting:
                if not each.is_stored:
                    self._log.append(each.batch)
            self._waiting[source] = deque(each._replace(is_stored=True) for each in waiting)
        self._log.seal()
        self._state.applied = self._applied()
        self.floors.mark(self._state.applied)
        if not self._plan.are_lines and self.floors.are_due(len(self._window)):
            self.floors.rise_to(self._window.positions())

    @property
    def _may_narrow(self) -> bool:
        """While each id keeps to one partition, a count window is the records from its oldest basket on."""
        return bool(self._window.size) and not (self._plan.are_lines or self._state.ids_move)

    def _hold(self, batch: Batch, *, is_stored: bool) -> None:
        batch = self._order.ascending(batch)
        stamps = stamps_of(batch)
        self._waiting[int(partitions_of(batch.origins[:1])[0])].append(_Waiting(batch, stamps, is_stored))
        greatest_ms = max(int(stamps[-1]), self._arrivals[-1][1] if self._arrivals else 0)
        self._arrivals.append((self.context.now_ms + _IN_FLIGHT_MS, greatest_ms))

    def _settled_ms(self) -> int:
        """No version that was written before one with this timestamp is still to come."""
        progress = self._progress()
        if len(sources := progress.expected()) < 2:
            return NEVER
        times, stamps = np.array([(0, 0), *self._arrivals]).T
        read_through = np.fromiter(map(progress.read_through_ms, sources), np.int64)
        proven = stamps[np.searchsorted(np.maximum.accumulate(times), read_through, side="right") - 1]
        return int(
            np.maximum(proven, [self._order.latest.get(source, (0, 0))[0] - 1 for source in sources]).min()
        )

    def _applied(self) -> dict[int, int]:
        applied = {number: source.next for number, source in self._progress().sources.items()}
        firsts = {
            source: waiting[0].batch.origins[:1] for source, waiting in self._waiting.items() if waiting
        }
        return applied | {source: int(offsets_of(first)[0]) for source, first in firsts.items()}

    def _times(self, batch: Batch) -> Int64s | None:
        assert batch.stamps is not None
        if batch.times is None:
            return batch.stamps if self._plan.are_lines else None
        clock, now_ms = self._state.clock, self.context.now_ms
        return event_time.judge(clock, batch.times, batch.stamps, now_ms, self._plan.timing).times


def _take_until(waiting: deque[_Waiting], until_ms: int) -> list[Batch]:
    taken = []
    while waiting and waiting[0].stamps[0] <= until_ms:
        batch, stamps, is_stored = waiting.popleft()
        if (count := int(np.searchsorted(stamps, until_ms, side="right"))) < len(batch):
            waiting.appendleft(_Waiting(batch.take(slice(count, None)), stamps[count:], is_stored))
            batch = batch.take(slice(count))
        taken.append(batch)
    return taken


def _ids_move(batch: Batch, window: Window) -> bool:
    """Whether some id is in two partitions, within the batch or between it and the window."""
    assert batch.row_ids is not None
    sources, codes = partitions_of(batch.origins), batch.row_ids.items
    source_of = np.empty(batch.row_ids.name_count, np.int64)
    source_of[codes] = sources
    held, positions, _ = window.versions(batch.row_ids)
    return bool((source_of.take(codes) != sources).any() or (partitions_of(positions) != sources)[held].any())
