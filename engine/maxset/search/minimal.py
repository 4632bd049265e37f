"""Tells which infrequent sets are minimal, by looking their subsets up among frequent ones."""

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Found, Int32s, Int64s
from maxset.native.jit import kernel, step
from maxset.search.collector import select


class FrequentSets:
    """A hash table of itemsets. A set's hash is the XOR of its items' keys, so a subset's comes cheap."""

    def __init__(self, sets: Found, id_count: int) -> None:
        self._sets = sets
        self._keys = np.random.default_rng().integers(0, 2**62, id_count)
        self._slots = np.full(2 << len(sets.counts).bit_length(), -1)
        if len(sets.counts):
            _insert(np.bitwise_xor.reduceat(self._keys[sets.items], sets.starts[:-1]), self._slots)

    def keep_minimal(self, found: Found) -> Found:
        """Those of `found` whose every subset of one item fewer is empty or in the table."""
        minimal = np.empty(len(found.counts), np.bool_)
        known = self._sets.starts, self._sets.items
        marks = np.full(len(self._keys), -1, np.int32)
        _mark_minimal((found.starts, found.items), known, self._keys, self._slots, marks, minimal)
        return select(found, minimal.nonzero()[0])


@kernel
def _insert(hashes: Int64s, slots: Int64s) -> None:
    for number in range(len(hashes)):
        slot = hashes[number] & (len(slots) - 1)  # Plainly: hash % len(slots), a power of two.
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = number


@kernel
def _mark_minimal(
    sets: tuple[Int64s, Int32s],
    known: tuple[Int64s, Int32s],
    keys: Int64s,
    slots: Int64s,
    marks: Int32s,
    minimal: NDArray[np.bool_],
) -> None:
    starts, items = sets
    for number in range(len(minimal)):
        first, end, whole = starts[number], starts[number + 1], 0
        for at in range(first, end):
            marks[items[at]] = number
            whole ^= keys[items[at]]
        minimal[number] = True
        for at in range(first, end if end - first > 1 else first):
            marks[items[at]] = -1
            slot = (whole ^ keys[items[at]]) & (len(slots) - 1)
            while slots[slot] >= 0 and not _is_marked(known, slots[slot], marks, number, end - first - 1):
                slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] < 0:
                minimal[number] = False
                break
            marks[items[at]] = number


@step
def _is_marked(sets: tuple[Int64s, Int32s], number: int, marks: Int32s, mark: int, size: int) -> bool:
    """Whether a set is exactly the `size` items that bear the mark."""
    starts, items = sets
    same = starts[number + 1] - starts[number] == size
    for at in range(starts[number], starts[number + 1]):
        same &= marks[items[at]] == mark
    return bool(same)
