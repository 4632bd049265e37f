"""Every input partition's clock as its owner last committed it, read without waiting for the brokers."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from maxset_consumer.kafka.cluster import Cluster

_PATIENCE_SECONDS = 5

type Committed = dict[int, tuple[int, int]]  # each partition's offset and clock


class CommittedClocks:
    """A clock is the metadata of the partition's offset, so the lines up to it are on the re-keyed topic.

    The admin client could fetch them without a thread, but it ends the process if the coordinator restarts.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._thread = ThreadPoolExecutor(1, "clocks")
        self._consumer: Consumer | None = None
        self._reading: Future[Committed] | None = None
        self._asked_ms = 0

    def poll(self, now_ms: int, every_ms: int) -> Committed:
        """The answer that has come in, if one has."""
        if self._reading and self._reading.done():
            reading, self._reading = self._reading, None
            return reading.result()
        if not self._reading and abs(now_ms - self._asked_ms) >= every_ms:
            self._reading, self._asked_ms = self._thread.submit(self._read), now_ms
        return {}

    def close(self) -> None:
        self._thread.shutdown()
        if self._consumer is not None:
            self._consumer.close()

    def _read(self) -> Committed:
        cluster = self._cluster
        if self._consumer is None:
            # This gives the last offsets that were committed, and does not wait for an open transaction.
            self._consumer = cluster.connection.consumer({"isolation.level": "read_uncommitted"})
        self._consumer.poll(0)  # hands the client's queued log lines over
        places = [TopicPartition(cluster.settings.topic, n) for n in range(cluster.input.partitions)]
        with suppress(KafkaException):  # the group's consumer and the commits report a broker's trouble
            return {
                place.partition: (place.offset, int(place.metadata))
                for place in self._consumer.committed(places, _PATIENCE_SECONDS)
                if place.metadata and place.metadata.isdecimal()
            }
        return {}
