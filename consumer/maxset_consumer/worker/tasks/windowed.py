"""A task that holds a window, and so publishes snapshots and answers requests."""

from abc import abstractmethod

import numpy as np

from maxset import Window
from maxset_consumer.settings import WorkerSettings
from maxset_consumer.worker import metrics
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.durability.baselines import Baselines
from maxset_consumer.worker.outbox import Outbox
from maxset_consumer.worker.publishing.coverage import Subject
from maxset_consumer.worker.tasks.task import Task
from maxset_topics.segments import Segment
from maxset_topics.state import Checkpoint, StateLog, TaskId


def fill(window: Window, segment: Segment, clock_ms: int) -> None:
    """Add a segment's baskets to a window."""
    window.extend(
        segment.baskets,
        segment.times.view("datetime64[ms]") if segment.times is not None else None,
        now=np.datetime64(clock_ms, "ms"),
        groups=segment.groups,
        positions=segment.origins,
    )


def advance(window: Window, clock_ms: int, settings: WorkerSettings) -> None:
    if settings.window.duration_ms:
        window.advance(np.datetime64(clock_ms, "ms"))


class WindowedTask(Task):
    def __init__(self, task_id: TaskId, state: Checkpoint, cluster: Cluster, outbox: Outbox) -> None:
        super().__init__(task_id, state, cluster, outbox)
        self.window = self.settings.new_window()
        self.baselines = Baselines(state, self.writer)
        self._stored = self.ledger(state.segments)

    @property
    def clock_ms(self) -> int:
        """The time at which a time window ends."""
        return self.state.clock.now_ms

    @abstractmethod
    def subject(self, group: str | None) -> Subject:
        """The window, or one group's, as it is now."""

    def groups(self) -> list[str]:
        """The groups that have baskets now."""
        advance(self.window, self.clock_ms, self.settings)
        return sorted(self.window.group_sizes())

    def due_groups(self) -> list[str | None]:
        """Whose snapshots the timer should publish. None is the whole window."""
        return [None]

    def load(self, stored: StateLog) -> None:
        for entry in self.state.segments:
            self._admit(Segment.decode(stored.take(self.id, entry.blob)))
        self.baselines.load(self.id, stored)

    def add(self, segment: Segment) -> None:
        if len(segment):
            self._admit(segment)
            self._stored.append(segment)

    def save(self) -> None:
        size, duration_ms = self.settings.window
        self._stored.seal()
        if duration_ms:
            advance(self.window, self.clock_ms, self.settings)
            self._stored.keep_later_than(self.clock_ms - duration_ms)
        elif size and not self.settings.group_by:
            self._stored.keep_last(size)
        self.baselines.save()
        super().save()
        metrics.WINDOW_BASKETS.labels(self.topic, self.id.partition).set(len(self.window))
        metrics.WINDOW_BYTES.labels(self.topic, self.id.partition).set(self.window.nbytes)

    def _admit(self, segment: Segment) -> None:
        fill(self.window, segment, self.clock_ms)
