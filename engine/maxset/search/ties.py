"""Steers a `top` search past the sets that tie on count and size, but come too late by name."""

from maxset.native.jit import rare_step, step
from maxset.search.node import sort_tail
from maxset.search.state import Record, Walk


@rare_step
def sort_tail_by_name(walk: Walk, node: Record) -> None:
    """Among equal counts, put the earliest names where the walk goes first."""
    candidates, id_of_rank = walk.candidates, walk.renamed
    for position in range(node.tail, node.end):
        rank = walk.ranks[candidates[position].id]
        id_of_rank[rank], candidates[position].id = candidates[position].id, -rank
    sort_tail(candidates, node.tail, node.end)
    for position in range(node.tail, node.end):
        rank = -candidates[position].id
        candidates[position].id, id_of_rank[rank] = id_of_rank[rank], 0


@rare_step
def loses_tie(walk: Walk, parent: Record) -> bool:
    """Whether the parent's next child, whose count is the floor, leads only to sets after the last kept."""
    status, best = walk.status[0], walk.frequent
    reach, size = parent.length + parent.end - parent.next, status.floor_size
    if min(reach, status.max_size) != size:
        return False
    if reach > status.max_size:
        status.met_larger = 1  # it may be so, and the walk will not go there to see
    # The best set there could be has the child's own items, and the earliest names of its tail.
    added = size - parent.length - 1
    _list_earliest(walk, parent.next + 1, parent.end, added)
    walk.head[parent.length] = walk.candidates[parent.next].id
    for at in range(parent.length + 1):
        best[added + at].count = walk.ranks[walk.head[at]]
    sort_tail(best, 0, size)
    status.work += 10 * size
    at = 0
    while at < size - 1 and best[at].count == walk.last[at]:
        at += 1
    return bool(best[at].count > walk.last[at])


@step
def _list_earliest(walk: Walk, first: int, end: int, wanted: int) -> None:
    """Put the least ranks of these candidates in the counts of `walk.frequent`, by insertion."""
    best, status = walk.frequent, walk.status[0]
    for seen in range(end - first if wanted else 0):
        rank, hole = walk.ranks[walk.candidates[end - 1 - seen].id], min(seen, wanted)
        while hole and best[hole - 1].count > rank:
            best[hole].count = best[hole - 1].count
            hole -= 1
        best[hole].count = rank
        status.work += 2 + min(seen, wanted) - hole
