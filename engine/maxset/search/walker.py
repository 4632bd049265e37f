"""The Python side of a walk: starts it, grows its arrays, and splits it between threads."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Found, Int32s, Int64s
from maxset.columns.packed import PackedRows
from maxset.errors import MaxsetError
from maxset.native.bitsets import BLOCK
from maxset.search import state
from maxset.search.cells import MAX_NUMBER_BITS
from maxset.search.collector import Floor
from maxset.search.packing import SCRATCH
from maxset.search.state import Record, SparseTable, Walk
from maxset.search.walk import advance

MAX_ARRAY_LENGTH = 2**31 - 1  # a candidate's place has 32 bits
MAX_FREQUENT_ITEMS = 2**MAX_NUMBER_BITS - 1
_WORK_BEFORE_SHARING = 500_000
_MOST_SETS_AT_A_TIME = 2**17
_LARGE_OUTPUT = 2**18


class SearchTooLarge(MaxsetError):
    def __str__(self) -> str:
        return "this search needs too much working memory: raise the threshold or lower min_size"


class Scope(NamedTuple):
    """The rows that hold the required items."""

    rows: PackedRows  # with a count of 0 for the required items
    required: Int32s
    weight: int


class Goal(NamedTuple):
    mode: int
    min_count: int
    min_size: int
    max_size: int


class Walker:
    """One thread's walk."""

    def __init__(
        self, walk: Walk, rows: PackedRows, root: SparseTable | None = None, grown_bytes: int = 0
    ) -> None:
        self._walk = walk
        self._root = root
        self._rows = rows
        self.window_bytes = 4 * rows.id_count  # as cells
        self.grown_bytes = grown_bytes  # what its stacks have gained below the root
        self.status: Record = walk.status[0]

    @classmethod
    def start(cls, scope: Scope, goal: Goal) -> Self:
        """Frame 0 has one child, the root, whose itemset is the required items."""
        rows, required = scope.rows, scope.required
        items = (rows.item_counts >= goal.min_count).nonzero()[0]
        if len(items) >= MAX_FREQUENT_ITEMS:
            raise SearchTooLarge
        walk = _new_walk(rows, len(items) + len(required))
        walk.head[: len(required)] = required
        walk.candidates[0] = (0, 0, scope.weight)
        offered = walk.candidates[1 : len(items) + 1]
        offered["id"], offered["count"] = items, rows.item_counts[items]
        frame, status = walk.frames[0], walk.status[0]
        frame["length"], frame["end"] = len(required) - 1, len(items) + 1
        frame["stride"], frame["words_used"] = 1, SCRATCH
        status["mode"], status["min_count"], status["min_size"], status["max_size"] = goal
        status["floor"] = 0 if goal.mode == state.BORDER else goal.min_count
        status["share_after"], status["pause_at"] = _WORK_BEFORE_SHARING, _MOST_SETS_AT_A_TIME
        return cls(walk, rows)

    @property
    def finished(self) -> bool:
        return bool(self.status["depth"] < 0)

    def aim(self, floor: Floor, sets_wanted: int) -> None:
        """Pass over what ranks below the floor from now on, and pause on finding that many sets."""
        status = self.status
        if status["mode"] == state.BORDER:  # its sets are yet to be sifted, and rank below their subsets
            return
        status["pause_at"] = min(sets_wanted, _MOST_SETS_AT_A_TIME)
        if floor.count >= status["floor"]:
            status["floor"], status["floor_size"] = floor.count, floor.size
            if len(floor.last):
                self._walk = self._walk._replace(ranks=floor.ranks, last=floor.last)
            if status["mode"] != state.MAXIMAL:  # being maximal depends on the threshold
                status["min_count"] = floor.count

    def advance(self, budget: int, cancelled: Int64s, idle_threads: Int64s) -> Found:
        """Walk on for a while. Returns the sets found meanwhile, in arrays that the next call reuses."""
        status = self.status
        self._root = self._root or self._open_root(cancelled, idle_threads)
        advance(self._walk, self._rows, self._root, budget, cancelled, idle_threads)
        walk, count = self._walk, status["found"]
        starts = walk.found_starts[: count + 1]
        found = Found(starts, walk.found_items[: starts[-1]], walk.found_counts[:count])
        status["found"] = 0
        if status["blocked"]:
            self._grow(emptied=count > 0)
        return found

    def split(self) -> Self | None:
        """Hand every other child left in the shallowest frame that has any to a new walker."""
        walk, status = self._walk, self.status
        if status["work"] <= status["share_after"]:
            return None
        frames = walk.frames[: status["depth"] + 1]
        left = (frames["next"] - frames["tail"]) // frames["stride"] + 1
        left[-1:] -= 1  # keep something to do
        if not (left > 0).any():
            return None
        depth = int((left > 0).argmax())
        frame = frames[depth]
        used = {
            "cells": frame["cells_used"],
            "occurrences": frame["occurrences_used"],
            "words": frame["words_used"],
            "frames": depth + 1,
            "candidates": frame["end"],
            "head": frame["length"],
            "found_starts": 1,
            "status": 1,
        }
        # Work some times longer than this copy takes before making another.
        status["share_after"] = _WORK_BEFORE_SHARING + 10 * sum(used.values())
        twin = Walk(*(_copy(array, len(array), used.get(name, 0)) for name, array in walk._asdict().items()))
        for scratch in (twin.needs, twin.tally, twin.renamed):
            scratch.fill(0)
        twin.status[0]["depth"] = depth
        twin.frames["next"][:depth] = -1
        # The last child left is the largest. The twin gets it if this walker has a deeper frame to finish.
        given = twin.frames[depth]
        skipping = given if left[depth] % 2 == 0 or depth == status["depth"] else frame
        skipping["next"] -= skipping["stride"]
        frame["stride"] = given["stride"] = min(2 * frame["stride"], MAX_ARRAY_LENGTH)
        return type(self)(twin, self._rows, self._root, self.grown_bytes)

    def _open_root(self, cancelled: Int64s, idle_threads: Int64s) -> SparseTable:
        """Visit the root, and set its table apart so that threads can share it."""
        while True:
            walk = self._walk
            root = SparseTable(walk.cells, walk.occurrences)
            advance(walk, self._rows, root, 0, cancelled, idle_threads)
            if not self.status["blocked"]:
                break
            self._grow(emptied=False)
        frame = walk.frames[1]
        if frame["cells_used"]:
            cells, occurrences = map(np.empty_like, root)
            self._walk = walk._replace(cells=cells, occurrences=occurrences)
            frame["cells_used"] = frame["occurrences_used"] = 0
        return root

    def _grow(self, emptied: bool) -> None:
        """Lengthen the arrays that were too short, except an output that is large and has been emptied."""
        arrays: list[NDArray[Any]] = list(self._walk)
        for index, wanted in enumerate(self._walk.needs.tolist()):
            array = arrays[index]
            is_output = index >= state.FOUND_STARTS
            if wanted <= len(array) or (is_output and emptied and len(array) >= _LARGE_OUTPUT):
                continue
            if wanted > MAX_ARRAY_LENGTH:
                raise SearchTooLarge
            arrays[index] = _copy(array, min(2 * wanted, MAX_ARRAY_LENGTH), 1 if is_output else len(array))
            if self._root and not is_output:
                self.grown_bytes += arrays[index].nbytes - array.nbytes
        self._walk.needs.fill(0)
        self._walk = Walk(*arrays)


