"""Keeps the input partitions of `--basket-by` in step.

No basket closes until the slowest partition has passed it, so all that the others read ahead stays open.
"""

from collections.abc import Iterable

from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.committed_clocks import CommittedClocks
from maxset_consumer.worker.tasks.input import ForwardingTask
from maxset_consumer.worker.tasks.task import Task


class Pacer:
    """A partition may lead by `lead_allowed`, and by more while the worker's other partitions use less."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tasks: dict[int, ForwardingTask] = {}
        self._committed = CommittedClocks(cluster)

    def serve(self, tasks: Iterable[Task]) -> None:
        self._tasks = {task.id.partition: task for task in tasks if isinstance(task, ForwardingTask)}

    def allows(self, task: Task) -> bool:
        allowed = self._cluster.lead_allowed
        if allowed is None or not isinstance(task, ForwardingTask) or task.state.lead < allowed:
            return True
        return sum(each.state.lead for each in self._tasks.values()) < allowed * len(self._tasks)

    def tick(self) -> None:
        allowed = self._cluster.lead_allowed
        if allowed is None:
            return
        clocks = self._committed.by_partition | {number: task.sent_ms for number, task in self._tasks.items()}
        slowest_ms = min(clocks.get(number, 0) for number in range(self._cluster.input.partitions))
        for task in self._tasks.values():
            task.all_have_reached(slowest_ms)
        is_shared = len(self._tasks) < self._cluster.input.partitions
        if is_shared and any(2 * task.state.lead >= allowed for task in self._tasks.values()):
            self._committed.refresh()

    def close(self) -> None:
        self._committed.close()
