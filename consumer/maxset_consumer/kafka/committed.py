"""What the owners of all input partitions last committed, read without waiting for the brokers."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from confluent_kafka import Consumer, KafkaException

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.background import Background
from maxset_consumer.kafka.cluster import to_kafka, to_place
from maxset_consumer.workload.positions import Position
from maxset_topics.state import Place

_PATIENCE_SECONDS = 5


def committed_positions(consumer: Consumer, places: Collection[Place], timeout: float) -> list[Position]:
    found = consumer.committed([*map(to_kafka, places)], timeout) if places else []
    for each in found:
        if each.error:
            raise KafkaException(each.error)
    return [Position.of(to_place(each), each.offset, each.metadata) for each in found]


class CommittedPositions:
    """A clock is committed with an offset, so the lines up to it are on the re-keyed topic.

    The admin client could fetch them without a thread, but it ends the process if the coordinator restarts.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._reading = Background[list[Position]]("positions")
        self._consumer: Consumer | None = None

    def poll(self, places: Collection[Place], now_ms: int, every_ms: int) -> list[Position]:
        """The answer that has come in, if one has."""
        positions = self._reading.outcome()
        self._reading.start(partial(self._read, places), now_ms, every_ms)
        return positions or []

    def close(self) -> None:
        self._reading.close()
        if self._consumer is not None:
            self._consumer.close()

    def _read(self, places: Collection[Place]) -> list[Position]:
        if self._consumer is None:
            # This gives the last offsets that were committed, and does not wait for an open transaction.
            self._consumer = self._connection.consumer({"isolation.level": "read_uncommitted"})
        self._consumer.poll(0)  # hands the client's queued log lines over
        with suppress(KafkaException):  # the group's consumer and the commits report a broker's trouble
            return committed_positions(self._consumer, places, _PATIENCE_SECONDS)
        return []
