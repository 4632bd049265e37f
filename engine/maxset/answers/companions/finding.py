"""Finds the companions of a frozen window's items, within the budget."""

import numpy as np

from maxset.answers.companions.result import Companions
from maxset.answers.companions.scoring import BY_COUNT, ORDERS
from maxset.answers.companions.selecting import Best, Goal, Tally, select, settle
from maxset.answers.companions.worth import best_by_value, with_values
from maxset.budget import Budget, OutOfTime
from maxset.columns import Int32s, Rows, ragged
from maxset.columns.holders import holders_of, holding_any, slices
from maxset.columns.interner import Strings
from maxset.columns.lists import Lists, Ranked
from maxset.incremental.pairs.index import PairIndex
from maxset.query import CompanionQuery
from maxset.store.contents import Contents
from maxset.store.max_set import Table

_STEPS_A_COMPANION = 64
_RECODED_AT_ONCE = 1 << 16


def find_companions(
    contents: Contents, index: PairIndex | None, query: CompanionQuery, budget: Budget
) -> Companions:
    if query.rank_by == "value":
        return Companions(query, _by_value(contents, query, budget), contents.weight, contents.unit)
    ranked = None
    # In other orders, a change in one item's count can move it in the list of every item that it ever met.
    if index and ORDERS[query.rank_by] == BY_COUNT and query.items is None:
        ranked = index.ranked(contents, query, budget)
    if ranked is None or len(ranked.lists.counts) > budget.most_items(len(ranked.lists.items)):
        ranked = _afresh(contents, query, budget)
    if contents.has_values:
        ranked = with_values(contents, ranked, budget)
    return Companions(query, ranked, contents.weight, contents.unit)


def _by_value(contents: Contents, query: CompanionQuery, budget: Budget) -> Ranked:
    contents.check_values()
    table, valued = contents.table, contents.valued_rows()
    counts = valued.rows.item_counts
    ids = in_name_order(
        table, np.setdiff1d(counts.nonzero()[0], known_ids(table, query.exclude)).astype(np.int32)
    )
    items = np.arange(len(ids), dtype=np.int32)
    if query.items is not None:
        items = items[np.isin(ids, known_ids(table, query.items))]
    lists, limit = best_by_value(valued, ids, items, query, budget)
    return Ranked(Strings(*ragged.take(*table.names, ids)), counts[ids], lists, limit)


def _afresh(contents: Contents, query: CompanionQuery, budget: Budget) -> Ranked:
    table = contents.table
    rows = contents.rows(known_ids(table, query.exclude))
    is_wanted = is_met = rows.item_counts > 0
    if query.items is not None:
        named = known_ids(table, query.items)
        rows = holding_any(rows, named)
        is_wanted = np.isin(np.arange(table.item_count), named)
        is_met = np.bincount(rows.items, minlength=table.item_count) > 0
    ids = in_name_order(table, np.flatnonzero(is_met).astype(np.int32))
    item_counts, items = rows.item_counts[ids], np.flatnonzero(is_wanted[ids]).astype(np.int32)
    goal = Goal(
        query.k + query.runners_up, ORDERS[query.rank_by], query.least_count(contents.unit), contents.weight
    )
    lists, limit = _best_lists(rows, ids, items, goal, budget)
    names = Strings(*ragged.take(*table.names, ids))
    return Ranked(names, item_counts, lists, limit)


def known_ids(table: Table, items: tuple[str, ...]) -> Int32s:
    ids = table.encode([items])[1]
    return ids[ids >= 0]


def in_name_order(table: Table, ids: Int32s) -> Int32s:
    ordered = np.empty_like(ids)
    ordered[table.name_ranks(ids)] = ids
    return ordered


def _best_lists(
    rows: Rows, ids: Int32s, items: Int32s, goal: Goal, budget: Budget
) -> tuple[Lists, str | None]:
    """The lists of `items`, or of the first of them. They and their companions are places in `ids`."""
    name_ranks = np.arange(len(ids), dtype=np.int32)
    if goal.order != BY_COUNT:  # then the rarer of two is the better
        name_ranks = name_ranks[rows.item_counts[ids].argsort(kind="stable")]
    rows, codes = _recoded(rows, ids[name_ranks]), name_ranks.argsort().astype(np.int32)[items]
    is_wanted = np.zeros(len(ids), np.bool_)
    is_wanted[codes] = True
    holders, tally = holders_of(rows, is_wanted), Tally.of(len(ids))
    lengths = np.zeros(len(items), np.int64)
    companions, counts = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    done, room, limit = 0, budget.most_items(len(items)), None
    doubts, longest = np.zeros(len(ids), np.bool_), np.minimum(holders.sizes[codes], goal.most)
    try:
        for part in slices(holders.sizes[codes] + _STEPS_A_COMPANION * longest):
            budget.check()
            size = int(longest[part].sum()) + 1  # one more, for a companion that drops off the end
            best = Best(
                np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size, np.float64), doubts
            )
            size = select(rows, holders, name_ranks, goal, codes[part], tally, best, lengths[part])
            if (room := room - size) < 0:
                limit = "memory"
                break
            starts = ragged.starts_of(lengths[part])
            for place in np.flatnonzero(doubts[codes[part]]).tolist():
                budget.check()
                pairs = slice(starts[place], starts[place + 1])
                best.codes[pairs], best.counts[pairs] = settle(
                    rows, holders, name_ranks, goal, codes[part][place]
                )
            companions.append(name_ranks.take(best.codes[:size]))
            counts.append(best.counts[:size].copy())
            done = part.stop
    except OutOfTime:
        limit = "timeout"
    starts = ragged.starts_of(lengths[:done])
    return Lists(items[:done], starts, np.concatenate(companions), np.concatenate(counts)), limit


def _recoded(rows: Rows, ids: Int32s) -> Rows:
    """The rows with each item as its place in `ids`. Overwrites them, for they are as large as the window."""
    codes = np.zeros(len(rows.item_counts), np.int32)
    codes[ids] = np.arange(len(ids))
    for first in range(0, len(rows.items), _RECODED_AT_ONCE):
        part = rows.items[first : first + _RECODED_AT_ONCE]
        part[:] = codes.take(part)
    return rows._replace(item_counts=rows.item_counts[ids])
