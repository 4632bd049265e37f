"""The task of a re-keyed partition: the windows of its groups, or the one window of joined baskets."""

from collections.abc import Iterator

import structlog

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.due_groups import DueGroups, Unclosed, unclosed_by_group
from maxset_consumer.pipeline.progress import Progress
from maxset_consumer.pipeline.retained import Subject
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.plan import Analysis
from maxset_consumer.settings.mining import Extent
from maxset_consumer.settings.questions import duration_ms
from maxset_topics import segments
from maxset_topics.batch import Batch, offsets_of
from maxset_topics.messages import Gap, Snapshot, analysis_prefix
from maxset_topics.segments import StateError, unpack
from maxset_topics.state import Checkpoint, Forwarded, Source, StateLog, TaskId

log = structlog.get_logger()


class RekeyedTask(Shard):
    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        self.progress = Progress(state.sources, lambda: context.sources.live, context.plan.idle_ms)
        self.parked: dict[int, bytes] = {}  # messages that came while it was not open, by offset
        self._is_settled = self._is_ahead = False

    @property
    def input_ms(self) -> int:
        return self.state.clock.now_ms

    def load(self, stored: StateLog) -> None:
        super().load(stored)
        self.parked = stored.parked(self.id)

    def receive(self, offset: int, value: bytes) -> None:
        try:
            forwarded = unpack(value, Forwarded)
            batch = segments.decode(forwarded.segment) if forwarded.segment else None
        except StateError as error:
            topic, partition = self.place
            raise StateError(
                f"cannot use offset {offset} of {topic} partition {partition}: {error}; "
                "`maxset reset` starts afresh"
            ) from None
        self._receive(forwarded, batch)

    def skip_to(self, offset: int) -> None:
        log.error("re-keyed baskets were deleted before they were read", **self.place._asdict())
        metrics.LOST_OFFSETS.inc(offset - self.state.next_offset)
        self.reach(offset)  # each source's next message shows what is lost

    def settle(self) -> None:
        self._look_ahead(min(map(self.progress.event_ms, self.progress.flowing()), default=0))
        self._is_settled, self._is_ahead = True, (self.outlook.closed_before_ms or 0) > self._window_ms

    def subject(self, extent: Extent, group: str | None) -> Subject:
        self._keep_settled()
        return self._subject(Snapshot(scope="topic"), extent, self.outlook.unclosed)

    def _keep_settled(self) -> None:
        """Baskets that were closed for show are good only for the lines that they were made from."""
        if self._is_ahead and not self._is_settled:
            self.settle()

    def _receive(self, forwarded: Forwarded, batch: Batch | None) -> None:
        number, sources, clock = forwarded.source, self.state.sources, self.state.clock
        reached = sources[number].next if number in sources else forwarded.start
        if forwarded.since > reached:
            self.note_gap(Gap(number, reached, forwarded.since, forwarded.lost_ms or self.context.now_ms))
        if batch:
            self.context.reporter.count(
                "accepted", self.feed(batch.where(offsets_of(batch.origins) >= reached))
            )
        sources[number] = Source(
            forwarded.start, max(reached, forwarded.next), forwarded.clock, forwarded.loading_until
        )
        # The slowest source sets the time, so a partition that is read late loses nothing.
        slowest_ms = min(map(self.progress.event_ms, self.progress.expected()), default=0)
        clock.now_ms = max(clock.now_ms, slowest_ms, forwarded.watermark_ms)
        self._is_settled = False


class GroupsTask(RekeyedTask):
    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        self._unclosed: dict[str, Unclosed] = {}
        self._due: dict[Analysis, DueGroups] = {}

    def settle(self) -> None:
        shown_ms = self.outlook.clock_ms
        super().settle()
        clock_ms = self.outlook.clock_ms
        self._unclosed = self._unclosed_within(self.retained.plan.extent)
        self._due = {analysis: self._due.get(analysis) or DueGroups() for analysis in self.context.analyses}
        for analysis, due in self._due.items():
            if shown_ms != clock_ms:
                due.names.update(self._groups_aged(analysis, shown_ms))
            is_whole = analysis.extent == self.retained.plan.extent
            due.note_unclosed(self._unclosed if is_whole else self._unclosed_within(analysis.extent))

    def subject(self, extent: Extent, group: str | None) -> Subject:
        self._keep_settled()
        own, unclosed = self._unclosed.get(group or ""), self.outlook.unclosed
        return self._subject(
            Snapshot(scope="group", group=group),
            extent,
            unclosed.take(own.rows) if own and unclosed else None,
        )

    def groups(self, extent: Extent) -> list[str]:
        return sorted({*self.retained.groups(extent, self.outlook.clock_ms), *self._unclosed_within(extent)})

    def due_groups(self, analysis: Analysis) -> list[str | None]:
        changed, own = self.retained.window.take_changed_groups(), self._due[analysis]
        for due in self._due.values():
            due.names.update(changed)
        names, own.names = own.names, set()
        cover = self._described(Snapshot(scope="group"))
        if own.are_all_due(self.context.now_ms, (cover.missing_partitions, cover.loading, cover.gaps)):
            names.update(self.groups(analysis.extent))
            # A group that emptied just before a crash is still owed its empty snapshot.
            names.update(self.baselines.groups_of(analysis_prefix(analysis.name)))
        return [*sorted(names)]

    def save(self) -> None:
        super().save()
        metrics.GROUPS.labels(*self.labels).set(self.retained.window.group_count)

    def _groups_aged(self, analysis: Analysis, since_ms: int) -> Iterator[str]:
        """Those whose snapshot the passing of time has changed."""
        question, clock_ms, window_ms = analysis.question, self.outlook.clock_ms, analysis.window.duration_ms
        if question.half_life:
            yield from self.retained.groups(analysis.extent, min(since_ms, clock_ms))
        elif window_ms:
            for edge_ms in {
                window_ms,
                window_ms + duration_ms(question.baseline_offset),
                analysis.extent.duration_ms,
            }:
                yield from self.retained.groups_aged(Extent(None, edge_ms), since_ms, clock_ms)
        yield from self.baselines.groups_of(analysis_prefix(analysis.name), with_incident=True)

    def _unclosed_within(self, extent: Extent) -> dict[str, Unclosed]:
        return unclosed_by_group(self.outlook.unclosed, extent.duration_ms, self.outlook.clock_ms)
