"""Finds where a partition without state starts: one window before its end."""

import time
from collections.abc import Callable, Iterator

from maxset_consumer.kafka.cluster import Cluster, to_kafka
from maxset_consumer.kafka.state import read_state
from maxset_consumer.kafka.stretches import offset_at, read_stretches
from maxset_consumer.pipeline.pipeline import REGISTRY_RETRY_MS, note_registry_wait
from maxset_consumer.pipeline.records import Records
from maxset_consumer.plan import Columns, StorePlan
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.records import Extractor, RegistryUnavailable
from maxset_topics.state import Place, StateLog, TaskId

_FEW_OFFSETS = 8


class StartFinder:
    """`held` is the offsets that the partition has."""

    def __init__(
        self, cluster: Cluster, plan: StorePlan, place: Place, held: range, progress: Callable[[], None]
    ) -> None:
        self._cluster = cluster
        self._plan = plan
        self._place = place
        self._held = held
        self._progress = progress

    def offset(self) -> int | None:
        """None if the window reaches back to the first offset that the partition has, and perhaps further."""
        cluster, plan, held = self._cluster, self._plan, self._held
        size, duration_ms = plan.window.extent
        if plan.lead_in_ms is None or not held:
            return None
        if duration_ms and not cluster.connection.embedded:
            # The least of the last few, so that one fast clock does not move the start.
            recent_ms = min(self._stamps(lambda count: held[-count:]), default=0)
            since_ms = min(recent_ms, wall_ms()) - duration_ms - plan.lead_in_ms
            found = offset_at(cluster.connection, to_kafka(self._place), since_ms, cluster.timeout)
            return found if found and found > held.start else None
        if not size or plan.rekeying:  # a rare group's last baskets may lie anywhere
            return None
        # Filtered, rejected and aborted records hold no basket, so the distance has to be found by reading.
        start, baskets, step = held.stop, 0, size
        while baskets < size:
            if start - step <= held.start:
                return None
            extractor = plan.input.new_extractor(self._place.topic)
            baskets += sum(
                self._baskets_in(records, extractor) for records in self._read(range(start - step, start))
            )
            start -= step
            behind = held.stop - start
            step = min(2 * behind, max(1000, (size - baskets) * behind // max(baskets, 1)))
        return start

    def earliest_ms(self) -> int:
        """What has expired was written before this."""
        return min([wall_ms(), *self._stamps(lambda count: self._held[:count])[:1]])

    def state_of(self, task: TaskId) -> StateLog:
        return read_state(self._cluster, [task], self._progress)

    def _stamps(self, choose: Callable[[int], range]) -> list[int]:
        """The timestamps of a few records. Markers and aborted records take offsets too."""
        count = _FEW_OFFSETS
        while True:
            stamps = [stamp for records in self._read(choose(count)) for stamp in records.stamps.tolist()]
            if stamps or count >= len(self._held):
                return stamps
            count *= 16

    def _read(self, offsets: range) -> Iterator[Records]:
        cluster, columns = self._cluster, self._plan.input.columns | Columns(stamps=True)
        for _, records in read_stretches(
            cluster.connection, columns, {self._place: offsets}, cluster.timeout
        ):
            self._progress()
            yield records

    def _baskets_in(self, records: Records, extractor: Extractor) -> int:
        while True:
            try:
                return len(records.extract(extractor))
            except RegistryUnavailable as error:
                note_registry_wait(self._place, error)
                time.sleep(REGISTRY_RETRY_MS / 1000)
                self._progress()
