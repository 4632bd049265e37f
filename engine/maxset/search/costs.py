"""Chooses the form of a node's rows. A choice changes only the time, never the result."""

import numpy as np

from maxset.native.bitsets import BLOCK, WORD_BITS
from maxset.native.intrinsics import HAS_VECTOR_POPCOUNT, bit_count
from maxset.native.jit import step
from maxset.search.state import Record, Walk

KEEP, FOLD, MERGE = range(3)

# Measured, in nanoseconds.
_CELL = 1.0  # a cell in a child of a sparse node
_ROW = 6.0  # a row there
_SPARSE_CHILD = 150.0
_COUNT = 1.5  # counting a bitset
_BLOCK = 1.0 if HAS_VECTOR_POPCOUNT else 3.0  # each block of it
_FOLD_WORD = 0.7  # folding one word of one bitset
_FOLD_ROW = 2.0
_MERGE_WORD = 40.0  # merging one word of all the bitsets
_MERGE_ROW = 5.0
_MERGE_SAVING = 0.4  # the share of rows that merging is expected to save
_FEW_TAIL_ITEMS = 1.5
_BITS_SET = 0.35  # the share of a wide digit's bits


@step
def has_many_rows_without_tail(walk: Walk, node: Record) -> bool:
    return _tail_items_per_row(walk, node) < _FEW_TAIL_ITEMS


@step
def suits_bitsets(walk: Walk, node: Record) -> bool:
    """Whether a node with a table would visit its children sooner with bitsets."""
    rows, tail = node.row_count, node.end - node.tail
    visits = min(node.cell_count - rows, rows * max(_tail_items_per_row(walk, node), 1))
    with_lists = visits * (_ROW + _CELL * node.cell_count / rows) + _SPARSE_CHILD * tail
    slots = rows * max(walk.status[0].digit_bits * _BITS_SET, 1)
    with_bitsets = (node.end - node.first) * (tail + 4) * (_COUNT + _BLOCK * slots / (BLOCK * WORD_BITS))
    return bool(with_bitsets < with_lists)


@step
def choose_narrowing(walk: Walk, node: Record) -> int:
    """Which way of narrowing a dense node's bitsets saves most, after its own cost."""
    width, item_count = node.width, node.end - node.first
    if width <= 2 * BLOCK:
        return KEEP
    per_word = _expected_counts(walk, node) * _BLOCK / BLOCK
    if per_word < item_count * _FOLD_WORD / 4:
        return KEEP
    rows = used = 0
    for word in range(width):
        bits = walk.words[np.uint64(node.bits + word)]
        rows += bit_count(bits)
        used += int(bits != 0)
    rows_wide = rows / WORD_BITS + BLOCK
    folding = per_word * (width - min(used + BLOCK, rows_wide * (1.2 + rows / (4 * used))))
    folding -= used * item_count * _FOLD_WORD + rows * _FOLD_ROW
    merging = per_word * (width - rows_wide * (1 - _MERGE_SAVING)) - used * _MERGE_WORD - rows * _MERGE_ROW
    if item_count <= WORD_BITS and merging > max(folding, 0):
        return MERGE
    return FOLD if folding > 0 else KEEP


@step
def _tail_items_per_row(walk: Walk, node: Record) -> float:
    total = 0
    for position in range(node.tail, node.end):
        total += walk.candidates[position].count
    return float(total / node.count)


@step
def _expected_counts(walk: Walk, node: Record) -> float:
    """How many bitsets will be counted below a node, were its items independent and equally common."""
    tail = node.end - node.tail
    share = walk.candidates[node.tail + tail // 2].count / node.count
    count, nodes, total = node.count * share, 1.0, 0.0
    for depth in range(min(tail, WORD_BITS)):
        nodes *= (tail - depth) / (depth + 1)
        total += nodes * (node.tail - node.first + tail) / (depth + 1.5)
        count *= share
        if count < walk.status[0].min_count:
            break
    return total
