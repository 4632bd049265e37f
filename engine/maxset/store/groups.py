"""Which entries of the arrival order belong to each group."""

from typing import NamedTuple

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Flags, Int32s, Int64s, ragged, spelling
from maxset.columns.interner import Interner, Strings
from maxset.native.jit import kernel, step
from maxset.store.arrivals import Arrivals

_FIRST, _LAST, _SIZE, _CHANGED = range(4)  # the columns of a group's state


class Chains(NamedTuple):
    """A chain may still pass through entries that have left."""

    state: Int32s
    following: Int32s


class Groups:
    """Chains each group's entries together, so that work on a group follows that group's size."""

    def __init__(self) -> None:
        self._names = Interner()
        self._state: Int32s = np.zeros((0, 4), np.int32)
        self._following: Int32s = np.empty(0, np.int32)  # for each entry, the next one of its group
        self._watched = False

    @property
    def nbytes(self) -> int:
        return self._names.nbytes + self._state.nbytes + self._following.nbytes

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self._state[:, _SIZE]))

    @property
    def chains(self) -> Chains:
        return Chains(self._state, self._following)

    @property
    def names(self) -> Strings:
        return self._names.strings

    @property
    def name_bytes(self) -> int:
        return len(self._names.strings.data)

    def named(self, codes: Int32s) -> list[str]:
        return spelling.decode(self._names.strings, np.flatnonzero(np.bincount(codes)))

    def sizes(self) -> dict[str, int]:
        codes = np.flatnonzero(self._state[:, _SIZE])
        return dict(
            zip(spelling.decode(self._names.strings, codes), self._state[codes, _SIZE].tolist(), strict=True)
        )

    def take_changed(self) -> list[str]:
        codes = np.flatnonzero(self._state[:, _CHANGED])
        self._state[codes, _CHANGED] = 0
        self._watched = True
        return spelling.decode(self._names.strings, codes)

    def codes(self, labels: Baskets) -> Int32s:
        codes = self._names.add(labels.dictionary.spans)
        if len(self._names) > len(self._state):
            self._state = np.pad(self._state, ((0, len(self._names)), (0, 0)))
        return codes.take(labels.items)

    def link(self, arrivals: Arrivals, first: int, size: int | None) -> Int32s:
        """Take in the entries from `first` on. Returns those that they push out of groups of `size`."""
        codes = arrivals.columns["groups"][: arrivals.tail]
        pushed_out = np.empty(len(codes) - first, np.int32)
        return pushed_out[: _link(self.chains, arrivals.alive, codes, first, size or len(codes), pushed_out)]

    def note_left(self, codes: Int32s) -> None:
        _note_left(self.chains, codes)

    def entries(self, names: Strings, arrivals: Arrivals) -> tuple[Int64s, Int32s]:
        """How many live entries each of these distinct groups has, and those, each group's oldest first."""
        codes = self._names.find(names.spans)
        known, sizes = codes >= 0, np.zeros(len(codes), np.int64)
        sizes[known] = self._state[codes[known], _SIZE]
        entries = np.empty(sizes.sum(), np.int32)
        _follow(self._state, self._following, arrivals.alive, codes[known], entries)
        return sizes, entries

    def relink(self, arrivals: Arrivals) -> None:
        """Start again on compacted arrivals, and forget the groups that are gone."""
        # An emptied group is remembered until it is reported, but only if someone asks for reports.
        changed = self._state[:, _CHANGED]
        kept = np.flatnonzero(self._state[:, _SIZE] | (changed & self._watched))
        names = Strings(*ragged.take(*self._names.strings, kept))
        self._names = Interner(2 * len(kept), 2 * len(names.data))
        new_codes = np.empty(len(self._state), np.int32)
        new_codes[kept] = self._names.add(names.spans)
        self._state = np.zeros((len(kept), 4), np.int32)
        self._following = np.empty(len(arrivals.alive), np.int32)
        if arrivals.count:
            codes = arrivals.columns["groups"][: arrivals.count]
            if len(kept) < len(changed):
                codes[:] = new_codes[codes]
            self.link(arrivals, 0, None)
        self._state[:, _CHANGED] = changed[kept]


@step
def join(chains: Chains, alive: Flags, code: int, entry: int, size: int) -> int:
    """Put an entry at the end of its group. Returns the one that it pushes out of a full group, or -1."""
    state, following = chains
    if state[code, _SIZE] == 0:
        state[code, _FIRST] = entry
    else:
        following[state[code, _LAST]] = entry
    state[code, _LAST] = entry
    state[code, _CHANGED] = 1
    if state[code, _SIZE] < size:
        state[code, _SIZE] += 1
        return -1
    oldest: int = state[code, _FIRST]
    while not alive[oldest]:
        oldest = following[oldest]
    state[code, _FIRST] = following[oldest]
    return oldest


@step
def leave(chains: Chains, code: int) -> None:
    chains.state[code, _SIZE] -= 1
    chains.state[code, _CHANGED] = 1


@kernel
def _link(chains: Chains, alive: Flags, codes: Int32s, first: int, size: int, pushed_out: Int32s) -> int:
    pushed = 0
    for entry in range(first, len(codes)):
        pushed_out[pushed] = join(chains, alive, codes[entry], entry, size)
        pushed += pushed_out[pushed] >= 0
    return pushed


@kernel
def _note_left(chains: Chains, codes: Int32s) -> None:
    for code in codes:
        leave(chains, code)


@kernel
def _follow(state: Int32s, following: Int32s, alive: Flags, codes: Int32s, entries: Int32s) -> None:
    found = 0
    for code in codes:
        entry, first, end = state[code, _FIRST], found, found + state[code, _SIZE]
        while found < end:
            if alive[entry]:
                entries[found] = entry
                found += 1
            entry = following[entry]
        if end > first:  # link the live ones, so that the dead are not walked again
            state[code, _FIRST], state[code, _LAST] = entries[first], entries[end - 1]
            for at in range(first + 1, end):
                following[entries[at - 1]] = entries[at]
