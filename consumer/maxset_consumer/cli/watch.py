"""`maxset watch`."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Literal

from pydantic import Field

from maxset_consumer.cli.render import OutputSettings, Printer, notice
from maxset_consumer.client import ChangeFeed, SnapshotFeed, key_of
from maxset_consumer.client.settings import ScopeSettings
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings
from maxset_topics.messages import Change, Snapshot, subject_key

# A scope this far behind the newest snapshot is left over from a worker with other settings.
_ABANDONED_MS = 300_000


class WatchSettings(OutputSettings, ScopeSettings, ConnectionSettings):
    """Watch"""

    follow: Literal["snapshots", "changes"] = Field("snapshots", description="What to print.")
    once: bool = Field(False, description="Print the latest and end.")


def watch(settings: WatchSettings) -> None:
    """Print the latest snapshots or changes, then each new one until Ctrl-C."""
    connection = Connection(settings)
    with suppress(KeyboardInterrupt), closing(SnapshotFeed(connection, notice)) as feed:
        choice = _Choice(settings)
        latest = choice.start(feed)
        if settings.follow == "changes":
            feed.close()
            _watch_changes(connection, choice, settings)
            return
        printer = Printer(settings)
        for snapshot in latest:
            printer.snapshot(snapshot)
        if not latest:
            notice(f"No recent snapshot of {choice}{'' if settings.once else '; waiting for one'}.")
        if not settings.once:
            for snapshot in filter(choice.includes, _new_snapshots(feed)):
                printer.snapshot(snapshot)


class _Choice:
    """The windows to print: those asked for, or else those of the widest scope being published."""

    def __init__(self, settings: WatchSettings) -> None:
        self._settings = settings
        self._scope = settings.chosen_scope
        named = settings.partition is not None or settings.group is not None
        self._key = (
            subject_key(self._scope, settings.partition, settings.group) if named and self._scope else None
        )

    def __str__(self) -> str:
        return ascii(self._key) if self._key else f"{self._scope or 'any'} scope"

    def start(self, feed: SnapshotFeed) -> list[Snapshot]:
        """Settle the scope, and return the latest snapshots of the chosen windows."""
        latest = feed.latest(self._key or ("topic" if self._scope in (None, "topic") else None))
        if not self._scope and not latest and not self._settings.once:
            notice("Waiting for the worker's first snapshot.")
            latest = _first_round(feed)
        if not self._scope and latest:
            recent = [each.scope for each in latest if latest[-1].time_ms - each.time_ms < _ABANDONED_MS]
            self._scope = next((scope for scope in reversed(recent) if scope != "partition"), "partition")
        return [snapshot for snapshot in latest if self._matches(snapshot)]

    def includes(self, message: Snapshot | Change) -> bool:
        """Whether to print a new message. One of a wider scope than any so far moves an open choice."""
        if not self._settings.chosen_scope and message.scope != "partition":
            self._scope = message.scope
        return self._matches(message)

    def _matches(self, message: Snapshot | Change) -> bool:
        return key_of(message) == self._key if self._key else message.scope == self._scope


def _new_snapshots(feed: SnapshotFeed) -> Iterator[Snapshot]:
    while True:
        yield from (event for event in feed.poll(0.2) if isinstance(event, Snapshot))


def _first_round(feed: SnapshotFeed) -> list[Snapshot]:
    """Wait until the widest scope is clear: a partition coming round again means there is none wider."""
    seen: list[Snapshot] = []
    while all(each.scope == "partition" for each in seen) and len(set(map(key_of, seen))) == len(seen):
        seen += [event for event in feed.poll(0.2) if isinstance(event, Snapshot)]
    return seen


def _watch_changes(connection: Connection, choice: _Choice, settings: WatchSettings) -> None:
    printer = Printer(settings)
    with closing(ChangeFeed(connection, notice)) as feed:
        recent = list(islice(filter(choice.includes, feed.recent()), settings.rows or None))
        for change in reversed(recent):
            printer.change(change)
        while not settings.once:
            for change in filter(choice.includes, feed.poll(0.2)):
                printer.change(change)
