"""A hash table that stores each distinct byte string once and numbers it."""

import secrets
from typing import NamedTuple, cast

import numpy as np

from maxset.columns import Bytes, Int32s, Int64s
from maxset.native.intrinsics import copy, load_word, prefetch, unsigned
from maxset.native.jit import kernel, lean_kernel, step

_SEED = secrets.randbits(62)  # so that no input can be prepared to collide
MIXER = -0x61C8864680B583EB
_LOW_32 = 0xFFFFFFFF
_BLOCK = 32  # strings hashed ahead of their look-up, while their slots are fetched


class Strings(NamedTuple):
    """String `i` is `data[starts[i]:starts[i + 1]]`."""

    starts: Int64s
    data: Bytes

    @property
    def spans(self) -> Spans:
        return Spans(self.data, self.starts[:-1], self.starts[1:])

    def spans_of(self, chosen: Int32s | Int64s) -> Spans:
        return Spans(self.data, self.starts.take(chosen), self.starts[1:].take(chosen))


class Spans(NamedTuple):
    """String `i` is `data[firsts[i]:ends[i]]`."""

    data: Bytes
    firsts: Int64s
    ends: Int64s


class _Table(NamedTuple):
    starts: Int64s
    data: Bytes
    slots: Int32s  # 0 if free; else the string's number plus one, under spare bits of its hash
    number_mask: int
    seed: int


class Interner:
    """Numbers strings in order of first sight.

    It only appends, and grows into new arrays, so other threads may read what it held earlier.
    """

    def __init__(self, strings: int = 64, size: int = 1024, reuse: Strings | None = None) -> None:
        """`reuse` is the `buffers` of a table that is gone. Its strings may be added again, in order."""
        self._table = _new_table(strings, size, reuse)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._table.starts.nbytes + self._table.data.nbytes + self._table.slots.nbytes

    @property
    def capacity(self) -> int:
        return len(self._table.starts) - 1

    @property
    def buffers(self) -> Strings:
        return Strings(self._table.starts, cast(Bytes, self._table.data.base))

    @property
    def strings(self) -> Strings:
        starts = self._table.starts[: self._count + 1]
        return Strings(starts, self._table.data[: starts[-1]])

    def has_room(self, strings: int, size: int) -> bool:
        starts, data = self._table[:2]
        return self._count + strings < len(starts) and bool(starts[self._count] + size <= len(data))

    def add(self, spans: Spans) -> Int32s:
        """The number of each string, new ones included."""
        spans, numbers = _readable(spans), np.empty(len(spans.firsts), np.int32)
        done, self._count = _look_up(self._table, self._count, spans, 0, numbers, True)
        while done < len(numbers):
            self._grow(int(spans.ends[done] - spans.firsts[done]))
            done, self._count = _look_up(self._table, self._count, spans, done, numbers, True)
        return numbers

    def add_new(self, strings: Strings, chosen: Int32s) -> None:
        """A quicker `add`, for distinct strings that the table lacks and has room for."""
        _append(self._table, self._count, strings, chosen)
        self._count += len(chosen)

    def find(self, spans: Spans) -> Int32s:
        """The number of each string, or -1 for one that was never added."""
        spans, numbers = _readable(spans), np.empty(len(spans.firsts), np.int32)
        _look_up(self._table, 0, spans, 0, numbers, False)
        return numbers

    def _grow(self, next_size: int) -> None:
        held, old = self.strings, self._table
        table = _new_table(max(2 * self._count, len(old.starts)), 2 * (len(held.data) + next_size))
        _append(table, 0, held, np.arange(self._count, dtype=np.int32))
        self._table = table


