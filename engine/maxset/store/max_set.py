"""The Max-Set of Max-FISM: each distinct basket, stored once."""

import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Bag, Bytes, Int32s, Int64s, Rows, ragged, spelling
from maxset.columns.interner import Interner, Strings
from maxset.columns.packed import PackedRows, pack
from maxset.native.intrinsics import unsigned
from maxset.native.jit import kernel

_FREE_BASKETS = 65_536
_FEW_ROWS, _MOST_REPEATED_BYTES = 64, 1 << 22  # up to either, copying repeats is quicker than finding them
_SMALL_PART = 4  # a table with this many rows for each basket shown is not worth a pass
_CHUNK = 1 << 13  # rows moved at a time
_NAMES_AT_ONCE = 2048  # decoding makes three copies of them


class Table(NamedTuple):
    """A Max-Set at one moment. What is added later does not show in it."""

    packed: Strings  # a row is the bytes of its item ids, in ascending order
    id_type: np.dtype[Any]
    names: Strings
    rows: Interner | None  # stands for this numbering of the rows, and keeps them from being moved
    vocabulary: Interner  # finds a name's id; it may know later names too

    @property
    def row_count(self) -> int:
        return len(self.packed.starts) - 1

    @property
    def item_count(self) -> int:
        return len(self.names.starts) - 1

    def ids(self, names: Strings) -> Int32s:
        """The id of each name, or -1."""
        ids = self.vocabulary.find(names.spans)
        ids[ids >= self.item_count] = -1
        return ids

    def name_ranks(self, ids: Int32s | None = None) -> Int32s:
        """The place of each of these items, or of all, when they are sorted by name."""
        ids = np.arange(self.item_count, dtype=np.int32) if ids is None else ids
        texts: list[str] = []
        for first in range(0, len(ids), _NAMES_AT_ONCE):
            texts += spelling.decode(self.names, ids[first : first + _NAMES_AT_ONCE])
        ranks = np.empty(len(ids), np.int32)
        ranks[sorted(range(len(texts)), key=texts.__getitem__)] = np.arange(len(ids))
        return ranks

    def encode(self, itemsets: Iterable[Iterable[Any]]) -> tuple[Int64s, Int32s]:
        """The starts and item ids of itemsets. An unknown item is -1."""
        batch = Baskets.encode(itemsets)
        return batch.starts, self.ids(batch.dictionary).take(batch.items)

    def unpack(self, rows: ragged.Indices | None = None) -> tuple[Int64s, Int32s]:
        """The starts and item ids of these rows, or of all."""
        return _unpack(self.packed if rows is None else ragged.take(*self.packed, rows), self.id_type)

    def excerpt_rows(self, rows: Int32s) -> tuple[Table, Int32s]:
        """A copy of these rows, and their numbers in it."""
        numbers, starts = np.arange(len(rows), dtype=np.int32), self.packed.starts
        if len(rows) > _FEW_ROWS and (starts[1:].take(rows) - starts.take(rows)).sum() > _MOST_REPEATED_BYTES:
            rows, places = np.unique(rows, return_inverse=True)
            numbers = places.astype(np.int32)
        return self._replace(packed=Strings(*ragged.take(*self.packed, rows)), rows=None), numbers

    def excerpt(self, rows: Int32s) -> tuple[Table, Int32s]:
        """Like `excerpt_rows`, with few names too, so nothing done with it costs the size of the window."""
        table, numbers = self.excerpt_rows(rows)
        packed = table.packed
        if self.item_count <= 4 * len(packed.data) + 1024:
            return table, numbers
        used, ids = np.unique(packed.data.view(self.id_type), return_inverse=True)
        names = Strings(*ragged.take(*self.names, used))
        vocabulary = Interner(len(used), len(names.data))
        vocabulary.add(names.spans)
        packed = Strings(packed.starts, pack(ids, self.id_type))
        return Table(packed, self.id_type, names, None, vocabulary), numbers

    def baskets(self, rows: Int32s) -> Baskets:
        return Baskets.of_codes(*self.unpack(rows), self.names)

    def dwarfs(self, arrivals: Int32s) -> bool:
        """Whether these are so few that their rows are best taken out of the table."""
        return _SMALL_PART * len(arrivals) < self.row_count

    def packed_rows(self, bag: Bag) -> PackedRows:
        """The rows in the bag, each with its total weight. Others may come too, with no weight."""
        if self.dwarfs(bag.rows):
            used, weights = bag.distinct()
            return self._counted(ragged.take(*self.packed, used), weights)
        return self._counted(self.packed, bag.totals(self.row_count))

    def weighted(self, bag: Bag) -> Rows:
        """The same, unpacked into a large copy."""
        starts, data, _, weights, item_counts = self.packed_rows(bag)
        if np.count_nonzero(weights) <= len(weights) * 3 // 4:
            live = weights.nonzero()[0]
            (starts, data), weights = ragged.take(starts, data, live), weights.take(live)
        return Rows(*_unpack((starts, data), self.id_type), weights, item_counts)

    def count_items(self, bag: Bag) -> Int64s:
        return self.packed_rows(bag).item_counts

    def _counted(self, packed: tuple[Int64s, Bytes], weights: Int64s) -> PackedRows:
        return PackedRows.counted(*packed, self.id_type.itemsize, weights, self.item_count)


