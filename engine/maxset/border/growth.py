"""Turns the cells that have reached the floor into nodes: the only work that goes back to the window."""

from typing import NamedTuple

import numpy as np

from maxset.border.index import Bitmaps, Index, find_holders, item_at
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
from maxset.counting import bit_count
from maxset.jit import kernel, step
from maxset.store.memory import unsigned

DONE, PAUSED, FULL = range(3)
MAX_DEPTH = 32  # no tree has room for the subsets of a larger set


class Scratch(NamedTuple):
    tallies: Int32s  # zero for each item id, and last for the id -1 of an item that has gone
    items: Int32s
    words: Bitmaps
    holders: Int32s
    bitmaps: Bitmaps
    levels: Int64s


def new_scratch(item_count: int, row_count: int, baskets: int) -> Scratch:
    return Scratch(
        np.zeros(item_count + 1, np.int32),
        np.empty(MAX_DEPTH, np.int32),
        np.empty((row_count + 63) // 64, np.uint64),
        np.empty(row_count + 1, np.int32),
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
            node = add_node(nodes, cells, used, parent, item, np.int64(own[cell]))
            own[cell] = -node
            if not node or not _fill(tree, index, scratch, node, floor):
                return FULL
        ripe[parent] = 0
        used[STEPS] += nodes[parent, SLOT]
    return DONE


@step
def _fill(tree: Tree, index: Index, scratch: Scratch, node: int, floor: int) -> bool:
    """Count a new node's cells in the baskets that hold it, and build all that is frequent below it."""
    nodes, cells, used = tree.nodes, tree.cells, tree.used
    starts, data, shift, weights, _ = index
    tallies, items, words, holders, bitmaps, _ = scratch
    if nodes[node, SLOT] == 0:
        return True
    ancestor = node
    for place in range(nodes[node, SIZE]):
        items[place], ancestor = nodes[ancestor, ITEM], nodes[ancestor, PARENT]
    found, steps = find_holders(index, items[: nodes[node, SIZE]], tallies, words, holders)
    for row in holders[:found]:
        weight = weights[row]
        for at in range(starts[row] >> shift, starts[row + 1] >> shift):
            tallies[item_at(data, at, shift)] += weight
        steps += 10 + 2 * ((starts[row + 1] - starts[row]) >> shift)
    used[STEPS] += steps
    siblings, first_cell = nodes[nodes[node, PARENT], CHILDREN], nodes[node, CELLS]
    for slot in range(nodes[node, SLOT]):
        item = np.int64(nodes[cells[siblings + slot], ITEM])
        cells[first_cell + slot] = tallies[item]
        if tallies[item] >= floor:
            cells[first_cell + slot] = -add_node(nodes, cells, used, node, item, np.int64(tallies[item]))
            if not cells[first_cell + slot]:
                return False
    _clear(index, holders[:found], tallies)
    children, length = nodes[node, CHILD_COUNT], (nodes[node, COUNT] + 63) // 64
    if children < 2:
        return True
    if (children + 1) * length > len(bitmaps):
        return False
    _draw(tree, index, scratch, node, found)
    return _descend(tree, scratch, node, floor)


@step
def _clear(index: Index, rows: Int32s, tallies: Int32s) -> None:
    starts, data, shift, _, _ = index
    if len(tallies) < 256 * len(rows):
        for item in range(len(tallies)):
            tallies[item] = 0
        return
    for row in rows:
        for at in range(starts[row] >> shift, starts[row + 1] >> shift):
            tallies[item_at(data, at, shift)] = 0


@step
def _draw(tree: Tree, index: Index, scratch: Scratch, node: int, found: int) -> None:
    """A bitmap for each child, over the baskets that hold the node, after a spare one for other items."""
    nodes, cells, used = tree.nodes, tree.cells, tree.used
    starts, data, shift, weights, _ = index
    offsets, _, _, holders, bitmaps, _ = scratch
    children, length = nodes[node, CHILD_COUNT], (nodes[node, COUNT] + 63) // 64
    for word in range((children + 1) * length):
        bitmaps[word] = 0
    for slot in range(children):
        offsets[nodes[cells[nodes[node, CHILDREN] + slot], ITEM]] = (slot + 1) * length
    basket = 0
    for row in holders[:found]:
        for _copy in range(weights[row]):
            bit = np.uint64(1) << np.uint64(basket & 63)
            for at in range(starts[row] >> shift, starts[row + 1] >> shift):
                bitmaps[unsigned(offsets[item_at(data, at, shift)] + (basket >> 6))] |= bit
            basket += 1
        used[STEPS] += weights[row] * (10 + ((starts[row + 1] - starts[row]) >> shift))
    for slot in range(children):
        offsets[nodes[cells[nodes[node, CHILDREN] + slot], ITEM]] = 0


@step
def _descend(tree: Tree, scratch: Scratch, top: int, floor: int) -> bool:
    """Fill the cells of everything below `top`, depth first, by intersecting the bitmaps of siblings."""
    nodes, cells, used = tree.nodes, tree.cells, tree.used
    bitmaps, levels = scratch.bitmaps, scratch.levels  # levels: where the bitmaps of each size start
    length = (nodes[top, COUNT] + 63) // 64
    node = np.int64(cells[nodes[top, CHILDREN]])
    levels[nodes[node, SIZE]] = length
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
                item = np.int64(nodes[cells[nodes[parent, CHILDREN] + older], ITEM])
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
