"""The entries of the arrival order that were live at one moment, and what differs between two moments."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Bag, Bytes, Flags, Int32s, Int64s

Columns = dict[str, NDArray[Any]]


def bag_of(columns: Columns, chosen: NDArray[Any] | slice) -> Bag:
    return Bag(columns["rows"], columns.get("weights")).take(chosen)


class Layout(NamedTuple):
    """One numbering of the entries, which lasts from one compaction to the next."""

    number: int
    kept: Bytes  # as bits: which entries of the layout before became the first ones of this


class LiveEntries:
    """The live entries at one moment, oldest first. The gaps are closed only when a column is read."""

    def __init__(self, columns: Columns, alive: Flags | None, count: int, layout: Layout, head: int) -> None:
        self._columns = columns
        self._alive = alive  # None if there are no gaps
        self._layout = layout
        self._head = head
        self._tail = head + len(columns["rows"])
        self.layout = layout.number
        self.count = count

    @cached_property
    def rows(self) -> Int32s:
        return self._read("rows")

    @cached_property
    def times(self) -> Int64s | None:
        return self._read("times") if "times" in self._columns else None

    @cached_property
    def weights(self) -> Int64s | None:
        return self._read("weights") if "weights" in self._columns else None

    @cached_property
    def marks(self) -> Flags | None:
        return self._read("marks") if "marks" in self._columns else None

    @property
    def values(self) -> Int64s:
        """Where each entry's values begin in the store's log of them."""
        return self._read("values")

    @property
    def groups(self) -> Int32s:
        return self._read("groups")

    @property
    def ids(self) -> Int32s:
        return self._read("ids")

    @cached_property
    def positions(self) -> Int64s:
        return self._read("positions") if "positions" in self._columns else np.empty(0, np.int64)

    def entries(self, places: Int64s) -> Int64s:
        """The numbers of the live entries at these places."""
        return self._head + (places if self._alive is None else np.flatnonzero(self._alive)[places])

    def where(self, mask: Flags) -> LiveEntries:
        """Only the entries that `mask` flags. It has one flag for each live entry."""
        alive, count = mask, int(np.count_nonzero(mask))
        if self._alive is not None:
            alive = self._alive.copy()
            alive[self._alive] = mask
        # Starting at the first one shown, a recent part costs its own size from here on.
        first = int(alive.argmax()) if count else len(alive)
        columns = {name: column[first:] for name, column in self._columns.items()}
        gaps = None if first + count == len(alive) else alive[first:].copy()
        return LiveEntries(columns, gaps, count, self._layout, self._head + first)

    def bare(self) -> LiveEntries:
        return LiveEntries(self._columns, self._alive, self.count, self._layout, self._head)

    def count_after(self, entries: Int64s) -> Int64s:
        """How many live entries came after each of these, which are live too."""
        places = entries - self._head
        if self._alive is not None:
            places = np.flatnonzero(self._alive).searchsorted(places)
        return self.count - 1 - places

    def follows(self, earlier: LiveEntries) -> bool:
        """Whether `since` can lead here from `earlier`, but for compactions."""
        return (self.layout, self._tail) >= (earlier.layout, earlier._tail)

    def since(self, earlier: LiveEntries) -> tuple[Bag, Bag]:
        """The rows of `earlier` that left, and our rows that entered. At most one compaction lies between."""
        first, is_same_layout = earlier._head, earlier.layout == self.layout
        if is_same_layout and earlier._alive is None and self._alive is None and first <= self._head:
            left = bag_of(earlier._columns, slice(self._head - first))
            return left, bag_of(self._columns, slice(earlier.count - len(left.rows), None))
        # `shared` picks the earlier entries that our layout has too. There they lie from `start` on.
        shared: slice | Flags = slice(None)
        start = first
        if not is_same_layout:
            kept = np.unpackbits(self._layout.kept).view(np.bool_)
            shared, start = kept[first : earlier._tail], int(np.count_nonzero(kept[:first]))
        gone, new = earlier._flags(), self._flags()
        were = gone[shared]
        low = max(start, self._head)
        high = max(low, start + len(were))
        then, now = were[low - start : high - start], new[low - self._head : high - self._head]
        then[:], now[:] = then > now, now > then
        gone[shared] = were
        return bag_of(earlier._columns, gone), bag_of(self._columns, new)

    def _flags(self) -> Flags:
        return np.ones(self.count, np.bool_) if self._alive is None else self._alive.copy()

    def _read(self, name: str) -> NDArray[Any]:
        return self._columns[name] if self._alive is None else self._columns[name][self._alive]
