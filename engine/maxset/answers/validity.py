"""How long an itemset is certain to stay frequent: Max-FISM's boundary basket and maximum validity time."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.answers.counting import Block
from maxset.answers.mining import Mined
from maxset.columns import Bag, Floats, Int32s, Int64s
from maxset.native.intrinsics import bit_count, lowest_bit
from maxset.native.jit import kernel
from maxset.query import QueryError


class Validity(NamedTuple):
    """Two columns in the order of a result. Both are NaN for an infrequent itemset.

    `boundary` is the basket whose exit ends the itemset's frequency if it never occurs again, counted
    from 1 for the oldest arrival; NaN if no one basket does. `valid_for` is how many more baskets may
    arrive before that, or in a time window how many seconds remain.
    """

    boundary: NDArray[Any]
    valid_for: NDArray[Any]


def measure(mined: Mined) -> Validity:
    contents, counts = mined.contents, mined.ordered.counts
    if contents.half_life_ms is not None:
        raise QueryError("damped counts have no validity: they fall at every moment")
    boundary, weights = np.full(len(counts), np.nan), contents.live.weights
    if not len(counts):
        return Validity(boundary, boundary)
    if contents.duration_ms is not None:
        boundary, valid_for = _in_time(mined)
    elif contents.size is None:
        valid_for = _until_diluted(mined)
    elif contents.grouped:
        # Any group may be the next to lose a basket, so each arrival may cost one occurrence, of any weight.
        heaviest = 1 if weights is None else weights.max()
        valid_for = ((counts - mined.min_count) // heaviest).astype(np.float64)
    else:
        # The threshold of the full window is what holds by the time that baskets leave. With weights it
        # cannot be known, and is taken to stay as it is.
        needed = mined.query.threshold(contents.size) if weights is None else mined.min_count
        boundary = _nth_from_last(mined, contents.bag, needed) + 1
        newer = contents.newer(np.nan_to_num(boundary - 1).astype(np.int64))
        valid_for = np.where(counts >= needed, contents.size - 1 - newer, _until_diluted(mined))
    valid_for[counts < mined.min_count] = np.nan
    return Validity(_whole_if_possible(boundary), _whole_if_possible(valid_for))


def _in_time(mined: Mined) -> tuple[Floats, Floats]:
    """Any number of baskets may come in a given time, so the threshold is taken to stay as it is."""
    contents, times = mined.contents, mined.contents.live.times
    assert times is not None and contents.duration_ms is not None and contents.clock_ms is not None
    by_time = np.argsort(times, kind="stable")
    places = _nth_from_last(mined, contents.bag.take(by_time), mined.min_count)
    arrivals = by_time[np.nan_to_num(places).astype(np.int64)]
    seconds = (times[arrivals] + contents.duration_ms - contents.clock_ms) / 1000
    return np.where(np.isnan(places), np.nan, arrivals + 1), seconds


def _until_diluted(mined: Mined) -> Floats:
    """The baskets that may come, with none leaving, before the threshold outgrows each count."""
    counts, support = mined.ordered.counts, mined.query.min_support
    if support is None:
        return np.full(len(counts), np.inf)
    distinct, places = np.unique(counts, return_inverse=True)
    exact = Fraction(str(support))
    most_baskets = np.array([min(count // exact, 2**53) for count in distinct.tolist()], np.float64)
    return most_baskets[places] - mined.baskets


def _whole_if_possible(column: Floats) -> NDArray[Any]:
    return column.astype(np.int64) if (np.isfinite(column) & (column == np.floor(column))).all() else column


def _nth_from_last(mined: Mined, bag: Bag, nth: int) -> Floats:
    """For each itemset, the index in the bag of the nth basket from last that holds it, or NaN."""
    rows = bag.rows
    (itemsets, counts), table, budget = mined.ordered, mined.contents.table, mined.budget.step()
    block = Block(table.ids(itemsets.dictionary), table.item_count, len(rows))
    wanted = np.where(counts >= nth, nth, 0)
    places = np.full(len(counts), np.nan)
    for end in range(len(rows), 0, -block.size):
        if not wanted.any():
            break
        budget.check()
        part = bag.take(np.arange(end - 1, max(end - block.size, 0) - 1, -1))
        excerpt, newest_first = table.excerpt_rows(part.rows)
        starts, items = excerpt.unpack()
        firsts, ends = starts.take(newest_first), starts[1:].take(newest_first)
        weights = np.ones(len(firsts), np.int64) if part.weights is None else part.weights
        block.load(firsts, ends, items, weights)
        _count_down(
            itemsets.starts, itemsets.items, weights, block.bitmaps, block.masks, wanted, places, end - 1
        )
    return places


@kernel
def _count_down(
    starts: Int64s,
    codes: Int32s,
    weights: Int64s,
    bitmaps: NDArray[np.uint64],
    masks: NDArray[np.uint64],
    wanted: Int64s,
    places: Floats,
    last: int,
) -> None:
    """Take a block's occurrences from `wanted`, and note where each runs out. Bit 0 is basket `last`."""
    heavy, holders = masks[1], masks[2]
    for itemset in np.flatnonzero(wanted):
        holders.fill(~np.uint64(0))
        for at in range(starts[itemset], starts[itemset + 1]):
            code = codes[at]
            for word in range(len(holders)):
                holders[word] &= bitmaps[code, word]
        left = wanted[itemset]
        for word in range(len(holders)):
            bits = holders[word]
            if bit_count(bits) < left and not bits & heavy[word]:
                left -= bit_count(bits)
                continue
            while bits and left > 0:
                place = 64 * word + lowest_bit(bits)
                left -= weights[place]
                bits &= bits - np.uint64(1)  # Plainly: drop the lowest set bit.
            if left <= 0:
                places[itemset] = last - place
                break
        wanted[itemset] = max(left, 0)
