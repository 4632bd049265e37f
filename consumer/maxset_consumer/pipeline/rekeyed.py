"""The task of a re-keyed partition: the windows of its groups, or the one window of joined baskets."""

from typing import NamedTuple

import numpy as np
import structlog

from maxset.columns import Int64s
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.analysis import Subject
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.progress import Progress
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.shard import Shard
from maxset_topics import segments
from maxset_topics.batch import Batch, offsets_of
from maxset_topics.messages import Snapshot, TimeBounds
from maxset_topics.segments import StateError, unpack
from maxset_topics.state import Checkpoint, Forwarded, Source, TaskId

log = structlog.get_logger()

_REFRESH_MS = 86_400_000  # unchanged groups are published again before the results topic forgets them


class RekeyedTask(Shard):
    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        self._source_count = 0
        self.progress = Progress(
            state.sources,
            lambda: range(max(self._source_count, context.input_partitions)),
            context.plan.idle_ms,
        )
        self._is_settled = self._is_ahead = False

    @property
    def input_ms(self) -> int:
        return self.state.clock.now_ms

    def ingest(self, records: Records) -> None:
        for value, offset in zip(records.values.texts(), records.offsets.tolist(), strict=True):
            try:
                forwarded = unpack(value, Forwarded)
                batch = segments.decode(forwarded.segment) if forwarded.segment else None
            except StateError as error:
                raise StateError(
                    f"cannot use offset {offset} of {self.labels[0]} partition {self.id.partition}: {error}; "
                    "`maxset reset` starts afresh"
                ) from None
            self._receive(forwarded, batch)

    def skip_to(self, offset: int) -> None:
        topic, partition = self.labels
        log.error("re-keyed baskets were deleted before they were read", topic=topic, partition=partition)
        metrics.LOST_OFFSETS.inc(offset - self.state.next_offset)
        self.reach(offset)  # each source's next message shows what is lost

    def settle(self) -> None:
        self._look_ahead(min(map(self.progress.event_ms, self.progress.flowing()), default=0))
        self._is_settled, self._is_ahead = True, (self.outlook.closed_before_ms or 0) > self._window_ms

    def subject(self, group: str | None) -> Subject:
        self._keep_settled()
        return self._subject(Snapshot(scope="topic"), self.outlook.unclosed)

    def _keep_settled(self) -> None:
        """Baskets that were closed for show are good only for the lines that they were made from."""
        if self._is_ahead and not self._is_settled:
            self.settle()

    def _receive(self, forwarded: Forwarded, batch: Batch | None) -> None:
        number, sources, clock = forwarded.source, self.state.sources, self.state.clock
        reached = sources[number].next if number in sources else forwarded.start
        if forwarded.since > reached:
            self.note_gap(number, reached, forwarded.since)
        if batch:
            metrics.RECORDS.labels("accepted").inc(
                self.feed(batch.where(offsets_of(batch.origins) >= reached))
            )
        sources[number] = Source(
            forwarded.start, max(reached, forwarded.next), forwarded.clock, forwarded.loading_until
        )
        self._source_count = max(self._source_count, forwarded.sources)
        # The slowest source sets the time, so a partition that is read late loses nothing.
        slowest_ms = min(map(self.progress.event_ms, self.progress.expected()))
        clock.now_ms = max(clock.now_ms, slowest_ms, forwarded.watermark_ms)
        self._is_settled = False


class _Unclosed(NamedTuple):
    """A group's rows among the baskets that are closed for show. They only grow, so size shows change."""

    rows: Int64s
    size: tuple[int, int]  # baskets and items


class GroupsTask(RekeyedTask):
    """Only the groups that have something new to show are due."""

    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        self._unclosed: dict[str, _Unclosed] = {}
        self._due: set[str] = set()
        self._refresh_ms = 0
        self._soundness: object = None

    def settle(self) -> None:
        shown_ms, shown = self.outlook.clock_ms, self._unclosed
        super().settle()
        if bounds := self.retained.retention.bounds(self.outlook.clock_ms):
            self._due.update(self.retained.groups_aged(shown_ms, bounds.clock_ms))
        self._unclosed = _by_group(self.outlook.unclosed, bounds)
        for name in shown | self._unclosed:
            if (
                name not in shown
                or name not in self._unclosed
                or shown[name].size != self._unclosed[name].size
            ):
                self._due.add(name)

    def subject(self, group: str | None) -> Subject:
        self._keep_settled()
        own, unclosed = self._unclosed.get(group or ""), self.outlook.unclosed
        return self._subject(
            Snapshot(scope="group", group=group), unclosed.take(own.rows) if own and unclosed else None
        )

    def groups(self) -> list[str]:
        return sorted({*self.retained.groups(self.outlook.clock_ms), *self._unclosed})

    def due_groups(self) -> list[str | None]:
        due, self._due = self._due, set()
        due.update(self.retained.window.take_changed_groups())
        # When this changes, every group's snapshot becomes more, or less, complete.
        soundness = (self.progress.missing, self.progress.loading, self.state.gaps)
        if self.context.now_ms >= self._refresh_ms or soundness != self._soundness:
            self._refresh_ms, self._soundness = self.context.now_ms + _REFRESH_MS, soundness
            due.update(self.groups())
            # A group that emptied just before a crash is still owed its empty snapshot.
            due.update(key.partition("/")[2] for key in self.baselines)
        return [*sorted(due)]

    def save(self) -> None:
        super().save()
        metrics.GROUPS.labels(*self.labels).set(self.retained.window.group_count)


def _by_group(baskets: Batch | None, bounds: TimeBounds | None) -> dict[str, _Unclosed]:
    if not baskets or baskets.groups is None or baskets.times is None:
        return {}
    rows = np.flatnonzero(baskets.times > bounds.after_ms) if bounds else np.arange(len(baskets))
    rows = rows[np.argsort(baskets.groups.items[rows], kind="stable")]
    codes, firsts = np.unique(baskets.groups.items[rows], return_index=True)
    items = np.add.reduceat(np.diff(baskets.baskets.starts)[rows], firsts).tolist()
    return {
        baskets.groups.names[code]: _Unclosed(own, (len(own), item_count))
        for code, own, item_count in zip(codes.tolist(), np.split(rows, firsts[1:]), items, strict=False)
    }
