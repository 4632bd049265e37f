"""Drives pipelines with lists for topics and a number for the clock."""

import json
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from maxset_consumer.pipeline.context import Shared
from maxset_consumer.pipeline.pipeline import Fetched
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.requests import RequestRecord
from maxset_consumer.rollout.adopting import first_catalogue
from maxset_consumer.rollout.facts import Topics, places_of, subscription
from maxset_consumer.rollout.steering import Steering
from maxset_consumer.settings import WorkerSettings, load
from maxset_consumer.settings.worker import Proposal
from maxset_consumer.workload.opening import front_of, open_or_start
from maxset_consumer.workload.positions import Position
from maxset_consumer.workload.workload import Workload
from maxset_topics.catalogue import CatalogueLog
from maxset_topics.layout import TopicFacts
from maxset_topics.messages import Change, Failure, Incident, KeyedCompanions, Rejected, Status
from maxset_topics.parts import Joiner
from maxset_topics.records.joined import Joined
from maxset_topics.state import Place, StateLog

REKEYED = "maxset.rekeyed"
NOON = 1_780_000_000_000
SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000


def sales(partition):
    return Place("sales", partition)


def rekeyed(partition):
    return Place(REKEYED, partition)


class Written(NamedTuple):
    value: bytes | None
    stamp_ms: int
    key: bytes | None = None


def as_records(written, first=0):
    values, stamps, keys = zip(*written, strict=True)
    return Records(first + np.arange(len(values)), Joined.of(values), list(keys), [], np.array(stamps))


def proposal(analyses=None, **flags):
    """`analyses` has the flags of each by its name."""
    defaults = {"bootstrap": "unused", "topic": "sales", "every": 1, "min_count": 1, "kind": "frequent"}
    each = [own | {"analysis": name} for name, own in analyses.items()] if analyses else [{}]
    return Proposal([load(WorkerSettings, defaults | {"threads": 1} | flags | own) for own in each])


class Simulation:
    """Only what a worker commits is published, or stored."""

    def __init__(self, partitions=1, **flags):
        self.proposal = proposal(**flags)
        self.settings = self.proposal.worker
        self.partitions = partitions
        self.inputs = {"sales": partitions}
        self.shards = 1 if self.settings.basket_by and not self.settings.group_by else partitions
        self.now_ms = NOON
        self.logs = defaultdict(list)  # by place
        self.expired = defaultdict(int)  # the first offset that each place still has
        self.state, self.requests, self.committed = [], [], {}
        self.snapshots, self.failures, self.rejected, self.changes, self.statuses = [], [], [], [], []
        self.companions, self.companions_sent = {}, 0  # the topic, compacted
        self.joiner = Joiner()
        self.workers = []

    @property
    def topics(self):
        inputs = {name: TopicFacts(name, partitions) for name, partitions in self.inputs.items()}
        return Topics(inputs, TopicFacts("", self.shards))

    @property
    def catalogue(self):
        log = CatalogueLog()
        for record in self.state:
            log.apply(*record)
        if log.catalogue is None:
            self.state += log.records_for(first_catalogue(self.proposal, self.topics, None, self.now_ms))
            return self.catalogue
        return log.catalogue

    @property
    def tasks(self):
        """The partitions that the group reads."""
        return places_of(subscription(self.catalogue, self.proposal, self.topics))

    def send(self, value, partition=0, stamp_ms=None, topic="sales", key=None):
        value = value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
        self.logs[Place(topic, partition)].append(Written(value, stamp_ms or self.now_ms, key))

    def held(self, place):
        return range(self.expired[place], len(self.logs[place]))

    def request(self, request_id, **fields):
        value = json.dumps({"request_id": request_id, **fields}).encode()
        self.requests.append(RequestRecord("requests/0", len(self.requests), b"", value, self.now_ms))

    def replies(self, request_id):
        return [snapshot for snapshot in self.snapshots if snapshot.request_id == request_id]

    def start(self, *shares, proposals=()):
        """Lose every worker, and start one for each list of partitions, or one for all."""
        shares = shares or [self.tasks]
        proposals = proposals or [self.proposal] * len(shares)
        self.workers = [Worker(self, share, own) for share, own in zip(shares, proposals, strict=True)]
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
        self.committed |= {p.place: Position.of(p.place, p.offset, p.metadata) for p in positions if records}
        lists = {
            "rejected": (self.rejected, Rejected),
            "changes": (self.changes, Change),
            "status": (self.statuses, Status),
        }
        for role, key, value, route in records:
            if role == "state":
                self.state.append((key, value))
            elif role == "companions":
                self.companions_sent += 1
                self.companions.pop(key, None)
                if value is not None:
                    self.companions[key] = msgspec.json.decode(value, type=KeyedCompanions)
            elif role == "rekeyed":
                self.logs[rekeyed(route)].append(Written(value, self.now_ms, key and key.encode()))
            elif role == "changes" and value.startswith(b'{"type":"incident"'):
                self.changes.append(msgspec.json.decode(value, type=Incident))
            elif role in lists:
                lists[role][0].append(msgspec.json.decode(value, type=lists[role][1]))
            elif message := self.joiner.add(value):
                (self.failures if isinstance(message, Failure) else self.snapshots).append(message)


