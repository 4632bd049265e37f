"""Runs the stores that the catalogue names on the partitions that the worker owns.

A partition's *front* is how far the group's consumer has come in it. A store that is behind the front,
because it is new or had to wait, is fed apart until it has reached it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.context import Context, Shared
from maxset_consumer.pipeline.forwarding import ForwardingTask
from maxset_consumer.pipeline.outbox import Outgoing
from maxset_consumer.pipeline.pipeline import Fetched, Pipeline
from maxset_consumer.pipeline.publisher import Publisher
from maxset_consumer.pipeline.rekeyed import RekeyedTask
from maxset_consumer.pipeline.served import ServedAnalysis
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.pipeline.sources import Sources
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.plan import Columns, compile_analysis
from maxset_consumer.rollout.contexts import Duty, duties, keeping_of, new_context
from maxset_consumer.rollout.facts import settings_of
from maxset_consumer.rollout.steering import Steering
from maxset_consumer.settings.analysis import from_text
from maxset_consumer.workload.parking import Parking
from maxset_consumer.workload.positions import Position, Reached
from maxset_topics.catalogue import Catalogue, Readiness
from maxset_topics.messages import analysis_prefix
from maxset_topics.state import Place, TaskId


class Opening(NamedTuple):
    """A task that the driver is to restore, or to start."""

    context: Context
    task: TaskId


class Workload:
    def __init__(self, steering: Steering, shared: Shared) -> None:
        self.steering = steering
        self.shared = shared
        self.pipelines: dict[int, Pipeline] = {}
        self.publisher = Publisher(shared)
        self.fronts: dict[Place, int] = {}
        self.changes = 0  # grows whenever stores or tasks come or go
        self._owned: set[Place] = set()  # also those that are still being restored, and have no front
        self._left_at: dict[Place, int] = {}  # by the last task that was closed
        self._duties: dict[int, Duty] = {}
        self._keeping: dict[int, object] = {}
        self._followed: Catalogue | None = None
        self._parking = Parking(shared.outbox)
        self._rekeyed_topic = steering.proposal.worker.topic_name("rekeyed")
        self.steer()

    @property
    def columns(self) -> Columns:
        return reduce(or_, (each.context.plan.input.columns for each in self.pipelines.values()), Columns())

    @property
    def lead_allowed(self) -> int | None:
        return min(filter(None, (each.pacer.lead_allowed for each in self.pipelines.values())), default=None)

    @property
    def paused(self) -> set[Place]:
        """The partitions of which no store wants more now."""
        return {place for place in self.fronts if self._is_paused(place)}

    def steer(self) -> None:
        """Report, and follow the catalogue. Call it now and then, and when that may have changed."""
        for pipeline in self.pipelines.values():
            pipeline.note_fronts(self.fronts)
        self.steering.step({place: self._readiness(place) for place in self._owned})
        if self.steering.catalogue is not self._followed:
            self._follow(self.steering.catalogue)

    def claim(self, places: Collection[Place]) -> list[Opening]:
        """These partitions are being assigned. Returns what must be open before they are read."""
        self._owned.update(places)
        self.steer()
        return [each for each in self._openings(places) if self._duties[each.context.number].serving]

    def own(self, fronts: Mapping[Place, int], tasks: Iterable[Task]) -> None:
        self.fronts |= fronts
        self.adopt(tasks)

    def unopened(self) -> list[Opening]:
        """Open these from the state as it is right after a commit, and then `adopt` them."""
        return [*self._openings(self.fronts)]

    def adopt(self, tasks: Iterable[Task]) -> None:
        tasks = [task for task in tasks if task.context.task_at(task.place)]
        for pipeline in self.pipelines.values():
            if own := [task for task in tasks if task.context is pipeline.context]:
                for shard in (task for task in own if isinstance(task, RekeyedTask)):
                    self._parking.deliver(shard)
                    shard.reach(self.fronts[shard.place])
                pipeline.adopt(own)
        self._serve()

    def release(self, places: Collection[Place]) -> None:
        """Give partitions up. What has not been committed is lost."""
        self._owned.difference_update(places)
        for place in places:
            self.fronts.pop(place, None)
            self._left_at.pop(place, None)
            if place.topic == self._rekeyed_topic:
                self._parking.forget(partition=place.partition)
        for pipeline in self.pipelines.values():
            pipeline.release(places)
        self._serve()

    def ingest(self, fetched: Fetched) -> None:
        """Take what the group's consumer has read."""
        place, records = fetched.place, fetched.records
        if place not in self.fronts:
            return
        if place.topic == self._rekeyed_topic:
            self._ingest_rekeyed(fetched)
        else:
            is_paused = self._is_paused(place)
            for pipeline in self._at_the_front(place):
                # One store's wait must not hold up another, nor fill the memory. It falls behind instead.
                may_take = is_paused or place not in pipeline.held
                if may_take and (not records or records.has(pipeline.context.plan.input.columns)):
                    pipeline.ingest(fetched)
        self.fronts[place] = max(self.fronts[place], fetched.next_offset)

    def behind(self, pipeline: Pipeline) -> dict[Place, int]:
        """Where the driver should read for this store alone."""
        return {
            place: given
            for place, given in pipeline.given.items()
            if given < self.fronts[place] and place not in pipeline.held
        }

    def tick(self) -> Sequence[tuple[Pipeline, Fetched]]:
        """Returns the held input that may now be given again."""
        for analysis in self.publisher.analyses.values():
            analysis.send_status()
        self.publisher.companions.tick()
        return [(pipeline, fetched) for pipeline in self.pipelines.values() for fetched in pipeline.tick()]

    def hear_ends(self, ends: Mapping[Place, int], as_of_ms: int) -> None:
        for pipeline in self.pipelines.values():
            pipeline.hear_ends(ends, as_of_ms)

    def hear_committed(self, positions: Collection[Position]) -> None:
        for number, pipeline in self.pipelines.items():
            numbers = pipeline.context.sources.numbers
            pipeline.pacer.hear_committed(
                {
                    numbers[place]: (stores[number].offset, clock_ms)
                    for place, _, stores, _ in positions
                    if place in numbers
                    and number in stores
                    and (clock_ms := stores[number].clock_ms) is not None
                }
            )

    def checkpoint(self) -> tuple[list[Outgoing], list[Position]]:
        """What to commit, all or nothing. If that fails, the workload is of no further use."""
        self._hand_down()
        for pipeline in self.pipelines.values():
            pipeline.save()
        return self.shared.outbox.drain(), [*filter(None, map(self._position, self.fronts))]

    def tidy(self) -> None:
        """Call it right after a commit."""
        for pipeline in self.pipelines.values():
            for shard in pipeline.shards:
                shard.tidy()

    def _readiness(self, place: Place) -> Readiness:
        ready: Readiness = {}
        for number, duty in self._duties.items():
            if duty.waiting and self.pipelines[number].has_caught_up(place):
                task, waiting = self.pipelines[number].tasks[place], settings_of(duty.waiting.values())
                ready[number] = [
                    a.analysis_name for a in waiting if isinstance(task, Shard) and task.may_lack(a.reach)
                ]
        return ready

    def _hand_down(self) -> None:
        """All the while that a store is awaited, so that no crash at the takeover can lose any of it."""
        for number, duty in self._duties.items():
            for name, deployed in duty.waiting.items():
                if served := self.publisher.analyses.get(name):
                    heir = self.pipelines[number]
                    served.hand_down_baselines(heir, compile_analysis(from_text(deployed.settings)))
                    served.hand_down_offsets(heir, deployed.home)

    def _follow(self, catalogue: Catalogue) -> None:
        self._hand_down()
        steering, self._followed = self.steering, catalogue
        self._duties = duties(catalogue, steering.proposal)
        keeping = {number: keeping_of(catalogue, number, duty) for number, duty in self._duties.items()}
        for number in [number for number in self.pipelines if keeping.get(number) != self._keeping[number]]:
            self._close(pipeline := self.pipelines.pop(number), [*pipeline.tasks])
            self._parking.forget(store=number)
        self._keeping = keeping
        for number, duty in self._duties.items():
            if number not in self.pipelines:
                context = new_context(
                    catalogue, number, duty, steering.proposal, steering.topics, self.shared
                )
                self.pipelines[number] = Pipeline(context)
            self._update(self.pipelines[number], catalogue, duty)
        self._serve()

    def _update(self, pipeline: Pipeline, catalogue: Catalogue, duty: Duty) -> None:
        context, deployed = pipeline.context, [*duty.serving.values(), *duty.waiting.values()]
        context.store = catalogue.stores[context.number]
        context.sources = Sources.of(context.store.topics, catalogue.topics)
        context.analyses = [*map(compile_analysis, settings_of(duty.serving.values()))]
        self._close(pipeline, [place for place in pipeline.tasks if not context.task_at(place)])
        context.reporter.analyses = tuple(sorted(filter(None, duty.serving | duty.waiting)))
        pipeline.speak_for_the_topic_at(
            {each.home for each in deployed if from_text(each.settings).scopes == ("topic", "partition")}
        )

    def _close(self, pipeline: Pipeline, places: Collection[Place]) -> None:
        """What they have done is in the outbox, so their state must be too."""
        for place in places:
            pipeline.tasks[place].save()
            self._left_at[place] = pipeline.tasks[place].state.next_offset
        pipeline.release(places)

    def _serve(self) -> None:
        self.changes += 1
        metrics.PARTITIONS.set(len(self.fronts))
        serving = self.steering.catalogue.serving.items()
        self.publisher.serve(
            [
                ServedAnalysis(
                    compile_analysis(from_text(each.settings)),
                    self.pipelines[each.store],
                    each.home,
                    self.publisher.companions,
                )
                for _, each in serving
            ],
            [shard for pipeline in self.pipelines.values() for shard in pipeline.shards],
        )
        for number, duty in self._duties.items():
            for shard in self.pipelines[number].shards:
                shard.baselines.keep_only([*map(analysis_prefix, duty.serving | duty.waiting)])

    def _openings(self, places: Iterable[Place]) -> Iterator[Opening]:
        for place in places:
            for pipeline in self.pipelines.values():
                if place not in pipeline.tasks and (task := pipeline.context.task_at(place)):
                    yield Opening(pipeline.context, task)

    def _at_the_front(self, place: Place) -> list[Pipeline]:
        return [each for each in self.pipelines.values() if each.given.get(place, -1) >= self.fronts[place]]

    def _is_paused(self, place: Place) -> bool:
        if fed := self._at_the_front(place):
            return all(place in pipeline.held for pipeline in fed)
        return not any(place in pipeline.tasks for pipeline in self.pipelines.values())

    def _ingest_rekeyed(self, fetched: Fetched) -> None:
        place, records, _ = fetched
        messages = (
            zip(records.offsets.tolist(), records.keys, records.values.texts(), strict=True)
            if records
            else ()
        )
        for offset, key, value in messages:
            task = TaskId("rekeyed", place.partition, int(key) if key and key.isdigit() else 0)
            pipeline = self.pipelines.get(task.store)
            if offset < self.fronts[place] or self.steering.catalogue.has_dropped(task):
                continue
            if pipeline and isinstance(shard := pipeline.tasks.get(place), RekeyedTask):
                shard.receive(offset, value)
            else:
                self._parking.park(task, offset, value, is_opening=pipeline is not None)
        for pipeline in self.pipelines.values():
            pipeline.ingest(Fetched(place, None, fetched.next_offset))

    def _position(self, place: Place) -> Position | None:
        tasks = {number: each.tasks[place] for number, each in self.pipelines.items() if place in each.tasks}
        stores = {
            number: Reached(
                task.state.next_offset, task.sent.clock.event_ms if isinstance(task, ForwardingTask) else None
            )
            for number, task in tasks.items()
        }
        serving = [stores[number] for number in stores if self._duties[number].serving]
        offset = max((each.offset for each in serving or stores.values()), default=self._left_at.get(place))
        offset = self.fronts[place] if place.topic == self._rekeyed_topic else offset
        is_plain = bool(stores) and self.steering.catalogue.next_store == 1
        return None if offset is None else Position(place, offset, stores, is_plain)
