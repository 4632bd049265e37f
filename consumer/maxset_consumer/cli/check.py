"""`maxset check`: what a worker with these settings would find. It commits and creates nothing."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import cast

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from pydantic import Field

from maxset.errors import MaxsetError
from maxset_consumer.connection import Connection
from maxset_consumer.settings import WorkerSettings
from maxset_consumer.tables import join_items, printable
from maxset_topics import layout
from maxset_topics.durations import duration_text
from maxset_topics.records import NO_TIME, Extracted, Headers

_SHOWN_BASKETS = 5
_SHOWN_ITEMS = 12


class CheckFailed(MaxsetError):
    """A worker with these settings would take no baskets, or has a misspelt path."""


class CheckSettings(WorkerSettings):
    """Check"""

    sample: int = Field(200, ge=1, le=100_000, description="About how many of the latest records to try.")


def check(settings: CheckSettings) -> None:
    """Try the worker's settings, connection and topics, and show the baskets in the latest records."""
    extractor = settings.extractor()
    _report("Settings", f"window {settings.window}, a snapshot every {duration_text(settings.every)}")
    connection = Connection(settings)
    _report("Connection", settings.bootstrap)
    if extractor.registry is not None:
        extractor.registry.ping()
        _report("Registry", extractor.registry.address)
    partitions = _check_topics(connection, settings)
    messages = _latest(connection, settings.topic, partitions, settings.sample)
    if not messages:
        _report("Records", "none yet, so the paths could not be tried")
        return
    extracted = extractor.extract(
        [message.value() for message in messages],
        [message.key() for message in messages],
        [cast(Headers, message.headers()) for message in messages],
    )
    outcomes = f"{len(extracted):,} taken, {len(extracted.rejected):,} rejected"
    outcomes += f", {extracted.filtered:,} filtered, {extracted.tombstones:,} tombstones"
    _report("Records", f"of the latest {len(messages):,}: {outcomes}")
    unmatched = extractor.unmatched_paths()
    for line in (*_baskets(extracted, messages), *_remarks(extracted, messages), *map(str, unmatched)):
        _report("", line)
    if misspelt := [str(path) for path in unmatched if path.nearest]:
        raise CheckFailed(" ".join(misspelt))
    if not len(extracted) and extracted.rejected:
        raise CheckFailed(f"no record gave a basket: {extracted.rejected[-1].detail}")
    if not len(extracted) and extracted.filtered:
        raise CheckFailed("no record gave a basket: --where ruled out every one")


def _report(subject: str, finding: str) -> None:
    print(f"{subject:<12}{printable(finding)}", flush=True)


def _check_topics(connection: Connection, settings: CheckSettings) -> int:
    """Returns the number of input partitions."""
    partitions = connection.require(settings.topic).partitions
    _report("Input", f"{settings.topic}, partitions: {partitions}")
    for topic in () if connection.embedded else settings.own_topics(partitions):  # there, to ask is to create
        exists = connection.describe(topic.name) is not None
        outdated = layout.check_config(connection.admin, topic, connection.timeout) if exists else {}
        finding = f"needs {layout.spelt(outdated)}" if outdated else "exists"
        _report(topic.role.capitalize(), f"{topic.name} {finding if exists else 'is to be created'}")
    return partitions


def _latest(connection: Connection, topic: str, partitions: int, count: int) -> list[Message]:
    """The last committed records of each partition, oldest first."""
    share = -(-count // partitions)
    messages = []
    with closing(
        connection.consumer({"enable.partition.eof": True, "auto.offset.reset": "earliest"})
    ) as consumer:
        starts, ends = [], {}
        for number in range(partitions):
            low, high = consumer.get_watermark_offsets(TopicPartition(topic, number), connection.timeout)
            if low < high:
                # A transaction's marker takes an offset too, and may follow every record.
                starts.append(TopicPartition(topic, number, max(low, high - max(share, 2))))
                ends[number] = high
        consumer.assign(starts)
        deadline = time.monotonic() + connection.timeout
        while ends:
            message = consumer.poll(max(deadline - time.monotonic(), 0))
            if message is None:
                raise CheckFailed(f"reading {topic} took longer than --connect-timeout")
            error, number = message.error(), message.partition() or 0
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if error or (message.offset() or 0) >= ends.get(number, 0):
                ends.pop(number, None)
            else:
                messages.append(message)
    return sorted(messages, key=lambda message: message.timestamp()[1])


def _origin(message: Message) -> str:
    return f"partition {message.partition()} offset {message.offset()}"


def _baskets(extracted: Extracted, messages: list[Message]) -> Iterator[str]:
    baskets = extracted.baskets.to_lists()
    for place in range(len(baskets))[-_SHOWN_BASKETS:]:
        items = sorted(baskets[place])
        more = f" and {len(items) - _SHOWN_ITEMS:,} more" if len(items) > _SHOWN_ITEMS else ""
        facts = [_origin(messages[extracted.origins[place]])]
        for label, column in (("group", extracted.groups), ("line of basket", extracted.ids)):
            if column is not None:
                facts.append(f"{label} {column.names[column.items[place]]}")
        if extracted.times is not None and extracted.times[place] != NO_TIME:
            facts.append(f"at {np.datetime64(int(extracted.times[place]), 'ms')}Z")
        yield f"{', '.join(facts)}: {join_items(items[:_SHOWN_ITEMS]) or '(no items)'}{more}"


def _remarks(extracted: Extracted, messages: list[Message]) -> Iterator[str]:
    latest = {rejection.reason: rejection for rejection in extracted.rejected}
    for reason, count in Counter(rejection.reason for rejection in extracted.rejected).most_common():
        row, _, detail = latest[reason]
        yield f"{count:,} rejected as {reason}, such as {_origin(messages[row])}: {detail}"
    if extracted.times is not None and (untimed := np.count_nonzero(extracted.times == NO_TIME)):
        yield f"{untimed:,} have no time, and would take the Kafka timestamp"
    if extracted.zoneless:
        yield f"{extracted.zoneless:,} times name no zone, and would be taken as UTC"
