"""`maxset produce`: a file's baskets to a topic."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer
from confluent_kafka import KafkaError, KafkaException, Message
from pydantic import Field, PositiveInt

from maxset.errors import MaxsetError
from maxset_consumer.cli.render import notice
from maxset_consumer.connection import Connection
from maxset_consumer.files import BasketFile, FileSettings, collect_garbage_rarely
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.versions import final_baskets
from maxset_consumer.settings import ConnectionSettings
from maxset_consumer.settings.base import Seconds
from maxset_consumer.settings.connection import TopicName
from maxset_topics import layout
from maxset_topics.batch import Batch


class DeliveryFailed(MaxsetError):
    """Kafka did not take every basket."""


class ProduceSettings(FileSettings, ConnectionSettings):
    """Sending"""

    topic: TopicName = Field(description="The topic of transactions. It is created if it is missing.")
    partitions: PositiveInt = Field(1, description="How many partitions a topic is created with.")
    delivery_timeout: Seconds = Field(60, description="Give up on a basket that takes this long to send.")


def produce(
    settings: ProduceSettings,
    file: Annotated[Path, typer.Argument(help="JSON Lines, .dat, CSV or TSV, or - for standard input.")],
) -> None:
    """Send a file's baskets to a topic, each as the record {"items": [...]}."""
    for name in ("weight", "value"):
        if getattr(settings, name):
            raise MaxsetError(f"--{name}: a record has only its items here, so the {name}s would be lost")
    collect_garbage_rarely()
    connection = Connection(settings)
    with Progress() as progress:
        trial = BasketFile(file, settings, progress=partial(progress.reading, verb="Checking"))
        if trial.rereadable:  # a fault found halfway would leave half the file sent
            for _ in trial:
                pass
        if connection.describe(settings.topic) is None:
            made = layout.create(
                connection.admin, settings.topic, settings.partitions, {}, connection.timeout
            )
            notice(f"Created topic {settings.topic} with --partitions {made.partitions}.")
        sender = _Sender(connection, settings)
        try:
            batches = BasketFile(file, settings, notice, partial(progress.reading, verb="Sending"))
            for batch in final_baskets(batches) if settings.has_row_ids else batches:
                sender.send(batch)
        except MaxsetError as error:
            raise type(error)(f"{error}; {sender.finish():,} baskets were sent") from None
        sent = sender.finish()
    if sender.failure:
        raise DeliveryFailed(f"{sender.failure}; {sent:,} baskets were sent")
    print(f"Sent {sent:,} baskets to {settings.topic}.")


class _Sender:
    """Sends baskets until one fails, and knows how many Kafka has taken."""

    def __init__(self, connection: Connection, settings: ProduceSettings) -> None:
        self._topic = settings.topic
        self._queued = self._failed = 0
        self.failure: str | None = None
        self._producer = connection.producer(
            {
                "on_delivery": self._note_failure,
                "delivery.report.only.error": True,
                "delivery.timeout.ms": round(settings.delivery_timeout * 1000),
            }
        )

    def send(self, batch: Batch) -> None:
        produce, topic = self._producer.produce, self._topic
        for line, (key, value) in zip(batch.origins.tolist(), _records(batch), strict=True):
            while True:
                try:
                    produce(topic, value, key)
                    break
                except BufferError:
                    self._check(wait=0.05)
                except KafkaException as error:
                    raise DeliveryFailed(
                        f"cannot send the basket at line {line}: {error.args[0].str()}"
                    ) from None
            self._queued += 1
        self._check(wait=0)

    def finish(self) -> int:
        """Wait for the fate of every basket. Returns how many were delivered."""
        while self._producer.flush(0.5):
            pass
        return self._queued - self._failed

    def _check(self, wait: float) -> None:
        self._producer.poll(wait)
        if self.failure:
            raise DeliveryFailed(self.failure)

    def _note_failure(self, error: KafkaError | None, _: Message) -> None:
        if error is not None:
            self._failed += 1
            self.failure = self.failure or f"cannot deliver to {self._topic}: {error.str()}"


def _records(batch: Batch) -> Iterator[tuple[str | None, bytes]]:
    """Keys and values. A time stays out of the Kafka timestamp, where retention would delete an old one."""
    records: list[dict[str, Any]] = [{"items": items} for items in batch.baskets.to_lists()]
    if batch.times is not None:
        for record, time in zip(
            records, batch.times.astype("datetime64[ms]").astype(str).tolist(), strict=True
        ):
            record["time"] = f"{time}Z"
    if batch.groups is not None:
        for record, [group] in zip(records, batch.groups.to_lists(), strict=True):
            record["group"] = group
    return ((record.get("group"), orjson.dumps(record)) for record in records)
