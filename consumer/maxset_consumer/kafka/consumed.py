"""Deletes the records of the re-keyed topic once they are in committed windows. Nothing else expires them."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import structlog

from maxset_consumer.kafka.cluster import Cluster, to_kafka
from maxset_consumer.workload.positions import Position
from maxset_topics.state import Place

log = structlog.get_logger()

_EVERY_MS = 5000
_AFTER_FAILURE_MS = 300_000


class ConsumedRecords:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._deleting: list[Future[Any]] = []
        self._deleted: dict[Place, int] = {}
        self._next_ms = 0

    def delete(self, committed: Sequence[Position], now_ms: int) -> None:
        """It does not wait for the brokers, and what fails is tried again later."""
        cluster, rekeyed = self._cluster, self._cluster.settings.topic_name("rekeyed")
        positions = {each.place: each.offset for each in committed if each.place.topic == rekeyed}
        if now_ms < self._next_ms or not all(deletion.done() for deletion in self._deleting):
            return
        deletions, self._deleting = self._deleting, []
        if error := next(filter(None, (deletion.exception() for deletion in deletions)), None):
            log.warning("cannot delete re-keyed records; `maxset topics` lists the ACLs", cause=str(error))
            self._deleted, self._next_ms = {}, now_ms + _AFTER_FAILURE_MS
        elif positions and positions != self._deleted and not cluster.connection.embedded:
            places = [to_kafka(*position) for position in positions.items()]
            self._deleting = [
                *cluster.connection.admin.delete_records(places, request_timeout=cluster.timeout).values()
            ]
            self._deleted, self._next_ms = positions, now_ms + _EVERY_MS
