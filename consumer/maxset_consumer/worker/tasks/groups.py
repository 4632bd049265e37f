"""Bounds the number of groups in a window: refuses new ones past the limit, and forgets idle ones."""

import numpy as np
from numpy.typing import NDArray

from maxset import Window
from maxset_consumer.settings import WorkerSettings
from maxset_topics.segments import Segment

_CHECKS_PER_IDLE_TIME = 10  # forgetting rewrites stored segments, so it is done in batches


class Groups:
    def __init__(self, window: Window, settings: WorkerSettings) -> None:
        self._window = window
        self._limit = settings.max_groups
        self._idle_ms = round((settings.group_idle or 0) * 1000)
        self._last_seen: dict[str, int] = {}
        self._next_check_ms = 0

    def over_limit(self, segment: Segment) -> NDArray[np.bool_]:
        """Which rows would open a group that there is no room for."""
        room = self._limit - self._window.group_count
        if segment.groups is None or segment.groups.name_count <= room:
            return np.zeros(len(segment), np.bool_)
        known = self._window.group_sizes()
        new = np.array([name not in known for name in segment.groups.names], np.bool_)
        refused: NDArray[np.bool_] = new & (np.cumsum(new) > room)
        return refused[segment.groups.items]

    def saw(self, segment: Segment) -> None:
        if not self._idle_ms or segment.groups is None or segment.times is None:
            return
        latest = np.zeros(segment.groups.name_count, np.int64)
        np.maximum.at(latest, segment.groups.items, segment.times)
        for name, time_ms in zip(segment.groups.names, latest.tolist(), strict=True):
            self._last_seen[name] = max(time_ms, self._last_seen.get(name, 0))

    def forget_idle(self, clock_ms: int) -> bool:
        """Returns whether any group went."""
        if not self._idle_ms or clock_ms < self._next_check_ms:
            return False
        self._next_check_ms = clock_ms + self._idle_ms // _CHECKS_PER_IDLE_TIME
        idle = [name for name, time_ms in self._last_seen.items() if time_ms <= clock_ms - self._idle_ms]
        for name in idle:
            del self._last_seen[name]
        self._window.drop(idle)
        return bool(idle)
