"""One store's tasks on one worker. It is told of records and of the time."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import structlog

from maxset_consumer.pipeline import metrics, stored_settings
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.forwarding import ForwardingTask
from maxset_consumer.pipeline.pacing import Pacer
from maxset_consumer.pipeline.progress import Ends, Progress
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.rekeyed import GroupsTask, RekeyedTask
from maxset_consumer.pipeline.shard import PartitionTask, Shard
from maxset_consumer.pipeline.tasks import InputTask, Task
from maxset_consumer.pipeline.topic_window import TopicWindow
from maxset_topics.records import RegistryUnavailable
from maxset_topics.state import Checkpoint, Place, StateLog, TaskId

log = structlog.get_logger()

REGISTRY_RETRY_MS = 2000


class Fetched(NamedTuple):
    """Records of one partition, or the end of the partition if the consumer has reached it."""

    place: Place
    records: Records | None
    end: int = 0

    @property
    def next_offset(self) -> int:
        return max(int(self.records.offsets.max()) + 1 if self.records else 0, self.end)


def open_task(task_id: TaskId, state: Checkpoint, stored: StateLog, context: Context) -> Task:
    """Raises `StateError` where going on could give a wrong snapshot."""
    plan = context.plan
    stored_settings.check(task_id, state, context)
    state.size, state.duration_ms = plan.window.extent
    if task_id.stage == "input" and plan.rekeying:
        return ForwardingTask(task_id, state, context)
    rekeyed_kind = GroupsTask if plan.window.has_groups else RekeyedTask
    shard = (rekeyed_kind if plan.rekeying else PartitionTask)(task_id, state, context)
    shard.load(stored)
    return shard


def note_registry_wait(place: Place, error: RegistryUnavailable) -> None:
    log.warning("waiting for the Schema Registry", **place._asdict(), cause=str(error))
    metrics.REGISTRY_WAITS.inc()


class Pipeline:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.tasks: dict[Place, Task] = {}
        self.shards: list[Shard] = []
        self.given: dict[Place, int] = {}  # the offset after all that each task has taken, or holds
        self.held: dict[Place, list[Fetched]] = {}  # input that waits for slower partitions or the registry
        self._met_front: set[Place] = set()  # where it has been level with the group's consumer
        self.pacer = Pacer(context)
        self.topic_window: TopicWindow | None = None
        self._homes: Collection[int] = ()
        self._retry_ms = 0

    def adopt(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self.tasks[task.place], self.given[task.place] = task, task.state.next_offset
        self._serve()

    def release(self, places: Iterable[Place]) -> None:
        """Give tasks up. What they have not saved is lost."""
        self.forget_metrics()
        for place in self.tasks.keys() & places:
            self.context.shared.group_bytes.pop(self.tasks.pop(place).id, None)
            self.held.pop(place, None)
            self._met_front.discard(place)
            del self.given[place]
        self._serve()

    def speak_for_the_topic_at(self, homes: Collection[int]) -> None:
        """The owner of any of these sources keeps the window of the whole input."""
        self._homes = homes
        self._serve()

    def forget_metrics(self) -> None:
        for task in self.tasks.values():
            for gauge in metrics.PER_PARTITION:
                gauge.remove(*task.labels)
        if self.topic_window:
            self.topic_window.forget_metrics()

    def ingest(self, fetched: Fetched) -> None:
        place = fetched.place
        if task := self.tasks.get(place):
            self.given[place] = max(self.given[place], fetched.next_offset)
            if place in self.held or not self._feed(task, fetched):
                self.held.setdefault(place, []).append(fetched)

    def tick(self) -> Sequence[Fetched]:
        """Returns the held input that may now be given again."""
        self.pacer.tick()
        if self.held:
            self.context.outbox.awaited |= self.pacer.has_news
        may_retry = not 0 < self._retry_ms - self.context.now_ms <= REGISTRY_RETRY_MS
        freed = [place for place in self.held if may_retry and self.pacer.allows(self.tasks[place])]
        return [fetched for place in freed for fetched in self.held.pop(place)]

    def hear_ends(self, ends: Mapping[Place, int], as_of_ms: int) -> None:
        """Take where all input partitions end, and the owned re-keyed ones."""
        for place in self.tasks.keys() & ends.keys():
            task = self.tasks[place]
            metrics.LAG.labels(*task.labels).set(max(ends[place] - task.state.next_offset, 0))
        numbers = self.context.sources.numbers
        of_input = Ends({numbers[place]: end for place, end in ends.items() if place in numbers}, as_of_ms)
        self.pacer.hear_ends(of_input)
        for shard in self.shards:
            shard.progress.hear(of_input)
        if self.topic_window:
            self.topic_window.hear_ends(of_input)

    def progresses(self, home: int) -> Iterator[tuple[Shard, Progress]]:
        """That of each window of an analysis with this home, with the shard that speaks for it."""
        for shard in self.shards:
            yield shard, shard.progress
            if self.topic_window and shard.id.number == home:
                yield shard, self.topic_window.progress

    def note_fronts(self, fronts: Mapping[Place, int]) -> None:
        """Take how far the group's consumer has come."""
        self._met_front.update(place for place, given in self.given.items() if given >= fronts[place])

    def has_caught_up(self, place: Place) -> bool:
        """The input grows during a rebuild, so the end that it had at the start is not far enough."""
        if place not in self._met_front:
            return False
        task, whole = self.tasks[place], self.topic_window
        if not isinstance(task, Shard):
            return True
        is_home = whole is not None and task.id.number in self._homes
        return task.progress.has_caught_up and not (whole and is_home and not whole.progress.has_caught_up)

    def save(self) -> None:
        for task in self.tasks.values():
            task.save()

    def _serve(self) -> None:
        self.pacer.serve(self.tasks.values())
        self.shards = sorted((t for t in self.tasks.values() if isinstance(t, Shard)), key=lambda t: t.id)
        if any(shard.id.number in self._homes for shard in self.shards):
            self.topic_window = self.topic_window or TopicWindow(self.context)
        elif self.topic_window:
            self.topic_window.forget_metrics()
            self.topic_window = None

    def _feed(self, task: Task, fetched: Fetched) -> bool:
        """Returns False if it has to wait."""
        if fetched.records and not self.pacer.allows(task):
            self.context.outbox.awaited |= self.pacer.has_news
            return False
        try:
            if fetched.records and isinstance(task, InputTask):
                task.consume(fetched.records)
        except RegistryUnavailable as error:
            note_registry_wait(task.place, error)
            self._retry_ms = self.context.now_ms + REGISTRY_RETRY_MS
            return False
        task.reach(fetched.end)
        return True
