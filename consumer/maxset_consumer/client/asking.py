"""Sends one request and waits for all of its replies."""

import time
from contextlib import closing

import msgspec
from confluent_kafka import KafkaError

from maxset.errors import MaxsetError
from maxset_consumer.client.reader import Reader, count_partitions
from maxset_consumer.connection import Connection
from maxset_topics.durations import duration_text
from maxset_topics.messages import MAX_REQUEST_BYTES, Failure, Request, Snapshot
from maxset_topics.parts import Joiner, Replies


class RequestFailed(MaxsetError):
    """The request could not be sent, or a worker refused it."""


class NoAnswer(MaxsetError):
    """No worker answered in time, or only some did."""


def ask(connection: Connection, request: Request, wait: float) -> list[Snapshot]:
    """Every snapshot that answers `request`. Gives up after `wait` seconds without a reply or a part."""
    # The reader comes first, so that no reply can precede its starting point.
    with closing(Reader(connection, "results")) as results:
        _send(connection, request)
        joiner, replies = Joiner(), Replies()
        mark = msgspec.json.encode(request.request_id)
        heard, answered = time.monotonic(), False
        while time.monotonic() - heard < wait:
            for _, value in results.poll(0.2):
                if not value or mark not in value:  # spares decoding everyone else's snapshots
                    continue
                heard, answered = time.monotonic(), True
                message = joiner.add(value)
                if message is None or message.request_id != request.request_id:
                    continue
                if isinstance(message, Failure):
                    raise RequestFailed(f"the worker refused the request: {message.error}")
                if (snapshots := replies.add(message)) is not None:
                    return snapshots
    waited = duration_text(wait)
    if answered:
        raise NoAnswer(f"only part of the answer came, then nothing for {waited}; is a worker down?")
    name = connection.settings.name
    raise NoAnswer(f"no worker named {name} answered in {waited}; start one, or raise --wait if it is busy")


def _send(connection: Connection, request: Request) -> None:
    value = msgspec.json.encode(request)
    if len(value) > MAX_REQUEST_BYTES:
        raise RequestFailed(f"the request has {len(value):,} bytes; the limit is {MAX_REQUEST_BYTES:,}")
    count_partitions(connection, "requests")  # producing to a missing topic might create it
    topic = connection.settings.topic_name("requests")
    outcomes: list[KafkaError | None] = []
    producer = connection.producer()
    producer.produce(topic, value, request.request_id, on_delivery=lambda error, _: outcomes.append(error))
    producer.flush(connection.timeout)
    if outcomes != [None]:
        cause = outcomes[0].str() if outcomes and outcomes[0] else "Kafka did not answer"
        raise RequestFailed(f"cannot write to topic {topic}: {cause}")
