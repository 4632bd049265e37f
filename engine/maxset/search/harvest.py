"""Gathers what the walks find, within the limits of a query."""

import threading
from contextlib import nullcontext

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Found, Int64s
from maxset.store import ragged

SAFE_ITEMSETS = 10_000_000  # what may be held on the way to a result, however small the result must be
ITEMS_PER_ITEMSET = 40  # on average, so that very long sets cannot exhaust memory either
_LONGEST_LEAP = 2**27


def nothing() -> Found:
    return Found(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))


def select(found: Found, chosen: Int64s) -> Found:
    return Found(*ragged.take(found.starts, found.items, chosen), found.counts[chosen])


class Harvest:
    """With `top`, it keeps only the best sets so far, and `floor` tells the walks what else is of use."""

    def __init__(self, max_itemsets: int, top: int | None = None) -> None:
        self.max_itemsets = max_itemsets
        self._overflows = top is None or top > max_itemsets
        self._top = top and min(top, max_itemsets + 1)
        self._most_sets = max_itemsets if top is None else max(max_itemsets + 1, SAFE_ITEMSETS)
        self._most_items = ITEMS_PER_ITEMSET * max(max_itemsets, SAFE_ITEMSETS)
        self._lock = threading.RLock()
        self._store = nothing()  # with room to spare
        self._sets = self._items = self._trim_at = 0
        self.floor = (0, 0)  # a count, and a size among the sets of that count
        self.limit: str | None = None

    @property
    def appetite(self) -> int:
        """How many more sets a walk should find before it hands them over."""
        wanted = self._most_sets + 1 if self._top is None else max(self._top, self._trim_at)
        return max(wanted - self._sets, 1)

    def add(self, found: Found) -> None:
        """Any thread may call this."""
        if not len(found.counts):
            return
        with self._lock if self._top else nullcontext():  # a trim must find every set written
            self._append(found)
            if self._top and self._sets >= max(self._top, min(self._trim_at, self._most_sets)):
                self._trim(self._top)
            if self._sets > self._most_sets or self._items > self._most_items:
                self.limit = self.limit or "max_itemsets"

    def result(self) -> Found:
        if self._top and self._sets > self._top:
            self._trim(self._top)
        found = self._held()
        if self._sets > self.max_itemsets and (self._overflows or self.limit):
            self.limit = self.limit or "max_itemsets"
            if self._top:
                found = select(found, np.argsort(-found.counts))
            kept = self.max_itemsets
            found = Found(found.starts[: kept + 1], found.items[: found.starts[kept]], found.counts[:kept])
        return found._replace(limit=self.limit)

    def _trim(self, top: int) -> None:
        """Drop the sets that `top` others beat on count, or on size at the same count."""
        found = self._held()
        counts, sizes = found.counts, ragged.lengths_of(found.starts)
        count = np.partition(counts, -top)[-top]
        above, level = counts > count, counts == count
        places = top - np.count_nonzero(above)
        size = np.partition(sizes[level], -places)[-places]
        found = select(found, (above | level & (sizes >= size)).nonzero()[0])
        self.floor = int(count), int(size)
        self._store, self._sets, self._items = found, len(found.counts), len(found.items)
        self._trim_at = 2 * self._sets + 256

    def _append(self, found: Found) -> None:
        """Only the room is claimed in turn. Copying into fresh memory is slow, so threads do that at once."""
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

    def _held(self) -> Found:
        starts, items, counts, _ = self._store
        return Found(starts[: self._sets + 1], items[: self._items], counts[: self._sets])


def _with_room[Value: np.generic](array: NDArray[Value], used: int, end: int) -> NDArray[Value]:
    """Grows by leaps, since copying is dear and memory is only taken up as it is written to."""
    if end <= len(array):
        return array
    grown = np.empty(max(end, min(16 * used, 2 * used + _LONGEST_LEAP)), array.dtype)
    grown[:used] = array[:used]
    return grown