def _new_table(strings: int, size: int, reuse: Strings | None = None) -> _Table:
    size = max(size, 8) + 8  # so that a word may be read from any byte on
    starts, data = reuse or (np.empty(strings + 1, np.int64), np.empty(size, np.uint8))
    starts.resize(max(strings + 1, len(starts)), refcheck=False)
    data.resize(max(size, len(data)), refcheck=False)
    starts[0] = 0
    # A small table stays in the cache however sparse it is, and a sparse one is quicker.
    slots = np.zeros(len(starts) * 3 // 2 + min(4 * len(starts), 1 << 15), np.int32)
    return _Table(starts, data[:-8], slots, (1 << len(starts).bit_length()) - 1, _SEED)


def _readable(spans: Spans) -> Spans:
    """`_word` needs a whole word of data."""
    return spans if len(spans.data) >= 8 else spans._replace(data=np.resize(spans.data, 8))


@step
def _low_bytes(word: int, count: int) -> int:
    half = 4 * min(count, 8)  # a shift by all 64 bits at once is undefined
    return word & ~(-1 << half << half)  # Plainly: word % 256**count


@step
def _word(data: Bytes, at: int, end: int) -> int:
    """Up to eight bytes of `data[at:end]`, read without passing the end of `data`."""
    inside = min(at, len(data) - 8)
    # Plainly: the integer of data[at:min(end, at + 8)]
    return _low_bytes(load_word(data, inside) >> (8 * (at - inside) & 63), end - at)


@step
def _hash(data: Bytes, first: int, end: int, seed: int) -> int:
    """31 bits."""
    mixed = ((seed + end - first) * MIXER ^ _word(data, first, end)) * MIXER
    while first + 8 < end:
        first += 8
        # Plainly: fold the high half into the low, add a word, and scramble.
        mixed = (mixed ^ ((mixed >> 32) & _LOW_32) ^ _word(data, first, end)) * MIXER
    return (((mixed ^ ((mixed >> 32) & _LOW_32)) * MIXER) >> 33) & (_LOW_32 >> 1)


@step
def _home(hashed: int, slots: Int32s) -> int:
    return (hashed * len(slots)) >> 31  # Plainly: hash / 2**31 * len(slots)


@step
def _tag(hashed: int, number_mask: int) -> int:
    # Plainly: a second hash, in the bits that no number uses.
    return ((hashed * MIXER) >> 33) & (_LOW_32 >> 1) & ~number_mask


@step
def equal(data: Bytes, first: int, end: int, other: Bytes, shift: int) -> bool:
    """Whether `data[first:end]` is also in `other`, `shift` places on. `other` must have a spare word."""
    while _word(data, first, end) == _low_bytes(load_word(other, first + shift), end - first):
        first += 8
        if first >= end:
            return True
    return False


@kernel
def _append(table: _Table, count: int, strings: Strings, chosen: Int32s) -> None:
    starts, stored, slots, number_mask, seed = table
    for index in range(len(chosen)):
        first, end = strings.starts[unsigned(chosen[index])], strings.starts[unsigned(chosen[index] + 1)]
        free = starts[unsigned(count + index)]
        copy(stored, free, strings.data, first, end - first)
        starts[unsigned(count + index + 1)] = free + end - first
    # Each string is placed a block after it is hashed, by when its slot has been fetched.
    hashes = np.empty(_BLOCK, np.int64)
    for number in range(count, count + len(chosen) + _BLOCK):
        turn = unsigned(number) % unsigned(_BLOCK)
        if number >= count + _BLOCK:
            slot = _home(hashes[turn], slots)
            while slots[unsigned(slot)]:
                slot = slot + 1 if slot + 1 < len(slots) else 0
            slots[unsigned(slot)] = _tag(hashes[turn], number_mask) | (number - _BLOCK + 1)
        if number < count + len(chosen):
            hashes[turn] = _hash(stored, starts[unsigned(number)], starts[unsigned(number + 1)], seed)
            prefetch(slots, _home(hashes[turn], slots))


@lean_kernel
def _look_up(
    table: _Table, count: int, spans: Spans, done: int, numbers: Int32s, insert: bool
) -> tuple[int, int]:
    """Number the spans from `done` on, until the table is full. Returns the new `done` and `count`."""
    starts, stored, slots, number_mask, seed = table
    data, firsts, ends = spans
    while done < len(firsts):
        block = range(unsigned(done), unsigned(min(done + _BLOCK, len(firsts))))
        for index in block:
            hashed = _hash(data, firsts[index], ends[index], seed)
            numbers[index] = hashed
            prefetch(slots, _home(hashed, slots))
        for index in block:
            first, end = firsts[index], ends[index]
            slot, tag = _home(numbers[index], slots), _tag(numbers[index], number_mask)
            number = -1
            while slots[unsigned(slot)]:
                entry = slots[unsigned(slot)]
                if entry & ~number_mask == tag:  # Plainly: the tags are equal.
                    other = entry & number_mask
                    shift = starts[unsigned(other - 1)] - first
                    if starts[unsigned(other)] == end + shift and equal(data, first, end, stored, shift):
                        number = other - 1
                        break
                slot = slot + 1 if slot + 1 < len(slots) else 0
            if number < 0 and insert:
                free = starts[unsigned(count)]
                if count + 1 == len(starts) or free + end - first > len(stored):
                    return done, count
                copy(stored, free, data, first, end - first)
                number, count = count, count + 1
                starts[unsigned(count)] = free + end - first
                slots[unsigned(slot)] = tag | count
            numbers[index] = number
            done += 1
    return done, count
