"""The thread that owns the group's consumer, and hands everything that it hears to the Faust agent."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial
from typing import Any

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from maxset.errors import MaxsetError
from maxset_consumer.connection import Connection
from maxset_consumer.settings import WorkerSettings
from maxset_consumer.worker import metrics
from maxset_consumer.worker.batches import Dealer
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.durability.restore import restore
from maxset_consumer.worker.health import Health
from maxset_consumer.worker.membership import Membership
from maxset_consumer.worker.session import Session
from maxset_consumer.worker.transaction import Rejoin, settle
from maxset_topics.records import RegistryUnavailable

log = structlog.get_logger()

type Step = Callable[[], None]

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


class Pump:
    """Runs one session after another until it is stopped. `send` blocks while the agent is behind."""

    def __init__(
        self,
        connection: Connection,
        settings: WorkerSettings,
        health: Health,
        send: Callable[[Step], Future[Any]],
    ) -> None:
        self.stopping = threading.Event()
        self.session: Session | None = None
        self._connection = connection
        self._settings = settings
        self._health = health
        self._submit = send
        self._has_started = False

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._run_session()
            except (KafkaException, Rejoin, RegistryUnavailable) as failure:
                error = failure.args[0]
                cause = error.str() if isinstance(error, KafkaError) else str(failure)
                if isinstance(error, KafkaError) and error.code() in _ADVICE:
                    raise MaxsetError(f"Kafka: {cause}; {_ADVICE[error.code()]}") from None
                if not self._has_started:
                    raise MaxsetError(f"cannot start a Kafka transaction: {cause}") from None
                log.warning("joining the group again, from the last commit", cause=cause)
                metrics.REJOINS.inc()
                self._health.beat("consumer")
                self.stopping.wait(0.5)

    def _run_session(self) -> None:
        cluster = Cluster(self._connection, self._settings)
        with closing(self._connection.consumer(self._group_config())) as consumer:
            session = self.session = Session(cluster, Membership(consumer))
            dealer = Dealer(cluster, consumer)
            self._has_started = True
            try:
                consumer.subscribe(
                    cluster.subscription,
                    on_assign=partial(self._assigned, session, cluster),
                    on_revoke=partial(self._revoked, session, cluster, dealer),
                    on_lost=lambda *_: session.fail(Rejoin("the group took the worker's partitions away")),
                )
                settled = time.monotonic() + self._settings.session_timeout
                while not (self.stopping.is_set() or session.failure):
                    self._health.beat("consumer")
                    self._refresh()
                    # Under the consumer protocol, a member that gets no partition is never told so.
                    if session.membership.standing.member_id and time.monotonic() > settled:
                        self._health.ready = True
                    dealer.gather()
                    self._hand_over(session, dealer)
                self._wait_for(partial(session.attempt, session.commit))
                if session.failure:
                    raise session.failure
            finally:
                self._health.ready, self.session = False, None
                self._wait_for(session.close)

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
        def take_over() -> None:
            tasks = []
            if partitions:
                self._health.ready = False
                self._wait_for(partial(session.attempt, cluster.check_input))
                with metrics.RESTORE_SECONDS.time():
                    progress = partial(self._health.beat, "consumer")
                    tasks = restore(cluster, consumer, partitions, session.outbox, progress)
                log.info("partitions restored", tasks=[str(task.id) for task in tasks])
            consumer.incremental_assign([task.position for task in tasks])
            self._wait_for(partial(session.attempt, partial(session.adopt, tasks, consumer.memberid())))
            self._health.ready = True

        session.attempt(take_over)

    def _revoked(
        self,
        session: Session,
        cluster: Cluster,
        dealer: Dealer,
        _: Consumer,
        partitions: list[TopicPartition],
    ) -> None:
        self._hand_over(session, dealer)
        tasks = [cluster.task_id(place.topic, place.partition) for place in partitions]
        self._wait_for(partial(session.attempt, partial(session.release, tasks)))
        log.info("partitions given up", tasks=list(map(str, tasks)))

    def _hand_over(self, session: Session, dealer: Dealer) -> None:
        if batches := dealer.deal():
            self._send(partial(session.attempt, partial(session.ingest, batches)))

    def _send(self, step: Step) -> None:
        self._await(self._submit(step))

    def _wait_for(self, step: Step) -> None:
        """A barrier: returns once the agent has done this step, and so all earlier ones."""
        done: Future[None] = Future()
        self._refresh()
        self._send(partial(settle, done, step))
        self._await(done)

    def _await(self, future: Future[Any]) -> None:
        """A commit that a rebalance interrupts needs the new generation to go on."""
        while not wait([future], 0.1).done:
            self._refresh()
        future.result()

    def _refresh(self) -> None:
        if self.session:
            self.session.membership.refresh()
