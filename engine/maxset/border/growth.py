"""Turns the cells that have reached the floor into nodes: the only work that goes back to the window."""

from typing import NamedTuple

import numpy as np

from maxset.border.index import Bitmaps, Index, find_suspects, list_holders
from maxset.border.tree import (
    CELLS,
    CHILD_COUNT,
    CHILDREN,
    COUNT,
    ITEM,
    PARENT,
    ROOT,
    SIZE,
    SLOT,
    STEPS,
    STEPS_ALLOWED,
    Tree,
    add_node,
)
from maxset.columns import Int32s, Int64s
from maxset.jit import kernel, step
from maxset.search.bits import bit_count
from maxset.store.max_set import Table
from maxset.store.memory import signed, unsigned

DONE, PAUSED, FULL = range(3)
MAX_DEPTH = 32  # no tree has room for the subsets of a larger set


class Scratch(NamedTuple):
    tallies: Int32s  # zero for each item id, and last for the id -1 of an item that has gone
    items: Int32s  # of the new node
    words: Bitmaps
    rows: Int32s  # that may hold it
    pairs: Int32s  # (item, basket) in those that do
    bitmaps: Bitmaps
    levels: Int64s  # where the bitmaps of each size of node start


def new_scratch(table: Table, baskets: int) -> Scratch:
    return Scratch(
        np.zeros(table.item_count + 1, np.int32),
        np.empty(MAX_DEPTH, np.int32),
        np.empty((table.row_count + 63) // 64, np.uint64),
        np.empty(table.row_count + 1, np.int32),
        np.empty((len(table.packed.data) // table.id_type.itemsize + 4 * baskets + (1 << 16), 2), np.int32),
        np.empty(4 * baskets + (1 << 16), np.uint64),
        np.empty(MAX_DEPTH + 1, np.int64),
    )


@kernel
def grow(
    tree: Tree, index: Index, scratch: Scratch, items: Int64s, old_nodes: int, floor: int, pause: int
) -> int:
    """Make nodes of `items`, and of the cells at the floor among the first `old_nodes` nodes.

    After PAUSED, the same call goes on where this one stopped.
    """
    nodes, cells, item_cells, _, ripe, used = tree
    for parent in range(old_nodes):
        if parent != ROOT and not ripe[parent]:
            continue
        own = item_cells if parent == ROOT else cells[nodes[parent, CELLS] :]
        for place in range(len(items) if parent == ROOT else nodes[parent, SLOT]):
            cell = items[place] if parent == ROOT else place
            if own[cell] < floor:
                continue
            if used[STEPS] >= pause:
                return PAUSED
            item = cell
            if parent != ROOT:
                item = nodes[cells[nodes[nodes[parent, PARENT], CHILDREN] + cell], ITEM]
            node = add_node(nodes, cells, used, parent, item, signed(own[cell]))
            own[cell] = -node
            if not node or not _fill(tree, index, scratch, node, floor):
                return FULL
        ripe[parent] = 0
        used[STEPS] += nodes[parent, SLOT]
    return DONE


@step
def _fill(tree: Tree, index: Index, scratch: Scratch, node: int, floor: int) -> bool:
    """Count a new node's cells in the baskets that hold it, and build all that is frequent below it."""
    nodes, cells, used, tallies = tree.nodes, tree.cells, tree.used, scratch.tallies
    if nodes[node, SLOT] == 0:
        return True
    listed = _list_holders(tree, index, scratch, node)
    if listed < 0:
        return False
    for pair in range(listed):
        tallies[unsigned(scratch.pairs[pair, 0])] += 1
    siblings, first_cell = nodes[nodes[node, PARENT], CHILDREN], nodes[node, CELLS]
    for slot in range(nodes[node, SLOT]):
        item = signed(nodes[unsigned(cells[unsigned(siblings + slot)]), ITEM])
        count = signed(tallies[item])
        if count >= floor:
            count = -add_node(nodes, cells, used, node, item, count)
            if not count:
                return False
        cells[unsigned(first_cell + slot)] = count
    for pair in range(listed):
        tallies[unsigned(scratch.pairs[pair, 0])] = 0
    if nodes[node, CHILD_COUNT] < 2:
        return True
    return _draw(tree, scratch, node, listed) and _descend(tree, scratch, node, floor)


@step
def _list_holders(tree: Tree, index: Index, scratch: Scratch, node: int) -> int:
    marks, size = scratch.tallies, tree.nodes[node, SIZE]
    items = scratch.items[:size]
    for place in range(size):
        items[place], node = tree.nodes[node, ITEM], tree.nodes[node, PARENT]
        marks[items[place]] = 1
    suspects = scratch.rows[: find_suspects(index.filters, items, scratch.words, scratch.rows)]
    listed = list_holders(index, suspects, marks, size, tree.item_cells, scratch.pairs)
    for item in items:
        marks[item] = 0
    tree.used[STEPS] += len(scratch.words) * size + 30 * len(suspects) + 4 * listed
    return listed


@step
def _draw(tree: Tree, scratch: Scratch, node: int, listed: int) -> bool:
    """A bitmap for each child, over the baskets that hold the node."""
    nodes, cells = tree.nodes, tree.cells
    ends, pairs, bitmaps = scratch.tallies, scratch.pairs, scratch.bitmaps
    children, length = nodes[node, CHILD_COUNT], (nodes[node, COUNT] + 63) // 64
    if children * length > len(bitmaps):
        return False
    for word in range(children * length):
        bitmaps[word] = 0
    for slot in range(children):
        ends[nodes[cells[nodes[node, CHILDREN] + slot], ITEM]] = (slot + 1) * length
    kept = 0
    for pair in range(listed):
        end = ends[unsigned(pairs[pair, 0])]
        pairs[unsigned(kept), 0], pairs[unsigned(kept), 1] = end - length, pairs[pair, 1]
        kept += end > 0
    for pair in range(kept):
        bitmaps[unsigned(pairs[pair, 0] + (pairs[pair, 1] >> 6))] |= unsigned(1) << unsigned(
            pairs[pair, 1] & 63
        )
    for slot in range(children):
        ends[nodes[cells[nodes[node, CHILDREN] + slot], ITEM]] = 0
    return True


@step
def _descend(tree: Tree, scratch: Scratch, top: int, floor: int) -> bool:
    """Fill the cells of everything below `top`, depth first, by intersecting the bitmaps of siblings."""
    nodes, cells, used = tree.nodes, tree.cells, tree.used
    bitmaps, levels = scratch.bitmaps, scratch.levels
    length = (nodes[top, COUNT] + 63) // 64
    node = signed(cells[nodes[top, CHILDREN]])
    levels[nodes[node, SIZE]] = 0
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
