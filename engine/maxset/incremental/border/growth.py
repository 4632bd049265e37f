"""Turns the cells that have reached the floor into nodes: the only work that goes back to the window."""

from typing import NamedTuple

import numpy as np

from maxset.columns import Int32s, Int64s
from maxset.columns.holders import Holders
from maxset.incremental.border.row_index import (
    LISTED,
    REQUIRED,
    Bitmaps,
    RowIndex,
    find_suspects,
    list_holders,
)
from maxset.incremental.border.tree import (
    CELLS,
    CHILD_COUNT,
    CHILDREN,
    COUNT,
    ITEM,
    NODES_USED,
    PARENT,
    ROOT,
    SIZE,
    SLOT,
    STEPS,
    STEPS_ALLOWED,
    Tree,
    add_node,
)
from maxset.native.intrinsics import LANES, bit_count, count_below, lowest_bit, pick, signed, unsigned
from maxset.native.jit import lean_kernel, step
from maxset.store.max_set import Table

DONE, PAUSED, FULL = range(3)
MAX_DEPTH = 32  # no tree has room for the subsets of a larger set
_SPARE_WORDS = 8  # other items draw on these in turn, since writes to one word wait for each other
_MOST_LISTED = REQUIRED - 1


class Scratch(NamedTuple):
    # For each item id, and last for the id of an item that has gone and of a basket's end.
    tallies: Int32s  # zero between steps
    roles: Int64s  # LISTED for the siblings
    siblings: Int32s  # the items of the new node's older siblings
    items: Int32s  # of the new node
    words: Bitmaps
    word_places: Int32s
    rows: Int32s  # that may hold it
    holders: Int32s  # the items of the baskets that do
    weights: Int32s  # of those baskets, if the window has weights
    bitmaps: Bitmaps
    levels: Int64s  # where the bitmaps of each size of node start
    of_items: Holders  # of all the items that are to be nodes, or of none


