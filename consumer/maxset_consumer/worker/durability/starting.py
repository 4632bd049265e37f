"""Finds where a partition without state starts: one window before its end."""

import time
from collections.abc import Callable
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.records import Records, Run
from maxset_consumer.worker.tasks.clock import wall_ms
from maxset_consumer.worker.transaction import Rejoin
from maxset_topics.state import TaskId


def starting_offset(cluster: Cluster, task: TaskId, low: int, high: int, progress: Callable[[], None]) -> int:
    settings = cluster.settings
    size, duration_ms = settings.window
    if settings.start == "beginning" or task.stage == "rekeyed" or low == high:
        return low
    if duration_ms and not cluster.connection.embedded:
        return _by_time(cluster, task.partition, duration_ms, high)
    if not size or settings.rekeys:  # a rare group's last baskets may lie anywhere
        return low
    # Filtered, rejected and aborted records hold no basket, so the distance has to be found by reading.
    start, found, step = high, 0, size
    while found < size:
        if start - step <= low:
            return low
        found += _count_baskets(cluster, task.partition, start - step, start, progress)
        start -= step
        step = min(2 * (high - start), max(1000, (size - found) * (high - start) // max(found, 1)))
    return start


def _by_time(cluster: Cluster, partition: int, duration_ms: int, high: int) -> int:
    settings = cluster.settings

    def look_up(wanted: OffsetSpec) -> tuple[int, int]:
        place = TopicPartition(settings.topic, partition)
        found = cluster.connection.admin.list_offsets({place: wanted}, request_timeout=cluster.timeout)
        return found[place].result().offset, found[place].result().timestamp

    margin = settings.max_clock_skew
    if settings.basket_by:  # the window's oldest baskets began before it did
        margin += settings.basket_grace + 10 * (settings.basket_bucket or settings.basket_gap)
    newest_ms = min(look_up(OffsetSpec.max_timestamp())[1], wall_ms())
    offset, _ = look_up(OffsetSpec.for_timestamp(max(0, newest_ms - duration_ms - round(margin * 1000))))
    return offset if offset >= 0 else high


def _count_baskets(
    cluster: Cluster, partition: int, first: int, end: int, progress: Callable[[], None]
) -> int:
    extractor = cluster.settings.extractor()
    options = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
    found, heard = 0, time.monotonic()
    with closing(cluster.connection.consumer(options)) as consumer:
        consumer.assign([TopicPartition(cluster.settings.topic, partition, first)])
        while time.monotonic() - heard < cluster.timeout:
            messages = consumer.consume(20_000, 0.02)
            errors = [error for message in messages if (error := message.error())]
            if errors and errors[0].code() != KafkaError._PARTITION_EOF:
                raise KafkaException(errors[0])
            records = [
                message for message in messages if not message.error() and (message.offset() or 0) < end
            ]
            run = Run.of(records, headers=extractor.needs_headers, stamps=False)
            found += len(Records.of([run]).extract(extractor).rows)
            if len(records) < len(messages):
                return found
            if messages:
                heard = time.monotonic()
                progress()
    raise Rejoin("the input topic does not answer")
