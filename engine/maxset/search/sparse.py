"""Nodes that keep their rows as lists of items, so that a child costs only the rows that hold its item.

A table is one run of cells. A cell has an item's number (its candidate's position, the node's first being
1) above its row's weight, and each row ends with a cell numbered 0. So a table is counted and
filtered in single loops, with no branch at the ends of rows for the processor to guess wrong.
"""

import numpy as np

from maxset.columns.packed import PackedRows, item_at, length_of
from maxset.native.intrinsics import copy, prefetch, signed
from maxset.native.jit import step
from maxset.search.cells import POWER_BITS, choose_digits, format_of, tally_cells
from maxset.search.node import offer, put, report_infrequent
from maxset.search.state import (
    BORDER,
    CELLS,
    MAXIMAL,
    OCCURRENCES,
    Indices,
    Record,
    SparseTable,
    Walk,
    reserve,
)

_CHUNK = 16  # rows are copied this many cells at a time, and tables have as many to spare
_LOOK_AHEAD = 16


@step
def load_rows(walk: Walk, rows: PackedRows, node: Record) -> None:
    """Make the root's table. The rows of a lower power go first."""
    status, renamed, cells = walk.status[0], walk.renamed, walk.cells
    choose_digits(status, rows.weights, node.end - node.first)
    _number_candidates(walk, node, 1)
    end = row_count = 0
    digit_mask = (1 << status.digit_bits) - 1
    for power in range(0, status.weight_bits, status.digit_bits):
        for row in range(len(rows.weights)):
            digit = rows.weights[row] >> power & digit_mask
            if not digit:
                continue
            weight = digit << POWER_BITS | power
            first, length, start = rows.starts[row], length_of(rows, row), end
            if end + length + _CHUNK >= len(cells):
                reserve(status, walk.needs, CELLS, len(cells), end + length + _CHUNK + 1)
                break
            for index in range(length):
                number = signed(renamed[item_at(rows.data, first + index * rows.width, rows.width)])
                cells[np.uint64(end)] = number | weight
                end += int(number > 0)  # Plainly: keep the cell if its item is a candidate.
            cells[end] = weight
            row_count += int(end > start)
            end += int(end > start)
    _number_candidates(walk, node, 0)
    node.row_count, node.cell_count = row_count, end


@step
def find_candidates(walk: Walk, table: SparseTable, parent: Record, node: Record) -> bool:
    """Count the items in the rows of the parent's next child. False if no wanted set is at or below it.

    The rows are left in `walk.cells`, and each candidate's place is its number there.
    """
    status, candidates, tally = walk.status[0], walk.candidates, walk.tally
    if status.mode <= MAXIMAL and _repeats_neighbour(walk, table, parent):
        return False
    reserve(status, walk.needs, CELLS, len(walk.cells), node.cells_used + parent.cell_count + _CHUNK)
    if status.blocked:
        return False
    cells = walk.cells[node.cells_used :]
    place, weight_mask = candidates[parent.next].place, format_of(status).weight_mask
    node.row_count, node.cell_count = table.occurrences[place], _gather(table, place, weight_mask, cells)
    cells = cells[: node.cell_count]
    status.work += 2 * len(cells)
    tally_cells(status, cells, tally)
    if status.mode == BORDER:
        for position in range(parent.next + 1, parent.end):
            report_infrequent(walk, node, candidates[position].id, tally[position - parent.first + 1])

    first, end, is_new = node.first, node.end, True
    for index in range(_take_frequent(walk, cells, parent.end - parent.first)):
        number, count = walk.frequent[index].place, walk.frequent[index].count
        position = parent.first + number - 1
        if position > parent.next:
            end = offer(walk, node, end, candidates[position].id, number, count)
        elif position < parent.next and status.mode <= MAXIMAL:
            first -= 1
            put(candidates, first, candidates[position].id, number, count)
            is_new &= count < node.count
    node.first, node.end = first, end
    return is_new


@step
def _repeats_neighbour(walk: Walk, table: SparseTable, parent: Record) -> bool:
    """Whether the child before has the same rows. Seeing that keeps a huge basket from costing its square."""
    if parent.next == parent.tail:
        return False
    own, other = walk.candidates[parent.next].place, walk.candidates[parent.next - 1].place
    for at in range(table.occurrences[own] + 1):
        if table.occurrences[own + at] != table.occurrences[other + at]:
            return False
    return True


