"""Decides what to mine next, and puts what has been mined into the outbox."""

import math
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.companion_topic import CompanionTopic
from maxset_consumer.pipeline.context import Shared
from maxset_consumer.pipeline.jobs import Job
from maxset_consumer.pipeline.outbox import Outgoing, route_of
from maxset_consumer.pipeline.requests import OpenRequest, RequestQueue
from maxset_consumer.pipeline.served import ServedAnalysis, Target
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.settings.mining import reach_of
from maxset_topics.messages import Reply, key_of
from maxset_topics.parts import part_key

_MOST_JOBS = 512


@dataclass(eq=False)
class _Lane:
    """The windows that one request, or one round of an analysis's timer, has yet to mine."""

    analysis: ServedAnalysis
    coming: Iterator[Target] = field(default_factory=lambda: iter(()))
    request: OpenRequest | None = None
    next_up: deque[Target] = field(default_factory=deque)
    stride: int = 1  # jobs freeze their windows, so a turn gets little more than it is likely to do
    seconds: float = 0.0

    def has_work(self) -> bool:
        self.next_up.extend(islice(self.coming, max(self.stride - len(self.next_up), 0)))
        return bool(self.next_up)


@dataclass
class Turn:
    """A driver runs the first job, and as many more as it likes. Then it hands the turn back."""

    jobs: list[Job]
    targets: list[Target]
    lane: _Lane
    seconds_left: float  # of the request that they answer
    done: int = 0
    seconds: float = 0.0

    @property
    def kind(self) -> tuple[str, bool]:
        """Turns of one kind tend to take alike."""
        return self.lane.analysis.plan.name, self.is_asked

    @property
    def is_asked(self) -> bool:
        return self.lane.request is not None


class Publisher:
    """Timers and requests take turns. Among either, the one that has had least time goes first."""

    def __init__(self, shared: Shared) -> None:
        self.requests = RequestQueue(shared)
        self.companions = CompanionTopic(shared)
        self.analyses: dict[str, ServedAnalysis] = {}
        self._shared = shared
        self._timers: dict[ServedAnalysis, _Lane] = {}
        self._asked: dict[OpenRequest, _Lane] = {}
        self._was_timers_turn = True

    def serve(self, analyses: Sequence[ServedAnalysis], shards: Sequence[Shard]) -> None:
        """From now on, publish just these. `shards` are all that the worker has open."""
        earlier, self.analyses = self.analyses, {}
        for analysis in analyses:
            before = earlier.get(name := analysis.plan.name)
            self.analyses[name] = before if before and before.is_like(analysis) else analysis
            if before and self.analyses[name] is analysis:
                analysis.keep_the_beat_of(before)
        for gone in {*earlier.values()} - {*self.analyses.values()}:
            gone.series.close()
        self._timers = {each: self._timers.get(each) or _Lane(each) for each in self.analyses.values()}
        self.requests.serve(self.analyses, shards)
        served = self.analyses.values()
        self.companions.serve(each.publishing for each in served if each.plan.companions_margin is not None)

    def next_turn(self) -> Turn | None:
        timers = [lane for lane in self._timers.values() if not lane.analysis.is_gathering]
        for lane in timers:
            if not lane.has_work() and (coming := lane.analysis.next_round()):
                lane.coming, lane.seconds = coming, 0.0
        self._asked = {
            request: self._asked.get(request) or _Lane(request.analysis, _request_targets(request), request)
            for request in self.requests.open
        }
        ready = {lane.analysis for lane in timers}
        asked = [lane for lane in self._asked.values() if lane.analysis in ready]
        for lanes in (asked, timers) if self._was_timers_turn else (timers, asked):
            for lane in sorted(lanes, key=lambda lane: lane.seconds):
                if turn := self._turn_of(lane):
                    return turn
        return None

    def end_turn(self, turn: Turn) -> None:
        lane, targets = turn.lane, turn.targets
        for target, job in zip(targets, turn.jobs[: turn.done], strict=False):
            if self._is_wanted(target, lane):
                self._deliver(target, job, lane)
        lane.next_up.extendleft(reversed(targets[turn.done :]))
        lane.stride = min(8 * turn.done if turn.done == len(targets) else turn.done + 1, _MOST_JOBS)
        lane.seconds += turn.seconds
        # A round of thousands of groups takes many turns, and a commit after each would slow ingest.
        if lane.request or not lane.has_work():
            self._shared.outbox.awaited = True
            self._note_round(lane)

    def _turn_of(self, lane: _Lane) -> Turn | None:
        timeout = lane.request and lane.request.question.timeout
        turn = Turn([], [], lane, (timeout or math.inf) - lane.seconds)
        while not turn.jobs and lane.has_work():
            targets, lane.next_up = lane.next_up, deque()
            for target in targets:
                if self._is_wanted(target, lane) and (job := _job(target, lane)):
                    turn.jobs.append(job)
                    turn.targets.append(target)
        if not turn.jobs:
            self._note_round(lane)
            return None
        self._was_timers_turn = lane.request is None
        return turn

    def _note_round(self, lane: _Lane) -> None:
        if lane.request is None:
            lane.analysis.end_round()

    def _is_wanted(self, target: Target, lane: _Lane) -> bool:
        return target.shard in lane.request.unanswered if lane.request else lane.analysis in self._timers

    def _deliver(self, target: Target, job: Job, lane: _Lane) -> None:
        header, request, name = job.header, lane.request, lane.analysis.plan.name
        if request and job.error:
            self.requests.refuse(request, job.error)
        if header is None or job.error:
            return
        # One partition keeps a window's snapshots, or a request's replies, in order.
        route = route_of(header.request_id or key_of(header))
        for number, part in enumerate(job.parts):
            self._shared.outbox.add(Outgoing("results", part_key(header, number), part, route))
        metrics.SNAPSHOTS.labels(name, header.scope, "request" if request else "timer").inc()
        if not header.complete:
            metrics.INCOMPLETE.labels(name, header.limit or header.lacks).inc()
        if request is None:
            lane.analysis.remember(target.shard, job)
        elif target.reply and target.reply.index + 1 == target.reply.count:
            self.requests.finish(request, target.shard)


def _request_targets(request: OpenRequest) -> Iterator[Target]:
    for shard in list(request.unanswered):
        if shard in request.unanswered:
            shard.settle()
            # Many requests may each hold the names of all groups.
            groups: list[str | None] = [request.group]
            if request.group is None:
                groups = [
                    *map(
                        sys.intern,
                        shard.groups(
                            reach_of(request.window or request.analysis.plan.window, request.question)
                        ),
                    )
                ] or groups
            number = request.analysis.shard_index(shard) if request.scope != "topic" else 0
            for index, group in enumerate(groups):
                yield Target(
                    shard, request.scope, group, Reply(number, request.shard_count, index, len(groups))
                )


def _job(target: Target, lane: _Lane) -> Job | None:
    if (request := lane.request) is None:
        return lane.analysis.timer_job(target)
    job = lane.analysis.request_job(target, request.window, request.question)
    job.subject.cover.request_id, job.subject.cover.reply = request.request_id, target.reply
    return job
