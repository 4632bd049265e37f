"""Where partitions end, asked of the brokers without waiting for them."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from maxset_consumer.kafka.cluster import Cluster, to_kafka, to_place
from maxset_topics.state import Place

_EVERY_MS = 1000


class EndsPoller:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._places: Collection[Place] = ()
        self._asked: dict[Place, Future[Any]] = {}
        self._asked_ms = 0

    def ask_about(self, places: Collection[Place]) -> None:
        self._places, self._asked, self._asked_ms = places, {}, 0

    def poll(self, now_ms: int) -> tuple[dict[Place, int], int] | None:
        """The ends, and when that was, once an answer is in."""
        cluster = self._cluster
        if self._asked and all(answer.done() for answer in self._asked.values()):
            asked, self._asked = self._asked, {}
            # The consumer and the commits report a broker's trouble.
            return {
                place: end.result().offset for place, end in asked.items() if not end.exception()
            }, self._asked_ms
        if self._places and not self._asked and abs(now_ms - self._asked_ms) >= _EVERY_MS:
            answers = cluster.connection.ask_ends(map(to_kafka, self._places), cluster.timeout)
            self._asked, self._asked_ms = {to_place(each): end for each, end in answers.items()}, now_ms
        return None
