"""Keeps the latest snapshot of one window."""

import logging
import threading
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any, Self
lazy import asyncio

from confluent_kafka import KafkaException

from maxset.errors import MaxsetError
from maxset_consumer.client.asking import NoAnswer, ask
from maxset_consumer.client.feed import SnapshotFeed
from maxset_consumer.client.reader import Reader, Record
from maxset_consumer.client.statuses import LatestStatuses, stale_after_ms, statuses_in
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings
from maxset_consumer.settings.base import validated
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.durations import duration_text
from maxset_topics.layout import TopicError
from maxset_topics.messages import Partition, Request, Scope, Snapshot, analysis_prefix, key_of, subject_key

_log = logging.getLogger("maxset")

_POLL_SECONDS = 0.2
_UNKNOWN_EVERY_MS = 120_000  # with no status to go by: an unchanged snapshot may rest for five minutes


class StaleSnapshot(MaxsetError):
    """The workers have fallen silent. `snapshot` is the last that they published."""

    def __init__(self, snapshot: Snapshot, silent_ms: int) -> None:
        super().__init__(f"no worker has been heard for {duration_text(silent_ms // 1000)}")
        self.snapshot = snapshot


class Subscription:
    """Follows the whole input's window, or that of one group or partition. It commits nothing.

    `connection` takes any setting of the connection, such as `sasl_username`. `wait` is how long to give
    the workers if they have to be asked for a first snapshot. Threads may share it.
    """

    def __init__(
        self,
        bootstrap: str,
        name: str = "maxset",
        *,
        analysis: str | None = None,
        group: str | None = None,
        partition: Partition | None = None,
        wait: float = 30,
        **connection: Any,
    ) -> None:
        if unknown := sorted(connection.keys() - ConnectionSettings.model_fields.keys()):
            raise TypeError(f"a subscription has no setting {unknown[0]!r}")
        self._settings = validated(ConnectionSettings, {"bootstrap": bootstrap, "name": name, **connection})
        scope: Scope = "group" if group is not None else "topic" if partition is None else "partition"
        self._key = analysis_prefix(analysis) + subject_key(scope, partition, group)
        self._request = Request(
            request_id=uuid.uuid4().hex, analysis=analysis, scope=scope, group=group, partition=partition
        )
        self._wait = wait
        self._statuses = LatestStatuses()
        self._snapshot: Snapshot | None = None
        self._failure: Exception | None = None
        self._is_closed = False
        self._news = threading.Condition()
        self._thread = threading.Thread(target=self._follow, name="maxset subscription", daemon=True)
        self._thread.start()

    def latest(self) -> Snapshot:
        """The newest snapshot. Only the first call waits. Raises `StaleSnapshot` if workers are silent."""
        with self._news:
            snapshot = self._after(None)
            status = self._statuses.oldest((snapshot and snapshot.analysis) or "")
        if snapshot is None:
            raise NoAnswer("the subscription is closed")
        heard_ms, every_ms = (
            (status.time_ms, status.every_ms) if status else (snapshot.time_ms, _UNKNOWN_EVERY_MS)
        )
        if (silent_ms := wall_ms() - heard_ms) > stale_after_ms(every_ms):
            raise StaleSnapshot(snapshot, silent_ms)
        return snapshot

    async def latest_async(self) -> Snapshot:
        return await asyncio.to_thread(self.latest)

    def __iter__(self) -> Iterator[Snapshot]:
        """The newest snapshot, and then a newer one whenever there is one, until it is closed."""
        snapshot = None
        while snapshot := self._after(snapshot):
            yield snapshot

    async def __aiter__(self) -> AsyncIterator[Snapshot]:
        seen = None
        # Short waits, since a thread that is waiting cannot be cancelled.
        while not self._is_closed:
            if snapshot := await asyncio.to_thread(self._after, seen, _POLL_SECONDS):
                yield (seen := snapshot)

    def close(self) -> None:
        with self._news:
            self._is_closed = True
            self._news.notify_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _after(self, seen: Snapshot | None, timeout: float | None = None) -> Snapshot | None:
        with self._news:
            self._news.wait_for(
                lambda: self._snapshot is not seen or self._failure or self._is_closed, timeout
            )
            if self._failure:
                raise self._failure
            return None if self._is_closed or self._snapshot is seen else self._snapshot

    def _follow(self) -> None:
        try:
            while not self._is_closed:
                try:
                    self._read(Connection(self._settings))
                except KafkaException, MaxsetError:
                    if self._snapshot is None:
                        raise
                    _log.warning("reading %s again after an error", self._key, exc_info=True)
                    with self._news:  # meanwhile the snapshot grows stale, and says so
                        self._news.wait_for(lambda: self._is_closed, 10 * _POLL_SECONDS)
        except Exception as error:
            with self._news:
                self._failure = error
                self._news.notify_all()

    def _read(self, connection: Connection) -> None:
        with ExitStack() as stack:
            feed, statuses = stack.enter_context(closing(SnapshotFeed(connection, _log.warning))), None
            with suppress(TopicError):  # a deployment may do without it
                statuses = stack.enter_context(closing(Reader(connection, "status")))
                for stretch in statuses.look_back():
                    self._take([], stretch)
                    if self._statuses.oldest(self._request.analysis or ""):
                        break
            found = [each for each in feed.latest(self._key) if key_of(each) == self._key]
            self._take(found or ask(connection, self._request, self._wait), [])
            while not self._is_closed:
                self._take(feed.poll(_POLL_SECONDS), statuses.poll(0) if statuses else [])

    def _take(self, snapshots: list[Snapshot], statuses: list[Record]) -> None:
        with self._news:
            for status in statuses_in(statuses, _log.warning):
                self._statuses.add(status)
            for snapshot in snapshots:
                # A reply names its analysis even if the request did not, and so has another key.
                if snapshot.request_id or key_of(snapshot) == self._key:
                    self._key, self._snapshot = key_of(snapshot), snapshot
            self._news.notify_all()
