"""The tasks that one worker owns. It is told of records and of the time, and gives back what to commit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import structlog

from maxset_consumer.pipeline import metrics, stored_settings
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.forwarding import ForwardingTask
from maxset_consumer.pipeline.outbox import Outgoing
from maxset_consumer.pipeline.pacing import Pacer
from maxset_consumer.pipeline.progress import Ends
from maxset_consumer.pipeline.publisher import Publisher
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.rekeyed import GroupsTask, RekeyedTask
from maxset_consumer.pipeline.shard import PartitionTask, Shard
from maxset_consumer.pipeline.tasks import Task
from maxset_topics.records import RegistryUnavailable
from maxset_topics.state import Checkpoint, StateLog, TaskId

log = structlog.get_logger()

REGISTRY_RETRY_MS = 2000


class Fetched(NamedTuple):
    """Records of one partition, or the end of the partition if the consumer has reached it."""

    task: TaskId
    records: Records | None
    end: int = 0


class Position(NamedTuple):
    """What to commit for a task. Other workers pace themselves by the clock."""

    task: TaskId
    offset: int
    clock_ms: int | None


def open_task(task_id: TaskId, state: Checkpoint, stored: StateLog, context: Context) -> Task:
    """Raises `StateError` where going on could give a wrong snapshot."""
    plan = context.plan
    stored_settings.check(state, context)
    state.size, state.duration_ms = plan.analysis.extent
    if task_id.stage == "input" and plan.rekeying:
        return ForwardingTask(task_id, state, context)
    rekeyed_kind = GroupsTask if "group" in plan.analysis.scopes else RekeyedTask
    shard = (rekeyed_kind if plan.rekeying else PartitionTask)(task_id, state, context)
    shard.load(stored)
    return shard


def note_registry_wait(partition: int, error: RegistryUnavailable) -> None:
    log.warning("waiting for the Schema Registry", partition=partition, cause=str(error))
    metrics.REGISTRY_WAITS.inc()


class Pipeline:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.tasks: dict[TaskId, Task] = {}
        self.held: dict[TaskId, list[Fetched]] = {}  # input that waits for slower partitions or the registry
        self.publisher = Publisher(context)
        self.pacer = Pacer(context)
        self._shards: list[Shard] = []
        self._retry_ms = 0

    def adopt(self, tasks: Iterable[Task]) -> None:
        self.tasks |= {task.id: task for task in tasks}
        self._serve()

    def release(self, task_ids: Iterable[TaskId]) -> None:
        """Give tasks up. What they have not had committed is lost."""
        for task_id in task_ids:
            self.tasks.pop(task_id, None)
            self.held.pop(task_id, None)
            self.context.group_bytes.pop(task_id, None)
            for gauge in metrics.PER_PARTITION:
                gauge.remove(self.context.topic_of(task_id), task_id.partition)
        self._serve()

    def ingest(self, fetched: Fetched) -> None:
        if fetched.task in self.held:
            self.held[fetched.task].append(fetched)
        elif (task := self.tasks.get(fetched.task)) and not self._feed(task, fetched):
            self.held[task.id] = [fetched]

    def tick(self) -> Sequence[Fetched]:
        """Returns the held input that may now be given again."""
        self.pacer.tick()
        self.publisher.send_status()
        may_retry = not 0 < self._retry_ms - self.context.now_ms <= REGISTRY_RETRY_MS
        freed = [task_id for task_id in self.held if may_retry and self.pacer.allows(self.tasks[task_id])]
        return [fetched for task_id in freed for fetched in self.held.pop(task_id)]

    def hear_ends(self, ends: Mapping[TaskId, int], as_of_ms: int) -> dict[TaskId, int]:
        """Take where all input partitions end, and the owned re-keyed ones. Returns each task's lag."""
        lags = {
            key: max(ends[key] - task.state.next_offset, 0) for key, task in self.tasks.items() if key in ends
        }
        for task_id, lag in lags.items():
            metrics.LAG.labels(*self.tasks[task_id].labels).set(lag)
        of_input = Ends(
            {task.partition: end for task, end in ends.items() if task.stage == "input"}, as_of_ms
        )
        self.pacer.hear_ends(of_input)
        for shard in self._shards:
            shard.progress.hear(of_input)
        if self.publisher.topic_window:
            self.publisher.topic_window.hear_ends(of_input)
        return lags

    def checkpoint(self) -> tuple[list[Outgoing], list[Position]]:
        """What to commit, all or nothing. If that fails, the pipeline is of no further use."""
        for task in self.tasks.values():
            task.save()
        return self.context.outbox.drain(), [
            Position(
                task.id,
                task.state.next_offset,
                task.sent.clock.event_ms if isinstance(task, ForwardingTask) else None,
            )
            for task in self.tasks.values()
        ]

    def tidy(self) -> None:
        """Call it right after a commit."""
        for shard in self._shards:
            shard.tidy()

    def _serve(self) -> None:
        metrics.PARTITIONS.set(len(self.tasks))
        self.pacer.serve(self.tasks.values())
        self._shards = [
            task
            for task_id, task in sorted(self.tasks.items())
            if isinstance(task, Shard) and task_id.partition < self.context.shards
        ]
        self.publisher.serve(self._shards)

    def _feed(self, task: Task, fetched: Fetched) -> bool:
        """Returns False if it has to wait."""
        if fetched.records and not self.pacer.allows(task):
            self.context.outbox.awaited = True  # a clock counts once it is sent, and this may be the slowest
            return False
        try:
            if fetched.records:
                task.consume(fetched.records)
        except RegistryUnavailable as error:
            note_registry_wait(task.id.partition, error)
            self._retry_ms = self.context.now_ms + REGISTRY_RETRY_MS
            return False
        task.reach(fetched.end)
        return True
