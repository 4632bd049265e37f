"""The whole topic's window, kept by following what every partition's owner commits."""

from collections.abc import Iterable

import numpy as np
import structlog
from msgspec.structs import replace

from maxset.answers.view import View
from maxset_consumer.pipeline import metrics, stored_settings
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.progress import Ends, Progress
from maxset_consumer.pipeline.reporter import Labels
from maxset_consumer.pipeline.retained import RetainedWindow, Subject
from maxset_consumer.pipeline.retention import KeepLastOfEachPartition
from maxset_consumer.pipeline.watermarks import ReadWatermark
from maxset_consumer.settings.mining import Extent
from maxset_topics import segments
from maxset_topics.batch import MAX_PARTITIONS, count_by_partition, origins_of, partitions_of
from maxset_topics.messages import Partition, Snapshot, TimeBounds
from maxset_topics.segments import StateError
from maxset_topics.state import Checkpoint, StateLog, TaskId

log = structlog.get_logger()

_SPARE_BASKETS = 1_000_000  # beyond twice the partitions' windows, before it stops waiting for one


class TopicWindow:
    def __init__(self, context: Context) -> None:
        plan = context.plan
        self.progress = Progress({}, lambda: context.sources.live, plan.idle_ms)
        self.caught_up = False
        self._context = context
        self._retained = RetainedWindow(plan.window, KeepLastOfEachPartition)
        self._watermark = ReadWatermark(self.progress)
        self._log = StateLog()
        self._applied: dict[int, Checkpoint] = {}
        self._faults: dict[int, str] = {}
        self._clock_ms = 0

    def follow(self, records: Iterable[tuple[bytes, bytes | None]], caught_up: bool) -> None:
        """Take the next records of the state topic. `caught_up` is whether its first end has been reached."""
        store = self._context.number
        prefix = str(TaskId("input", 0, store)).removesuffix("0").encode()
        for key, value in records:
            if key.startswith(prefix):
                self._log.apply(key, value)
        self.caught_up = caught_up
        for partition in self._context.sources.places if caught_up else ():
            try:
                self._apply(TaskId("input", partition, store))
            except StateError as error:
                if self._faults.get(partition) != str(error):
                    log.warning("topic snapshots lack a partition", partition=partition, state=str(error))
                self._faults[partition] = str(error)

    def hear_ends(self, ends: Ends) -> None:
        self.progress.hear(ends)
        self._watermark.update(self._context.now_ms)
        self._clock_ms = max(self._clock_ms, self._watermark.time_ms)
        if (
            len(self._retained.window)
            > 2 * sum(state.held for state in self._applied.values()) + _SPARE_BASKETS
        ):
            self._clock_ms = max(self._clock_ms, self._newest_ms)
        self._retained.advance(self._clock_ms)

    def subject(self, extent: Extent) -> Subject:
        progress, window = self.progress, self._retained.window
        waited_ms = min(
            [self._newest_ms, *(self._watermark.time_of(p) for p in progress.sources if progress.lag_of(p))]
        )
        gaps = [gap for _, state in sorted(self._applied.items()) for gap in state.gaps]
        cover = progress.describe(Snapshot(scope="topic", gaps=gaps))
        self._retained.advance(self._clock_ms)
        clock_ms = max(self._clock_ms, progress.aged_ms() or waited_ms)
        if not clock_ms and self._retained.plan.kept.duration_ms:
            clock_ms = self._oldest_ms()
        view, cover = self._retained.subject(cover, extent, clock_ms)
        left_out = self._left_out(extent, view)
        cover = replace(
            cover,
            # The cut could not wait for a partition that is behind: the others' older baskets are gone.
            loading=cover.loading
            or (cover.time_bounds is not None and waited_ms < min(self._clock_ms, self._newest_ms)),
            missing_partitions=sorted(
                {*cover.missing_partitions, *self._faults, *self._outrun(cover.time_bounds)}
            ),
            left_out=left_out,
        )
        metrics.WINDOW_BASKETS.labels(*self._labels).set(len(window))
        metrics.WINDOW_BYTES.labels(*self._labels).set(window.nbytes)
        if extent == self._retained.plan.extent:
            metrics.LEFT_OUT.labels(self._labels.analysis).set(sum(left_out.values()))
        return Subject(view, cover)

    def forget_metrics(self) -> None:
        metrics.LEFT_OUT.remove(self._labels.analysis)
        for gauge in (metrics.WINDOW_BASKETS, metrics.WINDOW_BYTES):
            gauge.remove(*self._labels)

    @property
    def _labels(self) -> Labels:
        return self._context.reporter.labels((self._context.sources.only_topic or "", "all"))

    def _left_out(self, extent: Extent, view: View) -> dict[Partition, int]:
        """What each partition's own window of this extent holds, and the view does not."""
        held, clocks = np.zeros((2, MAX_PARTITIONS), np.int64)
        for partition, state in self._applied.items():
            held[partition], clocks[partition] = state.held, state.clock.event_ms
        if extent.duration_ms and extent != self._retained.plan.extent:
            whole = self._retained.window.view()
            in_time = (
                whole.times > clocks.take(partitions_of(whole.positions)) - extent.duration_ms
                if whole.times is not None
                else slice(None)
            )
            held = count_by_partition(whole.positions[in_time])
        surplus = np.minimum(held, extent.size or held) - count_by_partition(view.positions)
        return {
            partition: int(surplus[partition])
            for partition in sorted(self._applied)
            if surplus[partition] > 0
        }

    @property
    def _newest_ms(self) -> int:
        return max(map(self.progress.event_ms, self.progress.sources), default=0)

    def _oldest_ms(self) -> int:
        """A clock that cuts nothing, for while it waits on a partition that has had no time yet."""
        times = self._retained.window.view().times
        return int(times.min()) if times is not None and len(times) else 0

    def _outrun(self, bounds: TimeBounds | None) -> list[int]:
        """The partitions that are being written with baskets too old for the topic's window."""
        if bounds is None:
            return []
        clocks = {partition: source.clock for partition, source in self.progress.heard.items()}
        written_after_ms = max((c.stamp_ms for c in clocks.values()), default=0) - (
            bounds.clock_ms - bounds.after_ms
        )
        quiet = self.progress.quiet()
        return [
            partition
            for partition, clock in clocks.items()
            if 0 < clock.event_ms <= bounds.after_ms
            and clock.stamp_ms > written_after_ms
            and partition not in quiet
        ]

    def _apply(self, task: TaskId) -> None:
        state = self._log.checkpoint(task)
        if state is None:
            return
        del self._log.values[task.checkpoint_key]  # so it is applied once
        stored_settings.check(task, state, self._context)
        first_new = int(origins_of(task.number, np.array(max(self.progress.source(task.number).next, 0))))
        new = [entry.blob for entry in state.segments if entry.last_origin >= first_new]
        if not all(self._log.holds(task, blob) for blob in new):
            raise StateError("some of its segments are missing")
        batches = [segments.decode(self._log.take(task, blob)) for blob in new]
        for key in (key for entry in state.segments for key in task.piece_keys(entry.blob)):
            self._log.values.pop(key, None)  # what is left are merges of rows that it has
        self._applied[task.number], self.progress.sources[task.number] = state, state.source
        self._faults.pop(task.number, None)
        if state.expired and state.expired[0] >= first_new:  # baskets came and went unseen
            self._clock_ms = max(
                self._clock_ms, state.expired[1] + (self._retained.plan.extent.duration_ms or 0)
            )
        for batch in batches:
            # Merged segments repeat earlier rows.
            self._retained.add(batch.where(batch.origins >= first_new), self._clock_ms)
