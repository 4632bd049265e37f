"""The order of a commit. Either all of its records and offsets become visible, or none do."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.pipeline.outbox import Outgoing

# A rebalance that leaves us our partitions still changes the generation that a commit must name.
_REBALANCING = {
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.STALE_MEMBER_EPOCH,
}


class Rejoin(Exception):
    """What the worker holds in memory may be ahead of, or behind, what is committed."""


def settle(outcome: Future[None], step: Callable[[], None]) -> None:
    """Do a step for another thread, which waits on `outcome`."""
    try:
        step()
        outcome.set_result(None)
    except Exception as error:
        outcome.set_exception(error)


def _timed_out(cause: str) -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, cause, retriable=True))


class Transactions:
    """The worker's one producer. The group coordinator fences it: offsets commit only for a member."""

    def __init__(self, cluster: Cluster, worker_id: str, group_metadata: Callable[[], Any]) -> None:
        self._settings = cluster.settings
        self._topics, self._encoders = cluster.own, cluster.encoders
        self._group_metadata = group_metadata
        self._timeout = cluster.settings.session_timeout
        self._undelivered: KafkaError | None = None
        self._producer = cluster.connection.producer(
            {
                # Brokers remember an id for a week, so all of a worker's sessions use one.
                "transactional.id": f"{self._settings.name}.{worker_id}",
                # A dead worker's open transaction holds readers back until it times out.
                "transaction.timeout.ms": round(self._timeout * 1000),
                "message.max.bytes": max(2_000_000, 2 * self._settings.max_message_bytes),
                "batch.size": 500_000,
                "queue.buffering.max.messages": 0,  # the outbox is bounded by bytes
                # Bootstrapping again retires the broker that offsets wait for. A rejoin makes a new producer.
                "metadata.recovery.strategy": "none",
                "on_delivery": self._note_delivery,
            }
        )
        self._producer.init_transactions(cluster.timeout)

    def commit(self, records: Sequence[Outgoing], offsets: list[TopicPartition]) -> None:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self._begin()
                self._write(records)
                if offsets:
                    self._send_offsets(offsets)
                self._finish()
                return
            except (KafkaException, Rejoin) as failure:
                error = failure.args[0]
                if isinstance(error, KafkaError) and (error.fatal() or error.retriable()):
                    raise  # the outcome is unknown, and only the state topic can tell
                self._producer.abort_transaction(self._timeout)
                rebalancing = isinstance(error, KafkaError) and error.code() in _REBALANCING
                if not rebalancing or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _begin(self) -> None:
        self._producer.begin_transaction()

    def _write(self, records: Sequence[Outgoing]) -> None:
        """Records land before offsets, so an owner who has waited for the offsets also finds the state."""
        for role, key, value, route in records:
            if topic := self._topics.get(role):
                partition = -1 if route is None else route % topic.partitions
                encoded = encode(value) if value and (encode := self._encoders.get(role)) else value
                self._producer.produce(self._settings.topic_name(role), encoded, key, partition)
        if self._producer.flush(self._timeout):
            raise _timed_out("the broker is too slow")
        if self._undelivered:
            raise KafkaException(self._undelivered)

    def _send_offsets(self, offsets: list[TopicPartition]) -> None:
        # librdkafka waits here for ever, whatever the timeout, if the coordinator has left the cluster.
        # The thread is then left behind with this producer, and the broker aborts their transaction.
        send = partial(
            self._producer.send_offsets_to_transaction, offsets, self._group_metadata(), self._timeout
        )
        sent: Future[None] = Future()
        threading.Thread(target=settle, args=(sent, send), daemon=True).start()
        if not wait([sent], self._timeout + 1).done:
            raise _timed_out("the group's coordinator does not answer")
        sent.result()

    def _finish(self) -> None:
        self._producer.commit_transaction(self._timeout)

    def _note_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error and not self._undelivered:
            self._undelivered = KafkaError(error.code(), f"writing to {message.topic()}: {error.str()}")
