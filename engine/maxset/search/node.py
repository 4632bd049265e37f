"""What sparse and dense nodes do alike: take candidates, order them, and report itemsets."""

import numpy as np

from maxset.native.jit import step
from maxset.search.state import FREQUENT, MAXIMAL, Record, Records, Walk

_LARGEST_GAP_FRACTION = 9


@step
def put(candidates: Records, position: int, item: int, place: int, count: int) -> None:
    candidate = candidates[np.uint64(position)]
    candidate.id, candidate.place, candidate.count = item, place, count


@step
def offer(walk: Walk, node: Record, end: int, item: int, place: int, count: int) -> int:
    """Add an item to the tail, which stops at `end`, if it is frequent. Returns the tail's new end."""
    status = walk.status[0]
    if count == node.count and status.mode != FREQUENT:
        # Every closed or maximal set below has an item that is in all the rows, and no free set has.
        if status.mode <= MAXIMAL:
            walk.head[node.length] = item
            node.length += 1
        return end
    put(walk.candidates, end, item, place, count)
    return end + int(count >= status.min_count)  # a branch here could not be predicted


@step
def sort_tail(candidates: Records, start: int, end: int) -> None:
    """Shell sort, by count and then item. Most tails are short and nearly in order."""
    gap = 1
    while gap * _LARGEST_GAP_FRACTION < end - start:
        gap = 3 * gap + 1
    while gap:
        for position in range(start + gap, end):
            moving = candidates[position]
            item, place, count = moving.id, moving.place, moving.count
            hole = position
            while hole - gap >= start:
                before = candidates[hole - gap]
                # Plainly: (before.count, before.id) < (count, item)
                if before.count - int(before.id < item) < count:
                    break
                put(candidates, hole, before.id, before.place, before.count)
                hole -= gap
            put(candidates, hole, item, place, count)
        gap //= 3


@step
def is_wanted(status: Record, size: int, count: int) -> bool:
    """Whether a set is large and frequent enough to report."""
    # Plainly: size >= min_size and (count, size) >= (floor, floor_size)
    return bool(size >= status.min_size and count - int(size < status.floor_size) >= status.floor)


@step
def report(walk: Walk, size: int, count: int) -> None:
    """Report `head[:size]`, if it is within the bounds."""
    status = walk.status[0]
    if size > status.max_size:
        status.met_larger = 1
    elif is_wanted(status, size, count):
        found = status.found
        start = walk.found_starts[found]
        target = walk.found_items[start:]
        for at in range(size):
            target[at] = walk.head[at]
        walk.found_starts[found + 1] = start + size
        walk.found_counts[found] = count
        status.found = found + 1
        status.work += size


@step
def report_infrequent(walk: Walk, node: Record, item: int, count: int) -> None:
    """Report the node's itemset with one more item, if that makes it infrequent."""
    if count < walk.status[0].min_count:
        walk.head[node.length] = item
        report(walk, node.length + 1, count)
