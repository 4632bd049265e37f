"""The thread that owns the group's consumer, and hands everything that it hears to the Faust agent."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from maxset.errors import MaxsetError
from maxset_consumer.connection import Connection
from maxset_consumer.kafka.cluster import Cluster, to_kafka, to_place
from maxset_consumer.kafka.committed import committed_positions
from maxset_consumer.kafka.fetching import Fetcher
from maxset_consumer.kafka.membership import Membership
from maxset_consumer.kafka.transaction import Rejoin
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.rollout.steering import Overruled
from maxset_consumer.settings.worker import Proposal
from maxset_consumer.worker.events import Arrived, Assigned, Assigning, Closing, Event, Revoked
from maxset_consumer.worker.health import Health
from maxset_consumer.worker.restore import held_offsets, restore
from maxset_consumer.worker.session import Session
from maxset_consumer.workload.opening import front_of
from maxset_topics.state import Place

log = structlog.get_logger()

_FORBIDDEN = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}
# Joining again cures anything else.
_ADVICE = dict.fromkeys(_FORBIDDEN, "`maxset topics` lists the ACLs") | {
    KafkaError.MSG_SIZE_TOO_LARGE: "raise the topic's max.message.bytes or lower --max-message-bytes",
    KafkaError.INVALID_SESSION_TIMEOUT: "change --session-timeout",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "lower --session-timeout",
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: "another program uses this --name as its consumer group",
    KafkaError.UNSUPPORTED_VERSION: "the broker lacks a feature; check --group-protocol",
    KafkaError._UNSUPPORTED_FEATURE: "the broker lacks a feature; check --group-protocol",
}


class Delivery(NamedTuple):
    """An event on its way to the session that it belongs to, which may have ended by then."""

    session: Session | None
    event: Event
    done: Future[None]


class Pump:
    """Runs one session after another until it is stopped. `send` blocks while the agent is behind."""

    def __init__(
        self,
        connection: Connection,
        proposal: Proposal,
        health: Health,
        send: Callable[[Delivery], Future[Any]],
        wake: Callable[[], None],
    ) -> None:
        self.stopping = threading.Event()
        self.session: Session | None = None
        self._connection = connection
        self._proposal = proposal
        self._settings = proposal.worker
        self._health = health
        self._submit = send
        self._wake = wake
        self._id = uuid.uuid4().hex
        self._has_started = False

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._run_session()
            except (KafkaException, Rejoin, Overruled) as failure:
                error = failure.args[0]
                cause = error.str() if isinstance(error, KafkaError) else str(failure)
                if isinstance(error, KafkaError) and error.code() in _ADVICE:
                    raise MaxsetError(f"Kafka: {cause}; {_ADVICE[error.code()]}") from None
                if self.stopping.is_set():
                    return
                if not self._has_started:
                    raise MaxsetError(f"cannot start a Kafka transaction: {cause}") from None
                log.warning("joining the group again, from the last commit", cause=cause)
                metrics.REJOINS.inc()
                self._health.beat("consumer")
                self.stopping.wait(0.5)

    def _run_session(self) -> None:
        cluster = Cluster(self._connection, self._proposal)
        cluster.prepare()
        with closing(self._connection.consumer(self._group_config())) as consumer:
            session = self.session = Session(cluster, Membership(consumer), self._id, self._wake)
            fetcher = Fetcher(consumer, session.orders.columns, self._settings.topic_name("rekeyed"))
            subscribed: list[str] = []
            self._has_started = True
            try:
                subscribe = partial(
                    consumer.subscribe,
                    on_assign=partial(self._assigned, session, cluster),
                    on_revoke=partial(self._revoked, session, fetcher),
                    on_lost=lambda *_: session.fail(Rejoin("the group took the worker's partitions away")),
                )
                settled = time.monotonic() + self._settings.session_timeout
                while not (self.stopping.is_set() or session.failure):
                    self._health.beat("consumer")
                    self._refresh()
                    # Under the consumer protocol, a member that gets no partition is never told so.
                    if session.membership.standing.member_id and time.monotonic() > settled:
                        self._health.ready = True
                    topics, fetcher.columns, _ = session.orders
                    if topics != subscribed:
                        # Partitions of a topic that is no longer read come until they are revoked.
                        fetcher.has_several_topics |= len({*topics, *subscribed}) > 1
                        subscribe(subscribed := topics)
                    fetcher.gather()
                    self._hand_over(session, fetcher)
                self._wait_for(session, Revoked([]))
                if session.failure:
                    raise session.failure
            finally:
                self._health.ready, self.session = False, None
                self._wait_for(session, Closing())

    def _group_config(self) -> dict[str, Any]:
        config: dict[str, Any] = {
            "auto.offset.reset": "error",  # the next session reports what was lost
            "enable.partition.eof": True,
            "topic.metadata.refresh.interval.ms": 5000,  # so added partitions are soon read
            "max.poll.interval.ms": 900_000,  # windows are restored inside the rebalance
        }
        # The embedded broker needs most of a minute for each classic rebalance.
        if self._settings.group_protocol == "consumer" or self._connection.embedded:
            return config | {"group.protocol": "consumer"}
        session_ms = round(self._settings.session_timeout * 1000)
        return config | {
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": min(1000, session_ms // 3),
        }

    def _assigned(
        self, session: Session, cluster: Cluster, consumer: Consumer, partitions: list[TopicPartition]
    ) -> None:
        places, fronts, tasks = [*map(to_place, partitions)], dict[Place, int](), list[Task]()
        with session.failing():
            if places and not session.failure:
                self._health.ready = False
                with metrics.RESTORE_SECONDS.time():
                    fronts, tasks = self._restore(session, cluster, consumer, places)
                log.info("partitions restored", partitions=[*map(str, places)])
            consumer.incremental_assign([to_kafka(*front) for front in fronts.items()])
            if fronts:
                self._wait_for(session, Assigned(fronts, tasks))
            self._health.ready = True

    def _restore(
        self, session: Session, cluster: Cluster, consumer: Consumer, places: list[Place]
    ) -> tuple[dict[Place, int], list[Task]]:
        # This waits for any transaction of the last owner, whose state is then ready to be read.
        committed = {each.place: each for each in committed_positions(consumer, places, 3 * cluster.timeout)}
        self._wait_for(session, assigning := Assigning(places, consumer.memberid()))
        if session.failure:
            raise session.failure
        held, rekeyed = held_offsets(cluster, consumer, places), self._settings.topic_name("rekeyed")
        tasks = restore(cluster, assigning.openings, held, committed, self._note_progress)
        fronts = {
            at: front_of(committed[at], held[at], tasks, is_rekeyed=at.topic == rekeyed) for at in places
        }
        return fronts, tasks

    def _revoked(
        self, session: Session, fetcher: Fetcher, _: Consumer, partitions: list[TopicPartition]
    ) -> None:
        self._hand_over(session, fetcher)
        places = [*map(to_place, partitions)]
        self._wait_for(session, Revoked(places))
        log.info("partitions given up", partitions=[*map(str, places)])

    def _note_progress(self) -> None:
        self._health.beat("consumer")
        if self.stopping.is_set():
            raise Rejoin("the worker is stopping")

    def _hand_over(self, session: Session, fetcher: Fetcher) -> None:
        if fetched := fetcher.take(session.orders.most_records):
            self._await(self._submit(Delivery(session, Arrived(fetched), Future())))

    def _wait_for(self, session: Session, event: Event) -> None:
        """A barrier: returns once the agent has handled this event, and so all earlier ones."""
        delivery = Delivery(session, event, Future())
        self._refresh()
        self._await(self._submit(delivery))
        self._await(delivery.done)

    def _await(self, future: Future[Any]) -> None:
        """A commit that a rebalance interrupts needs the new generation to go on."""
        while not wait([future], 0.1).done:
            self._refresh()
        future.result()

    def _refresh(self) -> None:
        if self.session:
            self.session.membership.refresh()
