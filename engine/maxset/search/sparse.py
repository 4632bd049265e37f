"""Nodes that keep their rows as lists of items, so that a child costs only the rows that hold its item."""

import numpy as np

from maxset.jit import step
from maxset.search.bits import prefetch
from maxset.search.node import offer, put, report_infrequent
from maxset.search.state import (
    BORDER,
    ITEMS,
    MAXIMAL,
    OCCURRENCES,
    STARTS,
    WEIGHTS,
    Indices,
    Record,
    Table,
    Walk,
    reserve,
)

_LOOK_AHEAD = 6


@step
def find_candidates(walk: Walk, table: Table, parent: Record, node: Record) -> bool:
    """Count the items in the rows of the parent's next child. False if no wanted set is at or below it.

    Until `project` has run, a candidate's place is its number in the parent's table.
    """
    status, candidates, tally = walk.status[0], walk.candidates, walk.tally
    if status.mode <= MAXIMAL and _repeats_neighbour(walk, table, parent):
        return False
    touched = _count_items(walk, table, candidates[parent.next].place, parent.end - parent.first)
    if status.mode == BORDER:
        for position in range(parent.next + 1, parent.end):
            report_infrequent(walk, node, candidates[position].id, tally[position - parent.first])

    first, end, is_new = node.first, node.end, True
    for number in walk.touched[:touched]:
        count, position = tally[number], parent.first + number
        tally[number] = 0
        if count < status.min_count:
            continue
        if position > parent.next:
            end = offer(walk, node, end, candidates[position].id, number, count)
        elif position < parent.next and status.mode <= MAXIMAL:
            first -= 1
            put(candidates, first, candidates[position].id, number, count)
            is_new &= count < node.count
    node.first, node.end = first, end
    return is_new


@step
def _repeats_neighbour(walk: Walk, table: Table, parent: Record) -> bool:
    """Whether the child before has the same rows. Seeing that keeps a huge basket from costing its square."""
    if parent.next == parent.tail:
        return False
    own, other = walk.candidates[parent.next].place, walk.candidates[parent.next - 1].place
    for at in range(table.occurrences[own] + 1):
        if table.occurrences[own + at] != table.occurrences[other + at]:
            return False
    return True


@step
def _count_items(walk: Walk, table: Table, place: int, item_count: int) -> int:
    """Tally the rows listed at `place`. Returns how many items it put in `touched`; the rest tally 0."""
    tally, touched = walk.tally, walk.touched
    rows = table.occurrences[place + 1 : place + 1 + table.occurrences[place]]
    few_rows = 2 * len(rows) < item_count  # then noting each item met beats reading the whole tally
    noted = entries = 0
    for at in range(len(rows)):
        _fetch_ahead(table, rows, at)
        row = rows[at]
        weight, items = table.weights[row], table.items[table.starts[row] : table.starts[row + 1]]
        entries += len(items)
        if few_rows:
            for index in range(len(items)):
                item = items[index]
                touched[noted] = item
                noted += int(tally[item] == 0)
                tally[item] += weight
        else:
            for index in range(len(items)):
                tally[items[index]] += weight
    if not few_rows:
        for number in range(item_count):
            touched[noted] = number
            noted += int(tally[number] != 0)
    walk.status[0].work += 2 * entries + 10 * len(rows)
    walk.needs[ITEMS] = entries
    return noted


@step
def _fetch_ahead(table: Table, rows: Indices, at: int) -> None:
    if at + 2 * _LOOK_AHEAD < len(rows):
        far, near = rows[at + 2 * _LOOK_AHEAD], rows[at + _LOOK_AHEAD]
        prefetch(table.starts, far)
        prefetch(table.weights, far)
        prefetch(table.items, table.starts[near])
        prefetch(table.items, table.starts[near + 1] - 1)


@step
def project(walk: Walk, table: Table, place: int, node: Record) -> None:
    """Give the node the rows listed at `place` that have an item of its tail, cut down to its candidates."""
    status, renamed = walk.status[0], walk.renamed
    rows = table.occurrences[place + 1 : place + 1 + table.occurrences[place]]
    row_count = node.rows_used
    end = walk.starts[row_count]
    reserve(status, walk.needs, STARTS, len(walk.starts), row_count + len(rows) + 1)
    reserve(status, walk.needs, WEIGHTS, len(walk.weights), row_count + len(rows))
    reserve(status, walk.needs, ITEMS, len(walk.items), end + walk.needs[ITEMS] + 1)
    if status.blocked:
        return

    for position in range(node.first, node.end):
        renamed[walk.candidates[position].place] = position - node.first + 1
    last_excluded = node.tail - node.first
    for at in range(len(rows)):
        _fetch_ahead(table, rows, at)
        row = rows[at]
        items, target = table.items[table.starts[row] : table.starts[row + 1]], walk.items[end:]
        kept = highest = 0
        for index in range(len(items)):
            number = np.int64(renamed[items[index]])
            target[np.uint64(kept)] = np.uint32(number - 1)
            kept += int(number > 0)
            highest = max(highest, number)
        useful = int(highest > last_excluded)
        end += kept * useful
        walk.weights[row_count] = table.weights[row]
        row_count += useful
        walk.starts[row_count] = end
    for position in range(node.first, node.end):
        renamed[walk.candidates[position].place] = 0
    node.rows_used = row_count


@step
def index_rows(walk: Walk, node: Record, first_row: int) -> None:
    """List the rows that hold each item of the tail."""
    status, cursors, occurrences = walk.status[0], walk.tally, walk.occurrences
    items = walk.items[walk.starts[first_row] : walk.starts[node.rows_used]]
    place, item_count, excluded = node.occurrences_used, node.end - node.first, node.tail - node.first
    reserve(status, walk.needs, OCCURRENCES, len(occurrences), place + len(items) + item_count + 1)
    if status.blocked:
        return

    for index in range(len(items)):
        cursors[items[index]] += 1
    for number in range(excluded, item_count):
        walk.candidates[node.first + number].place = place
        length = cursors[number]
        occurrences[place], cursors[number] = length, place + 1
        place += length + 1
    node.occurrences_used = place
    for number in range(excluded):
        cursors[number] = place  # a spare cell takes their rows, which saves a branch
    for row in range(first_row, node.rows_used):
        items = walk.items[walk.starts[row] : walk.starts[row + 1]]
        for index in range(len(items)):
            item = items[index]
            occurrences[np.uint64(cursors[item])] = row
            cursors[item] += int(item >= excluded)
    for number in range(item_count):
        cursors[number] = 0
