"""Keeps a memory up to date from Kafka, through missing topics and broker errors."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from itertools import islice, takewhile
from typing import NoReturn

from confluent_kafka import KafkaException

from maxset_consumer.client import ChangeFeed, SnapshotFeed
from maxset_consumer.client.reader import Reader, Record
from maxset_consumer.client.statuses import statuses_in
from maxset_consumer.connection import Connection
from maxset_consumer.ui.memory import MAX_CHANGES, PageMemory
from maxset_topics.layout import TopicError

_RETRY_SECONDS = 2


def follow(connection: Connection, memory: PageMemory, notice: Callable[[str], None]) -> NoReturn:
    """The page may start before the worker does and outlive its topics, so trouble is shown and retried."""
    while True:
        try:
            _follow(connection, memory, notice)
        except (TopicError, KafkaException) as error:
            problem = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            if problem != memory.problem:
                notice(f"Waiting: {problem}")
            memory.problem = problem
            time.sleep(_RETRY_SECONDS)


def _follow(connection: Connection, memory: PageMemory, notice: Callable[[str], None]) -> NoReturn:
    with ExitStack() as stack:
        snapshots = stack.enter_context(closing(SnapshotFeed(connection, notice)))
        for snapshot in snapshots.latest():
            memory.add(snapshot)
        memory.problem, memory.has_change_feed = None, False
        changes, statuses, next_look = None, None, 0.0
        while True:
            if time.monotonic() >= next_look:  # these two topics are optional, and may be made later
                next_look = time.monotonic() + _RETRY_SECONDS
                with suppress(TopicError):
                    if changes is None:
                        changes = stack.enter_context(closing(ChangeFeed(connection, notice)))
                        memory.start_changes(islice(changes.recent(), MAX_CHANGES))
                with suppress(TopicError):
                    if statuses is None:
                        statuses = stack.enter_context(closing(Reader(connection, "status")))
                        for stretch in takewhile(lambda _: not memory.has_heard_all(), statuses.look_back()):
                            _add_statuses(stretch, memory, notice)
            _add_statuses(statuses.poll(0) if statuses else [], memory, notice)
            for snapshot in snapshots.poll(0.2):
                memory.add(snapshot)
            for change in changes.poll(0) if changes else ():
                memory.add(change)


def _add_statuses(records: list[Record], memory: PageMemory, notice: Callable[[str], None]) -> None:
    for status in statuses_in(records, notice):
        memory.add(status)
