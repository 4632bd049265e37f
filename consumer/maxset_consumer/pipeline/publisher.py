"""Decides what to mine next, and puts what has been mined into the outbox."""

import math
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import msgspec

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.analysis import Subject
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.jobs import Job
from maxset_consumer.pipeline.outbox import Outgoing, route_of
from maxset_consumer.pipeline.requests import OpenRequest, RequestQueue
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.pipeline.topic_window import TopicWindow
from maxset_topics.messages import Reply, Scope, Snapshot, Status, subject_key
from maxset_topics.parts import part_key

_MOST_JOBS = 512
_GATHERING_MS = 10_000  # how long to wait for a first word from every partition
# An unchanged snapshot is sent again in each round if it is this small, and otherwise only this often.
_SMALL_BYTES = 16_384
_REPEAT_MS = 300_000


class _Target(NamedTuple):
    shard: Shard
    scope: Scope
    group: str | None = None
    reply: Reply | None = None


class _Sent(NamedTuple):
    contents: object
    repeat_ms: int


@dataclass(eq=False)
class _Lane:
    """The windows that one request, or one round of the timer, has yet to mine."""

    coming: Iterator[_Target]
    request: OpenRequest | None = None
    next_up: deque[_Target] = field(default_factory=deque)
    stride: int = 1  # jobs freeze their windows, so a turn gets little more than it is likely to do
    seconds: float = 0.0

    def has_work(self) -> bool:
        self.next_up.extend(islice(self.coming, max(self.stride - len(self.next_up), 0)))
        return bool(self.next_up)


@dataclass
class Turn:
    """A driver runs the first job, and as many more as it likes. Then it hands the turn back."""

    jobs: list[Job]
    seconds_left: float  # of the request that they answer
    is_timer: bool
    done: int = 0
    seconds: float = 0.0