def _new_walk(rows: PackedRows, item_count: int) -> Walk:
    """The large arrays are generous, since memory is only taken up as it is written to."""
    cell_count = min(2 * (rows.id_count + len(rows.weights)) + 64, MAX_ARRAY_LENGTH)
    found_starts = np.empty(4096, np.int64)
    found_starts[0] = 0
    return Walk(
        cells=np.empty(cell_count, np.uint32),
        occurrences=np.empty(cell_count, np.uint32),
        words=_aligned(cell_count // 2 + 8192, np.dtype(np.int64)),
        frames=np.zeros(32, state.FRAME),
        candidates=np.empty(4 * item_count + 512, state.CANDIDATE),
        head=np.empty(item_count + 2, np.int32),
        found_starts=found_starts,
        found_counts=np.empty(4096, np.int64),
        found_items=np.empty(item_count + 16384, np.int32),
        needs=np.zeros(state.FOUND_ITEMS + 1, np.int64),
        status=np.zeros(1, state.STATUS),
        tally=np.zeros(item_count + 1, np.int64),
        renamed=np.zeros(len(rows.item_counts) + 1, np.uint32),
        frequent=np.empty(item_count + 1, state.CANDIDATE),
        ranks=Floor().ranks,
        last=Floor().last,
    )


def _aligned(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no block of a bitset straddles two."""
    line = 8 * BLOCK
    memory = np.empty(length * dtype.itemsize + line, np.uint8)
    return np.ndarray(length, dtype, memory, -memory.__array_interface__["data"][0] % line)


def _copy(array: NDArray[Any], length: int, used: int) -> NDArray[Any]:
    copied = _aligned(length, array.dtype)
    copied[:used] = array[:used]
    return copied
