"""What the page remembers, within a fixed budget: the latest snapshots, past counts and recent changes."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from maxset_consumer.ui.heartbeats import Heartbeats
from maxset_consumer.ui.point import Point
from maxset_consumer.ui.problems import Problem
from maxset_topics.messages import Change, Incident, Scope, Snapshot, Status, key_of

MAX_CHANGES = 2000
MAX_INCIDENTS = 200
MAX_POINTS = 360


class Summary(NamedTuple):
    """Enough of a window's latest snapshot to choose among windows."""

    key: str
    analysis: str
    scope: Scope
    build: int
    time_ms: int
    changed_ms: int  # when its baskets last did
    contents: int  # a hash that changes with them
    is_empty: bool
    has_incident: bool

    @classmethod
    def of(cls, snapshot: Snapshot, before: Summary | None) -> Summary:
        contents = hash((snapshot.baskets, *snapshot.offsets.values()))
        return cls(
            key_of(snapshot),
            snapshot.analysis or "",
            snapshot.scope,
            snapshot.build or 0,
            snapshot.time_ms,
            before.changed_ms if before and before.contents == contents else snapshot.time_ms,
            contents,
            not snapshot.baskets,
            bool(snapshot.incident and snapshot.incident.is_open),
        )


class Remembered(NamedTuple):
    """One window. Its points come oldest first, and its changes and incidents newest first."""

    summary: Summary
    snapshot: Snapshot
    points: list[Point]
    changes: list[Change]
    incidents: list[Incident]


@dataclass
class _Window:
    summary: Summary
    packed: bytes = b""
    points: deque[Point] = field(default_factory=deque)
    nbytes: int = 0


class PageMemory:
    """Written by the thread that reads Kafka, and read by the server's.

    Past `max_bytes`, the windows least recently updated or looked at lose their past, and then their place.
    """

    def __init__(self, max_bytes: int = 128 << 20) -> None:
        self.problem: Problem | None = None
        self.is_reading_back = False
        self.heartbeats = Heartbeats()
        self._nbytes = 0
        self._max_bytes = max_bytes
        self._windows: OrderedDict[str, _Window] = OrderedDict()
        self._with_past: OrderedDict[str, _Window] = OrderedDict()
        self._changes: deque[Change] = deque(maxlen=MAX_CHANGES)
        self._incidents: deque[Incident] = deque(maxlen=MAX_INCIDENTS)
        self._viewed = ""
        self._lock = threading.Lock()

    def add(self, event: Snapshot | Change | Incident | Status) -> None:
        with self._lock:
            match event:
                case Snapshot():
                    self._add_snapshot(event)
                case Change():
                    self._changes.appendleft(event)
                case Incident():
                    self._incidents.appendleft(event)
                case Status():
                    self.heartbeats.add(event)

    def add_past(self, snapshot: Snapshot) -> None:
        """The past is read again after each reconnection."""
        known = self._windows.get(key_of(snapshot))
        if known is None or snapshot.time_ms > known.summary.time_ms:
            self.add(snapshot)

    def start_changes(self, newest_first: Iterable[Change | Incident]) -> None:
        events = list(newest_first)
        with self._lock:
            self._changes.clear()
            self._incidents.clear()
        for event in reversed(events):
            self.add(event)

    def forget_results(self) -> None:
        with self._lock:
            for kept in (self._windows, self._with_past, self._changes, self._incidents):
                kept.clear()
            self._nbytes = 0

    def summaries(self) -> list[Summary]:
        with self._lock:
            return [window.summary for window in self._windows.values()]

    def window(self, key: str) -> Remembered | None:
        with self._lock:
            if (window := self._windows.get(key)) is None:
                return None
            self._viewed = key
            summary, packed, points = window.summary, window.packed, list(window.points)
            changes = [each for each in self._changes if key_of(each) == key]
            incidents = [each for each in self._incidents if key_of(each) == key]
        return Remembered(summary, msgspec.msgpack.decode(packed, type=Snapshot), points, changes, incidents)

    def _add_snapshot(self, snapshot: Snapshot) -> None:
        key = key_of(snapshot)
        known = self._windows.get(key)
        summary = Summary.of(snapshot, known.summary if known else None)
        window = self._windows[key] = self._with_past[key] = known or _Window(summary)
        packed, point = msgspec.msgpack.encode(snapshot), Point.of(snapshot)
        self._grow(window, len(packed) - len(window.packed) + point.nbytes)
        window.summary, window.packed = summary, packed
        window.points.append(point)
        self._trim(window, MAX_POINTS)
        for used in (key, self._viewed):
            for order in (self._windows, self._with_past):
                if used in order:
                    order.move_to_end(used)
        self._shrink()

    def _shrink(self) -> None:
        # Only the last window in line, the one on screen, keeps its past at the cost of other windows.
        while self._nbytes > self._max_bytes and len(self._with_past) > 1:
            self._trim(self._with_past.popitem(last=False)[1], 1)
        while self._nbytes > self._max_bytes and len(self._windows) > 1:
            key, window = self._windows.popitem(last=False)
            self._with_past.pop(key, None)
            self._nbytes -= window.nbytes

    def _trim(self, window: _Window, most_points: int) -> None:
        """No window's past may take it over half of the budget."""
        while len(window.points) > (most_points if 2 * window.nbytes <= self._max_bytes else 1):
            self._grow(window, -window.points.popleft().nbytes)

    def _grow(self, window: _Window, nbytes: int) -> None:
        window.nbytes += nbytes
        self._nbytes += nbytes
