"""Chooses between updating kept counts and mining afresh. Both give the same itemsets.

Costs are estimated in steps of about a nanosecond, and not timed, so a stream always takes one route.
"""

from collections.abc import Callable
from functools import partial
from typing import override

import numpy as np

from maxset.budget import Budget
from maxset.columns import Found, ragged
from maxset.incremental.allowance import all_kept, room_to_keep
from maxset.incremental.border.reading import read
from maxset.incremental.border.updater import BYTES_A_CELL, BYTES_A_NODE, TooCostly, TreeUpdater
from maxset.search import SearchTask
from maxset.store.contents import Contents

_STEPS_A_SECOND = 1e9
_SEARCH_STEPS = 100_000  # what a search costs however small the window
_MOST_CHANGE = 0.4  # baskets in and out, as a share of the window, beyond which no tree is started
_BUILD_ALLOWANCE = 8  # in fresh searches
_PATIENCE = 12  # fresh searches to wait for each one's worth that was wasted; it doubles every time
_STEPS_A_NODE = 60  # the least that a node must be worth, which limits their number
_MOST_NODES = 1 << 21
_MOST_CELLS = 1 << 24
_MOST_LOANS = 32
_TOP_MARGIN = 0.96  # of the last count of a top, where the search for the next one starts


class Threshold:
    """One threshold's tree of counts, if it has one, and what is known about whether one would pay."""

    def __init__(self) -> None:
        self.updater: TreeUpdater | None = None
        self._seen = (0, 0)  # baskets arrived and held at the last search
        self._fresh_rate = 0.0  # a fresh search's steps for each basket, since the window may grow meanwhile
        self._least_nodes = 0.0
        self._basket_steps = 0.0  # to count one basket in or out
        self._saved = 0.0  # by the present tree, net of building it
        self._patience = _PATIENCE
        self._wait = 0.0  # steps of fresh searching before another tree is tried
        self._loans = 0  # since its own query was last asked

    @property
    def _fresh_steps(self) -> float:
        return self._fresh_rate * self._seen[1]

    def update(self, contents: Contents, task: SearchTask, may_build: bool) -> Found | None:
        """The answer from kept counts, unless mining afresh is the better way."""
        self._loans = 0
        return self._advance(contents, task.budget, may_build, partial(self._answer, task=task))

    def may_lend(self, min_count: int | None) -> bool:
        """Whether its tree holds every set with this count. With None, whether it has a tree to try.

        A tree is not kept up for loans alone.
        """
        if self.updater is None or self._loans >= _MOST_LOANS:
            return False
        return min_count is None or self.updater.floor <= min_count

    def lend(self, contents: Contents, task: SearchTask) -> Found | None:
        """The answer to another's query. A tree that stops above its count will do if it fills the top."""

        def answer(updater: TreeUpdater) -> Found:
            updater.complete(updater.floor, task.excluded)
            return read(updater.tree, task._replace(min_count=max(task.min_count, updater.floor)))

        least_sets = 0 if self.may_lend(task.min_count) else task.query.top or 0
        self._loans += 1
        found = self._advance(contents, task.budget, False, answer)
        return found if found and len(found.counts) >= least_sets else None

    def _advance(
        self, contents: Contents, budget: Budget, may_build: bool, answer: Callable[[TreeUpdater], Found]
    ) -> Found | None:
        # An interrupted updater is in no fit state, so it is put back only at the end.
        updater, self.updater = self.updater, None
        if updater is not None and not contents.live.follows(updater.contents.live):
            self.updater = updater
            return None
        if updater is not None and contents.live.layout > updater.contents.live.layout + 1:
            updater = None
        if updater is None:
            arrived = contents.arrived - self._seen[0]
            changed = abs(arrived) + abs(arrived + self._seen[1] - contents.live.count)
        else:
            left, entered = contents.live.since(updater.contents.live)
            changed = len(left.rows) + len(entered.rows)
        self._seen = (contents.arrived, contents.live.count)
        if changed * self._basket_steps > self._fresh_steps / 2 or changed > contents.live.count:
            self._settle()
            return None
        if updater is None and not (may_build and self._worth_building(changed, contents.live.count, budget)):
            return None
        first_step = 0 if updater is None else updater.steps
        in_time = max(budget.seconds_left, 0) * _STEPS_A_SECOND / 2
        try:
            if updater is None:
                updater = TreeUpdater(contents, *self._most_nodes_and_cells(budget), budget)
                all_kept.add(updater)
                updater.allow(min(_BUILD_ALLOWANCE * self._fresh_steps, in_time), budget)
            else:
                updater.allow(min(self._fresh_steps, in_time), budget)
                updater.slide(contents, left, entered)
                self._basket_steps = (updater.steps - first_step) / changed if changed else self._basket_steps
            found = answer(updater)
        except TooCostly:
            assert updater is not None
            self._saved -= updater.steps - first_step
            self._settle()
            return None
        self._saved += self._fresh_steps - (updater.steps - first_step)
        if updater.is_stale() or room_to_keep(budget) < 0:
            self._settle()
        else:
            self.updater = updater
        return found

    def learn(self, contents: Contents, task: SearchTask, found: Found) -> None:
        """Estimate from a fresh search what such a search costs, and the least that a tree would."""
        table, baskets, weight = contents.table, contents.live.count, contents.weight
        items = len(table.packed.data) // table.id_type.itemsize
        if table.dwarfs(contents.live.rows):
            items = items * baskets // table.row_count
        # With a least size, the answer leaves out most of the items that the search went through.
        shows_items = task.query.min_size == 1 or table.item_count <= 256
        few_items = shows_items and np.count_nonzero(np.bincount(found.items[:10_000])) <= 64
        steps = _SEARCH_STEPS + 2 * baskets + (3 if few_items else 20) * items + 300 * len(found.counts)
        self._fresh_rate = steps / baskets
        subsets = 2.0 ** min(int(ragged.lengths_of(found.starts).max(initial=0)), 64)
        self._least_nodes = max(len(found.counts), subsets)
        visits = max(found.counts.sum(), subsets * found.counts.min(initial=weight)) / weight
        self._basket_steps = 20 * float(visits)
        self._wait -= steps

    def _answer(self, updater: TreeUpdater, task: SearchTask) -> Found:
        updater.complete(task.min_count, task.excluded)
        return read(updater.tree, task)

    def _most_nodes_and_cells(self, budget: Budget) -> tuple[int, int]:
        half = max(room_to_keep(budget) // 2, BYTES_A_NODE)
        nodes = min(int(self._fresh_steps // _STEPS_A_NODE), half // BYTES_A_NODE, _MOST_NODES)
        return nodes, min(half // BYTES_A_CELL, _MOST_CELLS)

    def _worth_building(self, changed: int, baskets: int, budget: Budget) -> bool:
        return (
            0 < changed <= _MOST_CHANGE * baskets
            and self._wait <= 0
            and 0 < self._least_nodes < self._most_nodes_and_cells(budget)[0]
        )

    def _settle(self) -> None:
        """The tree, if any, has ended. If it cost more than it saved, wait before trying another."""
        if self._saved < 0:
            self._wait = self._patience * max(-self._saved, self._fresh_steps / 4)
            self._patience *= 2
        elif self._saved > 0:
            self._patience = _PATIENCE
        self._saved = 0


class TopThreshold(Threshold):
    """For `top` with no threshold. Any count that enough sets reach will do, such as the last time's."""

    def __init__(self) -> None:
        super().__init__()
        self._support = 0.0  # of the last set in the latest answer

    @override
    def learn(self, contents: Contents, task: SearchTask, found: Found) -> None:
        super().learn(contents, task, found)
        self._follow(contents, task, found)

    @override
    def _answer(self, updater: TreeUpdater, task: SearchTask) -> Found:
        count, margin = self._support * updater.contents.weight, _TOP_MARGIN
        while True:
            min_count = max(int(count * margin), 1)
            found = super()._answer(updater, task._replace(min_count=min_count))
            if min_count == 1 or len(found.counts) >= (task.query.top or 0):
                self._follow(updater.contents, task, found)
                return found
            margin *= margin

    def _follow(self, contents: Contents, task: SearchTask, found: Found) -> None:
        top = task.query.top or 1
        least = np.partition(found.counts, -top)[-top] if len(found.counts) >= top else 1
        self._support = least / contents.weight
