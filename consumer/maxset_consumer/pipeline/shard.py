"""A shard is the part of a task that holds a window, and so publishes snapshots and answers requests."""

from abc import abstractmethod

from msgspec.structs import replace

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.baselines import Baselines
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.groups import GroupLimit, IdleGroups
from maxset_consumer.pipeline.merging import MergeSources
from maxset_consumer.pipeline.open_baskets import OpenBaskets
from maxset_consumer.pipeline.progress import Progress
from maxset_consumer.pipeline.retained import RetainedWindow, Subject
from maxset_consumer.pipeline.revised_lines import RevisedLines
from maxset_consumer.pipeline.revisions import lacking_items, puts
from maxset_consumer.pipeline.stage import LateFilter, Outlook, Stage
from maxset_consumer.pipeline.tasks import InputTask, Task
from maxset_consumer.plan import (
    Analysis,
    DropLate,
    JoinLines,
    LimitGroups,
    MergeVersions,
    ReviseLines,
    StagePlan,
)
from maxset_consumer.settings.mining import Extent
from maxset_topics.batch import Batch
from maxset_topics.messages import Snapshot
from maxset_topics.state import Checkpoint, StateLog, TaskId


class Shard(Task):
    progress: Progress

    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        plan = context.plan
        self.retained = RetainedWindow(plan.window, same_topic=context.same_topic)
        self.baselines = Baselines(state, self.writer)
        self.outlook = Outlook(0)
        self._log = self.segment_log(state.segments)
        self._idle = IdleGroups(self.retained.window, plan.group_idle_ms)
        self._stages: list[Stage] = []
        self._stages += map(self._stage, plan.stages)

    @property
    @abstractmethod
    def input_ms(self) -> int:
        """The event time that all of its input has reached."""

    @abstractmethod
    def settle(self) -> None:
        """Bring the window and `outlook` up to date, before snapshots are taken."""

    @abstractmethod
    def subject(self, extent: Extent, group: str | None) -> Subject:
        """So much of the window, or of one group's, as it is now."""

    def may_lack(self, extent: Extent) -> bool:
        """Whether a gap concerns so much of the window, or of any group's."""
        if not self.state.gaps or (self.retained.plan.has_groups and not extent.duration_ms):
            return bool(self.state.gaps)
        return bool(
            self.retained.subject(
                Snapshot(scope="topic", gaps=self.state.gaps), extent, self._window_ms
            ).cover.gaps
        )

    def groups(self, extent: Extent) -> list[str]:
        """The groups that have baskets to show."""
        return []

    def due_groups(self, analysis: Analysis) -> list[str | None]:
        """Whose snapshots the timer should publish. None is the whole window."""
        return [None]

    def load(self, stored: StateLog) -> None:
        for batch in self.stored_batches(stored, self.state.segments):
            self._enter(batch)
        for stage in self._stages:
            stage.load(stored)
        self.baselines.load(self.id, stored)

    def feed(self, batch: Batch) -> int:
        """Returns how many rows were accepted."""
        rejected = sum(stage.rejected for stage in self._stages)
        self._flow(batch, self._stages)
        return int(puts(batch).sum()) + rejected - sum(stage.rejected for stage in self._stages)

    def save(self) -> None:
        self._release(thoroughly=False)
        for stage in self._stages:
            stage.save()
        self._trim()
        self.baselines.save()
        window = self.retained.window
        self.state.held = len(window)
        super().save()
        metrics.WINDOW_BASKETS.labels(*self.labels).set(len(window))
        metrics.WINDOW_BYTES.labels(*self.labels).set(window.nbytes)

    def tidy(self) -> None:
        """Do the upkeep that needs everything to be committed."""
        for stage in self._stages:
            stage.tidy()
        window = self.retained.window
        # A forgotten group's rows must all go, or a restore would bring it back.
        forgot = self._idle.forget(self._window_ms)
        if self.retained.plan.has_ids:
            if forgot:
                self._log.rewrite(self.retained.contents())
        elif forgot or (window.group_count and self._log.is_wasteful(len(window))):
            self._log.sweep(window.positions(), thoroughly=forgot)

    @property
    def _window_ms(self) -> int:
        clock_ms = self.input_ms
        for stage in self._stages:
            clock_ms = stage.released_until(clock_ms)
        return clock_ms

    def _trim(self) -> None:
        # Any stored version may undo any earlier one, so a revised window's log goes all at once.
        if self.retained.plan.has_ids and self._log.rows > 2 * len(self.retained.window):
            self._log.rewrite(self.retained.contents())
        self._log.seal()
        if not self.retained.plan.has_ids and (
            expired := self.retained.retention.trim(self._log, self._window_ms)
        ):
            ends = [
                self.state.expired or (0, 0),
                *((entry.last_origin, entry.latest_ms) for entry in expired),
            ]
            self.state.expired = max(origin for origin, _ in ends), max(time_ms for _, time_ms in ends)

    def _stage(self, plan: StagePlan) -> Stage:
        match plan:
            case DropLate():
                return LateFilter(plan, self.context)
            case LimitGroups():
                return GroupLimit(plan, self, self.retained.window, self._stages)
            case JoinLines():
                return OpenBaskets(plan, self)
            case MergeVersions():
                return MergeSources(plan, self, self.retained.window, lambda: self.progress)
            case ReviseLines():
                [merge] = (stage for stage in self._stages if isinstance(stage, MergeSources))
                return RevisedLines(self, self.retained.window, merge.floors)

    def _look_ahead(self, flowing_ms: int) -> None:
        """`flowing_ms` is the time to show unless the input is quiet."""
        self._release(thoroughly=True)
        aged_ms = self.progress.aged_ms()
        self.outlook = Outlook(max(self.input_ms, aged_ms or flowing_ms), quiet=aged_ms is not None)
        for stage in self._stages:
            self.outlook = stage.look_ahead(self.outlook)

    def _subject(self, cover: Snapshot, extent: Extent, unclosed: Batch | None = None) -> Subject:
        cover, outlook = self._described(cover), self.outlook
        # The window may have moved on since it was settled.
        clock_ms = max(outlook.clock_ms, self._window_ms)
        cover.closed_before_ms = None if outlook.closed_before_ms is None else clock_ms
        self.retained.advance(self._window_ms)
        return self.retained.subject(cover, extent, clock_ms, unclosed, narrow=not outlook.has_own_firsts)

    def _described(self, cover: Snapshot) -> Snapshot:
        cover = replace(self.progress.describe(cover), gaps=self.state.gaps)
        for stage in self._stages:
            cover = stage.describe(cover)
        return cover

    def _release(self, *, thoroughly: bool) -> None:
        for place, stage in enumerate(self._stages):
            self._flow(stage.release(self.input_ms, thoroughly=thoroughly), self._stages[place + 1 :])
        self.retained.advance(self._window_ms)

    def _flow(self, batch: Batch | None, stages: list[Stage]) -> None:
        for stage in stages:
            batch = stage.feed(batch, self.input_ms) if batch else None
        if batch:
            self._log.append(entered := self._enter(batch))
            if batch.effects is not None and (lacking := lacking_items(batch, entered)).any():
                if batch.times is not None and (bounds := self.retained.retention.bounds(self._window_ms)):
                    lacking &= batch.times > bounds.after_ms
                self.context.reject_lacking_items(batch.origins[lacking])

    def _enter(self, batch: Batch) -> Batch:
        self._idle.saw(batch)
        return self.retained.add(batch, self._window_ms)


class PartitionTask(InputTask, Shard):
    """An input partition that keeps its own window."""

    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        self.progress = Progress({}, lambda: [task_id.number], context.plan.idle_ms)
        self.pass_on(None)

    @property
    def input_ms(self) -> int:
        return self.state.clock.event_ms

    def gather(self, batch: Batch) -> None:
        self.context.reporter.count("accepted", len(batch))  # its window has no stage that could refuse it
        super().gather(batch)

    def pass_on(self, batch: Batch | None) -> None:
        self.progress.sources[self.id.number] = self.state.source
        if batch:
            self.feed(batch)

    def settle(self) -> None:
        self.flush()
        self._look_ahead(self.input_ms)

    def subject(self, extent: Extent, group: str | None) -> Subject:
        self.settle()
        return self._subject(Snapshot(scope="partition", partition=self.id.number), extent)