class FromTheBeginning(NamedTuple):
    world: Simulation
    place: Place

    def offset(self):
        return None

    def earliest_ms(self):
        rest = self.world.logs[self.place][self.world.expired[self.place] :]
        return rest[0].stamp_ms if rest else self.world.now_ms

    def state_of(self, task):
        return self.world.stored()


class Worker:
    def __init__(self, world, places, own):
        self.world = world
        self.shared = Shared(world.read_blobs, world.now_ms)
        self.log, self.state_read = CatalogueLog(), defaultdict(int)
        assert world.catalogue
        self.follow_catalogue()
        self.workload = Workload(Steering(own, self.log, world.topics, self.shared), self.shared)
        self.publisher = self.workload.publisher
        self.stalled = set()  # partitions from which nothing comes
        self.job_seconds = 0.0  # how long each job is said to take
        self.take_on(places)

    @property
    def pipeline(self):
        [only] = self.workload.pipelines.values()
        return only

    @property
    def fetched(self):
        return self.workload.fronts

    def take_on(self, places):
        world = self.world
        self.follow_catalogue()
        committed = {place: world.committed.get(place) or Position.of(place, -1, "") for place in places}
        openings = self.workload.claim(places)
        world.commit(*self.workload.checkpoint())
        tasks = self.open(openings, committed)
        fronts = {
            place: front_of(committed[place], world.held(place), tasks, is_rekeyed=place.topic == REKEYED)
            for place in places
        }
        self.workload.own(fronts, tasks)

    def open(self, openings, committed):
        world, tasks = self.world, []
        stored = openings and world.stored()
        for context, task in openings:
            place = context.place_of(task)
            start = FromTheBeginning(world, place)
            tasks.append(open_or_start(context, task, stored, world.held(place), start, committed.get(place)))
        return tasks

    def step(self):
        for is_rekeyed in (False, True):
            for place in [place for place in self.fetched if (place.topic == REKEYED) == is_rekeyed]:
                while self.fetch(place):
                    pass
            while self.catch_up():
                pass
            self.commit()
        self.tick()
        while self.mine():
            pass
        self.commit()

    def read(self, place, first, most):
        self.shared.now_ms = self.world.now_ms
        written = self.world.logs[place][first:][: min(most or 10**9, self.workload.lead_allowed or 10**9)]
        return written and Fetched(place, as_records(written, first))

    def fetch(self, place, most=None):
        """Returns whether there was anything to read."""
        fetched = place not in self.workload.paused | self.stalled and self.read(
            place, self.fetched[place], most
        )
        if fetched:
            self.workload.ingest(fetched)
        return bool(fetched)

    def catch_up(self, most=None):
        """Returns whether any store was behind."""
        behind = [
            (p, *each) for p in self.workload.pipelines.values() for each in self.workload.behind(p).items()
        ]
        for pipeline, place, first in behind:
            pipeline.ingest(self.read(place, first, most))
        return bool(behind)

    def unread_state(self, reader):
        first, self.state_read[reader] = self.state_read[reader], len(self.world.state)
        return self.world.state[first:]

    def follow_catalogue(self):
        for record in self.unread_state(self.log):
            self.log.apply(*record)

    def tick(self):
        world, workload = self.world, self.workload
        self.shared.now_ms, workload.steering.topics = world.now_ms, world.topics
        self.follow_catalogue()
        workload.steer()
        workload.hear_committed(world.committed.values())
        for pipeline in workload.pipelines.values():
            if window := pipeline.topic_window:
                window.follow(self.unread_state(window), caught_up=True)
        places = places_of(world.inputs | {REKEYED: world.shards})
        workload.hear_ends({place: len(world.logs[place]) for place in places}, world.now_ms)
        first = self.publisher.requests.first_unseen("requests/0")
        for record in [] if first is None else world.requests[first:]:
            self.publisher.requests.take(record)
        for pipeline, fetched in workload.tick():
            pipeline.ingest(fetched)
        if wanted := self.publisher.companions.wanted:
            self.publisher.companions.hear(wanted, world.companions)

    def mine(self, most_jobs=None):
        """Take one turn, if there is one."""
        self.shared.now_ms = self.world.now_ms
        if turn := self.publisher.next_turn():
            for job in turn.jobs[:most_jobs]:
                job.run(self.world.settings, turn.seconds_left - turn.seconds)
                turn.done, turn.seconds = turn.done + 1, turn.seconds + self.job_seconds
            self.publisher.end_turn(turn)
        return turn

    def commit(self):
        self.shared.now_ms = self.world.now_ms
        self.world.commit(*self.workload.checkpoint())
        self.workload.tidy()
        if openings := self.workload.unopened():
            self.workload.adopt(self.open(openings, {}))
