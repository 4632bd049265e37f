"""Every input partition's clock as its owner last committed it, read without waiting for the brokers."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from maxset_consumer.worker.cluster import Cluster

_EVERY_SECONDS = 0.1
_PATIENCE_SECONDS = 5


class CommittedClocks:
    """A clock is the metadata of the partition's offset, so the lines up to it are on the re-keyed topic.

    The admin client could fetch them without a thread, but it ends the process if the coordinator restarts.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.by_partition: dict[int, int] = {}
        self._cluster = cluster
        self._thread = ThreadPoolExecutor(1, "clocks")
        self._consumer: Consumer | None = None
        self._reading: Future[None] | None = None
        self._next_reading = 0.0

    def refresh(self) -> None:
        if self._reading and self._reading.done():
            self._reading.result()
            self._reading = None
        if not self._reading and time.monotonic() >= self._next_reading:
            self._next_reading = time.monotonic() + _EVERY_SECONDS
            self._reading = self._thread.submit(self._read)

    def close(self) -> None:
        self._thread.shutdown()
        if self._consumer is not None:
            self._consumer.close()

    def _read(self) -> None:
        cluster = self._cluster
        if self._consumer is None:
            # This gives the last offsets that were committed, and does not wait for an open transaction.
            self._consumer = cluster.connection.consumer({"isolation.level": "read_uncommitted"})
        self._consumer.poll(0)  # hands the client's queued log lines over
        places = [TopicPartition(cluster.settings.topic, n) for n in range(cluster.input.partitions)]
        with suppress(KafkaException):  # the group's consumer and the commits report a broker's trouble
            self.by_partition = self.by_partition | {
                place.partition: int(place.metadata)
                for place in self._consumer.committed(places, _PATIENCE_SECONDS)
                if place.metadata and place.metadata.isdecimal()
            }
