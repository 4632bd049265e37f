"""Chooses between updating kept counts and mining afresh. Both give the same itemsets.

Costs are estimated in steps of about a nanosecond, and not timed, so a stream always takes one route.
"""

import threading
from functools import partial

import numpy as np

from maxset.budget import Budget
from maxset.columns import Found, Int32s, ragged
from maxset.incremental import Index
from maxset.incremental.allowance import all_kept, room_to_keep
from maxset.incremental.border.reading import read
from maxset.incremental.border.updater import BYTES_A_CELL, BYTES_A_NODE, TooCostly, TreeUpdater
from maxset.search import Finder, SearchTask
from maxset.store.basket_store import BasketStore
from maxset.store.contents import Contents

# Of each, the one least lately used is forgotten.
MAX_EXTENTS = 64  # that the views of one window are taken to have
MAX_THRESHOLDS = 4  # for each extent

_STEPS_A_SECOND = 1e9
_SEARCH_STEPS = 100_000  # what a search costs however small the window
_MOST_CHANGE = 0.4  # baskets in and out, as a share of the window, beyond which no tree is started
_BUILD_ALLOWANCE = 8  # in fresh searches
_PATIENCE = 12  # fresh searches to wait for each one's worth that was wasted; it doubles every time
_STEPS_A_NODE = 60  # the least that a node must be worth, which limits their number
_MOST_NODES = 1 << 21
_MOST_CELLS = 1 << 24
_MOST_WEIGHT = 2**31 - 1  # a tree counts in 32 bits
_FREE_ROWS = 1 << 20  # that the trees of any window may index


class _Threshold:
    """One threshold's tree of counts, if it has one, and what is known about whether one would pay."""

    def __init__(self) -> None:
        self.updater: TreeUpdater | None = None
        self._seen = (0, 0)  # baskets arrived and held at the last search
        self._fresh_steps = 0.0
        self._least_nodes = 0.0
        self._basket_steps = 0.0  # to count one basket in or out
        self._saved = 0.0  # by the present tree, net of building it
        self._patience = _PATIENCE
        self._wait = 0.0

    def update(self, contents: Contents, task: SearchTask, may_build: bool) -> TreeUpdater | None:
        """A tree for these contents, unless mining afresh is the better way."""
        budget = task.budget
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
            updater.complete(task.min_count, task.excluded)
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
        return updater

    def learn(self, contents: Contents, found: Found) -> None:
        """Estimate from a fresh search what such a search costs, and the least that a tree would."""
        table, baskets, weight = contents.table, contents.live.count, contents.weight
        items = len(table.packed.data) // table.id_type.itemsize
        if table.dwarfs(contents.live.rows):
            items = items * baskets // table.row_count
        few_items = np.count_nonzero(np.bincount(found.items[:10_000])) <= 64
        self._fresh_steps = (
            _SEARCH_STEPS + 2 * baskets + (3 if few_items else 20) * items + 300 * len(found.counts)
        )
        subsets = 2.0 ** min(int(ragged.lengths_of(found.starts).max(initial=0)), 64)
        self._least_nodes = max(len(found.counts), subsets)
        visits = max(found.counts.sum(), subsets * found.counts.min(initial=weight)) / weight
        self._basket_steps = 20 * float(visits)
        self._wait -= 1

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
            self._wait = self._patience * max(-self._saved / self._fresh_steps, 0.25)
            self._patience *= 2
        elif self._saved > 0:
            self._patience = _PATIENCE
        self._saved = 0


class BorderIndex(Index):
    """The borders of one window, shared by its views on any thread. Kinds at one threshold share one.

    They take in what entered and left only when a view is mined, so that `extend` never waits for them.
    """

    def __init__(self) -> None:
        self.updates = 0  # searches that were answered from kept counts
        self._idle: dict[object, dict[object, _Threshold]] = {}  # by extent, then by question
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(border.updater.nbytes for border in self._borders() if border.updater)

    def compacted(self, store: BasketStore, old_ids: Int32s | None) -> None:
        """Let go of trees too far behind to catch up, for they keep the window's old arrays in memory."""
        with self._lock:
            for border in self._borders():
                if border.updater and border.updater.contents.live.layout < store.arrivals.layout.number - 1:
                    border.updater = None

    def finder(self, contents: Contents, otherwise: Finder) -> Finder:
        return partial(self._find, otherwise)

    def _find(self, afresh: Finder, contents: Contents, task: SearchTask) -> Found:
        query = task.query
        has_threshold = (query.min_support, query.min_count) != (None, None)
        if query.kind == "minimal_infrequent" or not has_threshold or task.min_count > contents.weight:
            return afresh(contents, task)
        if contents.half_life_ms is not None or contents.weight > _MOST_WEIGHT:  # damped counts all move
            return afresh(contents, task)
        extent = (contents.size, contents.duration_ms)
        key = (query.min_support, query.min_count, query.exclude)
        with self._lock:  # taken out while in use, so no thread waits for another
            border = self._idle.get(extent, {}).pop(key, None) or _Threshold()
            may_build = border.updater is not None or self._has_room_for_rows(contents)
        try:
            if updater := border.update(contents, task, may_build):
                found = read(updater.tree, task)
                if len(found.counts) <= query.max_itemsets:
                    with self._lock:
                        self.updates += 1
                    return found
            found = afresh(contents, task)
            border.learn(contents, found)
            return found
        finally:
            with self._lock:
                borders = self._idle[extent] = self._idle.pop(extent, {})
                borders.setdefault(key, border)
                for recent, most in ((borders, MAX_THRESHOLDS), (self._idle, MAX_EXTENTS)):
                    if len(recent) > most:
                        del recent[next(iter(recent))]

    def _borders(self) -> list[_Threshold]:
        return [border for borders in self._idle.values() for border in borders.values()]

    def _has_room_for_rows(self, contents: Contents) -> bool:
        """However many extents there are, their trees index about as many rows as those of one could."""
        assert contents.table.rows is not None
        indexed = sum(border.updater.rows.capacity for border in self._borders() if border.updater)
        return indexed < MAX_THRESHOLDS * contents.table.rows.capacity + _FREE_ROWS
