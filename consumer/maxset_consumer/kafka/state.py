"""Reads the state topic up to its end."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.cluster import Cluster
from maxset_topics.segments import StateError
from maxset_topics.state import Blob, StateLog, TaskId

# A dead worker's transaction blocks the read until the broker aborts it, which it checks every 10 s.
_ABORT_SECONDS = 30


class StateReader:
    """Follows partitions of the state topic from their start."""

    def __init__(
        self, connection: Connection, partitions: Collection[int], timeout: float, *, lasting: bool = False
    ) -> None:
        topic = connection.settings.topic_name("state")
        self._timeout = timeout
        places = [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions]
        # Reaching these ends means that each transaction that is open now has been decided.
        ends = connection.ask_ends(places, timeout)
        self._ends = {place.partition: end.result().offset for place, end in ends.items()}
        self._consumer = connection.consumer(
            {
                "enable.partition.eof": True,
                "auto.offset.reset": "earliest",
                "max.partition.fetch.bytes": 8 << 20,
                "fetch.max.bytes": 50 << 20,  # state is compressed already, so a fetch cannot swell
                "queued.max.messages.kbytes": 16 << 10,
                "fetch.wait.max.ms": 100 if lasting else 5,  # closing waits for the last fetch
            }
        )
        # Without this, it would look for the partitions' leaders only after half a second.
        self._consumer.list_topics(topic, timeout)
        self._consumer.assign(places)

    @property
    def caught_up(self) -> bool:
        return not self._ends

    def poll(self, wait: float = 0) -> list[tuple[bytes, bytes | None]]:
        records = []
        for message in self._consumer.consume(256, wait):
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if not error:
                records.append((message.key() or b"", message.value()))
            partition = message.partition() or 0
            if (message.offset() or 0) >= self._ends.get(partition, 0):
                self._ends.pop(partition, None)
        return records

    def to_end(self) -> Iterator[tuple[bytes, bytes | None]]:
        progressed = time.monotonic()
        while not self.caught_up:
            if records := self.poll(0.005):
                yield from records
                progressed = time.monotonic()
            elif time.monotonic() - progressed > self._timeout + _ABORT_SECONDS:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the state topic's end is blocked"))

    def close(self) -> None:
        self._consumer.close()


def read_tasks(cluster: Cluster, tasks: Collection[TaskId]) -> Iterator[tuple[bytes, bytes | None]]:
    """Every committed state record of these tasks, oldest first."""
    prefixes = tuple(f"{task}/".encode() for task in tasks)
    partitions = set(map(cluster.state_partition, tasks))
    with closing(StateReader(cluster.connection, partitions, cluster.timeout)) as reader:
        yield from (record for record in reader.to_end() if record[0].startswith(prefixes))


def read_blobs(cluster: Cluster, task: TaskId, blobs: Sequence[Blob]) -> Iterator[tuple[Blob, bytes]]:
    """Stream committed blobs back, in no set order, holding one at a time."""
    owners = {key: blob for blob in blobs for key in task.piece_keys(blob)}
    log = StateLog()
    for key, value in read_tasks(cluster, [task]):
        if blob := owners.pop(key, None):
            log.apply(key, value)
            if log.holds(task, blob):
                yield blob, log.take(task, blob)
    if owners or log.values:
        raise StateError(
            f"part of the stored window of {task} has been deleted; `maxset reset` starts afresh"
        )
