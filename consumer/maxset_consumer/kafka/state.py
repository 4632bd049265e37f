"""Reads the state topic up to its end, and writes to it outside a worker's commits."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.cluster import Cluster
from maxset_topics.layout import Role
from maxset_topics.segments import StateError
from maxset_topics.state import Blob, StateLog, TaskId

# A dead worker's transaction blocks the read until the broker aborts it, which it checks every 10 s.
_ABORT_SECONDS = 30


class StateReader:
    """Follows partitions of the state topic, or another compacted one, from their start."""

    def __init__(
        self,
        connection: Connection,
        partitions: Collection[int],
        timeout: float,
        *,
        lasting: bool = False,
        role: Role = "state",
    ) -> None:
        topic = connection.settings.topic_name(role)
        self._timeout = timeout
        self._connection = connection
        self._places = [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions]
        self._reached: dict[int, int] = {}
        self.look_for_ends()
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
        self._consumer.assign(self._places)

    @property
    def caught_up(self) -> bool:
        return not self._ends

    def look_for_ends(self) -> None:
        """Reaching these ends means that each transaction that is open now has been decided."""
        asked = self._connection.ask_ends(self._places, self._timeout)
        ends = {place.partition: end.result().offset for place, end in asked.items()}
        self._ends = {
            partition: end for partition, end in ends.items() if end > self._reached.get(partition, -1)
        }

    def poll(self, wait: float = 0) -> list[tuple[bytes, bytes | None]]:
        records = []
        for message in self._consumer.consume(256, wait):
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if not error:
                records.append((message.key() or b"", message.value()))
            partition = message.partition() or 0
            self._reached[partition] = (message.offset() or 0) + (not error)
            if self._reached[partition] >= self._ends.get(partition, 0):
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


def read_state(cluster: Cluster, tasks: Collection[TaskId], progress: Callable[[], None]) -> StateLog:
    stored = StateLog()
    for key, value in read_tasks(cluster, tasks) if tasks else ():
        stored.apply(key, value)
        progress()
    return stored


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


def write_state(
    connection: Connection, partition: int, records: Iterable[tuple[bytes, bytes | None]], timeout: float
) -> None:
    topic = connection.settings.topic_name("state")
    outcomes: list[KafkaError | None] = []
    producer = connection.producer(
        {"on_delivery": lambda error, _: outcomes.append(error), "queue.buffering.max.messages": 0}
    )
    for key, value in records:
        producer.produce(topic, value, key, partition)
    if producer.flush(timeout) or any(outcomes):
        raise KafkaException(next(filter(None, outcomes), KafkaError(KafkaError._TIMED_OUT)))


def delete_state(connection: Connection, is_unwanted: Callable[[bytes], bool], timeout: float) -> int:
    """Returns how many keys went. The topic stays, since its configuration may be someone else's."""
    facts, deleted = connection.describe(connection.settings.topic_name("state")), 0
    for partition in range(facts.partitions if facts else 0):
        with closing(StateReader(connection, [partition], timeout)) as reader:
            live = {key: value is not None for key, value in reader.to_end() if is_unwanted(key)}
        if keys := [*filter(live.get, live)]:
            write_state(connection, partition, [(key, None) for key in keys], timeout)
        deleted += len(keys)
    return deleted
