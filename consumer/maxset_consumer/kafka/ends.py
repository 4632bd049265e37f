"""Where partitions end, asked of the brokers without waiting for them."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from maxset_consumer.kafka.cluster import Cluster
from maxset_topics.state import TaskId

_EVERY_MS = 1000


class EndsPoller:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._asked: dict[TaskId, Future[Any]] = {}
        self._asked_ms = 0

    def ask_again(self) -> None:
        self._asked, self._asked_ms = {}, 0

    def poll(self, owned: Collection[TaskId], now_ms: int) -> tuple[dict[TaskId, int], int] | None:
        """The ends of these and of all input partitions, and when that was, once an answer is in."""
        cluster = self._cluster
        if self._asked and all(answer.done() for answer in self._asked.values()):
            asked, self._asked = self._asked, {}
            # The consumer and the commits report a broker's trouble.
            return {
                task: end.result().offset for task, end in asked.items() if not end.exception()
            }, self._asked_ms
        if owned and not self._asked and abs(now_ms - self._asked_ms) >= _EVERY_MS:
            tasks = {*owned, *(TaskId("input", partition) for partition in range(cluster.input.partitions))}
            answers = cluster.connection.ask_ends(map(cluster.place, tasks), cluster.timeout)
            self._asked = {
                cluster.task_id(place.topic, place.partition): end for place, end in answers.items()
            }
            self._asked_ms = now_ms
        return None
