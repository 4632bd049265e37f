"""What pairs are worth, and the companions that are worth most."""

from typing import NamedTuple

import numpy as np

from maxset.answers.valuing import value_in, value_sets
from maxset.budget import Budget, OutOfTime
from maxset.columns import Int32s, Int64s, ragged
from maxset.columns.holders import Holders, holders_of, slices
from maxset.columns.lists import Lists, Ranked
from maxset.native.jit import kernel, step
from maxset.query import CompanionQuery
from maxset.store.contents import Contents
from maxset.store.values import ValuedRows


class _Tally(NamedTuple):
    """One item's pairs, by the companion's code. Zero between items."""

    counts: Int64s
    values: Int64s
    met: Int32s


def with_values(contents: Contents, ranked: Ranked, budget: Budget) -> Ranked:
    """Lists that were ranked otherwise. There are none if time runs out."""
    lists, ids = ranked.lists, contents.table.ids(ranked.names)
    pairs = np.column_stack([lists.items.repeat(ragged.lengths_of(lists.starts)), lists.companions])
    try:
        values = value_sets(contents.valued_rows(), 2 * np.arange(len(pairs) + 1), ids[pairs.ravel()], budget)
    except OutOfTime:
        return ranked._replace(lists=lists.take(np.empty(0, np.int64), 0), limit="timeout")
    return ranked._replace(lists=lists._replace(values=values))


def best_by_value(
    valued: ValuedRows, ids: Int32s, items: Int32s, query: CompanionQuery, budget: Budget
) -> tuple[Lists, str | None]:
    """The lists of `items`, or of the first of them. They and their companions are places in `ids`."""
    codes = np.full(len(valued.rows.item_counts), -1, np.int32)
    codes[ids] = np.arange(len(ids))
    wanted, most = ids[items], query.k + query.runners_up
    holders = holders_of(valued.rows, np.isin(np.arange(len(codes)), wanted))
    tally = _Tally(np.zeros(len(ids), np.int64), np.zeros(len(ids), np.int64), np.empty(len(ids), np.int32))
    lengths, longest = np.zeros(len(items), np.int64), np.minimum(holders.sizes[wanted], most)
    found = [np.empty((0, 3), np.int64)]
    done, room, limit = 0, budget.most_items(len(items)), None
    try:
        for part in slices(holders.sizes[wanted] + longest * longest):
            budget.check()
            best = np.empty((longest[part].sum(), 3), np.int64)
            size = _select(
                valued, holders, codes, wanted[part], (most, query.min_count), tally, best, lengths[part]
            )
            if (room := room - size) < 0:
                limit = "memory"
                break
            found.append(best[:size].copy())
            done = part.stop
    except OutOfTime:
        limit = "timeout"
    companions, counts, values = np.concatenate(found).T.copy()
    return Lists(
        items[:done], ragged.starts_of(lengths[:done]), companions.astype(np.int32), counts, values
    ), limit


@kernel
def _select(
    valued: ValuedRows,
    holders: Holders,
    codes: Int32s,
    wanted: Int32s,
    goal: tuple[int, int],
    tally: _Tally,
    best: Int64s,
    lengths: Int64s,
) -> int:
    """Writes each item's list into `best`, as rows of code, count and value. Returns how many rows."""
    (most, min_count), (counts, values, met), first = goal, tally, 0
    for index in range(len(wanted)):
        length = 0
        for code in met[: _tally_pairs(valued, holders, codes, wanted, index, tally)]:
            if counts[code] >= min_count:
                length = _insert(best, first, length, most, code, counts[code], values[code])
            counts[code] = values[code] = 0
        lengths[index] = length
        first += length
    return first


@step
def _tally_pairs(
    valued: ValuedRows, holders: Holders, codes: Int32s, wanted: Int32s, index: int, tally: _Tally
) -> int:
    """Returns how many companions the item met."""
    starts, items, weights, _ = valued.rows
    item, found = wanted[index], 0
    for holder in range(holders.starts[item], holders.starts[item + 1]):
        row = holders.rows[holder]
        own = value_in(valued, row, wanted, index, index + 1)
        for at in range(starts[row], starts[row + 1]):
            code = codes[items[at]]
            if code >= 0 and items[at] != item:
                if tally.counts[code] == 0:
                    tally.met[found] = code
                    found += 1
                tally.counts[code] += weights[row]
                tally.values[code] += own + valued.values[at]
    return found


@step
def _insert(best: Int64s, first: int, length: int, most: int, code: int, count: int, value: int) -> int:
    """Into a list that is in order of value descending, then code. Returns its new length."""
    place, end = first + length, first + most
    while place > first and (
        value > best[place - 1, 2] or (value == best[place - 1, 2] and code < best[place - 1, 0])
    ):
        for column in range(3 if place < end else 0):
            best[place, column] = best[place - 1, column]
        place -= 1
    if place < end:
        best[place, 0], best[place, 1], best[place, 2] = code, count, value
    return min(length + 1, most)
