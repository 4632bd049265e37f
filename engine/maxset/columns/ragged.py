"""Lists of uneven length in two arrays: list `i` is `values[starts[i]:starts[i + 1]]`."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int32s, Int64s
from maxset.native.intrinsics import LANES, copy, count_below, prefetch, unsigned
from maxset.native.jit import kernel, step

Indices = NDArray[np.integer[Any]]

_LOOK_AHEAD = 8
_SHORT_LIST = 48  # up to here, comparing every pair without a branch beats a real sort


def starts_of(lengths: Indices) -> Int64s:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def lengths_of(starts: Int64s) -> Int64s:
    return starts[1:] - starts[:-1]


def spread(firsts: Int64s, lengths: Int64s) -> tuple[Int64s, Int64s]:
    """Ranges of numbers laid end to end: their starts, and the numbers."""
    starts = starts_of(lengths)
    return starts, np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(lengths)


def owners(starts: Int64s, spots: Indices) -> Int64s:
    """The list that each of these places among the values belongs to."""
    return starts.searchsorted(spots, side="right") - 1


def sums(starts: Int64s, values: NDArray[Any]) -> Int64s:
    return lengths_of(starts_of(values).take(starts))


def sums_of_mapped(starts: Int64s, codes: Int32s, mapping: Int64s) -> Int64s:
    """`sums(starts, mapping[codes])`, without its two arrays as long as the codes."""
    totals = np.zeros(len(starts) - 1, np.int64)
    _add_mapped(starts, codes, mapping, totals)
    return totals


def with_spare_word[Value: np.generic](length: int, dtype: np.dtype[Value]) -> NDArray[Value]:
    """An empty array from any byte of which a kernel may read eight."""
    return np.empty(length + 8, dtype)[:length]


def take[Value: np.generic](
    starts: Int64s, values: NDArray[Value], chosen: Indices
) -> tuple[Int64s, NDArray[Value]]:
    """The chosen lists, in the order given."""
    firsts = starts.take(chosen)
    taken_starts = starts_of(starts[1:].take(chosen) - firsts)
    taken = with_spare_word(taken_starts[-1], values.dtype)
    _copy_lists(values.view(np.uint8), firsts, taken.view(np.uint8), taken_starts, values.itemsize)
    return taken_starts, taken


def join_starts(parts: Sequence[Int64s]) -> Int64s:
    """The starts of several runs of lists laid end to end."""
    return starts_of(np.concatenate([lengths_of(starts) for starts in parts]))


def split(starts: Int64s, values: list[Any]) -> list[list[Any]]:
    bounds = starts.tolist()
    return list(map(values.__getitem__, map(slice, bounds, bounds[1:], strict=False)))


def tuples[Value](starts: Int64s, values: Iterator[Value]) -> Iterator[tuple[Value, ...]]:
    """Like `split`, with no step of Python for a list. None may be empty."""
    lengths = lengths_of(starts).tolist()
    cutters = {length: batched(values, length, strict=False) for length in set(lengths)}
    return map(next, map(cutters.__getitem__, lengths))


def drop_repeats(starts: Int64s, codes: Int32s, code_count: int) -> tuple[Int64s, Int32s]:
    """Keep the first of each code in each list, and no negative code. Overwrites its arguments."""
    _drop_repeats(starts, codes, np.zeros(code_count, np.int64))
    return starts, codes[: starts[-1]]


def renumber(codes: Int32s, code_count: int) -> tuple[Int32s, Int32s]:
    """Number the codes in use from 0. Returns the new codes, and the old code of each."""
    renumbered, used = np.empty_like(codes), np.empty(min(len(codes), code_count), np.int32)
    return renumbered, used[: _renumber(codes, np.zeros(code_count, np.int32), renumbered, used)]


def map_sorted(starts: Int64s, codes: Int32s, mapping: Int32s) -> Int32s:
    """`mapping[codes]` with each list in ascending order. The values of a list must be distinct."""
    unsorted, mapped = np.empty(len(codes) + LANES, np.int32), np.empty(len(codes), np.int32)
    if _map_sorted(starts, codes, mapping, unsorted, mapped):
        for index in np.flatnonzero(lengths_of(starts) > _SHORT_LIST).tolist():
            long = slice(starts[index], starts[index + 1])
            mapped[long] = np.sort(unsorted[long])
    return mapped


@step
def rank(numbers: Int32s, first: int, end: int, number: int) -> int:
    """How many of `numbers[first:end]` are below `number`. The array must go on for LANES beyond `end`."""
    below = count_below(numbers, first, end, number)
    while first + LANES < end:
        first += LANES
        below += count_below(numbers, first, end, number)
    return below


@kernel
def _copy_lists(
    source: NDArray[np.uint8], firsts: Int64s, target: NDArray[np.uint8], starts: Int64s, width: int
) -> None:
    for index in range(len(firsts)):
        if index + _LOOK_AHEAD < len(firsts):
            prefetch(source, firsts[index + _LOOK_AHEAD] * width)
        size = (starts[index + 1] - starts[index]) * width
        copy(target, starts[index] * width, source, firsts[index] * width, size)


@kernel
def _add_mapped(starts: Int64s, codes: Int32s, mapping: Int64s, totals: Int64s) -> None:
    for index in range(len(totals)):
        for at in range(unsigned(starts[index]), unsigned(starts[index + 1])):
            totals[index] += mapping[unsigned(codes[at])]


@kernel
def _drop_repeats(starts: Int64s, codes: Int32s, last_seen_in: Int64s) -> None:
    kept = first = 0
    for following in range(1, len(starts)):
        for at in range(unsigned(first), unsigned(starts[following])):
            code = codes[at]
            if code >= 0 and last_seen_in[unsigned(code)] != following:
                last_seen_in[unsigned(code)] = following
                codes[unsigned(kept)] = code
                kept += 1
        first = starts[following]
        starts[following] = kept


@kernel
def _renumber(codes: Int32s, numbers: Int32s, renumbered: Int32s, used: Int32s) -> int:
    count = 0
    for at in range(len(codes)):
        code = unsigned(codes[at])
        if numbers[code] == 0:
            used[count] = code
            count += 1
            numbers[code] = count
        renumbered[at] = numbers[code] - 1
    return count


@kernel
def _map_sorted(starts: Int64s, codes: Int32s, mapping: Int32s, unsorted: Int32s, mapped: Int32s) -> bool:
    """Returns whether any list was too long to sort here."""
    for at in range(len(codes)):
        unsorted[at] = mapping[unsigned(codes[at])]
    any_long = False
    for index in range(len(starts) - 1):
        first, end = starts[index], starts[index + 1]
        if end - first > _SHORT_LIST:
            any_long = True
            continue
        for at in range(unsigned(first), unsigned(end)):
            mapped[unsigned(first + rank(unsorted, first, end, unsorted[at]))] = unsorted[at]
    return any_long
