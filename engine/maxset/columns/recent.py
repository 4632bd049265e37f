"""Numbers strings that repeat a lot, as items do, by remembering the short ones that came lately."""

import numpy as np

from maxset.columns import Int32s, Int64s
from maxset.columns.interner import MIXER, Interner, Spans, Strings
from maxset.native.intrinsics import load_word, pick, unsigned
from maxset.native.jit import lean_kernel, step

_KEY_BYTES = 16  # a string of up to 15 bytes, and its length
_SLOT_BITS = 14
_FIRST_RUN, _LONGEST_RUN = 4096, 1 << 16  # strings looked up before the misses among them are remembered
_LOW, _HIGH, _NUMBER = range(3)
_MASKS = (np.tri(_KEY_BYTES + 1, _KEY_BYTES, -1, np.uint8) * np.uint8(255)).view(np.int64)  # by length


class ItemCoder:
    """Gives the numbers that an `Interner` would, in about half the time."""

    def __init__(self, strings: int, size: int) -> None:
        self._interner = Interner(strings, size)
        self._recent: Int64s | None = None
        self._run = _FIRST_RUN
        self._unaided = 4 * _FIRST_RUN  # strings to go before it is worth remembering any

    @property
    def strings(self) -> Strings:
        return self._interner.strings

    def add(self, spans: Spans) -> Int32s:
        data, firsts, ends = spans
        if len(firsts) <= self._unaided or len(data) < _KEY_BYTES:
            self._unaided -= len(firsts)
            return self._interner.add(spans)
        numbers, done = np.empty(len(firsts), np.int32), 0
        while done < len(firsts):
            run = slice(done, done + self._run)
            self._add_run(Spans(data, firsts[run], ends[run]), numbers[run])
            done, self._run = run.stop, min(4 * self._run, _LONGEST_RUN)
        return numbers

    def _add_run(self, spans: Spans, numbers: Int32s) -> None:
        is_warm = self._recent is not None
        if self._recent is None:
            self._recent = np.full((1 << _SLOT_BITS, 3), -1, np.int64)
        _recall(self._recent, spans, numbers)
        places = (numbers < 0).nonzero()[0]
        missed = Spans(spans.data, spans.firsts.take(places), spans.ends.take(places))
        numbers[places] = found = self._interner.add(missed)
        _remember(self._recent, missed, found)
        self._unaided = 16 * _LONGEST_RUN if is_warm and 2 * len(places) > len(numbers) else 0


@step
def _key(spans: Spans, index: int) -> tuple[int, int, int, bool]:
    """The two words of a string, its slot, and whether those words tell it from all others."""
    first = spans.firsts[index]
    length, at = min(spans.ends[index] - first, _KEY_BYTES), min(first, len(spans.data) - _KEY_BYTES)
    low = load_word(spans.data, at) & _MASKS[unsigned(length), 0]
    high = load_word(spans.data, at + 8) & _MASKS[unsigned(length), 1] | length << 56
    slot = (low ^ high * MIXER) * MIXER >> 64 - _SLOT_BITS & (1 << _SLOT_BITS) - 1  # Plainly: a hash
    return low, high, slot, (length < _KEY_BYTES) & (at == first)


@lean_kernel
def _recall(recent: Int64s, spans: Spans, numbers: Int32s) -> None:
    """The number of each string that is remembered, and -1 for the others."""
    for index in range(len(numbers)):
        low, high, slot, fits = _key(spans, index)
        is_known = fits & (recent[unsigned(slot), _LOW] == low) & (recent[unsigned(slot), _HIGH] == high)
        numbers[index] = pick(is_known, recent[unsigned(slot), _NUMBER], -1)


@lean_kernel
def _remember(recent: Int64s, spans: Spans, numbers: Int32s) -> None:
    for index in range(len(numbers)):
        low, high, slot, fits = _key(spans, index)
        if fits:
            recent[slot, _LOW], recent[slot, _HIGH], recent[slot, _NUMBER] = low, high, numbers[index]
