"""Reads which keys the companions topic holds, a little at a time, whenever the publisher needs to know."""

import time

from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.state import StateReader
from maxset_consumer.pipeline.companion_topic import CompanionTopic, Feed

_SECONDS_A_TICK = 0.1


class CompanionKeys:
    def __init__(self, cluster: Cluster, topic: CompanionTopic) -> None:
        self._cluster = cluster
        self._topic = topic
        self._reader: StateReader | None = None
        self._feeds: list[Feed] = []
        self._is_live: dict[bytes, bool] = {}

    def tick(self) -> None:
        if self._reader is None:
            if not (wanted := self._topic.wanted):
                return
            cluster, self._feeds = self._cluster, wanted
            partitions = range(cluster.own["companions"].partitions)
            self._reader = StateReader(cluster.connection, partitions, cluster.timeout, role="companions")
        deadline = time.monotonic() + _SECONDS_A_TICK
        while time.monotonic() < deadline and (records := self._reader.poll(0.005)):
            self._is_live |= {key: value is not None for key, value in records}
        if self._reader.caught_up:
            keys = (key.decode(errors="replace") for key, is_live in self._is_live.items() if is_live)
            self._topic.hear(self._feeds, keys)
            self.close()

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader, self._feeds, self._is_live = None, [], {}
