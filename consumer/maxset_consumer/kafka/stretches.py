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
from maxset_consumer.plan import Input


def read_stretches(
    connection: Connection, plan: Input, stretches: Mapping[int, range], timeout: float
) -> Iterator[tuple[int, Records]]:
    """The committed records at these offsets of each partition."""
    unread = {partition: offsets for partition, offsets in stretches.items() if offsets}
    with closing(
        connection.consumer({"enable.partition.eof": True, "auto.offset.reset": "earliest"})
    ) as consumer:
        consumer.list_topics(plan.topic, timeout)  # or it would look for the leaders only after half a second
        consumer.assign(
            [TopicPartition(plan.topic, number, offsets.start) for number, offsets in unread.items()]
        )
        # librdkafka looks up the group's coordinator even for a consumer that never joins.
        fetcher = Fetcher(consumer, plan, harmless=[KafkaError.GROUP_AUTHORIZATION_FAILED])
        heard = time.monotonic()
        while unread:
            if time.monotonic() - heard > timeout:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"topic {plan.topic} does not answer"))
            fetcher.gather(0.03)
            for (_, partition), records, _ in fetcher.take():
                if partition not in unread:
                    continue
                is_last = not records or records.offsets[-1] >= unread[partition].stop
                if records and is_last:
                    records = records.take(np.flatnonzero(records.offsets < unread[partition].stop))
                if records:
                    yield partition, records
                if is_last:
                    del unread[partition]
                    consumer.pause([TopicPartition(plan.topic, partition)])
                heard = time.monotonic()


def offset_at(connection: Connection, place: TopicPartition, time_ms: int, timeout: float) -> int | None:
    """The first offset with a Kafka timestamp at or after this time, if there is one."""
    found = connection.admin.list_offsets(
        {place: OffsetSpec.for_timestamp(max(time_ms, 0))}, request_timeout=timeout
    )
    offset: int = found[place].result().offset
    return offset if offset >= 0 else None
