"""The Python side of a walk: starts it, grows its arrays, and splits it between threads."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Found, Int32s, Int64s, Rows
from maxset.errors import MaxsetError
from maxset.search import state
from maxset.search.bits import BLOCK
from maxset.search.packing import SCRATCH
from maxset.search.state import Indices, Record, Table, Walk
from maxset.search.walk import advance

MAX_ARRAY_LENGTH = 2**31 - 1  # a candidate's place has 32 bits
MAX_ARRAY_BYTES = 2**32
_MOST_SETS_AT_A_TIME = 2**17
_MOST_ITEMS_AT_A_TIME = 2**21


class SearchTooLarge(MaxsetError):
    """The search would need more working memory than it is allowed."""


class Scope(NamedTuple):
    """The rows that hold the required items."""

    rows: Rows  # its item counts are of those rows, and 0 for the required items
    required: Int32s
    holders: Indices  # how many such rows there are, and then their numbers
    weight: int


class Goal(NamedTuple):
    mode: int
    min_count: int
    min_size: int
    max_size: int


class Walker:
    """One thread's walk."""

    def __init__(self, walk: Walk, root: Table, opened: bool) -> None:
        self._walk = walk
        self._root = root
        self._opened = opened
        self.status: Record = walk.status[0]

    @classmethod
    def start(cls, scope: Scope, goal: Goal) -> Self:
        """Frame 0 has one child, the root, whose itemset is the required items."""
        rows, required = scope.rows, scope.required
        items = (rows.item_counts >= goal.min_count).nonzero()[0]
        given = Table(rows.starts, rows.items.view(np.uint32), rows.weights, scope.holders)
        walk = _new_walk(given, len(items) + len(required), len(rows.item_counts))
        walk.head[: len(required)] = required
        walk.needs[state.ITEMS] = len(rows.items)
        walk.candidates[0] = (0, 0, scope.weight)
        offered = walk.candidates[1 : len(items) + 1].view(np.int64)
        offered[::2], offered[1::2] = items, rows.item_counts[items]
        frame = walk.frames[0]
        frame.length, frame.end, frame.stride, frame.words_used = (
            len(required) - 1,
            len(items) + 1,
            1,
            SCRATCH,
        )
        floor = 0 if goal.mode == state.BORDER else goal.min_count
        walk.status[0] = (*goal, floor, 0, 0, 0, 0, 0, 0, _MOST_SETS_AT_A_TIME)
        return cls(walk, given, opened=False)

    @property
    def finished(self) -> bool:
        return bool(self.status.depth < 0)

    def advance(self, budget: int, cancelled: Int64s, idle_threads: Int64s) -> Found:
        """Walk on for a while. Returns the sets found meanwhile."""
        status = self.status
        if not self._opened:
            self._open_root(cancelled, idle_threads)
        advance(self._walk, self._root, budget, cancelled, idle_threads)
        walk, count = self._walk, status.found
        starts = walk.found_starts[: count + 1].copy()
        found = Found(starts, walk.found_items[: starts[-1]].copy(), walk.found_counts[:count].copy())
        status.found = 0
        if status.blocked:
            self._grow()
        return found

    def split(self) -> Self | None:
        """Hand every other child left in the shallowest frame that has any to a new walker."""
        walk, status = self._walk, self.status
        frames = walk.frames[: status.depth + 1]
        left = (frames["next"] - frames["tail"]) // frames["stride"] + 1
        left[-1:] -= 1  # keep something to do
        if not (left > 0).any():
            return None
        depth = int((left > 0).argmax())
        frame = frames[depth]
        used = {
            "starts": frame.rows_used + 1,
            "items": walk.starts[frame.rows_used],
            "weights": frame.rows_used,
            "occurrences": frame.occurrences_used,
            "words": frame.words_used,
            "frames": depth + 1,
            "candidates": frame.end,
            "head": frame.length,
            "found_starts": 1,
            "status": 1,
        }
        twin = Walk(*(_copy(array, len(array), used.get(name, 0)) for name, array in walk._asdict().items()))
        for scratch in (twin.needs, twin.tally, twin.renamed):
            scratch.fill(0)
        twin.status[0].depth = depth
        twin.frames["next"][:depth] = -1
        # The last child left is the largest, and goes to the new walker unless it is this one's only work.
        given = twin.frames[depth]
        skipping = given if left[depth] % 2 == 0 or depth == status.depth else frame
        skipping.next -= skipping.stride
        frame.stride = given.stride = min(2 * frame.stride, MAX_ARRAY_LENGTH)
        return type(self)(twin, self._root, opened=True)

    def _open_root(self, cancelled: Int64s, idle_threads: Int64s) -> None:
        """Visit the root, and set its rows apart so that threads can share them."""
        advance(self._walk, self._root, 0, cancelled, idle_threads)
        while self.status.blocked:
            self._grow()
            advance(self._walk, self._root, 0, cancelled, idle_threads)
        self._opened = True
        walk = self._walk
        if self.status.depth == 1 and not walk.frames[1].width:
            self._root = Table(*walk[:4])
            self._walk = Walk(*_new_table(self._root), *walk[4:])
            walk.frames[1].rows_used = walk.frames[1].occurrences_used = 0

    def _grow(self) -> None:
        arrays: list[NDArray[Any]] = list(self._walk)
        for index, wanted in enumerate(self._walk.needs.tolist()):
            array = arrays[index]
            if wanted <= len(array):
                continue
            most = min(MAX_ARRAY_LENGTH, max(MAX_ARRAY_BYTES, 2 * self._root.items.nbytes) // array.itemsize)
            if wanted > most:
                raise SearchTooLarge("this search needs too much working memory: raise the threshold")
            is_output = index >= state.FOUND_STARTS
            length = min(2 * wanted, most)
            if is_output and len(array) >= _MOST_ITEMS_AT_A_TIME and wanted < 2 * len(array):
                continue  # it has just been emptied
            arrays[index] = _copy(array, length, 1 if is_output else len(array))
        self._walk = Walk(*arrays)


def _new_table(like: Table) -> Table:
    """Room for as many rows as `like` has. Memory is only taken up as it is written to."""
    rows, entries = len(like.weights) + 1, len(like.items) + 1
    starts = np.empty(rows, np.int64)
    starts[0] = 0
    return Table(
        starts, np.empty(entries, np.uint32), np.empty(rows, np.int64), np.empty(2 * entries, np.uint32)
    )


def _new_walk(given: Table, item_count: int, id_count: int) -> Walk:
    found_starts = np.empty(4096, np.int64)
    found_starts[0] = 0
    return Walk(
        *_new_table(given),
        words=_aligned(len(given.items) + 8192, np.dtype(np.int64)),
        frames=np.zeros(32, state.FRAME),
        candidates=np.empty(4 * item_count + 512, state.CANDIDATE),
        head=np.empty(item_count + 2, np.int32),
        found_starts=found_starts,
        found_counts=np.empty(4096, np.int64),
        found_items=np.empty(item_count + 16384, np.int32),
        needs=np.zeros(state.GROWING_ARRAYS, np.int64),
        status=np.zeros(1, state.STATUS),
        tally=np.zeros(item_count, np.int64),
        renamed=np.zeros(id_count, np.uint32),
        touched=np.empty(item_count + 1, np.uint32),
    )


def _aligned(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no block of a bitset straddles two."""
    line = 8 * BLOCK
    memory = np.empty(length * dtype.itemsize + line, np.uint8)
    return np.ndarray(length, dtype, memory, -memory.ctypes.data % line)


def _copy(array: NDArray[Any], length: int, used: int) -> NDArray[Any]:
    copied = _aligned(length, array.dtype)
    copied[:used] = array[:used]
    return copied
