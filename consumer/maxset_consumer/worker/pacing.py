"""Keeps the input partitions of `--basket-by` in step.

No basket closes until the slowest partition has passed it, so all that the others read ahead stays open.
"""

from collections.abc import Iterable

from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.committed_clocks import CommittedClocks
from maxset_consumer.worker.tasks.input import ForwardingTask
from maxset_consumer.worker.tasks.task import Task


def lead_allowed(cluster: Cluster) -> int | None:
    """How many records each partition may read ahead of the slowest. None if there is no need to wait.

    A partition can also have as many from the worker's pool, and as many again in the batch that passes
    the mark. So half of `--max-open-lines` is left for the baskets that really are open.
    """
    # The embedded broker forgets committed offsets, and holds too little to matter.
    if not cluster.settings.basket_by or cluster.connection.embedded:
        return None
    return max(cluster.settings.max_open_lines // (6 * cluster.input.partitions), 1)


class Pacer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tasks: dict[int, ForwardingTask] = {}
        self._committed = CommittedClocks(cluster)

    def serve(self, tasks: Iterable[Task]) -> None:
        self._tasks = {task.id.partition: task for task in tasks if isinstance(task, ForwardingTask)}

    def allows(self, task: Task) -> bool:
        allowed = lead_allowed(self._cluster)
        if allowed is None or not isinstance(task, ForwardingTask) or task.state.lead < allowed:
            return True
        return sum(each.state.lead for each in self._tasks.values()) < allowed * len(self._tasks)

    def tick(self) -> None:
        allowed = lead_allowed(self._cluster)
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
