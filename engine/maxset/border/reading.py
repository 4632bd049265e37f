"""Answers a query from a tree of counts that is up to date."""

import numpy as np

from maxset.border.tree import COUNT, ITEM, LINKS, NODES_USED, PARENT, SIZE, Tree
from maxset.columns import Found, Int32s, Int64s
from maxset.jit import kernel
from maxset.query import Query
from maxset.store import ragged
from maxset.store.arrivals import Flags
from maxset.store.memory import unsigned

_USUAL_SIZE = 4  # every set is walked this far, which beats guessing where each short loop ends


def read(tree: Tree, query: Query, min_count: int, containing: Int32s) -> Found:
    nodes = tree.nodes[: tree.used[NODES_USED]]
    wanted = nodes[:, COUNT] >= np.int64(min_count)
    if query.max_size is not None:
        wanted &= nodes[:, SIZE] <= np.int64(query.max_size)
    if query.kind != "frequent":
        _drop_covered(nodes, tree.links, wanted.nonzero()[0], query.kind == "maximal", wanted)
    if query.min_size > 1:
        wanted &= nodes[:, SIZE] >= np.int64(query.min_size)
    chosen = wanted.nonzero()[0]
    starts = ragged.starts_of(nodes[:, SIZE][chosen])
    items = np.empty(starts[-1] + _USUAL_SIZE, np.int32)
    _spell(nodes, chosen, starts, items)
    items = items[: starts[-1]]
    if len(containing):
        held = ragged.sums(starts, np.isin(items, containing))
        kept = np.flatnonzero(held == len(containing))
        (starts, items), chosen = ragged.take(starts, items, kept), chosen[kept]
    return Found(starts, items, nodes[:, COUNT][chosen].astype(np.int64))


@kernel
def _drop_covered(nodes: Int32s, links: Int32s, frequent: Int64s, by_any: bool, wanted: Flags) -> None:
    """Drop each set that has a frequent superset: any, or one with the same count."""
    for place in range(len(frequent)):
        node = unsigned(frequent[place])
        first, size = nodes[node, LINKS], nodes[node, SIZE]
        for at in range(max(size, _USUAL_SIZE)):
            subset = unsigned(links[unsigned(first + min(at, size - 1))])
            if by_any or nodes[subset, COUNT] == nodes[node, COUNT]:
                wanted[subset] = False


@kernel
def _spell(nodes: Int32s, chosen: Int64s, starts: Int64s, items: Int32s) -> None:
    for place in range(len(chosen)):
        node = unsigned(chosen[place])
        for at in range(max(nodes[node, SIZE], _USUAL_SIZE)):
            items[unsigned(starts[place] + at)] = nodes[node, ITEM]
            node = unsigned(nodes[node, PARENT])
