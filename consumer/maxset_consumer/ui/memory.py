"""What the page remembers, within a fixed budget: the latest snapshots, past counts and recent changes."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from maxset.columns import Int64s
from maxset_consumer.client import key_of
from maxset_consumer.client.statuses import LatestStatuses
from maxset_topics.messages import Change, Incident, Items, Snapshot, Status

MAX_CHANGES = 2000
MAX_POINTS = 360
TRACKED_ITEMSETS = 2000
_OVERHEAD_BYTES = 1000  # of the objects around a snapshot or a point


class Point(NamedTuple):
    """The leading counts of one past snapshot. Itemsets are known by their hashes, to keep it small."""

    time_ms: int
    hashes: Int64s
    counts: Int64s

    @classmethod
    def of(cls, snapshot: Snapshot) -> Point:
        tracked = [*snapshot.counts, *snapshot.itemsets[:TRACKED_ITEMSETS]]
        hashes = np.array([hash(itemset.items) for itemset in tracked], np.int64)
        return cls(
            snapshot.time_ms, hashes, np.array([round(itemset.count) for itemset in tracked], np.int64)
        )

    @property
    def nbytes(self) -> int:
        return self.hashes.nbytes + self.counts.nbytes + _OVERHEAD_BYTES

    def count_of(self, items: Items) -> int | None:
        """None if the snapshot did not list the itemset, which does not make its count 0."""
        found = self.counts[self.hashes == hash(items)]
        return int(found[0]) if len(found) else None


@dataclass
class _Window:
    packed: bytes = b""
    points: deque[Point] = field(default_factory=deque)
    nbytes: int = 0


class PageMemory:
    """Written by the thread that reads Kafka, and read by the server's.

    Past `max_bytes`, the windows least recently updated or looked at lose their past, and then their place.
    """

    def __init__(self, max_bytes: int = 128 << 20) -> None:
        self.problem: str | None = None
        self.has_change_feed = True
        self.newest_ms = 0
        self._nbytes = 0
        self._max_bytes = max_bytes
        self._windows: OrderedDict[str, _Window] = OrderedDict()
        self._with_past: OrderedDict[str, _Window] = OrderedDict()
        self._changes: deque[Change] = deque(maxlen=MAX_CHANGES)
        self._statuses = LatestStatuses()
        self._viewed = ""
        self._lock = threading.Lock()

    def add(self, event: Snapshot | Change | Incident | Status) -> None:
        if isinstance(event, Incident):
            return  # its snapshot says the same
        with self._lock:
            if isinstance(event, Change):
                self._changes.appendleft(event)
            elif isinstance(event, Status):
                self._statuses.add(event)
            else:
                self._add_snapshot(event)

    def start_changes(self, newest_first: Iterable[Change | Incident]) -> None:
        self._changes = deque((each for each in newest_first if isinstance(each, Change)), MAX_CHANGES)
        self.has_change_feed = True

    def oldest_status(self, analysis: str = "") -> Status | None:
        with self._lock:
            return self._statuses.oldest(analysis)

    def has_heard_all(self) -> bool:
        return self._statuses.has_heard_all

    def window_keys(self) -> list[str]:
        with self._lock:
            return list(self._windows)

    def changes(self, key: str) -> list[Change]:
        """A window's changes, newest first."""
        with self._lock:
            return [change for change in self._changes if key_of(change) == key]

    def window(self, key: str) -> tuple[Snapshot, list[Point]] | None:
        """A window's latest snapshot, and its past from the oldest point on."""
        with self._lock:
            if key not in self._windows:
                return None
            self._viewed = key
            packed, points = self._windows[key].packed, list(self._windows[key].points)
        return msgspec.msgpack.decode(packed, type=Snapshot), points

    def _add_snapshot(self, snapshot: Snapshot) -> None:
        key = key_of(snapshot)
        window = self._windows.setdefault(key, _Window())
        if window.points and window.points[-1].time_ms == snapshot.time_ms:
            return  # read again after a reconnection
        packed, point = msgspec.msgpack.encode(snapshot), Point.of(snapshot)
        self._grow(window, len(packed) - len(window.packed) + point.nbytes)
        window.packed = packed
        window.points.append(point)
        if len(window.points) > MAX_POINTS:
            self._grow(window, -window.points.popleft().nbytes)
        self.newest_ms = max(self.newest_ms, snapshot.time_ms)
        self._with_past[key] = window
        for used in (key, self._viewed):
            for order in (self._windows, self._with_past):
                if used in order:
                    order.move_to_end(used)
        self._shrink()

    def _shrink(self) -> None:
        # Only the last window in line, the one on screen, keeps its past at the cost of other windows.
        while self._nbytes > self._max_bytes and len(self._with_past) > 1:
            _, window = self._with_past.popitem(last=False)
            while len(window.points) > 1:
                self._grow(window, -window.points.popleft().nbytes)
        while self._nbytes > self._max_bytes and len(self._windows) > 1:
            key, window = self._windows.popitem(last=False)
            self._with_past.pop(key, None)
            self._nbytes -= window.nbytes

    def _grow(self, window: _Window, nbytes: int) -> None:
        window.nbytes += nbytes
        self._nbytes += nbytes
