"""The whole topic's window, kept by following what every partition's owner commits."""

import time
from dataclasses import replace

import numpy as np
import structlog

from maxset.baskets import Baskets
from maxset_consumer.worker import metrics
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.durability import meaning
from maxset_consumer.worker.durability.reading import StateReader
from maxset_consumer.worker.publishing.coverage import Subject, cover
from maxset_consumer.worker.tasks.windowed import advance, fill
from maxset_topics.messages import Snapshot, Span
from maxset_topics.segments import Segment, StateError, origins_of
from maxset_topics.state import Checkpoint, StateLog, TaskId

log = structlog.get_logger()

_READ_SECONDS = 0.2  # then ingest gets its turn


class Union:
    """One window in which each partition is a group, so each keeps its own last baskets."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._settings = cluster.settings
        self._reader = StateReader(
            cluster.connection, range(cluster.own["state"].partitions), cluster.timeout, lasting=True
        )
        self._log = StateLog()
        self._window = self._settings.new_window()
        self._applied: dict[int, Checkpoint] = {}
        self._faults: dict[int, str] = {}

    @property
    def caught_up(self) -> bool:
        return self._reader.caught_up

    @property
    def missing(self) -> list[int]:
        return [
            partition
            for partition in range(self._cluster.input.partitions)
            if partition not in self._applied or partition in self._faults
        ]

    def follow(self) -> None:
        deadline = time.monotonic() + _READ_SECONDS
        while time.monotonic() < deadline and (records := self._reader.poll()):
            for key, value in records:
                self._log.apply(key, value)
        if not self.caught_up:
            return
        for partition in range(self._cluster.input.partitions):
            try:
                self._apply(TaskId("input", partition))
            except StateError as error:
                if self._faults.get(partition) != str(error):
                    log.warning("topic snapshots lack a partition", partition=partition, state=str(error))
                self._faults[partition] = str(error)

    def subject(self) -> Subject:
        advance(self._window, self._clock_ms, self._settings)
        metrics.WINDOW_BASKETS.labels(self._settings.topic, "all").set(len(self._window))
        metrics.WINDOW_BYTES.labels(self._settings.topic, "all").set(self._window.nbytes)
        applied = sorted(self._applied.items())
        header = Snapshot(
            scope="topic",
            offsets={partition: Span(state.first_offset, state.next_offset) for partition, state in applied},
            gaps=[gap for _, state in applied for gap in state.gaps],
            missing_partitions=self.missing,
        )
        return cover(self._window.view(), header, self._clock_ms, self._settings)

    def close(self) -> None:
        self._reader.close()
        for gauge in (metrics.WINDOW_BASKETS, metrics.WINDOW_BYTES):
            gauge.remove(self._settings.topic, "all")

    @property
    def _clock_ms(self) -> int:
        return max((state.clock.now_ms for state in self._applied.values()), default=0)

    def _apply(self, task: TaskId) -> None:
        state = self._log.checkpoint(task)
        if state is None:
            return
        del self._log.values[task.checkpoint_key]  # so it is applied once
        meaning.check(state, self._cluster)
        seen = self._applied.get(task.partition)
        first_new = int(origins_of(task.partition, np.array(seen.next_offset if seen else 0)))
        new = [entry.blob for entry in state.segments if entry.last_origin >= first_new]
        if not all(self._log.holds(task, blob) for blob in new):
            raise StateError("some of its segments are missing")
        segments = [Segment.decode(self._log.take(task, blob)) for blob in new]
        self._applied[task.partition] = state
        self._faults.pop(task.partition, None)
        label = Baskets.labels([str(task.partition)])
        for segment in segments:
            unseen = segment.where(segment.origins >= first_new)  # merged segments repeat earlier rows
            labelled = replace(unseen, groups=label.take(np.zeros(len(unseen), np.int64)))
            fill(self._window, labelled, self._clock_ms)
