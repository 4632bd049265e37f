"""Finds itemsets from scratch. docs/search.md tells how."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maxset.budget import Budget
from maxset.columns import Found, Int32s, ragged
from maxset.columns.packed import PackedRows
from maxset.query import MAX_NUMBER, Query
from maxset.search.collector import ResultCollector, TopCollector, nothing
from maxset.search.minimal import FrequentSets
from maxset.search.pool import SearchPool
from maxset.search.state import BORDER, CLOSED, FREE, FREQUENT, MAXIMAL
from maxset.search.walker import Goal, Scope, Walker
from maxset.store.contents import Contents

_MODES = {"closed": CLOSED, "maximal": MAXIMAL, "frequent": FREQUENT}
_LEAST_FREE_SETS = 500_000  # that may be listed on the way to a result, however small the result must be


class SearchTask(NamedTuple):
    """A query, in the terms of one window."""

    query: Query
    min_count: int
    containing: Int32s  # distinct item ids
    budget: Budget
    excluded: Int32s = np.empty(0, np.int32)  # item ids that count as absent from every basket


type Finder = Callable[[Contents, SearchTask], Found]


def find_afresh(contents: Contents, task: SearchTask) -> Found:
    rows = contents.table.packed_rows(contents.bag)
    rows.item_counts[task.excluded] = 0  # to the search, an item with no count is in no row
    return search(rows, task, contents.table.name_ranks)


def search(rows: PackedRows, task: SearchTask, name_ranks: Callable[[], Int32s]) -> Found:
    """The itemsets of a task. With `top`, perhaps also some that tie with the last in both count and size."""
    query, min_count, containing, budget, _ = task
    pool, scope = SearchPool(query.threads, budget), _scope(rows, containing)
    collector = (
        TopCollector(query.max_itemsets, budget, query.top, name_ranks)
        if query.top
        else ResultCollector(query.max_itemsets, budget)
    )
    goal = Goal(_MODES.get(query.kind, BORDER), min_count, query.min_size, query.max_size or MAX_NUMBER)
    if goal.mode == BORDER:
        free = ResultCollector(max(_LEAST_FREE_SETS, query.max_itemsets), budget)
        pool.run(
            Walker.start(_scope(rows, containing[:0]), Goal(FREE, min_count, 1, goal.max_size - 1)), free
        )
        _find_minimal_infrequent(rows, scope, goal, free.result(), pool, collector)
        return collector.result()

    if query.top and goal.mode != MAXIMAL:
        goal = goal._replace(min_count=max(min_count, _count_within_top(scope, goal, query.top)))
    if goal.mode == FREQUENT or query.max_size is None:
        pool.run(Walker.start(scope, goal), collector)
    else:
        # Among the sets within max_size, every frequent one of just that size is closed and maximal.
        smaller = goal._replace(max_size=goal.max_size - 1)
        if goal.min_size == goal.max_size or pool.run(Walker.start(scope, smaller), collector):
            pool.run(Walker.start(scope, goal._replace(mode=FREQUENT, min_size=goal.max_size)), collector)
    return collector.result()


def _scope(rows: PackedRows, required: Int32s) -> Scope:
    if not len(required):
        return Scope(rows, required, int(rows.weights.sum()))
    is_required = np.zeros(len(rows.item_counts), np.bool_)
    is_required[required] = True
    spots = is_required[rows.data.view(f"u{rows.width}")].nonzero()[0] * rows.width
    numbers = (np.bincount(ragged.owners(rows.starts, spots)) == len(required)).nonzero()[0]
    holders = PackedRows.counted(
        *ragged.take(rows.starts, rows.data, numbers), rows.width, rows.weights[numbers], len(is_required)
    )
    holders.item_counts[is_required | (rows.item_counts == 0)] = 0
    return Scope(holders, required, int(holders.weights.sum()))


def _count_within_top(scope: Scope, goal: Goal, top: int) -> int:
    """A count that `top` wanted sets are sure to reach: items of different counts have different closures."""
    counts = scope.rows.item_counts
    if not goal.min_size <= len(scope.required) + 1 <= goal.max_size:
        return 0
    counts = np.sort(counts) if goal.mode == FREQUENT else np.unique(counts)
    return int(counts[-top]) if top <= len(counts) else 0


def _find_minimal_infrequent(
    rows: PackedRows, scope: Scope, goal: Goal, free: Found, pool: SearchPool, collector: ResultCollector
) -> None:
    """Every subset of a minimal infrequent set is frequent and free, so test the border against those."""
    frequent = FrequentSets(nothing() if free.limit else free, len(rows.item_counts))
    if 2 ** len(scope.required) > 2 * (len(free.counts) + 1):  # more subsets than there are free sets
        collector.limit = free.limit
        return

    # The walk reports the border below the root, so the root's own is made here.
    required, counts = scope.required, scope.rows.item_counts
    if scope.weight < goal.min_count and len(required):
        sets, counts = required[np.newaxis], np.array([scope.weight])
        in_window = rows.item_counts[sets].all(axis=1)
        sets, counts = sets[in_window], counts[in_window]
    else:
        is_extension = (counts < goal.min_count) & (rows.item_counts > 0)
        is_extension[required] = False
        items = is_extension.nonzero()[0].astype(np.int32)
        sets, counts = np.column_stack([np.tile(required, (len(items), 1)), items]), counts[items]
    size = sets.shape[1]
    if goal.min_size <= size <= goal.max_size:
        collector.add(frequent.keep_minimal(Found(np.arange(len(sets) + 1) * size, sets.ravel(), counts)))
    collector.limit = collector.limit or free.limit
    pool.run(Walker.start(scope, goal), collector, frequent.keep_minimal)