class MaxSet:
    """Gives each distinct basket a row number.

    Rows are only appended. A row's own count is the number of times that the arrival order names it,
    so expiry touches nothing here, and `compact` later leaves the dead rows and item names behind.
    """

    def __init__(self) -> None:
        self._vocabulary = Interner()
        self._id_type: np.dtype[Any] = np.dtype(np.uint8)  # the narrowest that holds the ids
        self._rows = Interner(0, 0)

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._vocabulary.nbytes

    def table(self) -> Table:
        return Table(
            self._rows.strings, self._id_type, self._vocabulary.strings, self._rows, self._vocabulary
        )

    def has_room(self, batch: Baskets) -> bool:
        spare_ids = (1 << 8 * self._id_type.itemsize) - len(self._vocabulary)
        return self._rows.has_room(len(batch), len(batch.items) * self._id_type.itemsize) and (
            batch.name_count <= spare_ids or self._new_names(batch) <= spare_ids
        )

    def add(self, batch: Baskets) -> Int32s:
        """The row of each basket. Needs `has_room`."""
        ids = self._vocabulary.add(batch.dictionary.spans)
        return self._add_rows(batch.starts, ragged.map_sorted(batch.starts, batch.items, ids))

    def compact(self, arrivals: Int32s, coming: Baskets, room: float) -> Int32s | None:
        """Keep only the rows in `arrivals`, and renumber them there.

        Afterwards there is `room` times the space that they need, and enough for `coming`.
        Returns the old id of each item, if ids have changed.
        """
        old_type, new_ids = self._id_type, self._drop_dead_names(arrivals)
        self._id_type = np.min_scalar_type((len(self._vocabulary) + self._new_names(coming)) * 5 // 4)
        kept = np.zeros(len(self._rows), np.bool_)
        count, size = _renumber(arrivals, self._rows.strings.starts, kept, np.empty(len(kept), np.int32))
        items = size // old_type.itemsize
        per_basket = (items + len(coming.items)) // max(count + len(coming), 1) + 1
        items = capacity(items, len(coming.items), room, per_basket)
        old = self._renew_rows(capacity(count, len(coming), room), items, old_type)
        for first in range(0, len(kept), _CHUNK):
            rows = first + kept[first : first + _CHUNK].nonzero()[0]
            if new_ids is None and self._id_type == old_type:
                self._rows.add_new(old, rows.astype(np.int32))
            else:
                bounds, ids = _unpack(ragged.take(*old, rows), old_type)
                self._add_rows(bounds, ids if new_ids is None else new_ids.take(ids))
        return None if new_ids is None else np.flatnonzero(new_ids >= 0).astype(np.int32)

    def _renew_rows(self, rows: int, items: int, old_type: np.dtype[Any]) -> Strings:
        """Start an empty table of rows, and return the old rows.

        If no `Table` still shows them, the two share their arrays, so a large window is not held twice.
        """
        old, shown = self._rows.buffers, weakref.ref(self._rows)
        del self._rows
        size = items * self._id_type.itemsize
        reusable = shown() is None and self._id_type == old_type and len(old.data) < size * 9 // 8
        self._rows = Interner(rows, size, old if reusable else None)
        return old

    def _drop_dead_names(self, rows: Int32s) -> Int32s | None:
        """Returns the new id of each old one, if any changed. Ids keep their order."""
        old = self.table()
        # Looking for dead names costs a pass over the rows, so it waits until they could matter.
        bulk = old.names.data.nbytes + 16 * old.item_count
        if old.item_count < 1 << 15 and bulk < max(old.packed.data.nbytes // 16, 1 << 16):
            return None
        live = np.flatnonzero(old.count_items(Bag(rows)))
        if len(live) == old.item_count:
            return None
        names = Strings(*ragged.take(*old.names, live))
        self._vocabulary = Interner(len(live) * 3 // 2, len(names.data) * 3 // 2)
        new_ids = np.full(old.item_count, -1, np.int32)
        new_ids[live] = self._vocabulary.add(names.spans)
        return new_ids

    def _new_names(self, batch: Baskets) -> int:
        return int(np.count_nonzero(self._vocabulary.find(batch.dictionary.spans) < 0))

    def _add_rows(self, starts: Int64s, ids: Int32s) -> Int32s:
        packed = Strings(starts * self._id_type.itemsize, ids.astype(self._id_type).view(np.uint8))
        return self._rows.add(packed.spans)


def capacity(held: int, coming: int, room: float, per_basket: int = 1) -> int:
    """How much to allocate. A small window gets more than its share, so it is seldom rebuilt."""
    spare = min(held + coming, _FREE_BASKETS * per_basket) + 1024 * min(per_basket, 64)
    return max(int(held * room), held + spare, coming + spare, held + coming + coming // 8)


def _unpack(packed: tuple[Int64s, Bytes], id_type: np.dtype[Any]) -> tuple[Int64s, Int32s]:
    starts, data = packed
    # Plainly: starts // itemsize, which is 1, 2 or 4.
    return starts >> (id_type.itemsize // 2), data.view(id_type).astype(np.int32)


@kernel
def _renumber(arrivals: Int32s, starts: Int64s, kept: NDArray[np.bool_], numbers: Int32s) -> tuple[int, int]:
    """Flag the rows in use and number them in order. Returns how many they are, and their bytes."""
    for row in arrivals:
        kept[unsigned(row)] = True
    count = size = 0
    for row in range(len(kept)):
        numbers[row] = count
        count += kept[row]
        size += kept[row] * (starts[row + 1] - starts[row])
    for entry in range(len(arrivals)):
        arrivals[entry] = numbers[unsigned(arrivals[entry])]
    return count, size
