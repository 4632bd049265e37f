"""Every closed itemset of a bag of baskets, over item ids: the arrays, their growth and their limit."""

from typing import NamedTuple

import numpy as np

from maxset.columns import Found, Int32s, Int64s, ragged
from maxset.errors import MaxsetError
from maxset.incremental.clostream import update
from maxset.incremental.clostream.update import CidLists, Sets
from maxset.native.jit import kernel
from maxset.search import SearchTask

MEAN_SIZE_LIMIT = 32  # with `max_sets`, this bounds the Cid Lists when baskets are long


class TableFullError(MaxsetError):
    """The window has more closed itemsets than the table may hold."""


class FrozenSets(NamedTuple):
    """A copy of the table. Item `i` is in the sets `cids[firsts[i]:firsts[i] + lengths[i]]`."""

    counts: Int64s
    sizes: Int32s
    firsts: Int64s
    lengths: Int64s
    cids: Int32s

    def scan(self, task: SearchTask) -> Found | None:
        """The closed sets that qualify, with those that tie with the top. None if a search must find them."""
        query, min_count, containing, budget, excluded = task
        if query.kind != "closed" or self.lengths[excluded].any():
            return None
        frequent = self.counts >= min_count
        # Within a size that some closed set passes, other sets count as closed, and the table lacks those.
        if query.max_size and query.max_size < self.sizes.max(initial=0, where=frequent):
            return None
        wanted = frequent & (self.sizes >= query.min_size)
        if len(containing):
            holders = self.cids.take(_places(self.firsts[containing], self.lengths[containing]))
            wanted &= np.bincount(holders, minlength=len(wanted)) == len(containing)
        if query.top is not None and query.top < np.count_nonzero(wanted):
            wanted &= self.counts >= np.partition(self.counts[wanted], -query.top)[-query.top]
        chosen, limit = np.flatnonzero(wanted), None
        if min(len(chosen), query.top or len(chosen)) > query.max_itemsets:  # ties with the top are cut later
            best = np.argpartition(-self.counts[chosen], query.max_itemsets)[: query.max_itemsets]
            chosen, limit = chosen[best], "max_itemsets"
        starts = ragged.starts_of(self.sizes[chosen])
        if starts[-1] > budget.most_items(min(len(chosen), query.max_itemsets)):
            return None
        cursors, items = np.full(len(wanted), -1, np.int64), np.empty(starts[-1], np.int32)
        cursors[chosen] = starts[:-1]
        _read_items(self, cursors, items)
        return Found(starts, items, self.counts[chosen], limit)


class ClosedSets:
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

    def surely_holds(self, more: int) -> bool:
        """Whether it would stay within both limits with this many more sets, none over the mean size."""
        entries = int(self._lists.used[0]) + MEAN_SIZE_LIMIT * more
        return len(self) + more <= self._max_sets and entries <= MEAN_SIZE_LIMIT * self._max_sets

    def add(self, starts: Int64s, items: Int32s, copies: Int64s) -> None:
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

    def renumber(self, old_ids: Int32s) -> None:
        """Item `i` is the one that had the id `old_ids[i]`. No set holds the others."""
        firsts, lengths, capacities = (column.take(old_ids) for column in self._lists[:3])
        self._lists = self._lists._replace(firsts=firsts, lengths=lengths, capacities=capacities)

    def freeze(self) -> FrozenSets:
        sets, lists = self._sets, self._lists
        columns = sets.counts, sets.sizes, lists.firsts, lists.lengths, lists.cids[: lists.used[0]]
        return FrozenSets._make(column.copy() for column in columns)

    def make_lists(self, item_count: int) -> None:
        """Every item id that is used in any other call must be below a count given here."""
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
        counts = np.pad(old.counts, (0, more))
        sizes, groups = np.pad(old.sizes, (0, more)), np.zeros(room, np.int32)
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
        cids[_places(starts[:-1], old.lengths)] = old.cids.take(_places(old.firsts, old.lengths))
        self._lists = CidLists(starts[:-1], old.lengths, capacities, cids, starts[-1:])

    def _full(self, what: str) -> TableFullError:
        return TableFullError(
            f"the window has {what}, too many for the closed table: "
            "use a smaller window, or the default engine, which has no such limit"
        )


def _places(firsts: Int64s, lengths: Int64s) -> Int64s:
    """Every index that these spans cover."""
    starts = ragged.starts_of(lengths)
    places: Int64s = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
    return places


@kernel
def _read_items(table: FrozenSets, cursors: Int64s, items: Int32s) -> None:
    """Write each set's items from its cursor on. A set with a negative cursor is left out."""
    for item in range(len(table.firsts)):
        for cid in table.cids[table.firsts[item] : table.firsts[item] + table.lengths[item]]:
            if cursors[cid] >= 0:
                items[cursors[cid]] = item
                cursors[cid] += 1
