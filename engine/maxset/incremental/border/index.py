"""The trees of counts that one window keeps, and which query each serves."""

import threading
from functools import partial
from typing import NamedTuple

from maxset.columns import Found, Int32s
from maxset.incremental import Index
from maxset.incremental.border.threshold import Threshold, TopThreshold
from maxset.search import Finder, SearchTask
from maxset.store.basket_store import BasketStore
from maxset.store.contents import Contents

# Of each, the one least lately used is forgotten.
MAX_EXTENTS = 64  # that the views of one window are taken to have
MAX_THRESHOLDS = 4  # for each extent

_LEAST_BASKETS = 200  # below this, the fixed cost of an update is that of a whole search
_MOST_WEIGHT = 2**31 - 1  # a tree counts in 32 bits
_FREE_ROWS = 1 << 20  # that the trees of any window may index


class _Key(NamedTuple):
    min_support: float | None
    min_count: int | None
    top: object  # all that decides it, if there is no threshold
    exclude: tuple[str, ...]


class BorderIndex(Index):
    """The borders of one window, shared by its views on any thread. Kinds at one threshold share one.

    They take in what entered and left only when a view is mined, so that `extend` never waits for them.
    """

    def __init__(self) -> None:
        self.updates = 0  # searches that were answered from kept counts
        self._idle: dict[object, dict[_Key, Threshold]] = {}  # by extent, then by question
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(border.updater.nbytes for border in self._borders() if border.updater)

    def compacted(self, store: BasketStore, old_ids: Int32s | None) -> None:
        """Let go of trees too far behind to catch up, for they keep the window's old arrays in memory."""
        with self._lock:
            for border in self._borders():
                if border.updater and border.updater.contents.live.layout < store.arrivals.layout.number - 1:
                    border.updater = None

    def finder(self, contents: Contents, otherwise: Finder) -> Finder:
        return partial(self._find, otherwise)

    def _find(self, afresh: Finder, contents: Contents, task: SearchTask) -> Found:
        if contents.live.count < _LEAST_BASKETS:
            return afresh(contents, task)
        query = task.query
        has_threshold = (query.min_support, query.min_count) != (None, None)
        if query.kind == "minimal_infrequent" or task.min_count > contents.weight:
            return afresh(contents, task)
        if contents.half_life_ms is not None or contents.weight > _MOST_WEIGHT:  # damped counts all move
            return afresh(contents, task)
        top = None if has_threshold else (query.top, query.kind, query.min_size, query.max_size)
        key = _Key(query.min_support, query.min_count, top, query.exclude)
        if found := self._borrow(contents, task, key):
            return found
        if top and query.containing:  # a tree at the count of such a top has far more sets
            return afresh(contents, task)
        with self._lock:
            border = self._of_extent(contents).pop(key, None) or (TopThreshold() if top else Threshold())
            may_build = border.updater is not None or self._has_room_for_rows(contents)
        try:
            if found := self._if_whole(border.update(contents, task, may_build), task):
                return found
            found = afresh(contents, task)
            border.learn(contents, task, found)
            return found
        finally:
            self._put_back(contents, key, border)

    def _borrow(self, contents: Contents, task: SearchTask, own: _Key) -> Found | None:
        """A query that has no tree may find its answer in that of a lower threshold."""
        with self._lock:
            borders = self._of_extent(contents)
            key = _lender(borders, own, None if own.top else task.min_count)
            if key is None:
                return None
            border = borders.pop(key)
        try:
            return self._if_whole(border.lend(contents, task), task)
        finally:
            self._put_back(contents, key, border)

    def _if_whole(self, found: Found | None, task: SearchTask) -> Found | None:
        if found is None or len(found.counts) > task.query.max_itemsets:
            return None
        with self._lock:
            self.updates += 1
        return found

    def _of_extent(self, contents: Contents) -> dict[_Key, Threshold]:
        """One is taken out while in use, so no thread waits for another."""
        return self._idle.get((contents.size, contents.duration_ms), {})

    def _put_back(self, contents: Contents, key: _Key, border: Threshold) -> None:
        extent = (contents.size, contents.duration_ms)
        with self._lock:
            borders = self._idle[extent] = self._idle.pop(extent, {})
            borders.setdefault(key, border)
            if len(borders) > MAX_THRESHOLDS:
                del borders[next(iter(borders))]
            if len(self._idle) > MAX_EXTENTS:
                del self._idle[next(iter(self._idle))]

    def _borders(self) -> list[Threshold]:
        return [border for borders in self._idle.values() for border in borders.values()]

    def _has_room_for_rows(self, contents: Contents) -> bool:
        """However many extents there are, their trees index about as many rows as those of one could."""
        assert contents.table.rows is not None
        indexed = sum(border.updater.rows.capacity for border in self._borders() if border.updater)
        return indexed < MAX_THRESHOLDS * contents.table.rows.capacity + _FREE_ROWS


def _lender(borders: dict[_Key, Threshold], own: _Key, min_count: int | None) -> _Key | None:
    if own in borders and borders[own].updater is not None:
        return None
    alike = (key for key in borders if key.exclude == own.exclude)
    return next((key for key in alike if borders[key].may_lend(min_count)), None)
