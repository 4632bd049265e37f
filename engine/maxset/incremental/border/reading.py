"""Answers a query from a tree of counts that is up to date."""

import numpy as np

from maxset.columns import Flags, Found, Int32s, Int64s, ragged
from maxset.incremental.border.tree import COUNT, ITEM, LINKS, NODES_USED, PARENT, SIZE, Tree
from maxset.native.intrinsics import unsigned
from maxset.native.jit import lean_kernel, step
from maxset.query import MAX_NUMBER
from maxset.search import SearchTask
from maxset.search.collector import select

_NONE, _EQUAL, _ANY = range(3)  # which frequent supersets cover a set: by their count
_USUAL_SIZE = 4  # every set is walked this far, which beats guessing where each short loop ends


def read(tree: Tree, task: SearchTask) -> Found:
    query, min_count, containing = task[:3]
    nodes = tree.nodes[: tree.used[NODES_USED]]
    chosen = np.empty(len(nodes) + 1, np.int32)
    limits = min_count, query.min_size, query.max_size or MAX_NUMBER
    covering = {"maximal": _ANY, "closed": _EQUAL}.get(query.kind, _NONE)
    sets, size = _choose(nodes, tree.links, limits, covering, np.zeros(len(nodes), np.bool_), chosen)
    found = Found(
        np.empty(sets + 1, np.int64), np.empty(size + _USUAL_SIZE, np.int32), np.empty(sets, np.int64)
    )
    _spell(nodes, chosen, *found[:3])
    found = found._replace(items=found.items[:size])
    if len(containing):
        held = ragged.sums(found.starts, np.isin(found.items, containing))
        return select(found, np.flatnonzero(held == len(containing)))
    return found


@lean_kernel
def _choose(
    nodes: Int32s, links: Int32s, limits: tuple[int, int, int], covering: int, covered: Flags, chosen: Int32s
) -> tuple[int, int]:
    """List the frequent sets within the limits that no other covers. Returns how many, and their items."""
    min_count, min_size, max_size = limits
    frequent = sets = items = 0
    for node in range(len(nodes)):
        chosen[unsigned(frequent)] = node
        frequent += (nodes[node, COUNT] >= min_count) & (nodes[node, SIZE] <= max_size)
    for place in range(frequent if covering != _NONE else 0):
        own = nodes[unsigned(chosen[place])]
        size, first, count = own[SIZE], own[LINKS], own[COUNT]
        for at in range(_USUAL_SIZE):
            _cover(nodes, links[unsigned(first + min(at, size - 1))], count, covering, covered)
        for at in range(_USUAL_SIZE, size):
            _cover(nodes, links[unsigned(first + at)], count, covering, covered)
    for place in range(frequent):
        node = chosen[unsigned(sets)] = chosen[place]
        size = nodes[unsigned(node), SIZE]
        wanted = (size >= min_size) & (not covered[unsigned(node)])
        sets, items = sets + wanted, items + wanted * size  # Plainly: if wanted: keep the node
    return sets, items


@step
def _cover(nodes: Int32s, subset: int, count: int, covering: int, covered: Flags) -> None:
    if covering == _ANY or nodes[unsigned(subset), COUNT] == count:
        covered[unsigned(subset)] = True


@lean_kernel
def _spell(nodes: Int32s, chosen: Int32s, starts: Int64s, items: Int32s, counts: Int64s) -> None:
    start = starts[0] = 0
    for place in range(len(counts)):
        node = unsigned(chosen[place])
        size, counts[place] = nodes[node, SIZE], nodes[node, COUNT]
        for at in range(max(size, _USUAL_SIZE)):
            items[unsigned(start + at)] = nodes[node, ITEM]
            node = unsigned(nodes[node, PARENT])
        start = starts[place + 1] = start + size
