"""Sends the shoppers' baskets to a topic at a steady rate."""

import time

import orjson
from confluent_kafka import KafkaError, KafkaException, Message

from maxset_consumer.connection import Connection
from maxset_consumer.demo.shoppers import Season, Shoppers

PARTITIONS = 4
BASKETS_A_SECOND = 2000
_ENDLESS_SEASON_SECONDS = 60


def season_at(elapsed: float, seconds: float) -> Season:
    """Winter comes halfway through a run. In one without an end, the seasons take turns."""
    if seconds:
        return "winter" if elapsed >= seconds / 2 else "summer"
    return "winter" if elapsed // _ENDLESS_SEASON_SECONDS % 2 else "summer"


class BasketProducer:
    """A producer of generated baskets, keyed by shopper."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self._producer = connection.producer()
        self._topic = topic
        self._timeout = connection.timeout
        self._shoppers = Shoppers()
        self._last_sent = time.monotonic()
        self.delivered = 0
        self._sent = 0

    def send(self, count: int, season: Season) -> None:
        for number in range(self._sent, self._sent + count):
            value = orjson.dumps({"items": self._shoppers.basket(season)})
            self._producer.produce(self._topic, value, f"shopper-{number % 1000}", on_delivery=self._note)
        self._sent += count
        self._last_sent = time.monotonic()

    def keep_up(self, season: Season) -> None:
        """Send the baskets that have come due. Time lost to a pause or an absent broker is not made up."""
        self._producer.poll(0)
        if len(self._producer) < 10 * BASKETS_A_SECOND:
            self.send(round(min(time.monotonic() - self._last_sent, 1) * BASKETS_A_SECOND), season)

    def flush(self) -> None:
        self._producer.flush(self._timeout)

    def _note(self, error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)
        self.delivered += 1
