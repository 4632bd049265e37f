"""Reads stretches of the input by offset. It joins no group and commits nothing."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.fetching import Fetcher
from maxset_consumer.pipeline.records import Records
from maxset_consumer.plan import Columns
from maxset_topics.state import Place


def read_stretches(
    connection: Connection, columns: Columns, stretches: Mapping[Place, range], timeout: float
) -> Iterator[tuple[Place, Records]]:
    """The committed records at these offsets of each partition."""
    unread = {place: offsets for place, offsets in stretches.items() if offsets}
    topics = sorted({place.topic for place in unread})
    with closing(
        connection.consumer({"enable.partition.eof": True, "auto.offset.reset": "earliest"})
    ) as consumer:
        for topic in topics:
            consumer.list_topics(topic, timeout)  # or it would look for the leaders only after half a second
        consumer.assign([TopicPartition(*place, offsets.start) for place, offsets in unread.items()])
        # librdkafka looks up the group's coordinator even for a consumer that never joins.
        fetcher = Fetcher(consumer, columns, harmless=[KafkaError.GROUP_AUTHORIZATION_FAILED])
        fetcher.has_several_topics, heard = len(topics) > 1, time.monotonic()
        while unread:
            if time.monotonic() - heard > timeout:
                cause = f"topic {next(iter(unread)).topic} does not answer"
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, cause))
            fetcher.gather(0.03)
            for place, records, _ in fetcher.take():
                if place not in unread:
                    continue
                is_last = not records or records.offsets[-1] >= unread[place].stop
                if records and is_last:
                    records = records.take(np.flatnonzero(records.offsets < unread[place].stop))
                if records:
                    yield place, records
                if is_last:
                    del unread[place]
                    consumer.pause([TopicPartition(*place)])
                heard = time.monotonic()


def offset_at(connection: Connection, place: TopicPartition, time_ms: int, timeout: float) -> int | None:
    """The first offset with a Kafka timestamp at or after this time, if there is one."""
    found = connection.admin.list_offsets(
        {place: OffsetSpec.for_timestamp(max(time_ms, 0))}, request_timeout=timeout
    )
    offset: int = found[place].result().offset
    return offset if offset >= 0 else None
