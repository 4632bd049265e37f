"""What the worker holds between joining its group and leaving it. Only the Faust agent calls into it."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import structlog

from maxset_consumer.worker import metrics
from maxset_consumer.worker.batches import Batch
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.ends import Ends
from maxset_consumer.worker.membership import Membership
from maxset_consumer.worker.outbox import Outbox
from maxset_consumer.worker.pacing import Pacer
from maxset_consumer.worker.publishing.publisher import Publisher
from maxset_consumer.worker.tasks.task import Task
from maxset_consumer.worker.tasks.windowed import WindowedTask
from maxset_consumer.worker.transaction import Rejoin, Transactions
from maxset_topics.records import RegistryUnavailable
from maxset_topics.state import TaskId

log = structlog.get_logger()

_OUTBOX_BYTES = 16 << 20
_REGISTRY_RETRY_SECONDS = 2


class Session:
    """After any failure it does nothing more: the next session starts from what was committed."""

    def __init__(self, cluster: Cluster, membership: Membership) -> None:
        self.failure: Exception | None = None
        self.outbox = Outbox()
        self._cluster = cluster
        self.membership = membership
        self._member_id: str | None = None
        self._transactions = Transactions(cluster, self._group_metadata)
        self._publisher = Publisher(cluster, self.outbox)
        self._ends = Ends(cluster)
        self._pacer = Pacer(cluster)
        self._tasks: dict[TaskId, Task] = {}
        self._held: dict[TaskId, list[Batch]] = {}  # input that waits for slower partitions or the registry
        self._next_retry = self._next_commit = 0.0

    def attempt(self, step: Callable[[], None]) -> None:
        try:
            if not self.failure:
                step()
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error

    def adopt(self, tasks: Sequence[Task], member_id: str | None) -> None:
        self._member_id = self._member_id if self._tasks else member_id
        if tasks:
            self._tasks |= {task.id: task for task in tasks}
            self._serve()

    def release(self, task_ids: Sequence[TaskId]) -> None:
        self.commit()
        for task_id in task_ids:
            self._tasks.pop(task_id, None)
            self._held.pop(task_id, None)
            _forget_metrics(self._cluster, task_id)
        self._pause_held()
        self._serve()

    def ingest(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            if batch.task in self._held:
                self._held[batch.task].append(batch)
            elif (task := self._tasks.get(batch.task)) and not self._feed(task, batch):
                self._held[task.id] = [batch]
            if self.outbox.nbytes > _OUTBOX_BYTES:
                self._commit_if_due()
        self._pause_held()
        self._commit_if_due()

    def tick(self) -> None:
        self._pacer.tick()
        for task_id in list(self._held):
            if time.monotonic() >= self._next_retry and self._pacer.allows(self._tasks[task_id]):
                self.ingest(self._held.pop(task_id))
        for task, end, as_of_ms in self._ends.poll(self._tasks.values()):
            if end <= task.state.next_offset:
                task.was_caught_up(as_of_ms)
            metrics.LAG.labels(task.topic, task.id.partition).set(max(0, end - task.state.next_offset))
        self._publisher.tick()
        self._commit_if_due()

    def commit(self) -> None:
        for task in self._tasks.values():
            task.save()
        if records := self.outbox.drain():
            self._cluster.check_input()
            with metrics.COMMIT_SECONDS.time():
                self._transactions.commit(records, [task.position for task in self._tasks.values()])
        self._next_commit = time.monotonic() + self._cluster.settings.commit_every

    def close(self) -> None:
        self.fail(RuntimeError("the session is closed"))
        self._publisher.close()
        self._pacer.close()
        for task_id in self._tasks:
            _forget_metrics(self._cluster, task_id)
        self._tasks.clear()
        metrics.PARTITIONS.set(0)

    def _group_metadata(self) -> Any:
        member_id, metadata = self.membership.standing
        # An expelled member's metadata is blank, and brokers take blank metadata without checking it.
        if self.failure or not member_id or member_id != self._member_id:
            raise Rejoin("the worker is no longer a member of its group")
        return metadata

    def _pause_held(self) -> None:
        self.membership.held = [self._tasks[task_id].position for task_id in self._held]

    def _serve(self) -> None:
        metrics.PARTITIONS.set(len(self._tasks))
        self._pacer.serve(self._tasks.values())
        windowed = [task for _, task in sorted(self._tasks.items()) if isinstance(task, WindowedTask)]
        self._publisher.serve([task for task in windowed if task.id.partition < self._cluster.shards])

    def _commit_if_due(self) -> None:
        if self.outbox.awaited or self.outbox.nbytes > _OUTBOX_BYTES or time.monotonic() >= self._next_commit:
            self.commit()
            for task in self._tasks.values():
                task.tidy()

    def _feed(self, task: Task, batch: Batch) -> bool:
        """Returns False if the batch has to wait."""
        if batch.records and not self._pacer.allows(task):
            self.outbox.awaited = True  # a clock counts once it is sent, and this one may be the slowest
            return False
        try:
            if batch.records:
                task.consume(batch.records)
        except RegistryUnavailable as error:
            log.warning("waiting for the Schema Registry", partition=task.id.partition, cause=str(error))
            metrics.REGISTRY_WAITS.inc()
            self._next_retry = time.monotonic() + _REGISTRY_RETRY_SECONDS
            return False
        task.reach(batch.end)
        return True


def _forget_metrics(cluster: Cluster, task: TaskId) -> None:
    for gauge in metrics.PER_PARTITION:
        gauge.remove(cluster.topic_of(task), task.partition)
