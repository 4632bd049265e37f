"""An analysis that is being published, as one worker has it: its shards, its timer and its status."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec
from msgspec import UNSET

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.companion_topic import CompanionTopic, Feed, Publishing
from maxset_consumer.pipeline.comparing import WindowFacts
from maxset_consumer.pipeline.jobs import Job
from maxset_consumer.pipeline.outbox import Outgoing
from maxset_consumer.pipeline.pipeline import Pipeline
from maxset_consumer.pipeline.retained import Subject
from maxset_consumer.pipeline.series import Series
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.plan import Analysis
from maxset_consumer.settings.mining import Extent, reach_of
from maxset_consumer.settings.questions import watches_for_incidents
from maxset_topics.companions import label_of
from maxset_topics.messages import Question, Reply, Scope, Snapshot, Status, analysis_prefix, key_of

_GATHERING_MS = 10_000  # how long to wait for a first word from every partition
# An unchanged snapshot is sent again in each round if it is this small, and otherwise only this often.
_SMALL_BYTES = 16_384
_REPEAT_MS = 300_000
_COMPARING = ("explain", "trending", "baseline", "baseline_offset", "half_life")


class Target(NamedTuple):
    shard: Shard
    scope: Scope
    group: str | None = None
    reply: Reply | None = None


class _Sent(NamedTuple):
    contents: object
    repeat_ms: int


class ServedAnalysis:
    """It lasts for as long as its plan, its store and the worker's shards of that are the same."""

    def __init__(self, plan: Analysis, pipeline: Pipeline, home: int, companions: CompanionTopic) -> None:
        self.plan = plan
        self.pipeline = pipeline
        self.context = pipeline.context
        self.shards = pipeline.shards
        self.home = home  # the shard that speaks for the whole input
        self._began_ms = self._status_ms = self._round_ms = self.round_ended_ms = self.context.now_ms
        self._round_began_ms = self._published_ms = 0
        self._companions = companions
        self._sent: dict[str, _Sent] = {}
        self.series = Series(plan.name)
        metrics.CHANGES.labels(plan.name)  # so that its first rise shows

    @property
    def publishing(self) -> Publishing:
        speaks = [s for s in self.shards if self.plan.scopes[0] != "topic" or s.id.number == self.home]
        return Publishing(self.plan, self.context, speaks, self.home)

    def is_like(self, other: ServedAnalysis) -> bool:
        return all(
            getattr(self, name) == getattr(other, name) for name in ("plan", "pipeline", "shards", "home")
        )

    def keep_the_beat_of(self, earlier: ServedAnalysis) -> None:
        self._status_ms, self._round_ms = earlier._status_ms, earlier._round_ms
        self.round_ended_ms = earlier.round_ended_ms

    def hand_down_baselines(self, heir: Pipeline, plan: Analysis) -> None:
        """To a store that is to take over with this plan. Groups that it lacks are owed an empty snapshot."""
        is_same = (self.context.store.meaning, self.plan.extent) == (heir.context.store.meaning, plan.extent)
        prefix, heirs = analysis_prefix(plan.name), {shard.place: shard.baselines for shard in heir.shards}
        for shard in (shard for shard in self.shards if shard.place in heirs):
            heirs[shard.place].inherit(shard.baselines, prefix, plan.scopes[0], is_same=is_same)

    def hand_down_offsets(self, heir: Pipeline, home: int) -> None:
        """Another store must read as far as this one before it publishes, or its window would be older."""
        if heir is self.pipeline:
            return
        read = [pair for _, each in self.pipeline.progresses(self.home) for pair in each.sources.items()]
        furthest = dict(sorted((number, source.next) for number, source in read))
        for shard, progress in heir.progresses(home):
            owed = shard.state.owed.setdefault(self.plan.name, {})
            for number in furthest.keys() & progress.expected():
                owed[number] = max(owed.get(number, 0), furthest[number])

    @property
    def is_gathering(self) -> bool:
        name, whole = self.plan.name, self.pipeline.topic_window
        if whole and not whole.caught_up and any(shard.id.number == self.home for shard in self.shards):
            return True
        is_new = self.context.now_ms - self._began_ms <= _GATHERING_MS
        return any(feed.plan.name == name for feed in self._companions.wanted) or any(
            not progress.began_ms
            or progress.is_short_of(shard.state.owed.get(name, {}))
            or (is_new and progress.missing)
            for shard, progress in self.pipeline.progresses(self.home)
        )

    def send_status(self) -> None:
        context = self.context
        if (due_ms := self._due(self._status_ms)) is None:
            return
        self._status_ms = due_ms
        for shard in self.shards:
            status = Status(
                time_ms=context.now_ms,
                every_ms=self.plan.every_ms,
                published_ms=self._published_ms or None,
                analysis=self.plan.name or UNSET,
                topic=context.sources.only_topic,
                shard=self.shard_index(shard),
                shards=len(context.shards),
                baskets=len(shard.retained.window),
                groups=shard.retained.window.group_count,
                lag=shard.progress.lag,
                loading=shard.progress.loading or bool(shard.progress.missing),
                window=_spelt(self.plan.window),
                scopes=tuple(self.plan.timer_scopes),
            )
            key = f"{analysis_prefix(self.plan.name)}shard/{status.shard}"
            context.outbox.add(Outgoing("status", key, msgspec.json.encode(status)))

    def shard_index(self, shard: Shard) -> int:
        """Messages count an analysis's shards from 0."""
        return self.context.shards.index(shard.id.number)

    def next_round(self) -> Iterator[Target] | None:
        """The timer's windows, if it is time."""
        if (due_ms := self._due(self._round_ms)) is None:
            return None
        self._round_ms, self._round_began_ms = due_ms, self.context.now_ms
        for shard in self.shards:
            shard.state.owed.pop(self.plan.name, None)
        return self._timer_targets()

    def end_round(self) -> None:
        if self._round_began_ms > self._published_ms:
            self._published_ms, self.round_ended_ms = self._round_began_ms, self.context.now_ms

    def request_job(self, target: Target, window: Extent | None, question: Question) -> Job:
        subject = self._subject(target, window or self.plan.window, question)
        if window:
            subject.cover.window = _spelt(window)
        # An open incident is no baseline for a request that compares as the analysis does.
        is_alike = not window and all(
            getattr(question, key) == getattr(self.plan.question, key) for key in _COMPARING
        )
        return Job(subject, question, self._facts(target, subject.cover, is_watched=is_alike))

    def timer_job(self, target: Target) -> Job | None:
        subject = self._subject(target, self.plan.window, self.plan.question)
        cover, key = subject.cover, key_of(subject.cover)
        # What has not been read yet says nothing about habits.
        watched = cover.scope == self.plan.scopes[0] and not (cover.loading or cover.missing_partitions)
        sent, contents = self._sent.get(key), self._contents(subject)
        feed = self._feed(target.shard) if watched else None
        is_owed = feed and feed.is_owed(label_of(cover))
        if sent and sent.contents == contents and cover.time_ms < sent.repeat_ms and not is_owed:
            return None
        facts = replace(self._facts(target, cover, is_watched=True), follows_incident=watched)
        margin = self.plan.change_margin if watched else None
        update = feed.update(label_of(cover), _baskets_of(subject)) if feed else None
        return Job(subject, self.plan.question, facts, margin, target.shard.baselines.get(key), update)

    def remember(self, shard: Shard, job: Job) -> None:
        """Note a snapshot of the timer's as sent, and send its changes."""
        (view, cover), name = job.subject, self.plan.name
        key = key_of(cover)
        if cover.scope == "group" and not view.baskets:
            shard.baselines.forget(key)
        else:
            shard.baselines.set(key, job.baseline)
        if job.companions and (feed := self._feed(shard)):
            feed.take(label_of(cover), _baskets_of(job.subject), job.companions)
        if job.incident and job.header:
            shard.baselines.set_incident(key, job.incident)
            self.series.count_incident(key, job.header)
        if job.header and self.plan.exports_series and cover.scope == self.plan.scopes[0]:
            self.series.export(key, job.header, job.counts)
        if cover.scope != "group":
            rest_ms = _REPEAT_MS if sum(map(len, job.parts)) > _SMALL_BYTES else 0
            self._sent[key] = _Sent(self._contents(job.subject), cover.time_ms + rest_ms)
        if job.change_margin is not None and job.baseline and job.baseline.limit:
            metrics.INCOMPLETE.labels(name, f"changes_{job.baseline.limit}").inc()
        metrics.CHANGES.labels(name).inc(len(job.changes))
        for change in job.changes:
            self.context.outbox.add(Outgoing("changes", key, change))

    def _feed(self, shard: Shard) -> Feed | None:
        return self._companions.feeds.get((self.plan.name, shard))

    def _subject(self, target: Target, window: Extent, question: Question) -> Subject:
        whole, extent = (
            self.pipeline.topic_window if target.scope == "topic" else None,
            reach_of(window, question),
        )
        view, cover = whole.subject(extent) if whole else target.shard.subject(extent, target.group)
        cover = self.context.sources.named(cover)
        cover.time_ms, cover.build = self.context.now_ms, self.context.reporter.build
        cover.analysis, cover.window = (
            self.plan.name or UNSET,
            UNSET if cover.build is UNSET else _spelt(window),
        )
        return Subject(view, cover)

    def _facts(self, target: Target, cover: Snapshot, *, is_watched: bool) -> WindowFacts:
        is_watched &= cover.scope == self.plan.scopes[0] and watches_for_incidents(self.plan.question)
        incident = target.shard.baselines.incident(key_of(cover)) if is_watched else None
        return WindowFacts(self.context.plan.marked_by, self.context.sources.name, incident)

    def _contents(self, subject: Subject) -> object:
        """Equal for two snapshots of one window only if they hold the same baskets, and lack the same."""
        (view, cover), question = subject, self.plan.question
        clock_ms = view.clock_ms if question.baseline or question.half_life else None
        newest = view.positions[-1:].tolist()
        return cover.offsets, view.baskets, newest, cover.lacks, cover.missing_partitions, clock_ms

    def _due(self, last_ms: int) -> int | None:
        """When the tick after `last_ms` fell, if it has. Ticks that were missed are merged."""
        now_ms, every_ms = self.context.now_ms, self.plan.every_ms
        if last_ms <= now_ms < last_ms + every_ms:
            return None
        return last_ms + every_ms if 0 <= now_ms - last_ms < 2 * every_ms else now_ms

    def _timer_targets(self) -> Iterator[Target]:
        for shard in self.shards:
            shard.settle()
            for scope in self.plan.timer_scopes:
                if scope != "topic" or shard.id.number == self.home:
                    yield from (Target(shard, scope, group) for group in self._due_groups(shard))

    def _due_groups(self, shard: Shard) -> list[str | None]:
        due = shard.due_groups(self.plan)
        if self.plan.scopes[0] == "group" and (feed := self._feed(shard)):
            due += sorted({group for group in feed.owed() if group is not None}.difference(due))
        return due


def _baskets_of(subject: Subject) -> object:
    """Changes with a window's own baskets, and not with those of other groups."""
    view = subject.view
    return view.baskets, view.positions[-1:].tolist()


def _spelt(window: Extent) -> str:
    return str(Extent(window.size) if window.size else window)
