"""The baskets of a window and of its baseline as one list, with quick counts over any part of it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.budget import Budget
from maxset.columns import Bytes, Floats, Int32s, Int64s, ragged, spelling
from maxset.columns.packed import item_at
from maxset.native.intrinsics import bit_count, lowest_bit, prefetch, unsigned
from maxset.native.jit import lean_kernel, step
from maxset.store.max_set import Table

Mask = NDArray[np.uint64]  # a bit for each entry of a population
type Codes = tuple[int, ...]  # an itemset, ascending

LEAST_MATCHING = 2  # one basket is no pattern, and this keeps unique ids out of every table
_BITMAPS_AT_ONCE = 512  # a pass over the baskets costs the same for one item as for these
_WORDS_AT_ONCE = 256  # of every bitmap, so that they stay in the cache from one itemset to the next
_LOOK_AHEAD = 16
_STEPS_AT_ONCE = 1 << 26


class Part(NamedTuple):
    """The baskets of one slice of time that match, or those that do not."""

    rows: Int32s
    weights: Floats | None


class _Rows(NamedTuple):
    rows: Int32s  # of each entry
    starts: Int64s
    data: Bytes
    width: int


class Population:
    """Items have codes from 0, commonest among the window's matching baskets first.

    Counts come as arrays whose first two axes are the slice, and 0 for the others or 1 for the matching.
    The window's slices come before the baseline's.
    """

    def __init__(self, table: Table, parts: Sequence[Part], window_slices: int, budget: Budget) -> None:
        self.table = table
        self.window_slices = window_slices
        self.budget = budget
        # Each part starts at a whole word, so a range of words counts it.
        self._edges = ragged.starts_of(np.array([-(-len(part.rows) // 64) for part in parts]))
        entries, is_weighted = 64 * int(self._edges[-1]), any(part.weights is not None for part in parts)
        rows, is_used = np.zeros(entries, np.int32), np.zeros(entries, np.bool_)
        self.weights: Floats = np.zeros(entries if is_weighted else 0)
        for part, first in zip(parts, 64 * self._edges, strict=False):
            own = slice(first, first + len(part.rows))
            rows[own], is_used[own] = part.rows, True
            self.weights[own] = 1 if part.weights is None else part.weights
        self._rows = _Rows(rows, *table.packed, table.id_type.itemsize)
        self.everything: Mask = np.packbits(is_used, bitorder="little").view(np.uint64)
        self.nothing = self._parts(range(0))
        self.window = self._parts(range(2 * window_slices))
        self.matching = self._parts(range(1, len(parts), 2))
        self._code_items()
        self._names: dict[int, str] = {}
        self._place_of = np.full(len(self.ids), -1, np.int32)  # of each code among the bitmaps
        self._bitmaps: Mask = np.empty((0, 0), np.uint64)

    def holding(self, items: Codes) -> Mask:
        self._load(np.array(items, np.int32))
        mask = self.everything.copy()
        for item in items:
            mask &= self._bitmaps[self._place_of[item]]
        return mask

    def holding_any(self, itemsets: Iterable[Codes]) -> Mask:
        return reduce(np.bitwise_or, map(self.holding, itemsets), self.nothing)

    def weigh(self, mask: Mask, squared: bool = False) -> Floats:
        """The weight in the mask, or the sum of its squared weights."""
        return self._count(np.full((1, 1), -1, np.int32), mask, squared)[..., 0]

    def count(self, itemsets: Int32s, mask: Mask) -> Floats:
        """The weight in the mask that holds each itemset. One is a row of codes, filled up with -1."""
        counts = [np.empty((len(self._edges) // 2, 2, 0))]
        for batch in self._batches(itemsets):
            self._load(batch[batch >= 0])
            counts.append(self._count(np.where(batch < 0, batch, self._place_of[batch]), mask, False))
        return np.concatenate(counts, axis=-1)

    def by_item(self, mask: Mask, squared: bool = False) -> Floats:
        """`weigh` for each item."""
        # A word of each bitmap costs about what one basket's items do.
        if len(self.ids) <= min(_BITMAPS_AT_ONCE, self._room) and np.bitwise_count(mask).sum() > 4 * len(
            mask
        ):
            self._load(codes := np.arange(len(self.ids), dtype=np.int32))
            return self._count(self._place_of[codes, None], mask, squared)
        totals = np.zeros((len(self._edges) - 1, len(self.ids) + 1))
        for part, row in enumerate(totals):
            self._add_items(mask, part, self._code_of, squared, row)
        return totals[:, :-1].reshape(len(totals) // 2, 2, len(self.ids))

    def codes(self, ids: Int32s) -> Int32s:
        """The code of each item of the table, or -1."""
        codes = self._code_of[ids]
        return np.where((ids < 0) | (codes == len(self.ids)), np.int32(-1), codes)

    def encode(self, names: Sequence[str]) -> Int32s:
        return self.codes(self.table.encode([names])[1])

    def names(self, items: Codes) -> tuple[str, ...]:
        if unknown := [item for item in items if item not in self._names]:
            self._names |= zip(unknown, spelling.decode(self.table.names, self.ids[unknown]), strict=True)
        return tuple(sorted(self._names[item] for item in items))

    def entries(self, mask: Mask) -> Int64s:
        return np.flatnonzero(flags_of(mask))

    def rows(self, entries: Int64s) -> Int32s:
        return self._rows.rows.take(entries)

    def _parts(self, parts: range) -> Mask:
        mask = np.zeros_like(self.everything)
        for part in parts:
            words = slice(self._edges[part], self._edges[part + 1])
            mask[words] = self.everything[words]
        return mask

    def _code_items(self) -> None:
        count = self.table.item_count
        totals, same = np.zeros((2, count)), np.arange(count, dtype=np.int32)
        for part in range(1, len(self._edges) - 1, 2):
            self._add_items(self.everything, part, same, False, totals[int(part > 2 * self.window_slices)])
        ids = np.flatnonzero(totals.sum(axis=0) >= LEAST_MATCHING).astype(np.int32)
        self.ids: Int32s = ids[np.argsort(-totals[0, ids], kind="stable")]
        self.common = int(
            np.count_nonzero(totals[0] >= LEAST_MATCHING)
        )  # codes that the window has enough of
        self._code_of = np.full(count + 1, len(ids), np.int32)  # the others share a spare code
        self._code_of[self.ids] = np.arange(len(ids))

    def _add_items(self, mask: Mask, part: int, code_of: Int32s, squared: bool, totals: Floats) -> None:
        self.budget.check()
        first, end = self._edges[part : part + 2]
        _add_items(self._rows, self.weights, squared, mask, first, end, code_of, totals)

    def _count(self, places: Int32s, mask: Mask, squared: bool) -> Floats:
        counts = np.zeros((len(self._edges) - 1, len(places)))
        step, both = max(_STEPS_AT_ONCE // (len(mask) + 1), 1), np.empty(_WORDS_AT_ONCE, np.uint64)
        for first in range(0, len(places), step):
            self.budget.check()
            some = places[first : first + step]
            _count(self._bitmaps, some, mask, self.weights, squared, self._edges, both, counts, first)
        return counts.reshape(len(counts) // 2, 2, len(places))

    @property
    def _room(self) -> int:
        """How many bitmaps the budget allows."""
        return max(self.budget.spare_bytes // 2 // max(self.everything.nbytes, 1), 16)

    def _batches(self, itemsets: Int32s) -> Iterator[Int32s]:
        """Runs of itemsets whose bitmaps fit together."""
        if len(itemsets) > 1 and len(np.unique(itemsets)) > self._room:
            for half in np.array_split(itemsets, 2):
                yield from self._batches(half)
        elif len(itemsets):
            yield itemsets

    def _load(self, codes: Int32s) -> None:
        if (self._place_of[codes] >= 0).all():
            return
        self.budget.check()
        wanted = np.unique(codes)
        commonest = np.setdiff1d(np.arange(min(_BITMAPS_AT_ONCE, len(self.ids))), wanted)
        wanted = np.union1d(wanted, commonest[: max(self._room - len(wanted), 0)])
        self._place_of.fill(-1)
        self._place_of[wanted] = np.arange(len(wanted))
        place_of = np.full(len(self._code_of), len(wanted), np.int32)
        place_of[self.ids[wanted]] = np.arange(len(wanted))
        del self._bitmaps
        self._bitmaps = np.empty((len(wanted), len(self.everything)), np.uint64)
        _draw(self._rows, self.everything, place_of, np.empty((len(wanted) + 1, 8), np.uint64), self._bitmaps)


def flags_of(mask: Mask) -> NDArray[Any]:
    return np.unpackbits(mask.view(np.uint8), bitorder="little").view(np.bool_)


@step
def _fetch_ahead(table: _Rows, entry: int) -> None:
    """A basket that was seen before lies anywhere in the table."""
    rows, starts, data, _ = table
    prefetch(starts, rows[unsigned(min(entry + 2 * _LOOK_AHEAD, len(rows) - 1))])
    prefetch(data, starts[unsigned(rows[unsigned(min(entry + _LOOK_AHEAD, len(rows) - 1))])])


@lean_kernel
def _add_items(
    table: _Rows,
    weights: Floats,
    squared: bool,
    mask: Mask,
    first: int,
    end: int,
    code_of: Int32s,
    totals: Floats,
) -> None:
    rows, starts, data, width = table
    for word in range(first, end):
        bits = mask[word]
        while bits:
            _fetch_ahead(table, 64 * word + lowest_bit(bits))
            entry = unsigned(64 * word + lowest_bit(bits))
            bits &= bits - np.uint64(1)  # Plainly: drop the lowest set bit.
            weight = weights[entry] if len(weights) else 1.0
            weight *= weight if squared else 1.0
            at, last = starts[unsigned(rows[entry])], starts[unsigned(rows[entry] + 1)]
            while at < last:
                totals[unsigned(code_of[item_at(data, at, width)])] += weight
                at += width


@lean_kernel
def _draw(table: _Rows, used: Mask, place_of: Int32s, block: Mask, bitmaps: Mask) -> None:
    """A cache line of every bitmap at a time. The last row of `block` takes the items that have none."""
    rows, starts, data, width = table
    for first in range(0, len(used), 8):
        words = min(8, len(used) - first)
        for place in range(len(block)):
            for word in range(8):
                block[place, word] = 0
        for word in range(words):
            for bit in range(bit_count(used[first + word])):  # the entries in use come first in a word
                _fetch_ahead(table, 64 * (first + word) + bit)
                row, flag = rows[unsigned(64 * (first + word) + bit)], np.uint64(1) << np.uint64(bit)
                at, last = starts[unsigned(row)], starts[unsigned(row + 1)]
                while at < last:
                    block[unsigned(place_of[item_at(data, at, width)]), unsigned(word)] |= flag
                    at += width
        for place in range(len(bitmaps)):
            for word in range(words):
                bitmaps[place, first + word] = block[place, word]


@lean_kernel
def _count(
    bitmaps: Mask,
    places: Int32s,
    mask: Mask,
    weights: Floats,
    squared: bool,
    edges: Int64s,
    both: Mask,
    counts: Floats,
    done: int,
) -> None:
    for part in range(len(edges) - 1):
        for first in range(edges[part], edges[part + 1], len(both)):
            start, words = unsigned(first), unsigned(min(len(both), edges[part + 1] - first))
            for itemset in range(len(places)):
                for word in range(words):
                    both[word] = mask[start + word]
                for column in range(places.shape[1]):
                    place = places[itemset, column]
                    if place >= 0:
                        for word in range(words):
                            both[word] &= bitmaps[unsigned(place), start + word]
                if not len(weights):
                    holders = 0
                    for word in range(words):
                        holders += bit_count(both[word])
                    counts[part, done + itemset] += holders
                    continue
                total = 0.0
                for word in range(words):
                    bits = both[word]
                    while bits:
                        weight = weights[(start + word) * unsigned(64) + unsigned(lowest_bit(bits))]
                        total += weight * weight if squared else weight
                        bits &= bits - np.uint64(1)  # Plainly: drop the lowest set bit.
                counts[part, done + itemset] += total
