"""Bounds the groups of a window: refuses new ones past the limits, and forgets idle ones."""

from collections.abc import Sequence

import numpy as np

from maxset import Window
from maxset.baskets import Baskets
from maxset_consumer.pipeline.revisions import puts
from maxset_consumer.pipeline.stage import Stage
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.plan import LimitGroups
from maxset_topics.batch import Batch
from maxset_topics.state import StateLog

# A group's bookkeeping in the window and the publisher, and how many times those hold its name.
_GROUP_BYTES, _NAME_COPIES = 500, 6
_BASELINE_BYTES = 2000  # more, for each change feed
_CHECKS_PER_IDLE_TIME = 10  # forgetting rewrites stored segments, so it is done in batches


class GroupLimit(Stage):
    """A group counts from its first line, which `stages` may still hold."""

    def __init__(self, plan: LimitGroups, task: Task, window: Window, stages: Sequence[Stage]) -> None:
        super().__init__(task.context)
        self._most = plan.most or np.inf
        self._max_bytes = plan.max_bytes
        self._task_id = task.id
        self._window = window
        self._stages = stages

    @property
    def _group_bytes(self) -> int:
        return _GROUP_BYTES + _BASELINE_BYTES * sum(
            a.change_margin is not None for a in self.context.analyses
        )

    def feed(self, batch: Batch, clock_ms: int) -> Batch:
        assert batch.groups is not None
        used = self.context.shared.group_bytes
        room = self._max_bytes - sum(used.values()) + used.get(self._task_id, 0)
        count, used[self._task_id] = self._at_most([*self._coming(), batch.groups])
        if count <= self._most and used[self._task_id] <= room:
            return batch
        known = self._window.group_sizes().keys() | {name for each in self._coming() for name in each.names}
        new = np.array([name not in known for name in batch.groups.names], np.bool_)
        costs = new * (self._group_bytes + _NAME_COPIES * np.diff(batch.groups.dictionary.starts))
        taken = len(known) * self._group_bytes + sum(map(len, known)) * _NAME_COPIES
        too_many, too_large = len(known) + np.cumsum(new) > self._most, taken + np.cumsum(costs) > room
        refused = new & (too_many | too_large)
        used[self._task_id] = taken + int(costs[~refused].sum())
        detail = f"{'--max-groups' if too_many.any() else '--max-group-memory'} is reached"
        return self.reject(batch, refused[batch.groups.items], "too_many_groups", detail)

    def load(self, stored: StateLog) -> None:
        self.save()

    def save(self) -> None:
        self.context.shared.group_bytes[self._task_id] = self._at_most([])[1]

    def _coming(self) -> list[Baskets]:
        return [held.groups for stage in self._stages for held in stage.waiting if held.groups is not None]

    def _at_most(self, coming: list[Baskets]) -> tuple[int, int]:
        """The number and the bytes of the window's groups and these, if no name repeats."""
        count = self._window.group_count + sum(groups.name_count for groups in coming)
        name_bytes = self._window.group_name_bytes + sum(len(groups.dictionary.data) for groups in coming)
        return count, count * self._group_bytes + name_bytes * _NAME_COPIES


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
        np.maximum.at(latest, batch.groups.items, batch.times * puts(batch))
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
