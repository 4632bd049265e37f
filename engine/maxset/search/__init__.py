"""Finds itemsets from scratch. docs/search.md tells how."""

import numpy as np

from maxset.columns import Found, Int32s, Rows
from maxset.query import MAX_NUMBER, Cancel, Query
from maxset.search.crew import Crew
from maxset.search.harvest import SAFE_ITEMSETS, Harvest, nothing
from maxset.search.minimal import FrequentSets
from maxset.search.state import BORDER, CLOSED, FREE, FREQUENT, MAXIMAL
from maxset.search.walker import Goal, Scope, Walker
from maxset.store import ragged

_MODES = {"closed": CLOSED, "maximal": MAXIMAL, "frequent": FREQUENT}


def search(rows: Rows, query: Query, min_count: int, containing: Int32s, cancel: Cancel | None) -> Found:
    """The itemsets of a query that hold the distinct item ids in `containing`.

    With `top`, also those that tie with the last of them in both count and size.
    """
    crew, harvest = Crew(query, cancel), Harvest(query.max_itemsets, query.top)
    scope = _scope(rows, containing)
    goal = Goal(_MODES.get(query.kind, BORDER), min_count, query.min_size, query.max_size or MAX_NUMBER)
    if goal.mode == BORDER:
        _find_minimal_infrequent(rows, scope, goal, crew, harvest)
        return harvest.result()

    if query.top and goal.mode != MAXIMAL:
        goal = goal._replace(min_count=max(min_count, _count_within_top(scope, goal, query.top)))
    if goal.mode == FREQUENT or query.max_size is None:
        crew.run(Walker.start(scope, goal), harvest)
    else:
        # Among the sets within max_size, every frequent one of just that size is closed and maximal.
        smaller = goal._replace(max_size=goal.max_size - 1)
        if goal.min_size == goal.max_size or crew.run(Walker.start(scope, smaller), harvest):
            crew.run(Walker.start(scope, goal._replace(mode=FREQUENT, min_size=goal.max_size)), harvest)
    return harvest.result()


def _scope(rows: Rows, required: Int32s) -> Scope:
    if not len(required):
        return Scope(rows, required, int(rows.weights.sum()))
    is_required = np.zeros(len(rows.item_counts), np.bool_)
    is_required[required] = True
    owners = ragged.owners(rows.starts, is_required[rows.items].nonzero()[0])
    numbers = (np.bincount(owners) == len(required)).nonzero()[0]
    starts, items = ragged.take(rows.starts, rows.items, numbers)
    weights = rows.weights[numbers]
    counts = np.zeros_like(rows.item_counts)
    np.add.at(counts, items, weights.repeat(ragged.lengths_of(starts)))
    counts[required] = 0
    return Scope(Rows(starts, items, weights, counts), required, int(weights.sum()))


def _count_within_top(scope: Scope, goal: Goal, top: int) -> int:
    """A count that `top` wanted sets are sure to reach: items of different counts have different closures."""
    counts = scope.rows.item_counts
    if not goal.min_size <= len(scope.required) + 1 <= goal.max_size:
        return 0
    counts = np.sort(counts) if goal.mode == FREQUENT else np.unique(counts)
    return int(counts[-top]) if top <= len(counts) else 0


def _find_minimal_infrequent(rows: Rows, scope: Scope, goal: Goal, crew: Crew, harvest: Harvest) -> None:
    """Every subset of a minimal infrequent set is frequent and free. List those, then test the border."""
    free = Harvest(max(SAFE_ITEMSETS, harvest.max_itemsets))
    everything = _scope(rows, scope.required[:0])
    crew.run(Walker.start(everything, Goal(FREE, goal.min_count, 1, goal.max_size - 1)), free)
    frequent = FrequentSets(nothing() if free.limit else free.result(), len(rows.item_counts))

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
        harvest.add(frequent.keep_minimal(Found(np.arange(len(sets) + 1) * size, sets.ravel(), counts)))
    harvest.limit = harvest.limit or free.limit
    crew.run(Walker.start(scope, goal), harvest, frequent.keep_minimal)
