"""Every closed itemset of a bag of baskets, over item ids: the arrays, their growth and their limit."""

from typing import NamedTuple

import numpy as np

from maxset.clostream import update
from maxset.clostream.update import CidLists, Sets
from maxset.columns import Found, Int32s, Int64s
from maxset.errors import MaxsetError
from maxset.store import ragged

MEAN_SIZE_LIMIT = 32  # with `max_sets`, this bounds the Cid Lists when baskets are long


class TableFullError(MaxsetError):
    """The window has more closed itemsets than the table may hold."""


class Frozen(NamedTuple):
    """A copy of the table. Item `i` is in the sets `cids[starts[i]:starts[i + 1]]`."""

    counts: Int64s
    sizes: Int32s
    starts: Int64s
    cids: Int32s

    def scan(self, min_count: int, min_size: int, containing: Int32s, top: int | None) -> Found:
        """The closed sets that qualify. With `top`, those that reach the count of the top-th best."""
        wanted = (self.counts >= min_count) & (self.sizes >= min_size)
        if len(containing):
            holders = ragged.take(self.starts, self.cids, containing)[1]
            wanted &= np.bincount(holders, minlength=len(wanted)) == len(containing)
        if top is not None and top < np.count_nonzero(wanted):
            wanted &= self.counts >= np.partition(self.counts[wanted], -top)[-top]
        entries = np.flatnonzero(wanted.take(self.cids))
        items = np.searchsorted(self.starts, entries, side="right").astype(np.int32) - 1
        by_set = np.argsort(self.cids.take(entries))
        return Found(ragged.starts_of(self.sizes[wanted]), items.take(by_set), self.counts[wanted])


class Lattice:
    def __init__(self, max_sets: int) -> None:
        self._max_sets = max_sets
        wide, narrow = np.empty(0, np.int64), np.empty(0, np.int32)
        self._sets = Sets(wide, narrow, narrow, narrow, np.zeros(1, np.int64))
        self._lists = CidLists(wide, wide, wide, narrow, np.zeros(1, np.int64))

    def __len__(self) -> int:
        return len(self._sets.counts) - int(self._sets.free_count[0])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._sets, *self._lists))

    def add(self, starts: Int64s, items: Int32s, copies: Int64s) -> None:
        self._make_lists(int(items.max(initial=-1)) + 1)
        while True:
            done, new_sets, space = update.add(self._sets, self._lists, starts, items, copies)
            if done == len(copies):
                return
            starts, copies = starts[done:], copies[done:]
            if new_sets > self._sets.free_count[0]:
                self._grow_sets(len(self) + new_sets)
            if self._lists.used[0] + space > len(self._lists.cids):
                self._repack(space)

    def remove(self, starts: Int64s, items: Int32s, copies: Int64s) -> None:
        update.remove(self._sets, self._lists, starts, items, copies)

    def freeze(self) -> Frozen:
        starts, places = _places(self._lists.firsts, self._lists.lengths)
        return Frozen(self._sets.counts.copy(), self._sets.sizes.copy(), starts, self._lists.cids.take(places))

    def _make_lists(self, item_count: int) -> None:
        if item_count > len(self._lists.firsts):
            more = (0, item_count * 3 // 2 - len(self._lists.firsts))
            firsts, lengths, capacities = (np.pad(column, more) for column in self._lists[:3])
            self._lists = self._lists._replace(firsts=firsts, lengths=lengths, capacities=capacities)

    def _grow_sets(self, needed: int) -> None:
        if needed > self._max_sets:
            raise self._full(f"more than {self._max_sets:,} closed itemsets")
        old, room = self._sets, min(2 * needed, self._max_sets)
        more = room - len(old.counts)
        free = np.pad(old.free, (more, 0))
        free[:more] = np.arange(room - 1, room - more - 1, -1)  # the lowest cid is taken first
        counts, sizes, groups = (np.pad(column, (0, more)) for column in old[:3])
        self._sets = Sets(counts, sizes, groups, free, old.free_count + more)

    def _repack(self, space: int) -> None:
        """Close the gaps that moved lists left behind, and leave at least `space` unclaimed."""
        old = self._lists
        entries = int(old.lengths.sum())
        if max(entries, space // 4) > MEAN_SIZE_LIMIT * self._max_sets:
            raise self._full(f"closed itemsets with over {MEAN_SIZE_LIMIT * self._max_sets:,} items in all")
        capacities = old.lengths * 3 // 2
        starts = ragged.starts_of(capacities)
        cids = np.empty(2 * starts[-1] + len(capacities) + space, np.int32)
        cids[_places(starts[:-1], old.lengths)[1]] = old.cids.take(_places(old.firsts, old.lengths)[1])
        self._lists = CidLists(starts[:-1], old.lengths, capacities, cids, starts[-1:])

    def _full(self, what: str) -> TableFullError:
        return TableFullError(
            f"the window has {what}, too many for the closed table: "
            "use a smaller window, or the default engine, which has no such limit"
        )


def _places(firsts: Int64s, lengths: Int64s) -> tuple[Int64s, Int64s]:
    """The starts of these spans when laid end to end, and every index that they cover."""
    starts = ragged.starts_of(lengths)
    return starts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
