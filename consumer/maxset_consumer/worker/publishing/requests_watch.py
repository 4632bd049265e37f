"""Notices a new requests topic, or new partitions of it, without waiting for the brokers."""

import time
from concurrent.futures import Future
from typing import Any

from confluent_kafka import TopicCollection

from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.transaction import Rejoin
from maxset_topics.layout import TopicFacts

_LOOK_SECONDS = 2


class RequestsWatch:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._name = cluster.settings.topic_name("requests")
        self._look: Future[Any] | None = None
        self._next_look = 0.0

    def poll(self) -> None:
        cluster = self._cluster
        if self._look and self._look.done():
            look, self._look = self._look, None
            # A topic that is missing may be about to be made again, by someone with the right to.
            if not look.exception() and TopicFacts.of(look.result()) != cluster.own["requests"]:
                raise Rejoin(f"topic {self._name} was made again, or has new partitions")
        if not (self._look or cluster.connection.embedded) and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            self._look = cluster.connection.admin.describe_topics(
                TopicCollection([self._name]), request_timeout=cluster.timeout
            )[self._name]
