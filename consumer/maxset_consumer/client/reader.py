"""Reads a deployment's topics by offset, without joining a group or committing anything."""

import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from maxset_consumer.connection import Connection
from maxset_topics.layout import Role, TopicError

LOOK_BACK_BYTES = 64 << 20
LOOK_BACK_OFFSETS = 200_000
_FIRST_STEP = 32
# A reader has no use for the group, so it needs no right to it.
_HARMLESS = (KafkaError._PARTITION_EOF, KafkaError.GROUP_AUTHORIZATION_FAILED)


class Record(NamedTuple):
    """A message of one of our topics. A tombstone has no value."""

    key: str
    value: bytes | None


class Reader:
    """The records of one topic, from where it ended when the reader was made."""

    def __init__(self, connection: Connection, role: Role) -> None:
        self._topic = connection.settings.topic_name(role)
        self._timeout = connection.timeout
        partitions = count_partitions(connection, role)
        self._consumer = connection.consumer({"enable.partition.eof": True, "auto.offset.reset": "earliest"})
        self._bounds = [
            self._consumer.get_watermark_offsets(TopicPartition(self._topic, partition), self._timeout)
            for partition in range(partitions)
        ]
        self._following = False

    def close(self) -> None:
        self._consumer.close()

    def look_back(self) -> Iterator[list[Record]]:
        """Ever older and longer stretches of the past, within limits, each with its newest record first."""
        ends = [end for _, end in self._bounds]
        step, offsets, size = _FIRST_STEP, 0, 0
        while size < LOOK_BACK_BYTES and offsets < LOOK_BACK_OFFSETS:
            starts = [max(first, end - step) for (first, _), end in zip(self._bounds, ends, strict=True)]
            if starts == ends:
                return
            stretch = self._read(starts, ends, LOOK_BACK_BYTES - size)
            offsets += sum(ends) - sum(starts)
            size += sum(len(record.value or b"") for record in stretch)
            yield stretch
            ends, step = starts, min(4 * step, LOOK_BACK_OFFSETS - offsets)

    def poll(self, timeout: float) -> list[Record]:
        """The next new records, as soon as there are any."""
        if not self._following:
            self._assign({partition: end for partition, (_, end) in enumerate(self._bounds)})
            self._following = True
        return [_record(message) for message in self._messages(timeout) if not message.error()]

    def _assign(self, offsets: dict[int, int]) -> None:
        self._consumer.assign([TopicPartition(self._topic, *position) for position in offsets.items()])

    def _messages(self, timeout: float) -> list[Message]:
        # consume() alone would sit out the timeout in the hope of a full batch.
        first = self._consumer.poll(timeout)
        messages = [] if first is None else [first, *self._consumer.consume(500, 0)]
        for message in messages:
            if (error := message.error()) and error.code() not in _HARMLESS:
                raise KafkaException(error)
        return messages

    def _read(self, starts: list[int], ends: list[int], max_bytes: int) -> list[Record]:
        """The newest `max_bytes` or so between the offsets, newest first."""
        unread = {partition: start for partition, start in enumerate(starts) if start < ends[partition]}
        self._assign(unread)
        records: deque[Record] = deque()
        size, heard = 0, time.monotonic()
        while unread:
            if time.monotonic() - heard > self._timeout:
                raise TopicError(f"Kafka stopped answering while topic {self._topic} was read")
            for message in self._messages(0.2):
                heard, partition = time.monotonic(), message.partition()
                if error := message.error():
                    if error.code() == KafkaError._PARTITION_EOF:
                        unread.pop(partition or 0, None)
                elif (message.offset() or 0) >= ends[partition or 0]:
                    unread.pop(partition or 0, None)
                else:
                    records.appendleft(_record(message))
                    size += len(message)
                    while size - len(records[-1].value or b"") > max_bytes:
                        size -= len(records.pop().value or b"")
        return list(records)


def count_partitions(connection: Connection, role: Role) -> int:
    """Raises `TopicError` if the deployment lacks the topic."""
    name = connection.settings.topic_name(role)
    facts = connection.describe(name)
    if facts is None:
        needs = "this --name, and --changes or a baseline to explain" if role == "changes" else "this --name"
        raise TopicError(f"topic {name} does not exist: has a worker been run with {needs}?")
    return facts.partitions


def _record(message: Message) -> Record:
    return Record((message.key() or b"").decode(errors="replace"), message.value())
