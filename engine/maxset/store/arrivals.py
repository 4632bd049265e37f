"""The order in which baskets came, and which of them are still in the window."""

import numpy as np

from maxset.columns import Bag, Flags, Int32s, Int64s
from maxset.native.jit import kernel
from maxset.store.live import Columns, Layout, LiveEntries

_BLOCK = 128  # entries that share one note of their earliest time
_UNKNOWN, _NEVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max
# For the entries that come without.
_DEFAULTS = {"weights": np.int64(1), "marks": np.False_, "values": np.int64(-1)}


class Arrivals:
    """One entry a basket, in columns: `rows` always, and others such as `times` and `weights` if given.

    A written entry never changes, except for its flag in `alive`, and `compact` moves to new arrays.
    """

    def __init__(self) -> None:
        self.columns: Columns = {"rows": np.empty(0, np.int32)}
        self.alive: Flags = np.empty(0, np.bool_)
        self._earliest: Int64s = np.empty(0, np.int64)
        self.layout = Layout(0, np.empty(0, np.uint8))
        self.head = 0  # no entry before this is alive
        self.tail = 0
        self.count = 0
        self.weight = 0  # of the live entries
        self._is_new = True

    @property
    def nbytes(self) -> int:
        arrays = (*self.columns.values(), self.alive, self.layout.kept, self._earliest)
        return sum(array.nbytes for array in arrays)

    def has_room(self, entries: int) -> bool:
        return self.tail + entries <= len(self.alive)

    def append(self, entries: Columns) -> None:
        """A column with no default is kept for as long as every entry has come with it."""
        first, added = self.tail, len(entries["rows"])
        if self._is_new:
            self.columns = {name: np.empty(len(self.alive), values.dtype) for name, values in entries.items()}
            self._is_new = False
        for name in self.columns.keys() - entries.keys() - _DEFAULTS.keys():
            del self.columns[name]
        for name in entries.keys() & _DEFAULTS.keys() - self.columns.keys():
            self.columns[name] = np.full(len(self.alive), _DEFAULTS[name])
        for name, column in self.columns.items():
            column[first : first + added] = entries[name] if name in entries else _DEFAULTS[name]
        self.alive[first : first + added] = True
        self._earliest[first // _BLOCK : (first + added) // _BLOCK + 1] = _UNKNOWN
        self.tail += added
        self.count += added
        self.weight += int(entries["weights"].sum()) if "weights" in entries else added

    def oldest(self, count: int) -> Int32s:
        """The first live entries."""
        if self.count == self.tail - self.head:
            return np.arange(self.head, self.head + count, dtype=np.int32)
        entries = np.empty(count, np.int32)
        _first_alive(self.alive, self.head, entries)
        return entries

    def flagged(self, mask: Flags) -> Int32s:
        """The entries that `mask` flags. It has one flag for each live entry."""
        return (self.head + np.flatnonzero(self.alive[self.head : self.tail])[mask]).astype(np.int32)

    def due(self, cutoff: int) -> Int32s:
        """The live entries with a time up to `cutoff`, which the caller must remove."""
        entries = np.empty(self.count, np.int32)
        if not self.count:
            return entries
        times, alive = self.columns["times"][: self.tail], self.alive
        return entries[: _due(times, alive, self._earliest, self.head // _BLOCK, cutoff, entries)]

    def remove(self, entries: Int32s) -> None:
        self.head = _remove(entries, self.alive[: self.tail], self.head)
        self.count -= len(entries)
        weights = self.columns.get("weights")
        self.weight -= len(entries) if weights is None else int(weights.take(entries).sum())

    def bag(self, entries: Int32s) -> Bag:
        weights = self.columns.get("weights")
        return Bag(self.columns["rows"].take(entries), None if weights is None else weights.take(entries))

    def excerpt(self, entries: Int32s, rows: Int32s) -> LiveEntries:
        """A copy of these entries, which have those rows in an excerpt of the table."""
        columns = {name: column.take(entries) for name, column in self.columns.items() if name != "rows"}
        return LiveEntries(columns | {"rows": rows}, None, len(entries), self.layout, 0)

    def live(self) -> LiveEntries:
        held = slice(self.head, self.tail)
        alive = None if self.count == self.tail - self.head else self.alive[held].copy()
        columns = {name: column[held] for name, column in self.columns.items()}
        return LiveEntries(columns, alive, self.count, self.layout, self.head)

    def compact(self, capacity: int) -> None:
        """Keep the live entries only. A column at a time, so that little memory is held twice."""
        held = slice(self.head, self.tail)
        alive = slice(None) if self.count == self.tail - self.head else self.alive[held]
        for name in self.columns:
            fresh = np.empty(capacity, self.columns[name].dtype)
            fresh[: self.count] = self.columns[name][held][alive]
            self.columns[name] = fresh
        self.layout = Layout(self.layout.number + 1, np.packbits(self.alive))
        self.alive = np.ones(capacity, np.bool_)
        self._earliest = np.full(capacity // _BLOCK + 1, _UNKNOWN)
        self.head, self.tail = 0, self.count


@kernel
def _due(
    times: Int64s, alive: Flags, earliest: Int64s, first_block: int, cutoff: int, entries: Int32s
) -> int:
    found = 0
    for block in range(first_block, (len(times) + _BLOCK - 1) // _BLOCK):
        if earliest[block] > cutoff:
            continue
        earliest[block] = _NEVER
        for entry in range(block * _BLOCK, min((block + 1) * _BLOCK, len(times))):
            if alive[entry] and times[entry] <= cutoff:
                entries[found] = entry
                found += 1
            elif alive[entry]:
                earliest[block] = min(earliest[block], times[entry])
    return found


@kernel
def _first_alive(alive: Flags, entry: int, entries: Int32s) -> None:
    found = 0
    while found < len(entries):
        entries[found] = entry
        found += alive[entry]
        entry += 1


@kernel
def _remove(entries: Int32s, alive: Flags, head: int) -> int:
    for entry in entries:
        alive[entry] = False
    while head < len(alive) and not alive[head]:
        head += 1
    return head
