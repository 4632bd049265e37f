"""Nodes that keep a bitset of rows for each item, so that a count is a few vector instructions."""

import numpy as np

from maxset.columns import Int64s
from maxset.native.bitsets import BLOCK, common_weight, intersect
from maxset.native.jit import step
from maxset.search.node import offer, put, report, report_infrequent
from maxset.search.state import BORDER, MAXIMAL, Record, Walk

_TAIL_WORTH_A_RECOUNT = 3


@step
def find_candidates(walk: Walk, parent: Record, node: Record) -> bool:
    """Count the items in the rows of the parent's next child. False if no wanted set is at or below it."""
    status, candidates, words = walk.status[0], walk.candidates, walk.words
    mode, width, shifts = status.mode, parent.width, parent.shifts
    bits = intersect(words, parent.words_used, parent.bits, candidates[parent.next].place, width)
    node.bits, node.words_used = bits, bits + width
    status.work += (parent.end - parent.first) * (2 + width // BLOCK)

    # If another branch's item is in all these rows, that branch finds everything closed that is here.
    if mode <= MAXIMAL:
        word = 0
        while not words[bits + word]:
            word += 1
        sample, least = words[bits + word], node.count
        for position in range(parent.next - 1, parent.first - 1, -1):
            other = candidates[np.uint64(position)]
            # Plainly: it is common enough, and has every row of the sample.
            may_cover = (other.count >= least) & (sample & ~words[np.uint64(other.place + word)] == 0)
            if may_cover and _is_subset(words, bits + word, other.place + word, width - word):
                return False

    end = node.end
    for position in range(parent.next + 1, parent.end):
        other = candidates[np.uint64(position)]
        count = common_weight(words, bits, other.place, shifts, width)
        if mode == BORDER:
            report_infrequent(walk, node, other.id, count)
        end = offer(walk, node, end, other.id, other.place, count)
    node.end = end

    if end == node.tail:
        return mode != MAXIMAL or not _can_extend(walk, node, bits, parent.first, parent.next)
    if mode <= MAXIMAL:
        # Without a recount the parent's count stands in, as an upper bound.
        recount, first = end - node.tail >= _TAIL_WORTH_A_RECOUNT, node.first
        for position in range(parent.next - 1, parent.first - 1, -1):
            other = candidates[np.uint64(position)]
            count = common_weight(words, bits, other.place, shifts, width) if recount else other.count
            put(candidates, first - 1, other.id, other.place, count)
            first -= int(count >= status.min_count)  # Plainly: keep it if it is frequent.
        node.first = first
    return True


@step
def take_frequent_suffix(walk: Walk, node: Record) -> None:
    """Settle at once the last children, as many as are frequent together: only their union can be maximal."""
    words, candidates = walk.words, walk.candidates
    start, size = node.end, node.length
    bits, count = node.bits, node.count
    while start > node.tail:
        other = candidates[start - 1]
        together = common_weight(words, bits, other.place, node.shifts, node.width)
        if together < walk.status[0].min_count:
            break
        bits = intersect(words, node.words_used, bits, other.place, node.width)
        walk.head[size] = other.id
        start, size, count = start - 1, size + 1, together
    node.next = start - 1
    if size > walk.status[0].max_size or not _can_extend(
        walk, node, bits, node.first, max(start - 1, node.tail)
    ):
        report(walk, size, count)


@step
def _can_extend(walk: Walk, node: Record, bits: int, first: int, end: int) -> bool:
    """Whether any candidate from `first` to `end` is frequent in these rows. The likeliest are last."""
    for position in range(end - 1, first - 1, -1):
        place = walk.candidates[position].place
        if common_weight(walk.words, bits, place, node.shifts, node.width) >= walk.status[0].min_count:
            return True
    return False


@step
def _is_subset(words: Int64s, inner: int, outer: int, width: int) -> bool:
    for word in range(width):  # noqa: SIM110 (kernels have no generators)
        if words[inner + word] & ~words[outer + word]:  # Plainly: a row of inner is not in outer.
            return False
    return True
