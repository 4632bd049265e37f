"""Decides what to mine next, and puts what has been mined into the outbox."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from maxset.query import Cancel
from maxset_consumer.worker import metrics
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.outbox import Outbox, Outgoing
from maxset_consumer.worker.publishing.coverage import Subject
from maxset_consumer.worker.publishing.jobs import Job, take_turn
from maxset_consumer.worker.publishing.requests import Order, RequestDesk
from maxset_consumer.worker.publishing.union import Union
from maxset_consumer.worker.tasks.rekeyed import RekeyedTask
from maxset_consumer.worker.tasks.windowed import WindowedTask
from maxset_topics.messages import Reply, Snapshot, subject_key
from maxset_topics.parts import part_key

_JOBS_AT_ONCE = 512
_QUICK_JOB_SECONDS = 0.001
_GIVING_WAY_SECONDS = 0.25
_GATHERING_SECONDS = 10  # how long to wait for a first word from every partition


@dataclass
class _Lane:
    """Jobs freeze their window when they are made, so they are made only shortly before they run."""

    coming: Iterator[Job] = field(default_factory=lambda: iter(()))
    made: deque[Job] = field(default_factory=deque)
    is_quick: bool = False  # judged by its last turn

    def has_work(self) -> bool:
        if not self.made:
            self.made.extend(islice(self.coming, _JOBS_AT_ONCE))
        return bool(self.made)


class Publisher:
    def __init__(self, cluster: Cluster, outbox: Outbox) -> None:
        self._cluster = cluster
        self._settings = cluster.settings
        self._question = cluster.settings.full_question()
        self._outbox = outbox
        self._desk = RequestDesk(cluster, outbox)
        self._tasks: list[WindowedTask] = []
        self._union: Union | None = None
        self._timer, self._requests = _Lane(), _Lane()
        self._miner = ThreadPoolExecutor(1, "miner")
        self._cancel = Cancel()
        self._turn: Future[list[Job]] | None = None
        self._last_lane = self._requests
        self._assigned = self._round_ended = time.monotonic()
        self._next_round = self._assigned + self._settings.every
        metrics.SNAPSHOT_AGE.set_function(lambda: time.monotonic() - self._round_ended)

    def serve(self, tasks: list[WindowedTask]) -> None:
        """From now on, publish for just these tasks. The owner of partition 0 speaks for the topic."""
        self._tasks, self._assigned = tasks, time.monotonic()
        self._desk.serve(tasks)
        unites = "topic" in self._settings.scopes and not self._settings.rekeys
        if unites and any(task.id.partition == 0 for task in tasks):
            self._union = self._union or Union(self._cluster)
        elif self._union:
            self._union.close()
            self._union = None

    def tick(self) -> None:
        if self._union:
            self._union.follow()
        self._desk.poll()
        self._end_turn()
        if not (self._turn or self._is_gathering()) and (lane := self._next_lane()):
            self._last_lane = lane
            self._turn = self._miner.submit(take_turn, lane.made, self._settings, self._cancel)
            # Quick jobs are mostly Python. Beside ingest, passing the GIL to and fro doubles their cost.
            if lane.is_quick:
                wait([self._turn], _GIVING_WAY_SECONDS)
                self._end_turn()

    def close(self) -> None:
        self._cancel.set()
        self._miner.shutdown()
        self._desk.close()
        if self._union:
            self._union.close()
        round_ended = self._round_ended  # the gauge must not keep the windows alive
        metrics.SNAPSHOT_AGE.set_function(lambda: time.monotonic() - round_ended)

    def _end_turn(self) -> None:
        if not (self._turn and self._turn.done()):
            return
        jobs, lane, self._turn = self._turn.result(), self._last_lane, None
        for job in jobs:
            self._deliver(job)
        lane.is_quick = sum(job.cpu_seconds for job in jobs) < _QUICK_JOB_SECONDS * len(jobs)
        # A round of thousands of groups takes many turns, and a commit after each would slow ingest.
        self._outbox.awaited |= not (lane is self._timer and lane.has_work())

    def _is_gathering(self) -> bool:
        if self._union and not self._union.caught_up:
            return True
        if time.monotonic() - self._assigned > _GATHERING_SECONDS:
            return False
        wholes = [self._union, *(task for task in self._tasks if isinstance(task, RekeyedTask))]
        return any(whole.missing for whole in wholes if whole)

    def _next_lane(self) -> _Lane | None:
        if not self._timer.has_work() and time.monotonic() >= self._next_round:
            # Ticks that fell within a slow round are merged into this one.
            self._next_round = max(self._next_round + self._settings.every, time.monotonic())
            self._timer.coming = self._timer_jobs()
        if not self._requests.has_work():
            self._requests.coming = self._request_jobs()
        lanes = (self._requests if self._last_lane is self._timer else self._timer, self._last_lane)
        return next((lane for lane in lanes if lane.has_work()), None)

    def _timer_jobs(self) -> Iterator[Job]:
        scopes = self._settings.timer_scopes
        for task in self._tasks:
            if self._union and task.id.partition == 0 and task in self._tasks:
                yield self._timer_job(task, self._union.subject())
            for group in task.due_groups() if self._settings.rekeys or "partition" in scopes else ():
                if task in self._tasks:
                    yield self._timer_job(task, task.subject(group))
        self._round_ended = time.monotonic()

    def _timer_job(self, task: WindowedTask, subject: Subject) -> Job:
        cover = subject.cover
        watched = self._settings.changes and cover.scope == self._settings.scopes[0]
        # A partition's absence says nothing about habits.
        watched = watched and not cover.missing_partitions
        return Job(task, subject, self._question, watched=watched, baseline=task.baselines.get(_key(cover)))

    def _request_jobs(self) -> Iterator[Job]:
        """The oldest request's jobs on all of this worker's tasks."""
        for order in self._desk.next_orders():
            groups: list[str | None] = [order.group]
            if order.scope == "group" and order.group is None:
                groups = [*order.task.groups()] or [None]
            for index, group in enumerate(groups):
                if not self._desk.is_open(order):
                    break
                view, cover = self._subject(order, group)
                reply = Reply(order.task.id.partition, order.shards, index, len(groups))
                cover = replace(cover, request_id=order.request_id, reply=reply)
                yield Job(order.task, Subject(view, cover), order.question, order)

    def _subject(self, order: Order, group: str | None) -> Subject:
        return self._union.subject() if self._union and order.scope == "topic" else order.task.subject(group)

    def _deliver(self, job: Job) -> None:
        if job.task not in self._tasks or (job.order and not self._desk.is_open(job.order)):
            return
        header = job.header
        if header and not job.error:
            self._publish(header, job.parts)
        if header and not job.order:
            if header.scope == "group" and not header.baskets:
                job.task.baselines.forget(_key(header))
            else:
                job.task.baselines.set(_key(header), job.baseline)
            metrics.CHANGES.inc(len(job.changes))
            for change in job.changes:
                self._outbox.add(Outgoing("changes", _key(header), change))
        reply = job.subject.cover.reply
        if job.order and reply and (job.error or reply.index + 1 == reply.count):
            self._desk.finish(job.order, job.error)

    def _publish(self, header: Snapshot, parts: list[bytes]) -> None:
        # One partition keeps a window's snapshots, or a request's replies, in order.
        partition = self._cluster.partition_of("results", header.request_id or _key(header))
        for number, part in enumerate(parts):
            self._outbox.add(Outgoing("results", part_key(header, number), part, partition))
        metrics.SNAPSHOTS.labels(header.scope, "request" if header.reply else "timer").inc()
        if not header.complete:
            metrics.INCOMPLETE.labels(header.limit or ("gap" if header.gaps else "missing_partition")).inc()


def _key(header: Snapshot) -> str:
    return subject_key(header.scope, header.partition, header.group)
