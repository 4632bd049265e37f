"""Finds where a partition without state starts: one window before its end."""

import time
from collections.abc import Callable, Iterator

from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.stretches import offset_at, read_stretches
from maxset_consumer.pipeline.pipeline import REGISTRY_RETRY_MS, note_registry_wait
from maxset_consumer.pipeline.records import Records
from maxset_consumer.plan import Plan
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.records import Extractor, RegistryUnavailable
from maxset_topics.state import TaskId

type _Reader = Callable[[range], Iterator[Records]]

_TAIL_OFFSETS = 8


def starting_offset(
    cluster: Cluster, plan: Plan, task: TaskId, held: range, progress: Callable[[], None]
) -> int:
    """`held` is the offsets that the partition has."""

    def read(offsets: range) -> Iterator[Records]:
        for _, records in read_stretches(
            cluster.connection, plan.input, {task.partition: offsets}, cluster.timeout
        ):
            progress()
            yield records

    def count_baskets(offsets: range) -> int:
        extractor = plan.input.new_extractor()
        return sum(_baskets_in(records, extractor, task.partition, progress) for records in read(offsets))

    size, duration_ms = plan.analysis.extent
    if cluster.settings.start == "beginning" or task.stage == "rekeyed" or not held:
        return held.start
    if duration_ms and not cluster.connection.embedded:
        since_ms = min(_recent_stamp(read, held), wall_ms()) - duration_ms - plan.lead_in_ms
        return offset_at(cluster.connection, cluster.place(task), since_ms, cluster.timeout) or held.start
    if not size or plan.rekeying:  # a rare group's last baskets may lie anywhere
        return held.start
    # Filtered, rejected and aborted records hold no basket, so the distance has to be found by reading.
    start, found, step = held.stop, 0, size
    while found < size:
        if start - step <= held.start:
            return held.start
        found += count_baskets(range(start - step, start))
        start -= step
        behind = held.stop - start
        step = min(2 * behind, max(1000, (size - found) * behind // max(found, 1)))
    return start


def _recent_stamp(read: _Reader, held: range) -> int:
    """The least timestamp among the last few records, so that one fast clock does not move the start."""
    tail = _TAIL_OFFSETS
    while not (stamps := [int(records.stamps.min()) for records in read(held[-tail:])]) and tail < len(held):
        tail *= 16  # markers and aborted records take offsets too
    return min(stamps, default=0)


def _baskets_in(records: Records, extractor: Extractor, partition: int, progress: Callable[[], None]) -> int:
    while True:
        try:
            return len(records.extract(extractor))
        except RegistryUnavailable as error:
            note_registry_wait(partition, error)
            time.sleep(REGISTRY_RETRY_MS / 1000)
            progress()
