"""The Max-Set of Max-FISM: each distinct basket, stored once."""

from typing import Any, NamedTuple

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int32s, Int64s, Rows
from maxset.jit import kernel
from maxset.store import ragged
from maxset.store.interner import Interner, Spans, Strings
from maxset.store.memory import unsigned

_FREE_BASKETS = 30_000
_CHUNK = 1 << 15  # rows unpacked at a time while item ids are renumbered


class Table(NamedTuple):
    """A Max-Set at one moment. What is added later does not show in it."""

    packed: Strings  # a row is the bytes of its item ids, in ascending order
    id_type: np.dtype[Any]
    names: Strings
    rows: Interner  # the same object for as long as row numbers keep their meaning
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

    def unpack(self, rows: Int32s | None = None) -> tuple[Int64s, Int32s]:
        """The starts and item ids of these rows, or of all."""
        starts, data = self.packed if rows is None else ragged.take(*self.packed, rows)
        return starts >> (self.id_type.itemsize // 2), data.view(self.id_type).astype(np.int32)

    def baskets(self, rows: Int32s) -> Baskets:
        return Baskets.of_codes(*self.unpack(rows), self.names)

    def weighted(self, arrivals: Int32s) -> Rows:
        """Every row, weighted by how often it is among `arrivals`."""
        starts, items = self.unpack()
        rows = Rows(starts, items, np.bincount(arrivals, minlength=self.row_count), self._no_counts())
        _count_items(rows)
        return rows

    def count_items(self, rows: Int32s) -> Int64s:
        counts = self._no_counts()
        for first in range(0, len(rows), _CHUNK):
            starts, items = self.unpack(rows[first : first + _CHUNK])
            _count_items(Rows(starts, items, np.ones(len(starts) - 1, np.int64), counts))
        return counts

    def _no_counts(self) -> Int64s:
        return np.zeros(self.item_count, np.int64)


class MaxSet:
    """Gives each distinct basket a row number.

    Rows are only appended. A row's own count is the number of times that the arrival order names it,
    so expiry touches nothing here, and `rebuilt` later leaves the dead rows and item names behind.
    """

    def __init__(self, vocabulary: Interner, id_type: np.dtype[Any], rows: int, size: int) -> None:
        self._vocabulary = vocabulary
        self._id_type = id_type
        self._rows = Interner(rows, size)

    @classmethod
    def empty(cls) -> "MaxSet":
        return cls(Interner(), np.dtype(np.uint8), 0, 0)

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
            batch.name_count <= spare_ids or _new_names(self._vocabulary, batch) <= spare_ids
        )

    def add(self, batch: Baskets) -> Int32s:
        """The row of each basket. Needs `has_room`."""
        ids = self._vocabulary.add(batch.dictionary.spans)
        return self._add_rows(batch.starts, ragged.map_sorted(batch.starts, batch.items, ids))

    @classmethod
    def rebuilt(cls, old: Table, kept: Int32s, coming: Baskets, room: float) -> "MaxSet":
        """The `kept` rows of `old`, numbered in that order, in `room` times the space that they need.

        The space suffices for `coming` too.
        """
        vocabulary, new_ids = old.vocabulary, None
        # Looking for dead names costs a pass over the rows, so it waits until they could matter.
        if old.item_count > 1 << 15 or old.names.data.nbytes + 16 * old.item_count > max(
            old.packed.data.nbytes // 16, 1 << 16
        ):
            vocabulary, new_ids = _live_vocabulary(old, kept)
        ids_needed = (len(vocabulary) + _new_names(vocabulary, coming)) * 5 // 4
        id_type = np.min_scalar_type(ids_needed)
        spans = Spans(old.packed.data, old.packed.starts.take(kept), old.packed.starts[1:].take(kept))
        items = int(spans.ends.sum() - spans.firsts.sum()) // old.id_type.itemsize
        rows = capacity(len(kept), len(coming), room)
        size = capacity(items, len(coming.items), room, per_basket=items // max(len(kept), 1) + 1)
        fresh = cls(vocabulary, id_type, rows, size * id_type.itemsize)
        if new_ids is None and id_type == old.id_type:
            fresh._rows.add(spans)
            return fresh
        for first in range(0, len(kept), _CHUNK):
            starts, ids = old.unpack(kept[first : first + _CHUNK])
            fresh._add_rows(starts, ids if new_ids is None else new_ids.take(ids))
        return fresh

    def _add_rows(self, starts: Int64s, ids: Int32s) -> Int32s:
        packed = Strings(starts * self._id_type.itemsize, ids.astype(self._id_type).view(np.uint8))
        return self._rows.add(packed.spans)


def capacity(held: int, coming: int, room: float, per_basket: int = 1) -> int:
    """How much to allocate. A small window gets more than its share, so it is seldom rebuilt."""
    spare = min(held, _FREE_BASKETS * per_basket) + 1024 * min(per_basket, 64)
    return max(int(held * room), held + spare, held + coming + coming // 8)


def _new_names(vocabulary: Interner, batch: Baskets) -> int:
    return int(np.count_nonzero(vocabulary.find(batch.dictionary.spans) < 0))


def _live_vocabulary(old: Table, kept: Int32s) -> tuple[Interner, Int32s | None]:
    """The names in the kept rows, and the new id of each old one if any changed. Ids keep their order."""
    live = np.flatnonzero(old.count_items(kept))
    if len(live) == old.item_count:
        return old.vocabulary, None
    names = Strings(*ragged.take(*old.names, live))
    vocabulary = Interner(len(live) * 3 // 2, len(names.data) * 3 // 2)
    new_ids = np.full(old.item_count, -1, np.int32)
    new_ids[live] = vocabulary.add(names.spans)
    return vocabulary, new_ids


@kernel
def _count_items(rows: Rows) -> None:
    starts, items, weights, item_counts = rows
    for row in range(len(weights)):
        for at in range(starts[row], starts[row + 1]):
            item_counts[unsigned(items[unsigned(at)])] += weights[row]
