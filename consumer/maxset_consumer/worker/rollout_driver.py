"""A rollout's work on Kafka: it reads the catalogue, watches topics, opens stores and deletes old ones."""

import threading
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaException

from maxset_consumer.kafka.background import Background
from maxset_consumer.kafka.catalogue import CatalogueReader
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.state import delete_state
from maxset_consumer.kafka.transaction import Rejoin
from maxset_consumer.pipeline.context import Shared
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.rollout.facts import Topics
from maxset_consumer.rollout.steering import Steering
from maxset_consumer.worker.restore import open_beside
from maxset_consumer.workload.workload import Opening, Workload
from maxset_topics.catalogue import Catalogue
from maxset_topics.state import Place

_STEER_MS = 250
_LOOK_MS = 3000


class RolloutDriver:
    def __init__(self, cluster: Cluster, shared: Shared) -> None:
        self._cluster = cluster
        self._reader = CatalogueReader(cluster.connection, cluster.timeout)
        try:
            self._looked_for = self._reader.ensure(cluster)
            self._steering = Steering(
                cluster.proposal, self._reader.log, cluster.topics_for(self._looked_for), shared
            )
            self.workload = Workload(self._steering, shared)
        except BaseException:
            self._reader.close()
            raise
        self._looking = Background[tuple[Catalogue, Topics] | None]("topics")
        self._opening = Background[list[Task]]("opening")
        self._sweeping = Background[int]("sweeping")
        self._taken_away: set[Place] = set()  # since the opening began
        self._closing = threading.Event()
        self._steered_ms = 0

    def claim(self, places: list[Place]) -> list[Opening]:
        self._look()
        if self._steering.leading_place in places:
            self._reader.catch_up()  # the last leader's transactions are over by now
            self._look()
        return self.workload.claim(places)

    def release(self, places: list[Place]) -> None:
        self._taken_away.update(places)
        self.workload.release(places)

    def tick(self, now_ms: int) -> None:
        steering = self._steering
        if tasks := self._opening.outcome():
            self.workload.adopt(task for task in tasks if task.place not in self._taken_away)
        if abs(now_ms - self._steered_ms) < _STEER_MS:
            return
        self._steered_ms = now_ms
        self._reader.poll()
        if (seen := self._looking.outcome()) and seen[0] is self._looked_for:
            steering.topics = seen[1]
        if self._newest is not self._looked_for:
            self._look()
        steering.swept = self._sweeping.outcome() or steering.swept
        self.workload.steer()
        if steering.leads:
            self._looking.start(partial(self._look_quietly, self._looked_for), now_ms, _LOOK_MS)

    def check_inputs(self) -> None:
        """Refuse to mix a recreated topic's records into the windows, or to go on without a deleted one."""
        before = self._steering.topics.inputs
        if self._cluster.topics_for(self._looked_for, before).inputs.keys() != before.keys():
            raise Rejoin("an input topic has been deleted")

    def after_commit(self, now_ms: int) -> None:
        """The state is now all that was done, so closed stores can be opened, and dropped ones deleted."""
        catalogue = self._steering.catalogue
        if not self._opening.is_busy and (openings := self.workload.unopened()):
            self._taken_away = set()
            self._opening.start(partial(open_beside, self._cluster, openings, self._go_on), now_ms)
        if self._steering.leads and catalogue.littered > self._steering.swept:
            self._sweeping.start(partial(self._sweep, catalogue), now_ms)

    def close(self) -> None:
        self._closing.set()
        for each in (self._looking, self._opening, self._sweeping, self._reader):
            each.close()

    @property
    def _newest(self) -> Catalogue:
        own, stored = self._steering.catalogue, self._reader.log.catalogue
        return stored if stored and stored.revision > own.revision else own

    def _look(self) -> None:
        """A catalogue may name topics that the worker's own settings do not."""
        self._looked_for = self._newest
        self._steering.topics = self._cluster.topics_for(self._looked_for)

    def _look_quietly(self, catalogue: Catalogue) -> tuple[Catalogue, Topics] | None:
        with suppress(KafkaException):  # the group's consumer and the commits report a broker's trouble
            return catalogue, self._cluster.topics_for(catalogue)
        return None

    def _sweep(self, catalogue: Catalogue) -> int:
        def is_litter(key: bytes) -> bool:
            self._go_on()
            return catalogue.is_litter(key)

        delete_state(self._cluster.connection, is_litter, self._cluster.timeout)
        return catalogue.littered

    def _go_on(self) -> None:
        if self._closing.is_set():
            raise Rejoin("the session is over")