class Publisher:
    """The timer and the requests take turns. Of the requests, the one that has had least time goes first."""

    def __init__(self, context: Context) -> None:
        self.requests = RequestQueue(context)
        self.topic_window: TopicWindow | None = None
        self.round_ended_ms = context.now_ms
        self._context = context
        self._plan = context.plan.analysis
        self._shards: list[Shard] = []
        self._timer = self._last = _Lane(iter(()))
        self._lanes: dict[OpenRequest, _Lane] = {}
        self._targets: list[_Target] = []  # of the turn that is out
        self._sent: dict[str, _Sent] = {}
        self._assigned_ms = self._status_ms = self._round_ms = context.now_ms
        self._round_began_ms = self._published_ms = 0

    def serve(self, shards: list[Shard]) -> None:
        """From now on, publish for just these shards. The owner of partition 0 speaks for the topic."""
        self._shards, self._assigned_ms, self._sent = shards, self._context.now_ms, {}
        self.requests.serve(shards)
        unites = self._plan.scopes[:2] == ("topic", "partition")
        if unites and any(shard.id.partition == 0 for shard in shards):
            self.topic_window = self.topic_window or TopicWindow(self._context)
        elif self.topic_window:
            self.topic_window.close()
            self.topic_window = None

    def send_status(self) -> None:
        context = self._context
        if (due_ms := self._due(self._status_ms)) is None:
            return
        self._status_ms = due_ms
        for shard in self._shards:
            status = Status(
                time_ms=context.now_ms,
                every_ms=context.plan.every_ms,
                published_ms=self._published_ms if self._published_ms >= self._assigned_ms else None,
                topic=context.plan.input.topic,
                shard=shard.id.partition,
                shards=context.shards,
                baskets=len(shard.retained.window),
                groups=shard.retained.window.group_count,
                lag=shard.progress.lag,
                loading=shard.progress.loading or bool(shard.progress.missing),
            )
            context.outbox.add(Outgoing("status", f"shard/{status.shard}", msgspec.json.encode(status)))

    def next_turn(self) -> Turn | None:
        if self._is_gathering():
            return None
        if not self._timer.has_work() and (due_ms := self._due(self._round_ms)) is not None:
            self._round_ms, self._round_began_ms = due_ms, self._context.now_ms
            self._timer.coming = self._timer_targets()
        self._lanes = {
            request: self._lanes.get(request) or _Lane(self._request_targets(request), request)
            for request in self.requests.open
        }
        lanes = sorted(self._lanes.values(), key=lambda lane: lane.seconds)
        for lane in [*lanes, self._timer] if self._last is self._timer else [self._timer, *lanes]:
            if turn := self._turn_of(lane):
                return turn
        return None

    def end_turn(self, turn: Turn) -> None:
        lane, targets, self._targets = self._last, self._targets, []
        for target, job in zip(targets, turn.jobs[: turn.done], strict=False):
            if self._is_wanted(target, lane):
                self._deliver(target, job, lane.request)
        lane.next_up.extendleft(reversed(targets[turn.done :]))
        lane.stride = min(8 * turn.done if turn.done == len(targets) else turn.done + 1, _MOST_JOBS)
        lane.seconds += turn.seconds
        self._note_round()
        # A round of thousands of groups takes many turns, and a commit after each would slow ingest.
        self._context.outbox.awaited |= not (lane is self._timer and lane.has_work())

    def _due(self, last_ms: int) -> int | None:
        """When the tick after `last_ms` fell, if it has. Ticks that were missed are merged."""
        now_ms, every_ms = self._context.now_ms, self._context.plan.every_ms
        if last_ms <= now_ms < last_ms + every_ms:
            return None
        return last_ms + every_ms if 0 <= now_ms - last_ms < 2 * every_ms else now_ms

    def _is_gathering(self) -> bool:
        wholes = [holder.progress for holder in (self.topic_window, *self._shards) if holder]
        if (self.topic_window and not self.topic_window.caught_up) or not all(p.began_ms for p in wholes):
            return True
        return self._context.now_ms - self._assigned_ms <= _GATHERING_MS and any(p.missing for p in wholes)

    def _timer_targets(self) -> Iterator[_Target]:
        for shard in self._shards:
            shard.settle()
            for scope in self._plan.timer_scopes:
                if scope != "topic" or shard.id.partition == 0:
                    yield from (_Target(shard, scope, group) for group in shard.due_groups())

    def _request_targets(self, request: OpenRequest) -> Iterator[_Target]:
        for shard in list(request.unanswered):
            if shard in request.unanswered:
                shard.settle()
                # Many requests may each hold the names of all groups.
                groups: list[str | None] = [request.group]
                if request.group is None:
                    groups = [*map(sys.intern, shard.groups())] or groups
                for index, group in enumerate(groups):
                    reply = Reply(shard.id.partition, request.shard_count, index, len(groups))
                    yield _Target(shard, request.scope, group, reply)

    def _turn_of(self, lane: _Lane) -> Turn | None:
        jobs: list[Job] = []
        while not jobs and lane.has_work():
            targets, lane.next_up = lane.next_up, deque()
            for target in targets:
                if self._is_wanted(target, lane) and (job := self._job(target, lane.request)):
                    jobs.append(job)
                    self._targets.append(target)
        if not jobs:
            self._note_round()
            return None
        self._last, timeout = lane, lane.request and lane.request.question.timeout
        return Turn(jobs, (timeout or math.inf) - lane.seconds, lane is self._timer)

    def _note_round(self) -> None:
        if self._round_began_ms > self._published_ms and not self._timer.has_work():
            self._published_ms, self.round_ended_ms = self._round_began_ms, self._context.now_ms

    def _is_wanted(self, target: _Target, lane: _Lane) -> bool:
        return target.shard in (lane.request.unanswered if lane.request else self._shards)

    def _job(self, target: _Target, request: OpenRequest | None) -> Job | None:
        whole = self.topic_window if target.scope == "topic" else None
        view, cover = whole.subject() if whole else target.shard.subject(target.group)
        cover.time_ms = self._context.now_ms
        if request:
            cover.request_id, cover.reply = request.request_id, target.reply
            return Job(Subject(view, cover), request.question)
        subject, key = Subject(view, cover), _key(cover)
        sent = self._sent.get(key)
        if sent and sent.contents == _contents(subject) and cover.time_ms < sent.repeat_ms:
            return None
        # What has not been read yet says nothing about habits.
        watched = cover.scope == self._plan.scopes[0] and not (cover.loading or cover.missing_partitions)
        margin = self._plan.change_margin if watched else None
        return Job(subject, self._plan.question, margin, target.shard.baselines.get(key))

    def _deliver(self, target: _Target, job: Job, request: OpenRequest | None) -> None:
        header, outbox = job.header, self._context.outbox
        if request and job.error:
            self.requests.refuse(request, job.error)
        if header is None or job.error:
            return
        key = _key(header)
        for number, part in enumerate(job.parts):
            # One partition keeps a window's snapshots, or a request's replies, in order.
            outbox.add(
                Outgoing("results", part_key(header, number), part, route_of(header.request_id or key))
            )
        metrics.SNAPSHOTS.labels(header.scope, "request" if request else "timer").inc()
        if not header.complete:
            metrics.INCOMPLETE.labels(header.limit or header.lacks).inc()
        if request is None:
            self._remember(target.shard, job, key)
        elif target.reply and target.reply.index + 1 == target.reply.count:
            self.requests.finish(request, target.shard)

    def _remember(self, shard: Shard, job: Job, key: str) -> None:
        view, cover = job.subject
        if cover.scope == "group" and not view.baskets:
            shard.baselines.forget(key)
        else:
            shard.baselines.set(key, job.baseline)
        if cover.scope != "group":
            rest_ms = _REPEAT_MS if sum(map(len, job.parts)) > _SMALL_BYTES else 0
            self._sent[key] = _Sent(_contents(job.subject), cover.time_ms + rest_ms)
        if job.change_margin is not None and job.baseline and job.baseline.limit:
            metrics.INCOMPLETE.labels(f"changes_{job.baseline.limit}").inc()
        metrics.CHANGES.inc(len(job.changes))
        for change in job.changes:
            self._context.outbox.add(Outgoing("changes", key, change))


def _key(header: Snapshot) -> str:
    return subject_key(header.scope, header.partition, header.group)


def _contents(subject: Subject) -> object:
    """Equal for two snapshots of one window only if they hold the same baskets, and lack the same."""
    view, cover = subject
    return (cover.offsets, view.baskets, view.positions[-1:].tolist(), cover.lacks, cover.missing_partitions)
