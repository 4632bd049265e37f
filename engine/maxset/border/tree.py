"""The frequent itemsets and their negative border, as a tree of counts.

A node is an itemset: its parent's, plus one item. It has a cell for each older sibling, about the
union of the two. A cell holds that union's count or, once the union has a node, minus that node.
Single items have their cells in `item_cells`.

Every itemset whose count has reached the tree's floor is a node, so every set that could be the next
to reach it is a cell. A newcomer is the youngest of its siblings, so adding it changes no other node.
"""

from typing import NamedTuple

import numpy as np

from maxset.columns import Int32s, Int64s
from maxset.jit import kernel, step
from maxset.store.memory import copy

# The columns of `nodes`. CELLS and CHILDREN are places in `cells`. After a node's cells come its links:
# the nodes of its subsets that have one item less.
COUNT, ITEM, PARENT, SIZE, SLOT, CELLS, CHILDREN, CHILD_COUNT = range(8)
ROOT = 0
# The entries of `used`. A step is about a nanosecond's work.
NODES_USED, CELLS_USED, STEPS, STEPS_ALLOWED = range(4)

_STEPS_A_CELL = 3
_STEPS_A_VISIT = 20


class Tree(NamedTuple):
    nodes: Int32s
    cells: Int32s
    item_cells: Int32s
    ripe: Int32s  # for each node, whether a cell of it may have reached the floor
    used: Int64s


def new_tree(item_counts: Int64s, most_nodes: int, most_cells: int) -> Tree:
    """The arrays never move. Their unused ends are never touched, so they take no memory."""
    nodes = np.empty((most_nodes, 8), np.int32)
    nodes[ROOT] = 0
    cells, ripe = np.empty(most_cells, np.int32), np.empty(most_nodes, np.int32)
    return Tree(nodes, cells, item_counts.astype(np.int32), ripe, np.array([1, 0, 0, 0]))


@step
def add_node(nodes: Int32s, cells: Int32s, used: Int64s, parent: int, item: int, count: int) -> int:
    """A youngest child, with its cells still to be filled. Returns 0 if the tree is full."""
    node, free = used[NODES_USED], used[CELLS_USED]
    slot, size = nodes[parent, CHILD_COUNT], nodes[parent, SIZE] + 1
    if node == len(nodes) or free + 3 * slot + size + 1 > len(cells):
        return 0
    if slot & (slot - 1) == 0:  # the list of children is full: move it to twice the room
        copy(cells, free, cells, nodes[parent, CHILDREN], slot)
        nodes[parent, CHILDREN] = free
        free += max(2 * slot, 1)
    cells[nodes[parent, CHILDREN] + slot] = node
    nodes[parent, CHILD_COUNT] += 1
    nodes[node, COUNT], nodes[node, ITEM], nodes[node, PARENT] = count, item, parent
    nodes[node, SIZE], nodes[node, SLOT], nodes[node, CELLS] = size, slot, free
    nodes[node, CHILDREN] = nodes[node, CHILD_COUNT] = 0
    used[NODES_USED], used[CELLS_USED] = node + 1, free + slot + size
    used[STEPS] += 50 + slot + size**3  # the cube is for linking it
    return node  # type: ignore[no-any-return]


@kernel
def count_baskets(
    tree: Tree, starts: Int64s, items: Int32s, change: int, floor: int, pause: int, queue: Int32s
) -> int:
    """Add `change` to the count of every node and cell that each basket holds.

    Returns how many baskets were done when the steps reached `pause`.
    """
    nodes, cells, item_cells, ripe, used = tree
    # The nodes inside one basket: siblings together, oldest first, each with where its run starts.
    held, slots, run_starts = queue[0], queue[1], queue[2]
    for basket in range(len(starts) - 1):
        if used[STEPS] >= pause:
            return basket
        end = visited = touched = 0
        for at in range(starts[basket], starts[basket + 1]):
            if item_cells[items[at]] >= 0:
                item_cells[items[at]] += change
            else:
                _insert(held, 0, end, -item_cells[items[at]])
                run_starts[end] = 0
                end += 1
        while visited < end:
            node, run = held[visited], end
            nodes[node, COUNT] += change
            slots[visited], first_cell = nodes[node, SLOT], nodes[node, CELLS]
            for sibling in range(run_starts[visited], visited):
                cell = np.uint32(first_cell + slots[np.uint32(sibling)])
                if cells[cell] < 0:
                    _insert(held, run, end, -cells[cell])
                    run_starts[end] = run
                    end += 1
                else:
                    cells[cell] += change
                    if cells[cell] >= floor:
                        ripe[node] = 1
            touched += visited - run_starts[visited]
            visited += 1
        used[STEPS] += _STEPS_A_VISIT * (end + 1) + _STEPS_A_CELL * touched
    return len(starts) - 1


@step
def _insert(ordered: Int32s, first: int, end: int, node: int) -> None:
    while end > first and ordered[np.uint32(end - 1)] > node:
        ordered[np.uint32(end)] = ordered[np.uint32(end - 1)]
        end -= 1
    ordered[np.uint32(end)] = node


@kernel
def link(tree: Tree, first_node: int, work: Int32s) -> None:
    """Give the nodes from `first_node` on their links. No cell may be at the floor."""
    nodes, cells, item_cells, ripe, used = tree
    for node in range(first_node, used[NODES_USED]):
        ripe[node] = 0
        size = nodes[node, SIZE]
        for left_out in range(size):
            ancestor, remaining = node, 0
            for place in range(size):
                if place != left_out:
                    work[remaining] = -item_cells[nodes[ancestor, ITEM]]
                    remaining += 1
                ancestor = nodes[ancestor, PARENT]
            # Go down through the youngest of these siblings, whose cells lead to the others.
            subset = ROOT
            while remaining:
                youngest = 0
                for place in range(1, remaining):
                    youngest = place if work[place] > work[youngest] else youngest
                subset, remaining = work[youngest], remaining - 1
                work[youngest] = work[remaining]
                for place in range(remaining):
                    work[place] = -cells[nodes[subset, CELLS] + nodes[work[place], SLOT]]
            cells[nodes[node, CELLS] + nodes[node, SLOT] + left_out] = subset
