"""`maxset watch`."""

from contextlib import closing, suppress
from itertools import islice
from typing import Literal

from pydantic import Field

from maxset_consumer.cli.render import OutputSettings, Printer, notice
from maxset_consumer.client import ChangeFeed, NoAnswer, SnapshotFeed, key_of
from maxset_consumer.client.settings import ScopeSettings
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings
from maxset_topics.messages import Scope, Snapshot, analysis_prefix

# A scope this far behind the newest snapshot is left over from a worker with other settings.
_ABANDONED_MS = 300_000


class WatchSettings(OutputSettings, ScopeSettings, ConnectionSettings):
    """Watch"""

    follow: Literal["snapshots", "changes"] = Field("snapshots", description="What to print.")
    once: bool = Field(False, description="Print the latest and end.")


def watch(settings: WatchSettings) -> None:
    """Print the latest snapshots or changes, then each new one until Ctrl-C."""
    follow = _watch_changes if settings.follow == "changes" else _watch_snapshots
    with suppress(KeyboardInterrupt):
        follow(Connection(settings), settings, Printer(settings))


def _watch_snapshots(connection: Connection, settings: WatchSettings, printer: Printer) -> None:
    with closing(SnapshotFeed(connection, notice)) as feed:
        enough = settings.chosen_key if settings.chosen_scope else "topic"
        enough = (
            enough and analysis_prefix(settings.analysis_name) + enough
            if len(settings.analysis) < 2
            else None
        )
        batch = [snapshot for snapshot in feed.latest(enough) if settings.wants(snapshot)]
        if not batch and settings.once:
            raise NoAnswer(f"topic {settings.topic_name('results')} has no recent snapshot of that scope")
        if not batch:
            notice("Waiting for a snapshot.")
            batch = _first_round(feed, settings)
        scopes = _widest_scopes(batch)
        while True:
            for snapshot in batch:
                if snapshot.scope == scopes[snapshot.analysis]:
                    printer.snapshot(snapshot)
            if settings.once:
                return
            batch = [snapshot for snapshot in feed.poll(0.2) if settings.wants(snapshot)]
            for analysis, widest in _widest_scopes(batch).items():
                scopes[analysis] = scopes.get(analysis, widest) if widest == "partition" else widest


def _widest_scopes(snapshots: list[Snapshot]) -> dict[object, Scope]:
    """For each analysis."""
    names = {snapshot.analysis for snapshot in snapshots}
    return {name: _widest_scope([each for each in snapshots if each.analysis == name]) for name in names}


def _first_round(feed: SnapshotFeed, settings: WatchSettings) -> list[Snapshot]:
    """Wait until the scope is clear. A partition coming round again means that there is none wider."""
    seen: list[Snapshot] = []
    while True:
        seen += filter(settings.wants, feed.poll(0.2))
        repeated = len(set(map(key_of, seen))) < len(seen)
        if seen and (settings.chosen_scope or repeated or _widest_scope(seen) != "partition"):
            return seen


def _widest_scope(snapshots: list[Snapshot]) -> Scope:
    """A worker has topic scope or group scope, never both, so the later of them is the current one."""
    current = [each.scope for each in snapshots if snapshots[-1].time_ms - each.time_ms < _ABANDONED_MS]
    return next((scope for scope in reversed(current) if scope != "partition"), "partition")


def _watch_changes(connection: Connection, settings: WatchSettings, printer: Printer) -> None:
    with closing(ChangeFeed(connection, notice)) as feed:
        recent = list(islice(filter(settings.wants, feed.recent()), settings.rows or None))
        for change in reversed(recent):
            printer.change(change)
        while not settings.once:
            for change in filter(settings.wants, feed.poll(0.2)):
                printer.change(change)
