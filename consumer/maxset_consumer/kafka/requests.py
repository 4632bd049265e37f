"""Reads the requests topic, and notices if it is made again or gains partitions."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaException, Message, TopicCollection, TopicPartition

from maxset_consumer.kafka.background import Background
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.transaction import Rejoin
from maxset_consumer.pipeline.requests import RequestRecord
from maxset_topics.layout import TopicFacts

_LOOK_MS = 2000
_WAIT_SECONDS = 0.05


class RequestReader:
    """Waits for requests on a thread of its own, which calls `on_arrival` when `poll` has some."""

    def __init__(self, cluster: Cluster, on_arrival: Callable[[], None]) -> None:
        self._cluster = cluster
        self._name = cluster.settings.topic_name("requests")
        self._facts = cluster.own["requests"]
        self._consumer = cluster.connection.consumer({"auto.offset.reset": "earliest"})
        self._start: list[TopicPartition] = []
        self._look: Future[Any] | None = None
        self._looked_ms = 0
        self._waiting = Background[list[Message]]("requests", on_arrival)
        self._interrupted = threading.Event()

    def start_at(self, first_unseen: Callable[[str], int | None]) -> None:
        offsets = {
            partition: first_unseen(self._source(partition)) for partition in range(self._facts.partitions)
        }
        self._start = [TopicPartition(self._name, p, at) for p, at in offsets.items() if at is not None]
        self._interrupted.set()

    def poll(self, now_ms: int) -> Iterator[RequestRecord]:
        self._watch(now_ms)
        messages = self._waiting.outcome() or []
        if self._interrupted.is_set():
            messages = []  # those that are still wanted will be read again
            if not self._waiting.is_busy:
                self._consumer.assign(self._start)
                self._interrupted.clear()
        self._waiting.start(self._wait, now_ms)
        for message in messages:
            if error := message.error():
                raise KafkaException(error)
            source, key, value = self._source(message.partition() or 0), message.key(), message.value()
            yield RequestRecord(
                source, message.offset() or 0, key or b"", value or b"", message.timestamp()[1]
            )

    def close(self) -> None:
        self._interrupted.set()
        self._waiting.close()
        self._consumer.close()

    def _wait(self) -> list[Message]:
        while not self._interrupted.is_set():
            if (first := self._consumer.poll(_WAIT_SECONDS)) is not None:
                return [first, *self._consumer.consume(200, 0)]
        return []

    def _source(self, partition: int) -> str:
        return f"{self._facts.id}/{partition}"

    def _watch(self, now_ms: int) -> None:
        cluster = self._cluster
        if self._look and self._look.done():
            look, self._look = self._look, None
            # A topic that is missing may be about to be made again, by someone with the right to.
            if not look.exception() and TopicFacts.of(look.result()) != self._facts:
                raise Rejoin(f"topic {self._name} was made again, or has new partitions")
        if not (self._look or cluster.connection.embedded) and abs(now_ms - self._looked_ms) >= _LOOK_MS:
            self._looked_ms = now_ms
            self._look = cluster.connection.admin.describe_topics(
                TopicCollection([self._name]), request_timeout=cluster.timeout
            )[self._name]
