"""Drives pipelines with lists for topics and a number for the clock."""

import json
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from maxset_consumer.pipeline import stored_settings
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.pipeline import Fetched, Pipeline, open_task
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.requests import RequestRecord
from maxset_consumer.plan import compile_plan
from maxset_consumer.settings import WorkerSettings, load
from maxset_topics.messages import Change, Failure, Rejected, Status
from maxset_topics.parts import Joiner
from maxset_topics.records.joined import Joined
from maxset_topics.state import StateLog, TaskId

NOON = 1_780_000_000_000
SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000


class Written(NamedTuple):
    value: bytes
    stamp_ms: int


def as_records(written, first=0):
    values, stamps = zip(*written, strict=True)
    return Records(
        first + np.arange(len(values)), Joined.of(values), [None] * len(values), [], np.array(stamps)
    )


class Simulation:
    """Only what a worker commits is published, or stored."""

    def __init__(self, partitions=1, **flags):
        defaults = {"bootstrap": "unused", "topic": "sales", "every": 1, "min_count": 1, "kind": "frequent"}
        self.settings = load(WorkerSettings, defaults | {"threads": 1} | flags)
        self.partitions = partitions
        self.shards = 1 if self.settings.basket_by and not self.settings.group_by else partitions
        self.now_ms = NOON
        self.logs = defaultdict(list)  # by task
        self.state, self.requests, self.committed = [], [], {}
        self.snapshots, self.failures, self.rejected, self.changes, self.statuses = [], [], [], [], []
        self.joiner = Joiner()
        self.workers = []

    @property
    def tasks(self):
        rekeyed = range(self.shards if self.settings.rekeys else 0)
        return [TaskId("input", p) for p in range(self.partitions)] + [TaskId("rekeyed", p) for p in rekeyed]

    def send(self, value, partition=0, stamp_ms=None):
        value = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.logs[TaskId("input", partition)].append(Written(value, stamp_ms or self.now_ms))

    def request(self, request_id, **fields):
        value = json.dumps({"request_id": request_id, **fields}).encode()
        self.requests.append(RequestRecord("requests/0", len(self.requests), b"", value, self.now_ms))

    def replies(self, request_id):
        return [snapshot for snapshot in self.snapshots if snapshot.request_id == request_id]

    def start(self, *shares):
        """Lose every worker, and start one for each list of tasks, or one for all."""
        self.workers = [Worker(self, share) for share in shares or [self.tasks]]
        return self.workers[0]

    def run(self, duration_ms=3 * SECOND, step_ms=SECOND, workers=None):
        """Let time pass with workers that keep up."""
        for _ in range(duration_ms // step_ms):
            self.now_ms += step_ms
            for worker in self.workers if workers is None else workers:
                worker.step()

    def latest(self, scope="topic", **fields):
        fields |= {"scope": scope, "request_id": None}
        return next(s for s in reversed(self.snapshots) if all(getattr(s, k) == v for k, v in fields.items()))

    def stored(self):
        log = StateLog()
        for key, value in self.state:
            log.apply(key, value)
        return log

    def read_blobs(self, task, blobs):
        log = self.stored()
        return [(blob, log.take(task, blob)) for blob in blobs]

    def commit(self, records, positions):
        self.committed |= {task: (offset, clock_ms) for task, offset, clock_ms in positions}
        lists = {
            "rejected": (self.rejected, Rejected),
            "changes": (self.changes, Change),
            "status": (self.statuses, Status),
        }
        for role, key, value, route in records:
            if role == "state":
                self.state.append((key, value))
            elif role == "rekeyed":
                self.logs[TaskId("rekeyed", route)].append(Written(value, self.now_ms))
            elif role in lists:
                lists[role][0].append(msgspec.json.decode(value, type=lists[role][1]))
            elif message := self.joiner.add(value):
                (self.failures if isinstance(message, Failure) else self.snapshots).append(message)


class Worker:
    def __init__(self, world, task_ids):
        self.world = world
        plan = compile_plan(world.settings)
        self.context = Context(plan, world.partitions, world.shards, {}, str, world.read_blobs, world.now_ms)
        self.pipeline, stored = Pipeline(self.context), world.stored()
        self.publisher = self.pipeline.publisher
        tasks = []
        for task in task_ids:
            state = stored.checkpoint(task) or stored_settings.new_checkpoint(
                self.context, 0, len(world.logs[task])
            )
            tasks.append(open_task(task, state, stored, self.context))
        self.pipeline.adopt(tasks)
        self.fetched = {task.id: task.state.next_offset for task in tasks}
        self.state_read, self.requests_read = 0, self.publisher.requests.first_unseen("requests/0") or 0
        self.job_seconds = 0.0  # how long each job is said to take

    def step(self):
        for stage in ("input", "rekeyed"):
            for task in [task for task in self.fetched if task.stage == stage]:
                while self.fetch(task):
                    pass
            self.commit()
        self.tick()
        while self.mine():
            pass
        self.commit()

    def fetch(self, task, most=None):
        """Returns whether there was anything to read."""
        self.context.now_ms, first = self.world.now_ms, self.fetched[task]
        written = self.world.logs[task][first:][
            : min(most or 10**9, self.pipeline.pacer.lead_allowed or 10**9)
        ]
        if not written or task in self.pipeline.held:
            return False
        self.fetched[task] += len(written)
        self.pipeline.ingest(Fetched(task, as_records(written, first)))
        return True

    def tick(self):
        world, pipeline = self.world, self.pipeline
        self.context.now_ms = world.now_ms
        if pipeline.pacer.needs_others:
            pipeline.pacer.hear_committed(
                {t.partition: c for t, c in world.committed.items() if t.stage == "input"}
            )
        if window := self.publisher.topic_window:
            window.follow(world.state[self.state_read :], caught_up=True)
            self.state_read = len(world.state)
        pipeline.hear_ends({task: len(world.logs[task]) for task in world.tasks}, world.now_ms)
        for record in world.requests[self.requests_read :]:
            self.publisher.requests.take(record)
        self.requests_read = len(world.requests)
        for fetched in pipeline.tick():
            pipeline.ingest(fetched)

    def mine(self, most_jobs=None):
        """Take one turn, if there is one."""
        self.context.now_ms = self.world.now_ms
        if turn := self.publisher.next_turn():
            for job in turn.jobs[:most_jobs]:
                job.run(self.context.plan, turn.seconds_left - turn.seconds)
                turn.done, turn.seconds = turn.done + 1, turn.seconds + self.job_seconds
            self.publisher.end_turn(turn)
        return turn

    def commit(self):
        self.context.now_ms = self.world.now_ms
        self.world.commit(*self.pipeline.checkpoint())
        self.pipeline.tidy()
