"""Keeps a memory up to date from Kafka, through missing topics, resets and broker errors."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from threading import Event

from confluent_kafka import KafkaException

from maxset_consumer.client import ChangeFeed, SnapshotFeed
from maxset_consumer.client.reader import Reader, Record
from maxset_consumer.client.statuses import statuses_in
from maxset_consumer.connection import Connection
from maxset_consumer.ui.memory import MAX_CHANGES, PageMemory
from maxset_consumer.ui.problems import Problem
from maxset_consumer.ui.resets import ResetWatch
from maxset_topics.layout import TopicError

_LOOK_SECONDS = 2


class Follower:
    """The page may start before the worker does and outlive its topics, so trouble is shown and retried."""

    def __init__(self, connection: Connection, memory: PageMemory, notice: Callable[[str], None]) -> None:
        self._connection = connection
        self._memory = memory
        self._notice = notice
        memory.is_reading_back = True

    def run(self, stop: Event) -> None:
        with closing(ResetWatch(self._connection)) as resets:
            while not stop.is_set():
                try:
                    if resets.has_lost_all():
                        self._memory.forget_results()
                    self._follow(resets, stop)
                except (TopicError, KafkaException) as error:
                    self._report(Problem.of(error))
                    stop.wait(_LOOK_SECONDS)

    def _follow(self, resets: ResetWatch, stop: Event) -> None:
        """Until it is stopped, or the results are deleted."""
        memory = self._memory
        with ExitStack() as stack:
            snapshots = stack.enter_context(closing(SnapshotFeed(self._connection, self._notice)))
            for snapshot in snapshots.past():
                memory.add_past(snapshot)
            changes, statuses, next_look = None, None, 0.0
            while not stop.is_set():
                if time.monotonic() >= next_look:
                    if resets.has_lost_all():  # this also finds an outage, which a consumer just sits out
                        return memory.forget_results()
                    # These two topics are optional, and may be made later.
                    changes = changes or self._open_changes(stack)
                    statuses = statuses or self._open_statuses(stack)
                    memory.problem, memory.is_reading_back = None, False
                    next_look = time.monotonic() + _LOOK_SECONDS
                self._add_statuses(statuses.poll(0) if statuses else [])
                for snapshot in snapshots.poll(0.2):
                    memory.add(snapshot)
                for change in changes.poll(0) if changes else ():
                    memory.add(change)
        return None

    def _open_changes(self, stack: ExitStack) -> ChangeFeed | None:
        with suppress(TopicError):
            changes = stack.enter_context(closing(ChangeFeed(self._connection, self._notice)))
            self._memory.start_changes(islice(changes.recent(), MAX_CHANGES))
            return changes
        return None

    def _open_statuses(self, stack: ExitStack) -> Reader | None:
        with suppress(TopicError):
            statuses = stack.enter_context(closing(Reader(self._connection, "status")))
            self._add_statuses([*chain.from_iterable(statuses.look_back())][::-1])
            return statuses
        return None

    def _add_statuses(self, records: list[Record]) -> None:
        for status in statuses_in(records, self._notice):
            self._memory.add(status)

    def _report(self, problem: Problem) -> None:
        if problem != self._memory.problem:
            self._notice(f"Waiting: {problem.cause}")
        self._memory.problem, self._memory.is_reading_back = problem, False
