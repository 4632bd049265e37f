"""Sends a story's records to a topic at a steady rate."""

import time

import orjson
from confluent_kafka import KafkaError, KafkaException, Message

from maxset_consumer.connection import Connection
from maxset_consumer.demo.stories import RECORDS_A_SECOND, Story

_ENDLESS_HALF_SECONDS = 60


def has_turned(elapsed: float, seconds: float) -> bool:
    """A story turns halfway through a run. In one without an end, its halves take turns."""
    return elapsed >= seconds / 2 if seconds else bool(elapsed // _ENDLESS_HALF_SECONDS % 2)


class StoryProducer:
    def __init__(self, connection: Connection, topic: str, story: Story) -> None:
        self._producer = connection.producer()
        self._topic = topic
        self._timeout = connection.timeout
        self._write = story.new_writer()
        self._last_sent = time.monotonic()
        self.delivered = 0
        self._sent = 0

    def send(self, count: int, *, turned: bool) -> None:
        """As if they had come at the steady rate, up to now."""
        for number in range(count):
            value = orjson.dumps(self._write(turned, (count - number) / RECORDS_A_SECOND))
            key = f"shopper-{(self._sent + number) % 1000}"
            self._producer.produce(self._topic, value, key, on_delivery=self._note)
        self._sent += count
        self._last_sent = time.monotonic()

    def keep_up(self, *, turned: bool) -> None:
        """Send the records that have come due. Time lost to a pause or an absent broker is not made up."""
        self._producer.poll(0)
        if len(self._producer) < 10 * RECORDS_A_SECOND:
            self.send(round(min(time.monotonic() - self._last_sent, 1) * RECORDS_A_SECOND), turned=turned)

    def flush(self) -> None:
        self._producer.flush(self._timeout)

    def _note(self, error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)
        self.delivered += 1
