"""Asks the worker what snapshots do not tell, at a pace that no number of visitors can raise."""

import threading
import time
import uuid
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaException

from maxset.errors import MaxsetError
from maxset_consumer.client import NoAnswer, ask
from maxset_consumer.connection import Connection
from maxset_consumer.ui.problems import cause_of
from maxset_topics.messages import Request, Snapshot

MAX_ENQUIRIES = 64
_MAX_BYTES = 16 << 20
_SEARCH_SECONDS = 3
_WAIT_SECONDS = 15  # a request takes its turn after the timer's search
_LEAST_PAUSE_SECONDS = 1
_RETRY_SECONDS = 20
_WANTED_SECONDS = 5  # an open page says each second what it wants


class Enquiry(NamedTuple):
    request: Request  # its id is made when it is sent
    rest_seconds: float  # before it is asked again
    kept: int = 1  # how many of its replies


class Answers(NamedTuple):
    """The replies so far, oldest first, and why the last attempt failed."""

    replies: list[Snapshot]
    failure: str | None = None


@dataclass
class _Entry:
    wanted_at: float = 0
    contents: int = 0
    answered_contents: int | None = None
    rests_until: float = 0
    replies: list[bytes] = field(default_factory=list)
    failure: str | None = None

    def is_due(self, now: float) -> bool:
        is_wanted = now - self.wanted_at < _WANTED_SECONDS
        return is_wanted and now >= self.rests_until and self.contents != self.answered_contents


class Enquirer:
    """One request is open at a time, and a pause at least as long follows it. Visitors share the answers."""

    def __init__(self, connection: Connection | None) -> None:
        self._connection = connection
        self._entries: OrderedDict[Enquiry, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def answers(self, enquiry: Enquiry, contents: int) -> Answers:
        """Never waits. It is asked again only once `contents`, which stands for the window's, has changed."""
        if self._connection is None:
            return Answers([], "the page was started with --no-ui-ask")
        with self._lock:
            entry = self._entries.setdefault(enquiry, _Entry())
            entry.wanted_at, entry.contents = time.monotonic(), contents
            self._entries.move_to_end(enquiry)
            self._shrink()
        return Answers([msgspec.msgpack.decode(each, type=Snapshot) for each in entry.replies], entry.failure)

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while self._connection and not stop.wait(pause):
            began, pause = time.monotonic(), 0.1
            with self._lock:
                due = [each for each in reversed(self._entries.items()) if each[1].is_due(began)]
            if due:
                # What has never been asked comes first, and of that, what was wanted last.
                self._ask(self._connection, *min(due, key=lambda each: each[1].rests_until))
                pause = max(time.monotonic() - began, _LEAST_PAUSE_SECONDS)
        stop.wait()

    def _ask(self, connection: Connection, enquiry: Enquiry, entry: _Entry) -> None:
        request = msgspec.structs.replace(
            enquiry.request, request_id=f"page-{uuid.uuid4().hex}", timeout=_SEARCH_SECONDS
        )
        contents = entry.contents
        try:
            replies = ask(connection, request, _WAIT_SECONDS)
        except (MaxsetError, KafkaException) as error:
            entry.failure = "no worker answered in time" if isinstance(error, NoAnswer) else cause_of(error)
            entry.rests_until = time.monotonic() + _RETRY_SECONDS
            return
        entry.replies = [*entry.replies, *map(msgspec.msgpack.encode, replies)][-enquiry.kept :]
        entry.failure, entry.rests_until = None, time.monotonic() + enquiry.rest_seconds
        entry.answered_contents = contents if all(each.complete for each in replies) else None

    def _shrink(self) -> None:
        nbytes = sum(len(reply) for entry in self._entries.values() for reply in entry.replies)
        while len(self._entries) > MAX_ENQUIRIES or (nbytes > _MAX_BYTES and len(self._entries) > 1):
            nbytes -= sum(map(len, self._entries.popitem(last=False)[1].replies))
