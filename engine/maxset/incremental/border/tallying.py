"""Counts baskets into and out of a tree.

A basket visits each node that it holds, and there touches the cells of the older siblings that it also
holds. Those loops are short and uneven, so a processor would guess wrong at the end of each and wait for
memory inside it. Instead, the visits of a few baskets list their cells, and one long loop touches them.
"""

from typing import NamedTuple

import numpy as np

from maxset.columns import Int32s
from maxset.columns.packed import item_at
from maxset.columns.ragged import rank
from maxset.incremental.border.row_index import RowIndex
from maxset.incremental.border.tree import CELLS, COUNT, SLOT, STEPS, Tree
from maxset.native.intrinsics import copy, pick, prefetch, signed, unsigned
from maxset.native.jit import lean_kernel, step

_BASKETS_AT_ONCE = 8
_CELLS_AT_ONCE = 2048
_STRIDE = 16  # slots are listed this many at a time, and the excess is written over
_STEPS_A_CELL = 3
_STEPS_A_VISIT = 12


class Queue(NamedTuple):
    # For each visit. The visits that one visit leads to form a run of siblings, oldest first.
    held: Int32s  # its node
    slots: Int32s
    first_cells: Int32s
    causes: Int32s  # the visit that led to it, or a negative number for each basket
    # For each cell to touch.
    listed_slots: Int32s
    listed_by: Int32s  # at the first cell of each visit, that visit; elsewhere 0


def new_queue(nodes: int) -> Queue:
    visits = np.empty((4, _BASKETS_AT_ONCE * nodes + _STRIDE), np.int32)
    listed = np.zeros((2, _CELLS_AT_ONCE + nodes + _STRIDE), np.int32)
    return Queue._make([*visits, *listed])


@lean_kernel
def count_baskets(
    tree: Tree, queue: Queue, index: RowIndex, rows: Int32s, changes: Int32s, floor: int, pause: int
) -> int:
    """Add each row's change to the count of every node and cell that it holds.

    Returns how many baskets were done when the steps reached `pause`.
    """
    nodes, used = tree.nodes, tree.used
    held, slots, first_cells, causes, listed_slots, listed_by = queue
    done = 0
    while done < len(rows) and used[STEPS] < pause:
        end = visit = run = counted = cause = 0
        change = signed(changes[done])
        for _ in range(min(_BASKETS_AT_ONCE, len(rows) - done)):
            if changes[done] != change:
                break
            prefetch(index.data, index.starts[unsigned(rows[min(done + _BASKETS_AT_ONCE, len(rows) - 1)])])
            done += 1
            end = _visit_items(tree.item_cells, queue, index, rows[done - 1], change, end)
        while visit < end:
            for at in range(unsigned(counted), unsigned(end)):
                node = unsigned(held[at])
                nodes[node, COUNT] += change
                slots[at], first_cells[at] = nodes[node, SLOT], nodes[node, CELLS]
            counted, listed = end, 0
            while visit < end and listed < _CELLS_AT_ONCE:
                run = pick(causes[unsigned(visit)] != cause, visit, run)
                cause = causes[unsigned(visit)]
                listed_by[unsigned(listed)] = visit
                copy(listed_slots, listed, slots, run, _STRIDE)
                if visit - run > _STRIDE:
                    copy(listed_slots, listed, slots, run, visit - run)
                listed += visit - run
                visit += 1
            listed_by[listed] = 0
            end = _touch_cells(tree, queue, listed, change, floor, end)
            used[STEPS] += _STEPS_A_CELL * listed
        used[STEPS] += _STEPS_A_VISIT * (end + _BASKETS_AT_ONCE)
    return done


@step
def _visit_items(item_cells: Int32s, queue: Queue, index: RowIndex, row: int, change: int, end: int) -> int:
    """Touch the cells of single items, and queue the nodes among them. Returns the queue's new end."""
    unsorted, count = queue.listed_slots, 0
    at, row_end = index.starts[row], index.starts[row + 1]
    while at < row_end:
        item = item_at(index.data, at, index.width)
        value = item_cells[item]
        item_cells[item] = value + pick(value < 0, 0, change)  # Plainly: if value >= 0: value += change
        unsorted[unsigned(count)] = -value
        count += value < 0
        at += index.width
    for at in range(count):
        older = rank(unsorted, 0, count, unsorted[at])
        queue.held[unsigned(end + older)], queue.causes[unsigned(end + at)] = unsorted[at], -1 - end
    return end + count


@step
def _touch_cells(tree: Tree, queue: Queue, listed: int, change: int, floor: int, end: int) -> int:
    """Touch the listed cells, and queue the nodes among them. Returns the queue's new end."""
    cells, (held, _, first_cells, causes, listed_slots, listed_by) = tree.cells, queue
    visit, first_new = 0, end
    for at in range(listed):
        visit = pick(listed_by[at] != 0, listed_by[at], visit)
        listed_by[at] = visit
        listed_slots[at] += first_cells[unsigned(visit)]
        prefetch(cells, listed_slots[at])
    for at in range(listed):
        cell, visit, listed_by[at] = unsigned(listed_slots[at]), listed_by[at], 0
        value = cells[cell]
        cells[cell] = value + pick(value < 0, 0, change)  # Plainly: if value >= 0: value += change
        if value + change >= floor:
            tree.ripe[held[visit]] = 1
        held[unsigned(end)], causes[unsigned(end)] = -value, visit
        end += value < 0
    # Children come in the order of their cells, which is their order of age for all but latecomers.
    for at in range(first_new, end):
        node, cause, place = held[unsigned(at)], causes[unsigned(at)], at
        # Plainly: while the one before has the same cause and a younger node.
        while pick(causes[unsigned(place - 1)] == cause, held[unsigned(place - 1)], 0) > node:
            held[place - 1], held[place] = node, held[place - 1]
            place -= 1
    return end
