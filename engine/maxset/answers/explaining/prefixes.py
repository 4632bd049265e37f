"""Baskets as a tree of their prefixes, so that a search can treat those that begin alike as one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.answers.explaining.population import Population
from maxset.columns import Flags, Int32s, Int64s, ragged
from maxset.native.intrinsics import unsigned
from maxset.native.jit import lean_kernel

_ROWS_AT_ONCE = 1 << 15


class Prefixes(NamedTuple):
    """Node 0 is the empty prefix. Codes ascend from it, so the commonest items are shared."""

    codes: Int32s
    parents: Int32s


def prefixes_of(
    population: Population, entries: Int64s, is_allowed: Flags
) -> tuple[Prefixes, Int64s, Int32s]:
    """The tree, the entries in an order that keeps those below any node together, and the node of each."""
    table, rows = population.table, population.rows(entries)
    code_of = population.codes(np.arange(table.item_count, dtype=np.int32))
    code_of[(code_of >= population.common) | ~np.append(is_allowed, False)[code_of]] = -1
    keys, room, longest = np.empty(len(rows), np.uint64), 1, 0
    for some, starts, codes in _coded(population, rows, code_of):
        _sort_keys(starts, codes, keys[some])
        room, longest = room + len(codes), max(longest, int(ragged.lengths_of(starts).max()))
    order, same = np.argsort(keys), np.arange(population.common, dtype=np.int32)
    tree, used = Prefixes(np.empty(room, np.int32), np.empty(room, np.int32)), 1
    leaves, path = np.empty(len(rows), np.int32), np.zeros(longest + 1, np.int32)
    for some, starts, codes in _coded(population, rows.take(order), code_of):
        used = _insert(starts, ragged.map_sorted(starts, codes, same), tree, used, path, leaves[some])
    return Prefixes(tree.codes[:used], tree.parents[:used]), entries.take(order), leaves


def _coded(population: Population, rows: Int32s, code_of: Int32s) -> Iterator[tuple[slice, Int64s, Int32s]]:
    """Some of the rows at a time, as lists of codes."""
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        population.budget.check()
        some = slice(first, first + _ROWS_AT_ONCE)
        starts, ids = population.table.unpack(rows[some])
        yield some, *ragged.drop_repeats(starts, code_of.take(ids), population.common)


@lean_kernel
def _sort_keys(starts: Int64s, codes: Int32s, keys: NDArray[np.uint64]) -> None:
    """Which of the 64 commonest items each basket has. The order only decides how much is shared."""
    for basket in range(len(keys)):
        key = np.uint64(0)
        for at in range(unsigned(starts[basket]), unsigned(starts[basket + 1])):
            if codes[at] < 64:
                key |= np.uint64(1) << np.uint64(63 - codes[at])  # Plainly: key += 2 ** (63 - code)
        keys[basket] = key


@lean_kernel
def _insert(starts: Int64s, codes: Int32s, tree: Prefixes, used: int, path: Int32s, leaves: Int32s) -> int:
    """Each basket shares the nodes that it can with the one before. Returns the number in use."""
    length = 0
    for place in range(len(leaves)):
        first, size = starts[place], starts[place + 1] - starts[place]
        shared = 0
        while shared < min(size, length) and tree.codes[path[shared + 1]] == codes[first + shared]:
            shared += 1
        for depth in range(shared, size):
            tree.codes[used], tree.parents[used], path[depth + 1] = codes[first + depth], path[depth], used
            used += 1
        leaves[place], length = path[size], size
    return used
