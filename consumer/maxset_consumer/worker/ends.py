"""Where each owned partition ends, asked of the brokers without waiting for them."""

from collections.abc import Collection, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import TopicPartition

from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.tasks.clock import wall_ms
from maxset_consumer.worker.tasks.task import Task

_EVERY_MS = 1000


class End(NamedTuple):
    """Nothing had been written past `offset` at `as_of_ms`, not even in an open transaction."""

    task: Task
    offset: int
    as_of_ms: int


class Ends:
    """A stalled or cut-off worker hears no records either: only a broker can prove a partition quiet."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._asked: dict[Task, Future[Any]] = {}
        self._asked_ms = 0

    def poll(self, tasks: Collection[Task]) -> Iterator[End]:
        """The answers that have come in for these tasks."""
        for task in tasks:
            if task in self._asked and self._asked[task].done():
                answer = self._asked.pop(task)
                if not answer.exception():  # the consumer and the commits report a broker's trouble
                    yield End(task, answer.result().offset, self._asked_ms)
        if abs(wall_ms() - self._asked_ms) >= _EVERY_MS and all(a.done() for a in self._asked.values()):
            self._ask({task.position: task for task in tasks})

    def _ask(self, tasks: dict[TopicPartition, Task]) -> None:
        self._asked, self._asked_ms = {}, wall_ms()
        if tasks:
            answers = self._cluster.connection.ask_ends(tasks, self._cluster.timeout)
            self._asked = {tasks[place]: answer for place, answer in answers.items()}
