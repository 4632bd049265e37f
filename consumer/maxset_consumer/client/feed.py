"""Follows what workers publish unasked: the timer's snapshots and the change feed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import msgspec

from maxset_consumer.client.reader import Reader, Record
from maxset_consumer.connection import Connection
from maxset_topics.messages import Change, Incident, Snapshot
from maxset_topics.parts import Joiner, MessageError

_TIMER_KEYS = ("topic", "partition/", "group/", "analysis/", "part/")


class SnapshotFeed:
    """The timer's snapshots, with their parts joined. `skipped` is told of each unreadable message."""

    def __init__(self, connection: Connection, skipped: Callable[[str], None]) -> None:
        self._reader = Reader(connection, "results")
        self._joiner = Joiner()
        self._skipped = skipped

    def close(self) -> None:
        self._reader.close()

    def latest(self, enough: str | None = None) -> list[Snapshot]:
        """Each window's last snapshot in the recent past, oldest first. Call it once, before `poll`.

        The search ends early once it has the window whose key is `enough`.
        """
        newest: dict[str, Record] = {}
        for stretch in self._reader.look_back():
            for record in stretch:
                if record.key.startswith(_TIMER_KEYS):
                    newest.setdefault(record.key, record)
            if enough in newest:
                break
        return sorted(self._snapshots(reversed(newest.values())), key=lambda snapshot: snapshot.time_ms)

    def past(self) -> Iterator[Snapshot]:
        """All snapshots of the recent past, each window's oldest first. Call it in place of `latest`."""
        return self._snapshots(reversed([*chain.from_iterable(self._reader.look_back())]))

    def poll(self, timeout: float) -> list[Snapshot]:
        return list(self._snapshots(self._reader.poll(timeout)))

    def _snapshots(self, records: Iterable[Record]) -> Iterator[Snapshot]:
        for key, value in records:
            if value is None or not key.startswith(_TIMER_KEYS):
                continue
            try:
                message = self._joiner.add(value)
            except MessageError as error:
                self._skipped(f"Skipped a message: {error}")
                continue
            if isinstance(message, Snapshot):
                yield message


class _Typed(msgspec.Struct):
    type: str | None = None


class ChangeFeed:
    """Changes and incidents. `skipped` is told of each unreadable message."""

    def __init__(self, connection: Connection, skipped: Callable[[str], None]) -> None:
        self._reader = Reader(connection, "changes")
        self._skipped = skipped

    def close(self) -> None:
        self._reader.close()

    def recent(self) -> Iterator[Change | Incident]:
        """Past changes, newest first, read only as far as they are used. Call it before `poll`."""
        for stretch in self._reader.look_back():
            yield from sorted(self._changes(stretch), key=lambda change: -change.time_ms)

    def poll(self, timeout: float) -> list[Change | Incident]:
        return list(self._changes(self._reader.poll(timeout)))

    def _changes(self, records: Iterable[Record]) -> Iterator[Change | Incident]:
        for _, value in records:
            try:
                is_incident = msgspec.json.decode(value or b"", type=_Typed).type == "incident"
                yield msgspec.json.decode(value or b"", type=Incident if is_incident else Change)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self._skipped(f"Skipped a message: not a version 1 maxset change: {error}")
