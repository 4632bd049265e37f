"""Moves a tree of counts from one view of a window to a later one."""

import numpy as np

from maxset.budget import Budget
from maxset.columns import Bag, Int32s
from maxset.columns.holders import NO_HOLDERS
from maxset.incremental.border import growth
from maxset.incremental.border.held_rows import HeldRows
from maxset.incremental.border.tallying import count_baskets, new_queue
from maxset.incremental.border.tree import (
    CELLS_USED,
    CHILD_COUNT,
    COUNT,
    ITEM,
    NODES_USED,
    ROOT,
    STEPS,
    STEPS_ALLOWED,
    link,
    new_tree,
)
from maxset.store.contents import Contents
from maxset.store.max_set import Table

BYTES_A_NODE = 128  # with its links, and its place in the queue
BYTES_A_CELL = 4

_STEPS_AT_ONCE = 20_000_000  # then Python gets a turn, to notice Ctrl-C or a cancel
_FLOOR_SLACK = 1.05  # a threshold that wobbles within this keeps its floor


class TooCostly(Exception):
    """The work passed its allowance, or the tree its room. The updater is of no further use."""


class TreeUpdater:
    def __init__(self, contents: Contents, most_nodes: int, most_cells: int, budget: Budget) -> None:
        self.contents = contents.bare()
        table = contents.table
        self.tree = new_tree(table.count_items(contents.bag), most_nodes, most_cells)
        self._queue, self._queue_nodes = new_queue(0), 0
        self._floor = 0
        self._next_look = 1000
        self._budget = budget
        self.rows = HeldRows(contents)

    @property
    def steps(self) -> int:
        return int(self.tree.used[STEPS])

    @property
    def floor(self) -> int:
        """Every itemset with this count is a node."""
        return self._floor

    @property
    def node_count(self) -> int:
        return int(self.tree.used[NODES_USED])

    @property
    def nbytes(self) -> int:
        return self.tree.item_cells.nbytes + self.rows.nbytes + self.kept_bytes

    @property
    def kept_bytes(self) -> int:
        """The part that follows the answer, and not the size of the window."""
        return BYTES_A_NODE * self.node_count + BYTES_A_CELL * int(self.tree.used[CELLS_USED])

    def is_stale(self) -> bool:
        """Whether habits have moved on, leaving most nodes infrequent. Looks only when the tree has grown."""
        if self.node_count < self._next_look:
            return False
        self._next_look = self.node_count * 9 // 8
        return bool(
            3 * np.count_nonzero(self.tree.nodes[: self.node_count, COUNT] >= self._floor) < self.node_count
        )

    def allow(self, steps: float, budget: Budget) -> None:
        """Set the terms for the calls that follow."""
        self.tree.used[STEPS_ALLOWED] = self.steps + int(steps)
        self._budget = budget

    def slide(self, contents: Contents, left: Bag, entered: Bag) -> None:
        """Count out rows of the old contents, and count in rows of the new."""
        old, new = self.contents.table, contents.table
        if self._queue_nodes < self.node_count:
            self._queue_nodes = 2 * self.node_count
            self._queue = new_queue(self._queue_nodes)
        self._count(old, left, -1)
        self._follow_items(old, new)
        self._count(new, entered, 1)
        self.contents = contents.bare()
        self.rows = self.rows.slide(contents, left, entered)

    def complete(self, min_count: int, excluded: Int32s) -> None:
        """Make a node of every itemset with this count. The items `excluded` must be the same every time."""
        tree, old_nodes = self.tree, self.node_count
        if min_count < self._floor:
            tree.ripe[:old_nodes] = 1
        if not self._floor <= min_count <= self._floor * _FLOOR_SLACK:
            self._floor = min_count
        is_new = tree.item_cells >= self._floor
        is_new[excluded] = False
        items = is_new.nonzero()[0]
        if not len(items) and not tree.ripe[1:old_nodes].any():
            return
        # Commonest first: a rare item then owns the cells, and few baskets are read to fill them.
        items = items[np.argsort(-tree.item_cells[items])]
        if old_nodes > 1:
            self.rows.fill_filters()
        holders = self.rows.holders(items) if len(items) > tree.nodes[ROOT, CHILD_COUNT] else NO_HOLDERS
        rows = self.rows.index_of(self.rows.table)
        scratch = growth.new_scratch(self.rows.table, self.contents.live.count, tree, holders)
        outcome = growth.PAUSED
        while outcome == growth.PAUSED:
            outcome = growth.grow(tree, rows, scratch, items, old_nodes, self._floor, self._pause())
        if outcome == growth.FULL:
            raise TooCostly
        link(tree, old_nodes, scratch.items)

    def _pause(self) -> int:
        """The step at which the next kernel must return."""
        self._budget.check_cancel()
        allowed = int(self.tree.used[STEPS_ALLOWED])
        if self.steps >= allowed:
            raise TooCostly
        return min(self.steps + _STEPS_AT_ONCE, allowed)

    def _count(self, table: Table, bag: Bag, sign: int) -> None:
        stored = self.rows.index_of(table)
        rows, changes = bag.rows, np.full(len(bag.rows), sign, np.int32)
        if bag.weights is not None:
            order = np.argsort(bag.weights, kind="stable")  # baskets of one weight are counted together
            rows, changes = rows[order], (sign * bag.weights[order]).astype(np.int32)
        while len(rows):
            done = count_baskets(self.tree, self._queue, stored, rows, changes, self._floor, self._pause())
            rows, changes = rows[done:], changes[done:]

    def _follow_items(self, old: Table, new: Table) -> None:
        """Keep up with item ids that were added or renumbered. A name that has gone has the count 0."""
        if new.vocabulary is old.vocabulary and new.item_count == old.item_count:
            return
        cells = np.zeros(new.item_count + 1, np.int32)
        if new.vocabulary is old.vocabulary:
            cells[: old.item_count] = self.tree.item_cells
        else:
            ids = new.ids(old.names)
            cells[ids] = self.tree.item_cells
            items = self.tree.nodes[1 : self.node_count, ITEM]
            items[:] = np.append(ids, -1)[items]
        self.tree = self.tree._replace(item_cells=cells[:-1])
