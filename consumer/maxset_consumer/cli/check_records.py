"""The part of `maxset check` that tries an analysis's paths on the latest records of a topic."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import cast

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from maxset.errors import MaxsetError
from maxset_consumer.connection import Connection
from maxset_consumer.tables import join_items
from maxset_topics.records import NO_TIME, Extracted, Extractor, Headers, advise

_SHOWN_BASKETS = 5
_SHOWN_ITEMS = 12


class CheckFailed(MaxsetError):
    """A worker with these settings would not run, would take no baskets, or has a misspelt path."""


def try_records(extractor: Extractor, messages: list[Message]) -> Iterator[str]:
    """What the records give. Raises `CheckFailed` after the last line."""
    if not messages:
        yield "none yet, so the paths could not be tried"
        return
    records = (
        [message.value() for message in messages],
        [message.key() for message in messages],
        [cast(Headers, message.headers()) for message in messages],
    )
    extracted = extractor.extract(*records)
    outcomes = f"{len(extracted):,} taken, {len(extracted.rejected):,} rejected"
    outcomes += f", {extracted.filtered:,} filtered, {extracted.tombstones:,} tombstones"
    yield f"of the latest {len(messages):,}: {outcomes}"
    unmatched = extractor.unmatched_paths()
    yield from (*_baskets(extracted, messages), *_remarks(extracted, messages), *map(str, unmatched))
    yield from advise(extractor, *records)
    if misspelt := [str(path) for path in unmatched if path.nearest]:
        raise CheckFailed(" ".join(misspelt))
    if not len(extracted) and extracted.rejected:
        raise CheckFailed(f"no record gave a basket: {extracted.rejected[-1].detail}")
    if not len(extracted) and extracted.filtered:
        raise CheckFailed("no record gave a basket: --where ruled out every one")


def latest_records(connection: Connection, topic: str, partitions: int, count: int) -> list[Message]:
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
