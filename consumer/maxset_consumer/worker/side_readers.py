"""What stores read apart from the group's consumer: the input that they are behind in, and others' state."""

import time
from collections.abc import Iterator

from maxset_consumer.kafka.catching_up import CatchUpReader
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.state import StateReader
from maxset_consumer.pipeline.pipeline import Fetched, Pipeline
from maxset_consumer.pipeline.topic_window import TopicWindow
from maxset_consumer.workload.workload import Workload

_TURN_SECONDS = 0.2  # then the group's consumer gets its turn
_LINGER_MS = 10_000  # a store that has had to wait soon falls behind again


class SideReaders:
    def __init__(self, cluster: Cluster, workload: Workload) -> None:
        self._cluster = cluster
        self._workload = workload
        self._state: dict[TopicWindow, StateReader] = {}
        self._input: dict[Pipeline, CatchUpReader] = {}
        self._behind_ms: dict[Pipeline, int] = {}

    def follow_state(self) -> None:
        cluster = self._cluster
        windows = [each.topic_window for each in self._workload.pipelines.values() if each.topic_window]
        for window in self._state.keys() - windows:
            self._state.pop(window).close()
        for window in windows:
            if window not in self._state:
                partitions = range(cluster.own["state"].partitions)
                self._state[window] = StateReader(
                    cluster.connection, partitions, cluster.timeout, lasting=True
                )
            deadline, reader, records = (
                time.monotonic() + _TURN_SECONDS / len(windows),
                self._state[window],
                [],
            )
            while time.monotonic() < deadline and (more := reader.poll()):
                records += more
            window.follow(records, reader.caught_up)

    def catch_up(self, now_ms: int) -> Iterator[tuple[Pipeline, Fetched]]:
        """Give each to its pipeline before asking for the next."""
        workload, deadline = self._workload, time.monotonic() + _TURN_SECONDS
        self._behind_ms = {
            pipeline: now_ms if workload.behind(pipeline) else self._behind_ms.get(pipeline, 0)
            for pipeline in workload.pipelines.values()
        }
        busy = [
            pipeline
            for pipeline, behind_ms in self._behind_ms.items()
            if abs(now_ms - behind_ms) < _LINGER_MS
        ]
        for pipeline in self._input.keys() - busy:
            self._input.pop(pipeline).close()
        for pipeline in busy - self._input.keys():
            self._input[pipeline] = CatchUpReader(
                self._cluster.connection, pipeline.context.plan.input.columns
            )
        while busy and time.monotonic() < deadline:
            pipeline = busy.pop(0)
            if fetched := self._input[pipeline].poll(workload.behind(pipeline), pipeline.pacer.lead_allowed):
                yield from ((pipeline, each) for each in fetched)
                busy.append(pipeline)

    def close(self) -> None:
        readers: list[StateReader | CatchUpReader] = [*self._state.values(), *self._input.values()]
        for reader in readers:
            reader.close()
        self._state, self._input, self._behind_ms = {}, {}, {}