@step
def _gather(table: SparseTable, place: int, weight_mask: int, target: Indices) -> int:
    """Copy the rows listed at `place`, and return how many cells they take."""
    cells, used = table.cells, 0
    ends = table.occurrences[place + 1 : place + 1 + table.occurrences[place]]
    for at in range(len(ends)):
        ahead = signed(ends[min(at + _LOOK_AHEAD, len(ends) - 1)])
        prefetch(cells, ahead)
        prefetch(cells, max(ahead - _CHUNK, 0))
        end = signed(ends[at])
        length = signed(cells[end])
        copy(target, used, cells, end - length, _CHUNK)
        for offset in range(_CHUNK, length, _CHUNK):
            copy(target, used + offset, cells, end - length + offset, _CHUNK)
        target[used + length] = cells[end - 1] & weight_mask
        used += length + 1
    return used


@step
def _take_frequent(walk: Walk, cells: Indices, item_count: int) -> int:
    """Clear the tally, and list in `walk.frequent` what was frequent in it. Returns how many."""
    tally, min_count, listed = walk.tally, walk.status[0].min_count, 0
    shift, _ = format_of(walk.status[0])
    tally[0] = 0
    by_cell = len(cells) < item_count
    for at in range(len(cells) if by_cell else item_count):
        number = signed(cells[at]) >> shift if by_cell else at + 1
        count = tally[number]
        tally[number] = 0
        put(walk.frequent, listed, 0, number, count)
        listed += int(count >= min_count)  # Plainly: keep the entry if it is frequent.
    return listed


@step
def filter_rows(walk: Walk, node: Record) -> None:
    """Cut the gathered rows down to the node's candidates."""
    cells, renamed, kept = walk.cells[node.cells_used :], walk.renamed, 0
    shift, weight_mask = format_of(walk.status[0])
    _number_candidates(walk, node, 1)
    for at in range(node.cell_count):
        cell = signed(cells[at])
        number = signed(renamed[np.uint64(cell >> shift)])
        cells[np.uint64(kept)] = number | cell & weight_mask
        kept += int((number > 0) | (cell <= weight_mask))  # Plainly: keep candidates and row ends.
    _number_candidates(walk, node, 0)
    node.cell_count = kept


@step
def drop_rows_without_tail(walk: Walk, node: Record) -> None:
    """No child has any use for them."""
    cells = walk.cells[node.cells_used :]
    shift, weight_mask = format_of(walk.status[0])
    least_in_tail = (node.tail - node.first + 1) << shift
    start = end = row_count = has_tail = 0
    for at in range(node.cell_count):
        cell = signed(cells[at])
        cells[np.uint64(end)] = cell
        ends_row = int(cell <= weight_mask)
        keeps_row = ends_row & has_tail
        # Plainly: has_tail = False if ends_row else has_tail or the item is in the tail
        has_tail = (has_tail | int(cell >= least_in_tail)) & ~ends_row
        row_count += keeps_row
        start += (end + 1 - start) & -keeps_row  # Plainly: if keeps_row: start = end + 1
        end += 1 + ((start - end - 1) & -ends_row)  # Plainly: end = start if ends_row else end + 1
    node.row_count, node.cell_count = row_count, end


@step
def _number_candidates(walk: Walk, node: Record, keep: int) -> None:
    """Map each candidate's old number to its new one, in place in a cell; with `keep` 0, clear that again."""
    shift, _ = format_of(walk.status[0])
    for position in range(node.first, node.end):
        walk.renamed[walk.candidates[position].place] = keep * (position - node.first + 1) << shift


@step
def index_rows(walk: Walk, node: Record) -> None:
    """Keep the node's table: list where the rows of each tail item end, and put a row's length at its end."""
    cursors, occurrences, cells = walk.tally, walk.occurrences, walk.cells
    place, item_count, excluded = node.occurrences_used, node.end - node.first, node.tail - node.first
    reserve(walk.status[0], walk.needs, OCCURRENCES, len(occurrences), place + node.cell_count + item_count)
    if walk.status[0].blocked:
        return
    start, end = node.cells_used, node.cells_used + node.cell_count
    shift, _ = format_of(walk.status[0])
    for at in range(start, end):
        cursors[np.uint64(signed(cells[np.uint64(at)]) >> shift)] += 1
    for number in range(excluded + 1, item_count + 1):
        walk.candidates[node.first + number - 1].place = place
        occurrences[place] = cursors[number]
        place += cursors[number] + 1
        cursors[number] = place - 1
    node.cells_used, node.occurrences_used = end, place
    for number in range(excluded + 1):
        cursors[number] = place  # a spare cell takes their rows, which saves a branch
    for at in range(end - 1, start - 1, -1):
        number = signed(cells[np.uint64(at)]) >> shift
        end += (at - end) & -int(number == 0)  # Plainly: if number == 0: end = at
        cells[np.uint64(end)] = end - at
        occurrences[np.uint64(cursors[np.uint64(number)])] = end
        cursors[np.uint64(number)] -= int(number > excluded)
    for number in range(item_count + 1):
        cursors[number] = 0
