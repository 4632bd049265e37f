"""Finds the itemsets with the highest `shift_score`, by an exhaustive depth-first search with a bound.

A superset has no more cases than its subset, and at best no controls. So nothing below a set with `k`
cases can score above `k * log(1 + 1 / ratio)`. Only cases and controls are read, which is a small part of the
traffic when few baskets match. A set is extended by commoner items, as in FP-growth.
"""

import math
from typing import NamedTuple

import numpy as np

from maxset.answers.explaining.population import LEAST_MATCHING, Mask, flags_of
from maxset.answers.explaining.prefixes import Prefixes, prefixes_of
from maxset.answers.explaining.scoring import Comparison
from maxset.columns import Flags, Floats, Int32s, Int64s
from maxset.native.intrinsics import unsigned
from maxset.native.jit import lean_kernel, step

_STEPS_AT_ONCE = 1 << 22
_DEPTH, _FOUND, _STEPS = range(3)
_HOLDERS, _ENTRIES, _LAST_NODE, _CURSOR = range(4)
_ROUNDING = 1 - 1e-9  # the kernel and NumPy may differ in the last digits of a score


class Shortlist(NamedTuple):
    itemsets: Int32s  # a row of codes each, filled up with -1, best first
    ceilings: Floats
    floor: float  # no itemset that is left out has a higher `shift_score`
    is_whole: bool  # or else time ran out


class _Walk(NamedTuple):
    """Row `d` of each table is about the sets of `d` items that wait their turn."""

    state: Int64s
    path: Int32s
    waiting: Int64s  # how many
    items: Int32s  # the last of each
    bounds: Floats
    ends: Int64s  # where the holders of each end among the next two
    nodes: Int32s  # a holder is a prefix that is still to be read,
    weights: Floats  # with the cases and controls of the baskets that have both it and the set
    sums: Floats  # for each code, its cases and controls within the present set,
    notes: Int64s  # and its _HOLDERS, _ENTRIES, _LAST_NODE and _CURSOR
    touched: Int32s
    found: Int32s
    scores: Floats


class Search:
    def __init__(self, comparison: Comparison, is_allowed: Flags) -> None:
        population = self._population = comparison.population
        entries = population.entries(comparison.case_mask | comparison.control_mask)
        self._tree, self._entries, self._leaves = prefixes_of(population, entries, is_allowed)
        self._is_control = flags_of(comparison.control_mask).take(self._entries)

    def run(self, mask: Mask, ratio: float, floor: float, most: int, max_size: int) -> Shortlist:
        """The best `most` itemsets in the mask that score above `floor`."""
        budget, walk = self._population.budget.step(), self._new_walk(mask, most, max_size)
        state = walk.state
        while state[_DEPTH] >= 0 and budget.seconds_left > 0:
            budget.check_cancel()
            _walk(self._tree, walk, ratio, floor * _ROUNDING, 2 * most, state[_STEPS] + _STEPS_AT_ONCE)
            order = np.argsort(-walk.scores[: state[_FOUND]], kind="stable")
            if len(order) > most:
                floor, order = max(floor, walk.scores[order[most]]), order[:most]
            kept = state[_FOUND] = len(order)
            walk.found[:kept], walk.scores[:kept] = walk.found[order], walk.scores[order]
        kept = state[_FOUND]
        return Shortlist(walk.found[:kept], walk.scores[:kept], floor, bool(state[_DEPTH] < 0))

    def _new_walk(self, mask: Mask, most: int, size: int) -> _Walk:
        """Only the pages that the search writes to take memory."""
        items, weights = self._population.common + 1, self._population.weights
        chosen = np.flatnonzero(flags_of(mask).take(self._entries))
        count, room = len(chosen), max(len(self._tree.codes), len(chosen))
        walk = _Walk(
            state=np.zeros(3, np.int64),
            path=np.empty(size, np.int32),
            waiting=np.zeros(size + 1, np.int64),
            items=np.empty((size, items), np.int32),
            bounds=np.empty((size, items)),
            ends=np.zeros((size, items + 1), np.int64),
            nodes=np.empty((size, room), np.int32),
            weights=np.empty((size, room, 2)),
            sums=np.zeros((items, 2)),
            notes=np.zeros((items, 4), np.int64),
            touched=np.empty(items + 1, np.int32),
            found=np.empty((2 * most + items, size), np.int32),
            scores=np.empty(2 * most + items),
        )
        # The empty set waits first.
        walk.waiting[0], walk.items[0, 0], walk.ends[0, 1], walk.bounds[0, 0] = 1, -1, count, math.inf
        own, is_control = weights[self._entries[chosen]] if len(weights) else 1, self._is_control[chosen]
        walk.nodes[0, :count] = self._leaves[chosen]
        walk.weights[0, :count, 0], walk.weights[0, :count, 1] = own * ~is_control, own * is_control
        return walk