def new_scratch(table: Table, baskets: int, tree: Tree, of_items: Holders) -> Scratch:
    words, spare = (table.row_count + 63) // 64, 4 * baskets + (1 << 16)
    return Scratch(
        np.zeros(table.item_count + 1, np.int32),
        np.zeros(table.item_count + 1, np.int64),
        np.empty(table.item_count + tree.used[NODES_USED], np.int32),
        np.empty(MAX_DEPTH, np.int32),
        np.empty(words, np.uint64),
        np.empty(words + 1, np.int32),
        np.empty(table.row_count + 1, np.int32),
        np.empty(min(len(table.packed.data) // table.id_type.itemsize + spare, _MOST_LISTED), np.int32),
        np.empty(table.row_count + 1, np.int32),
        np.empty(spare, np.uint64),
        np.empty(MAX_DEPTH + 1, np.int64),
        of_items,
    )


@lean_kernel
def grow(
    tree: Tree, index: RowIndex, scratch: Scratch, items: Int64s, old_nodes: int, floor: int, pause: int
) -> int:
    """Make nodes of `items`, and of the cells at the floor among the first `old_nodes` nodes.

    After PAUSED, the same call goes on where this one stopped.
    """
    nodes, cells, item_cells, _, ripe, used = tree
    for parent in range(old_nodes):
        if parent != ROOT and not ripe[parent]:
            continue
        own, count = cells[nodes[parent, CELLS] :], signed(nodes[parent, SLOT])
        if parent == ROOT:
            own, count = item_cells, len(items)
        place = known = 0
        while True:
            place = place if parent == ROOT else _next_at_floor(own, place, count, floor)
            if place >= count:
                break
            cell = item = items[place] if parent == ROOT else place
            place += 1
            if own[cell] < floor:
                continue
            if used[STEPS] >= pause:
                return PAUSED
            if parent != ROOT:
                item = nodes[cells[nodes[nodes[parent, PARENT], CHILDREN] + cell], ITEM]
            for slot in range(known, nodes[parent, CHILD_COUNT]):
                sibling = nodes[unsigned(cells[nodes[parent, CHILDREN] + slot]), ITEM]
                scratch.siblings[slot] = sibling if sibling >= 0 else len(item_cells)
                scratch.roles[scratch.siblings[slot]] = LISTED
            known = signed(nodes[parent, CHILD_COUNT])
            node = add_node(nodes, cells, used, parent, item, signed(own[cell]))
            own[cell] = -node
            if not node or not _fill(tree, index, scratch, node, floor):
                return FULL
        for slot in range(known):
            scratch.roles[scratch.siblings[slot]] = 0
        ripe[parent] = 0
        used[STEPS] += nodes[parent, SLOT]
    return DONE


@step
def _next_at_floor(cells: Int32s, place: int, end: int, floor: int) -> int:
    """The first such cell from `place` on, or a place from `end` on."""
    while place + LANES <= end and count_below(cells, place, place + LANES, floor) == LANES:
        place += LANES
    while place < end and cells[unsigned(place)] < floor:
        place += 1
    return place


@step
def _fill(tree: Tree, index: RowIndex, scratch: Scratch, node: int, floor: int) -> bool:
    """Count a new node's cells in the baskets that hold it, and build all that is frequent below it."""
    nodes, tallies, siblings = tree.nodes, scratch.tallies, scratch.siblings
    own, count = tree.cells[nodes[node, CELLS] :], signed(nodes[node, SLOT])
    if count == 0:
        return True
    listed, weighed = _list_holders(tree, index, scratch, node)
    if listed < 0:
        return False
    holders, weights = scratch.holders[:listed], scratch.weights[:weighed]
    _tally(holders, weights, tallies)
    tallies[-1] = 0
    for slot in range(count):
        own[slot], tallies[unsigned(siblings[slot])] = tallies[unsigned(siblings[slot])], 0
    slot = _next_at_floor(own, 0, count, floor)
    while slot < count:
        own[slot] = -add_node(nodes, tree.cells, tree.used, node, signed(siblings[slot]), signed(own[slot]))
        if not own[slot]:
            return False
        slot = _next_at_floor(own, slot, count, floor)
    if nodes[node, CHILD_COUNT] < 2:
        return True
    length = ((weighed or nodes[node, COUNT]) + 63) // 64
    return _draw(tree, scratch, node, holders, length) and _descend(
        tree, scratch, node, floor, length, weights
    )


@step
def _tally(holders: Int32s, weights: Int32s, tallies: Int32s) -> None:
    if not len(weights):
        for at in range(len(holders)):
            tallies[unsigned(holders[at])] += 1
        return
    basket = 0
    for at in range(len(holders)):
        tallies[unsigned(holders[at])] += weights[unsigned(basket)]
        basket += holders[at] == len(tallies) - 1


@step
def _weigh(bitmap: Bitmaps, weights: Int32s) -> int:
    total = 0
    for word in range(len(bitmap)):
        bits = bitmap[word]
        while bits:
            total += weights[unsigned(64 * word + lowest_bit(bits))]
            bits &= bits - np.uint64(1)  # Plainly: drop the lowest set bit.
    return total


@step
def _list_holders(tree: Tree, index: RowIndex, scratch: Scratch, node: int) -> tuple[int, int]:
    size, rows, known = tree.nodes[node, SIZE], scratch.rows, scratch.of_items
    items = scratch.items[:size]
    for place in range(size):
        items[place], node = tree.nodes[node, ITEM], tree.nodes[node, PARENT]
        scratch.roles[items[place]] = REQUIRED
    if size == 1 and len(known.rows):
        suspects = known.rows[known.starts[items[0]] : known.starts[items[0] + 1]]
    else:
        suspects = rows[: find_suspects(index.filters, items, scratch.words, scratch.word_places, rows)]
        tree.used[STEPS] += len(scratch.words) * size
    listed, weighed = list_holders(index, suspects, scratch.roles, size, scratch.holders, scratch.weights)
    for item in items:
        scratch.roles[item] = 0
    tree.used[STEPS] += 30 * len(suspects) + 4 * listed
    return listed, weighed


@step
def _draw(tree: Tree, scratch: Scratch, node: int, holders: Int32s, length: int) -> bool:
    """A bitmap of `length` words for each child, over the baskets that hold the node."""
    nodes, cells, firsts, bitmaps = tree.nodes, tree.cells, scratch.tallies, scratch.bitmaps
    children = nodes[node, CHILD_COUNT]
    if _SPARE_WORDS + children * length >= len(bitmaps):
        return False
    for word in range(_SPARE_WORDS + children * length):
        bitmaps[word] = 0
    for slot in range(children):
        firsts[nodes[cells[nodes[node, CHILDREN] + slot], ITEM]] = _SPARE_WORDS + slot * length
    basket = 0
    for at in range(len(holders)):
        item = holders[at]
        first = firsts[unsigned(item)]
        # Plainly: if the item is a child: bitmaps[child][basket] = True
        word = pick(first != 0, first + (basket >> 6), at & _SPARE_WORDS - 1)
        bitmaps[unsigned(word)] |= unsigned(1) << unsigned(basket & 63)
        basket += item == len(firsts) - 1
    for slot in range(children):
        firsts[nodes[cells[nodes[node, CHILDREN] + slot], ITEM]] = 0
    return True


@step
def _descend(tree: Tree, scratch: Scratch, top: int, floor: int, length: int, weights: Int32s) -> bool:
    """Fill the cells of everything below `top`, depth first, by intersecting the bitmaps of siblings."""
    nodes, cells, used = tree.nodes, tree.cells, tree.used
    bitmaps, levels = scratch.bitmaps, scratch.levels
    node = signed(cells[nodes[top, CHILDREN]])
    levels[nodes[node, SIZE]] = _SPARE_WORDS
    while node != top:
        parent, size, slot = nodes[node, PARENT], nodes[node, SIZE], nodes[node, SLOT]
        free = levels[size] + nodes[parent, CHILD_COUNT] * length
        if size + 1 >= MAX_DEPTH or free + slot * length > len(bitmaps) or used[STEPS] > used[STEPS_ALLOWED]:
            return False
        levels[size + 1] = free
        own = bitmaps[levels[size] + slot * length :]
        for older in range(slot):
            other, both, count = bitmaps[levels[size] + older * length :], bitmaps[free:], 0
            for word in range(length):
                both[word] = own[word] & other[word]
                count += bit_count(both[word])
            if len(weights):
                used[STEPS] += count
                count = _weigh(both[:length], weights)
            if count >= floor:
                item = signed(nodes[cells[nodes[parent, CHILDREN] + older], ITEM])
                count = -add_node(nodes, cells, used, node, item, count)
                if not count:
                    return False
                free += length
            cells[nodes[node, CELLS] + older] = count
        used[STEPS] += slot * (5 + length // 2)
        if nodes[node, CHILD_COUNT]:
            node = cells[nodes[node, CHILDREN]]
            continue
        while node != top and nodes[node, SLOT] + 1 == nodes[nodes[node, PARENT], CHILD_COUNT]:
            node = nodes[node, PARENT]
        if node != top:
            node = cells[nodes[nodes[node, PARENT], CHILDREN] + nodes[node, SLOT] + 1]
    return True
