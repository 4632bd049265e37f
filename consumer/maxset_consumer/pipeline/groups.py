"""Bounds the groups of a window: refuses new ones past the limits, and forgets idle ones."""

from collections.abc import Sequence

import numpy as np

from maxset import Window
from maxset.columns import Int64s
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.stage import Stage
from maxset_consumer.plan import LimitGroups
from maxset_topics.batch import Batch

# A group's bookkeeping in the window and the publisher, and how many times those hold its name.
_GROUP_BYTES, _NAME_COPIES = 500, 6
_CHECKS_PER_IDLE_TIME = 10  # forgetting rewrites stored segments, so it is done in batches


class GroupLimit(Stage):
    """A group counts from its first line, which `stages` may still hold."""

    def __init__(self, plan: LimitGroups, context: Context, window: Window, stages: Sequence[Stage]) -> None:
        super().__init__(context)
        self._plan = plan
        self._window = window
        self._stages = stages

    def feed(self, batch: Batch, clock_ms: int) -> Batch:
        assert batch.groups is not None
        coming = [held.groups for stage in self._stages for held in stage.waiting if held.groups is not None]
        count = self._window.group_count + sum(groups.name_count for groups in (*coming, batch.groups))
        name_bytes = self._window.group_name_bytes
        name_bytes += sum(len(groups.dictionary.data) for groups in (*coming, batch.groups))
        if not self._excess(count, name_bytes):  # even if no name repeats
            return batch
        known = self._window.group_sizes().keys() | {name for groups in coming for name in groups.names}
        new = np.array([name not in known for name in batch.groups.names], np.bool_)
        counts = len(known) + np.cumsum(new)
        sizes = sum(map(len, known)) + np.cumsum(new * np.diff(batch.groups.dictionary.starts))
        if setting := self._excess(int(counts[-1]), int(sizes[-1])):
            refused = new & ((counts > (self._plan.most or np.inf)) | (_bytes(counts, sizes) > self._room))
            return self.reject(batch, refused[batch.groups.items], "too_many_groups", f"{setting} is reached")
        return batch

    def save(self) -> None:
        self.context.group_bytes[self] = _bytes(self._window.group_count, self._window.group_name_bytes)

    @property
    def _room(self) -> int:
        return self._plan.max_bytes - sum(
            used for owner, used in self.context.group_bytes.items() if owner is not self
        )

    def _excess(self, count: int, name_bytes: int) -> str | None:
        if count > (self._plan.most or np.inf):
            return "--max-groups"
        return "--max-group-memory" if _bytes(count, name_bytes) > self._room else None


def _bytes[Number: (int, Int64s)](count: Number, name_bytes: Number) -> Number:
    return count * _GROUP_BYTES + name_bytes * _NAME_COPIES


class IdleGroups:
    """With an idle time of 0 it forgets none."""

    def __init__(self, window: Window, idle_ms: int) -> None:
        self._window = window
        self._idle_ms = idle_ms
        self._last_seen: dict[str, int] = {}
        self._next_check_ms = 0

    def saw(self, batch: Batch) -> None:
        if not self._idle_ms or batch.groups is None or batch.times is None:
            return
        latest = np.zeros(batch.groups.name_count, np.int64)
        np.maximum.at(latest, batch.groups.items, batch.times)
        for name, time_ms in zip(batch.groups.names, latest.tolist(), strict=True):
            self._last_seen[name] = max(time_ms, self._last_seen.get(name, 0))

    def forget(self, clock_ms: int) -> bool:
        """Returns whether any group went."""
        if not self._idle_ms or clock_ms < self._next_check_ms:
            return False
        self._next_check_ms = clock_ms + self._idle_ms // _CHECKS_PER_IDLE_TIME
        idle = [name for name, time_ms in self._last_seen.items() if time_ms <= clock_ms - self._idle_ms]
        for name in idle:
            del self._last_seen[name]
        self._window.drop(idle)
        return bool(idle)
