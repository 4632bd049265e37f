"""Counts what one item meets and keeps the best, item by item, so that no table of pairs ever exists.

Items are coded so that, of two which met the item equally often, the lower code ranks higher. They are
offered in that order. So once one fails, every later one that was met no more often fails too, unscored.
"""

from typing import NamedTuple

import numpy as np

from maxset.answers.companions.scoring import BY_LLR, ROUNDING, lead, llrs, precise_llr, sort_key
from maxset.columns import Flags, Floats, Int32s, Int64s, Rows
from maxset.columns.holders import Holders, counts_in
from maxset.native.intrinsics import lowest_bit, prefetch, unsigned
from maxset.native.jit import lean_kernel, rare_step, step

_LOOK_AHEAD = 4
_SCAN_SHARE = 2  # with one meeting for so many items, it is quicker to look at all than to mark those met


class Goal(NamedTuple):
    most: int  # companions of an item
    order: int
    min_count: int
    total: int


class Tally(NamedTuple):
    """What one item has met. All zero between items."""

    counts: Int64s
    marks: Int64s  # a bit for each code that has a count
    pages: Flags  # a flag for each 64 words of marks that have any

    @staticmethod
    def of(codes: int) -> Tally:
        pages = codes // 4096 + 1
        return Tally(np.zeros(codes, np.int64), np.zeros(64 * pages, np.int64), np.zeros(pages, np.bool_))


class Best(NamedTuple):
    """The best companions so far, in order."""

    codes: Int32s
    counts: Int64s
    keys: Floats
    doubts: Flags  # for each item's code: whether floats could not settle its list


def settle(rows: Rows, holders: Holders, name_ranks: Int32s, goal: Goal, item: int) -> tuple[Int32s, Int64s]:
    """The codes and counts of a list that `select` had doubts about, by slow and precise arithmetic."""
    counts, given = counts_in(rows, holders.of(item)), int(rows.item_counts[item])
    counts[item] = 0
    codes = np.flatnonzero(counts >= goal.min_count)
    scores = llrs(counts[codes], np.full(len(codes), given), rows.item_counts[codes], goal.total)
    least = np.sort(scores)[-goal.most :][0] * (1 - ROUNDING)

    def rank(code: int) -> tuple[int, int]:
        return -precise_llr(int(counts[code]), given, int(rows.item_counts[code]), goal.total), name_ranks[
            code
        ]

    best = np.array(sorted(codes[scores > max(least, 0)].tolist(), key=rank)[: goal.most], np.int32)
    return best, counts[best]


@lean_kernel
def select(
    rows: Rows,
    holders: Holders,
    name_ranks: Int32s,
    goal: Goal,
    items: Int32s,
    tally: Tally,
    best: Best,
    lengths: Int64s,
) -> int:
    """Write the lists of these items end to end into `best`. Returns their total length."""
    counts, marks, pages = tally
    first = 0
    for index in range(len(items)):
        item = items[index]
        is_sparse = _SCAN_SHARE * holders.sizes[item] < len(counts)
        _count(rows, holders, item, tally, is_sparse)
        counts[item] = 0
        end, floor = first, goal.min_count - 1
        if is_sparse:
            for page in range(len(pages)):
                for word in range(64 * page, 64 * (page + pages[page])):
                    bits = marks[unsigned(word)]
                    marks[unsigned(word)] = 0
                    while bits:
                        code = 64 * word + lowest_bit(bits)
                        bits &= bits - 1  # Plainly: drop the lowest set bit.
                        count = counts[unsigned(code)]
                        counts[unsigned(code)] = 0
                        if count > floor:
                            end, floor = _offer(
                                rows.item_counts, name_ranks, goal, best, item, code, count, first, end, floor
                            )
                pages[page] = False
        else:
            for code in range(len(counts)):
                if counts[code] > floor:
                    end, floor = _offer(
                        rows.item_counts, name_ranks, goal, best, item, code, counts[code], first, end, floor
                    )
                counts[code] = 0
        lengths[index] = end - first
        first = end
    return first


@rare_step
def _count(rows: Rows, holders: Holders, item: int, tally: Tally, is_sparse: bool) -> None:
    starts, codes, weights, _ = rows
    counts, marks, pages = tally
    held = holders.rows
    for place in range(holders.starts[item], holders.starts[item + 1]):
        if place + 2 * _LOOK_AHEAD < len(held):
            prefetch(starts, held[unsigned(place + 2 * _LOOK_AHEAD)])
            prefetch(weights, held[unsigned(place + 2 * _LOOK_AHEAD)])
            prefetch(codes, starts[unsigned(held[unsigned(place + _LOOK_AHEAD)])])
        row = held[unsigned(place)]
        weight, span = weights[unsigned(row)], range(unsigned(starts[row]), unsigned(starts[row + 1]))
        if is_sparse:
            for at in span:
                code = codes[at]
                counts[unsigned(code)] += weight
                marks[unsigned(code >> 6)] |= 1 << (code & 63)  # Plainly: set bit number `code`.
                pages[unsigned(code >> 12)] = True  # Plainly: code // 4096
        else:
            for at in span:
                counts[unsigned(codes[at])] += weight


@step
def _offer(
    item_counts: Int64s,
    name_ranks: Int32s,
    goal: Goal,
    best: Best,
    item: int,
    code: int,
    count: int,
    first: int,
    end: int,
    floor: int,
) -> tuple[int, int]:
    """Put a companion in its place in `best[first:end]`. Returns the new end, and the count to exceed."""
    codes, counts, keys, doubts = best
    other = item_counts[unsigned(code)]
    key = sort_key(goal.order, count, item_counts[unsigned(item)], other, goal.total)
    if key <= 0:
        return end, count
    place = end
    while place > first:
        rival = unsigned(place - 1)
        ahead = key - keys[rival]
        if abs(ahead) <= ROUNDING * key:
            ahead = lead(goal.order, count, other, counts[rival], item_counts[unsigned(codes[rival])])
            if ahead == 0:
                doubts[item] |= goal.order == BY_LLR and count != counts[rival]
                ahead = name_ranks[unsigned(codes[rival])] - name_ranks[unsigned(code)]
        if ahead < 0:
            break
        to = unsigned(place)
        codes[to], counts[to], keys[to] = codes[rival], counts[rival], keys[rival]
        place -= 1
    codes[unsigned(place)], counts[unsigned(place)], keys[unsigned(place)] = code, count, key
    if end - first < goal.most:
        return end + 1, floor
    return end, max(floor, counts[unsigned(end)])  # the one that has dropped off the end