@lean_kernel
def _walk(tree: Prefixes, walk: _Walk, ratio: float, floor: float, most: int, pause: int) -> None:
    """Goes on until the search is over, `most` are found, or the steps reach `pause`."""
    state, waiting = walk.state, walk.waiting
    while state[_DEPTH] >= 0 and state[_FOUND] < most and state[_STEPS] < pause:
        depth = state[_DEPTH]
        if waiting[depth] == 0:
            state[_DEPTH] -= 1
            continue
        waiting[depth] -= 1
        turn = waiting[depth]
        if walk.bounds[depth, turn] > floor:
            walk.path[depth] = walk.items[depth, turn]
            first, end = walk.ends[depth, turn], walk.ends[depth, turn + 1]
            seen = _tally(tree, walk, depth, first, end)
            waiting[depth + 1] = _judge(walk, depth, seen, end - first, ratio, floor)
            if waiting[depth + 1]:
                _deliver(tree, walk, depth, first, end)
            for place in range(seen):
                for note in range(4):
                    walk.notes[unsigned(walk.touched[place]), note] = 0
            state[_DEPTH] += 1


@step
def _tally(tree: Prefixes, walk: _Walk, depth: int, first: int, end: int) -> int:
    """Count each item among the holders of the present set. Returns how many items were touched."""
    sums, notes, level, seen, steps = walk.sums, walk.notes, unsigned(depth), 0, 1
    for holder in range(unsigned(first), unsigned(end)):
        node = walk.nodes[level, holder]
        cases, controls = walk.weights[level, holder, 0], walk.weights[level, holder, 1]
        while node:
            code = unsigned(tree.codes[unsigned(node)])
            walk.touched[unsigned(seen)] = code
            seen += notes[code, _HOLDERS] == 0  # Plainly: if it is new, keep it among the touched
            notes[code, _HOLDERS] += 1
            notes[code, _ENTRIES] += notes[code, _LAST_NODE] != node
            notes[code, _LAST_NODE] = node
            sums[code, 0] += cases
            sums[code, 1] += controls
            node = tree.parents[unsigned(node)]
            steps += 1
    walk.state[_STEPS] += steps
    return seen


@step
def _judge(walk: _Walk, depth: int, seen: int, holders: int, ratio: float, floor: float) -> int:
    """Score each set that adds a touched item. Returns how many may lead to more; they get cursors."""
    sums, notes, each_case, children = walk.sums, walk.notes, math.log1p(1 / ratio), 0
    for place in range(seen):
        item = unsigned(walk.touched[place])
        cases, controls = sums[item, 0], sums[item, 1]
        sums[item, 0] = sums[item, 1] = notes[item, _LAST_NODE] = 0
        # An item that all the holders have tells nothing, here or in any superset.
        if cases * each_case <= floor or cases < LEAST_MATCHING or notes[item, _HOLDERS] == holders:
            continue
        # Pearson's statistic is at least the score, and spares most of the logarithms.
        excess = cases - ratio * controls
        if excess > 0 and excess * excess > floor * ratio * (cases + controls):
            _offer(walk, depth, walk.touched[place], _shift_score(cases, controls, ratio), floor)
        if depth + 1 < len(walk.path):
            notes[item, _CURSOR] = walk.ends[depth + 1, children] + 1  # 0 means none
            walk.items[depth + 1, children], walk.bounds[depth + 1, children] = item, cases * each_case
            walk.ends[depth + 1, children + 1] = walk.ends[depth + 1, children] + notes[item, _ENTRIES]
            children += 1
    return children


@step
def _shift_score(cases: float, controls: float, ratio: float) -> float:
    share = (cases + controls) / (1 + ratio)
    score = cases * math.log(cases / (share * ratio))
    return score + controls * math.log(controls / share) if controls else score


@step
def _offer(walk: _Walk, depth: int, item: int, score: float, floor: float) -> None:
    if score > floor:
        found = walk.state[_FOUND]
        for column in range(len(walk.path)):
            walk.found[found, column] = walk.path[depth + 1 - column] if 0 < column <= depth else -1
        walk.found[found, 0], walk.scores[found] = item, score
        walk.state[_FOUND] += 1


@step
def _deliver(tree: Prefixes, walk: _Walk, depth: int, first: int, end: int) -> None:
    """List the holders of each child. Those that meet at a node become one."""
    notes, nodes, weights = walk.notes, walk.nodes, walk.weights
    level, below = unsigned(depth), unsigned(depth + 1)
    for holder in range(unsigned(first), unsigned(end)):
        node, cases, controls = nodes[level, holder], weights[level, holder, 0], weights[level, holder, 1]
        while node:
            code, parent = unsigned(tree.codes[unsigned(node)]), tree.parents[unsigned(node)]
            if notes[code, _LAST_NODE] == node:
                weights[below, unsigned(notes[code, _CURSOR] - 2), 0] += cases
                weights[below, unsigned(notes[code, _CURSOR] - 2), 1] += controls
            elif notes[code, _CURSOR]:
                at = unsigned(notes[code, _CURSOR] - 1)
                nodes[below, at], weights[below, at, 0], weights[below, at, 1] = parent, cases, controls
                notes[code, _CURSOR] += 1
                notes[code, _LAST_NODE] = node
            node = parent
