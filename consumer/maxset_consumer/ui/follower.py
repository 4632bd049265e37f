"""Keeps a board up to date from Kafka, through missing topics and broker errors."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from itertools import islice
from typing import NoReturn

from confluent_kafka import KafkaException

from maxset_consumer.client import ChangeFeed, SnapshotFeed
from maxset_consumer.connection import Connection
from maxset_consumer.ui.board import MAX_CHANGES, Board
from maxset_topics.layout import TopicError

_RETRY_SECONDS = 2


def follow(connection: Connection, board: Board, notice: Callable[[str], None]) -> NoReturn:
    """The page may start before the worker does and outlive its topics, so trouble is shown and retried."""
    while True:
        try:
            _follow(connection, board, notice)
        except (TopicError, KafkaException) as error:
            problem = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            if problem != board.problem:
                notice(f"Waiting: {problem}")
            board.problem = problem
            time.sleep(_RETRY_SECONDS)


def _follow(connection: Connection, board: Board, notice: Callable[[str], None]) -> NoReturn:
    with ExitStack() as stack:
        snapshots = stack.enter_context(closing(SnapshotFeed(connection, notice)))
        for snapshot in snapshots.latest():
            board.add(snapshot)
        board.problem, board.has_change_feed = None, False
        changes, next_look = None, 0.0
        while True:
            if changes is None and time.monotonic() >= next_look:
                next_look = time.monotonic() + _RETRY_SECONDS
                with suppress(TopicError):  # the change feed is optional, and may be turned on later
                    changes = stack.enter_context(closing(ChangeFeed(connection, notice)))
                    board.start_changes(islice(changes.recent(), MAX_CHANGES))
            for snapshot in snapshots.poll(0.2):
                board.add(snapshot)
            for change in changes.poll(0) if changes else ():
                board.add(change)
