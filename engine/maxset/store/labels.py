"""Text that entries carry, such as their ids. An entry holds a code, and each text is stored once."""

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int32s, Int64s, ragged
from maxset.columns.interner import Interner, Strings
from maxset.native.intrinsics import unsigned
from maxset.native.jit import kernel
from maxset.store.arrivals import Arrivals
from maxset.store.max_set import capacity

_SORT_COST = 64  # of one code, in texts passed over


class Labels:
    def __init__(self) -> None:
        self._texts = Interner(0, 0)

    @property
    def nbytes(self) -> int:
        return self._texts.nbytes

    @property
    def texts(self) -> Strings:
        return self._texts.strings

    def has_room(self, labels: Baskets) -> bool:
        return self._texts.has_room(labels.name_count, len(labels.dictionary.data))

    def codes(self, labels: Baskets) -> Int32s:
        return self._texts.add(labels.dictionary.spans).take(labels.items)

    def compact(self, codes: Int32s, coming: Baskets | None, room: float) -> None:
        """Keep only the texts of `codes`, and renumber them there in order of first use."""
        old = self.texts
        codes[:], used = ragged.renumber(codes, len(self._texts))
        size = _size(old.starts, used)
        more, more_size = (0, 0) if coming is None else (coming.name_count, len(coming.dictionary.data))
        each = (size + more_size) // max(len(used) + more, 1) + 1
        self._texts = Interner(capacity(len(used), more, room), capacity(size, more_size, room, each))
        self._texts.add_new(old, used)


class Ids(Labels):
    """Finds the live entry of an id. Nothing is done when one leaves: its flag in the arrivals tells."""

    def __init__(self) -> None:
        super().__init__()
        self.latest: Int32s = np.empty(0, np.int32)  # for each code, the last entry that had it, or -1

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.latest.nbytes

    def entries(self, ids: Baskets, arrivals: Arrivals) -> Int32s:
        """The live entry of each id, or -1."""
        entries = self._texts.find(ids.dictionary.spans)
        known = entries >= 0
        latest = self.latest[entries[known]]
        entries[known] = np.where(arrivals.alive[latest], latest, -1)
        return entries.take(ids.items)

    def compact(self, codes: Int32s, coming: Baskets | None, room: float) -> None:
        super().compact(codes, coming, room)
        self.latest = np.arange(self._texts.capacity, dtype=np.int32)  # no two live entries share an id
        self.latest[len(codes) :] = -1


def labels_of(texts: Strings, codes: Int32s) -> Baskets:
    """These codes as a column of text, at a cost that does not follow the number of `texts`."""
    starts = np.arange(len(codes) + 1)
    if _SORT_COST * len(codes) > len(texts.starts):
        return Baskets.of_codes(starts, codes, texts)
    used, items = np.unique(codes, return_inverse=True)
    return Baskets(starts, items.astype(np.int32), Strings(*ragged.take(*texts, used)))


@kernel
def _size(starts: Int64s, chosen: Int32s) -> int:
    size = 0
    for code in chosen:
        size += starts[unsigned(code + 1)] - starts[unsigned(code)]
    return size
