"""Answers a query from a tree of counts that is up to date."""

import numpy as np

from maxset.border.tree import COUNT, ITEM, LINKS, NODES_USED, PARENT, ROOT, SIZE, Tree
from maxset.columns import Found, Int32s, Int64s
from maxset.jit import kernel
from maxset.query import Query
from maxset.store import ragged
from maxset.store.arrivals import Flags
from maxset.store.memory import unsigned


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
    items = np.empty(starts[-1], np.int32)
    _spell(nodes, chosen, items)
    if len(containing):
        held = ragged.sums(starts, np.isin(items, containing))
        kept = np.flatnonzero(held == len(containing))
        (starts, items), chosen = ragged.take(starts, items, kept), chosen[kept]
    return Found(starts, items, nodes[:, COUNT][chosen].astype(np.int64))


@kernel
def _drop_covered(nodes: Int32s, links: Int32s, frequent: Int64s, by_any: bool, wanted: Flags) -> None:
    """Drop each set that has a frequent superset: any, or one with the same count."""
    for node in frequent:
        for at in range(nodes[node, LINKS], nodes[node, LINKS] + nodes[node, SIZE]):
            subset = unsigned(links[unsigned(at)])
            if by_any or nodes[subset, COUNT] == nodes[node, COUNT]:
                wanted[subset] = False


@kernel
def _spell(nodes: Int32s, chosen: Int64s, items: Int32s) -> None:
    written = 0
    for node in chosen:
        while node != ROOT:
            items[written] = nodes[node, ITEM]
            written += 1
            node = nodes[node, PARENT]
