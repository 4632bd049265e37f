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
from maxset.native.intrinsics import copy
from maxset.native.jit import kernel, step

# The columns of `nodes`. CELLS and CHILDREN are places in `cells`, and LINKS is a place in `links`.
COUNT, ITEM, PARENT, SIZE, SLOT, CELLS, CHILDREN, CHILD_COUNT, LINKS = range(9)
ROOT = 0
# The entries of `used`. A step is about a nanosecond's work.
NODES_USED, CELLS_USED, STEPS, STEPS_ALLOWED = range(4)


class Tree(NamedTuple):
    nodes: Int32s
    cells: Int32s
    item_cells: Int32s
    links: Int32s  # for each node, the nodes of its subsets that have one item less
    ripe: Int32s  # for each node, whether a cell of it may have reached the floor
    used: Int64s


def new_tree(item_counts: Int64s, most_nodes: int, most_cells: int) -> Tree:
    """The arrays never move. Their unused ends are never touched, so they take no memory."""
    nodes = np.empty((most_nodes, 9), np.int32)
    nodes[ROOT] = 0
    cells, ripe = np.empty(most_cells, np.int32), np.empty(most_nodes, np.int32)
    links = np.empty(most_nodes * most_nodes.bit_length(), np.int32)  # a set of k items has 2^k subsets
    return Tree(nodes, cells, item_counts.astype(np.int32), links, ripe, np.array([1, 0, 0, 0]))


@step
def add_node(nodes: Int32s, cells: Int32s, used: Int64s, parent: int, item: int, count: int) -> int:
    """A youngest child, with its cells still to be filled. Returns 0 if the tree is full."""
    node, free = used[NODES_USED], used[CELLS_USED]
    slot, size = nodes[parent, CHILD_COUNT], nodes[parent, SIZE] + 1
    if node == len(nodes) or free + 3 * slot + 1 > len(cells):
        return 0
    if slot & (slot - 1) == 0:  # 0 or a power of two, so the list of children is full: double its room
        copy(cells, free, cells, nodes[parent, CHILDREN], slot)
        nodes[parent, CHILDREN] = free
        free += max(2 * slot, 1)
    cells[nodes[parent, CHILDREN] + slot] = node
    nodes[parent, CHILD_COUNT] += 1
    nodes[node, COUNT], nodes[node, ITEM], nodes[node, PARENT] = count, item, parent
    nodes[node, SIZE], nodes[node, SLOT], nodes[node, CELLS] = size, slot, free
    nodes[node, CHILDREN] = nodes[node, CHILD_COUNT] = 0
    used[NODES_USED], used[CELLS_USED] = node + 1, free + slot
    used[STEPS] += 50 + slot + size**3  # the cube is for linking it
    return node  # type: ignore[no-any-return]


@kernel
def link(tree: Tree, first_node: int, work: Int32s) -> None:
    """Give the nodes from `first_node` on their links. No cell may be at the floor."""
    nodes, cells, item_cells, links, ripe, used = tree
    for node in range(first_node, used[NODES_USED]):
        ripe[node] = 0
        size = nodes[node, SIZE]
        nodes[node, LINKS] = nodes[node - 1, LINKS] + nodes[node - 1, SIZE]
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
            links[nodes[node, LINKS] + left_out] = subset
