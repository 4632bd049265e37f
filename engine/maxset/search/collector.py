"""Gathers what the walks find, within the limits of a query."""

import threading
from collections.abc import Callable
from typing import NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from maxset.budget import Budget
from maxset.columns import Found, Int32s, Int64s, ragged
from maxset.search.ordering import result_order

_MOST_TIES = 10_000  # fewer are left to the final ordering, which ranks only the names that they use
_LONGEST_LEAP = 2**27


class Floor(NamedTuple):
    """What a set must match or beat to be of use: a count, then a size, then perhaps a place by name."""

    count: int = 0  # type: ignore[assignment]
    size: int = 0
    ranks: Int32s = np.empty(0, np.int32)  # of each item's name
    last: Int32s = np.empty(0, np.int32)  # the ranks of the last set that is kept, ascending


def nothing() -> Found:
    return Found(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))


def select(found: Found, chosen: Int64s) -> Found:
    return Found(*ragged.take(found.starts, found.items, chosen), found.counts[chosen])


class ResultCollector:
    """Keeps every set, and sets `limit` when the walks must stop."""

    def __init__(self, max_itemsets: int, budget: Budget) -> None:
        self._max_itemsets = max_itemsets
        self._budget = budget
        self._lock = threading.RLock()
        self._store = nothing()  # with room to spare
        self._sets = self._items = 0
        self.floor = Floor()
        self.limit: str | None = None

    @property
    def sets_wanted(self) -> int:
        """How many more sets a walk should find before it hands them over."""
        return max(self._max_itemsets + 1 - self._sets, 1)

    def add(self, found: Found) -> None:
        """Any thread may call this."""
        self._append(found)
        if self._sets > self._max_itemsets:
            self.limit = self.limit or "max_itemsets"
        elif self._is_over_budget():
            self.limit = self.limit or "memory"

    def result(self) -> Found:
        return self._held(min(self._sets, self._max_itemsets))._replace(limit=self.limit)

    def _is_over_budget(self) -> bool:
        return self._items > self._budget.most_items(self._sets)

    def _append(self, found: Found) -> None:
        """Only the room is claimed in turn. Copying into fresh memory is slow, so threads do that at once."""
        if not len(found.counts):
            return
        with self._lock:
            sets = slice(self._sets, self._sets + len(found.counts))
            items = slice(self._items, self._items + len(found.items))
            self._sets, self._items = sets.stop, items.stop
            starts, stored_items, counts, _ = self._store
            if sets.stop >= len(starts) or items.stop > len(stored_items) or sets.stop > len(counts):
                self._store = Found(
                    _with_room(starts, sets.start + 1, sets.stop + 1),
                    _with_room(stored_items, items.start, items.stop),
                    _with_room(counts, sets.start, sets.stop),
                )
            store, written = self._store, None
        while written is not store:  # another thread may have moved the store before this copy was in it
            np.add(found.starts[1:], items.start, out=store.starts[1:][sets])
            store.items[items], store.counts[sets] = found.items, found.counts
            with self._lock:
                store, written = self._store, store

    def _held(self, sets: int) -> Found:
        starts, items, counts, _ = self._store
        return Found(starts[: sets + 1], items[: starts[sets]], counts[:sets])


class TopCollector(ResultCollector):
    """Keeps only the best sets so far, and `floor` tells the walks what else is of use."""

    def __init__(self, max_itemsets: int, budget: Budget, top: int, name_ranks: Callable[[], Int32s]) -> None:
        super().__init__(max_itemsets, budget)
        self._top = self._trim_at = min(top, max_itemsets + 1)
        self._name_ranks = name_ranks

    @property
    @override
    def sets_wanted(self) -> int:
        return max(self._trim_at - self._sets, 1)

    @override
    def add(self, found: Found) -> None:
        with self._lock:  # a trim must find every set written
            self._append(found)
            if self._sets >= (self._top if self._is_over_budget() else self._trim_at):
                self._trim()
            if self._is_over_budget():
                self.limit = self.limit or "memory"

    @override
    def result(self) -> Found:
        if self._sets > self._top:
            self._trim()
        found = self._held(self._sets)
        if self._sets >= self._top > self._max_itemsets:
            self.limit = self.limit or "max_itemsets"
            found = select(found, np.argsort(-found.counts)[: self._max_itemsets])
        return found._replace(limit=self.limit)

    def _trim(self) -> None:
        """Drop the sets that `top` others beat on count, or on size at the same count."""
        found, top, ranks = self._held(self._sets), self._top, self.floor.ranks
        counts, sizes = found.counts, ragged.lengths_of(found.starts)
        count = int(np.partition(counts, -top)[-top])
        above, level = counts > count, counts == count
        places = top - np.count_nonzero(above)
        size = int(np.partition(sizes[level], -places)[-places])
        self._keep(select(found, (above | level & (sizes >= size)).nonzero()[0]))
        if len(ranks) or self._sets > top + _MOST_TIES or self._is_over_budget():
            ranks = ranks if len(ranks) else self._name_ranks()
            self.floor = Floor(count, size, ranks, self._break_ties(ranks))
        else:
            self.floor = Floor(count, size)

    def _break_ties(self, ranks: Int32s) -> Int32s:
        """Keep just the first `top` sets of a result's order. Returns the ranks of the last."""
        found = self._store
        ranked = found._replace(items=ragged.map_sorted(found.starts, found.items, ranks))
        order = result_order(ranked, len(ranks))[: self._top]
        self._keep(select(found, order))
        return select(ranked, order[-1:]).items

    def _keep(self, found: Found) -> None:
        self._store, self._sets, self._items = found, len(found.counts), len(found.items)
        self._trim_at = 2 * self._sets + 256


def _with_room[Value: np.generic](array: NDArray[Value], used: int, end: int) -> NDArray[Value]:
    """Grows by leaps, since copying is dear and memory is only taken up as it is written to."""
    if end <= len(array):
        return array
    grown = np.empty(max(end, min(16 * used, 2 * used + _LONGEST_LEAP)), array.dtype)
    grown[:used] = array[:used]
    return grown
