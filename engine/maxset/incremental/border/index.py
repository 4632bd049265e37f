"""The trees of counts that one window keeps, and which query each serves."""

import threading
from functools import partial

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


class BorderIndex(Index):
    """The borders of one window, shared by its views on any thread. Kinds at one threshold share one.

    They take in what entered and left only when a view is mined, so that `extend` never waits for them.
    """

    def __init__(self) -> None:
        self.updates = 0  # searches that were answered from kept counts
        self._idle: dict[object, dict[object, Threshold]] = {}  # by extent, then by question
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
        if query.containing and not has_threshold:  # a tree at the count of such a top has far more sets
            return afresh(contents, task)
        if contents.half_life_ms is not None or contents.weight > _MOST_WEIGHT:  # damped counts all move
            return afresh(contents, task)
        extent = (contents.size, contents.duration_ms)
        top = None if has_threshold else (query.top, query.kind, query.min_size, query.max_size)
        key = (query.min_support, query.min_count, top, query.exclude)
        with self._lock:  # taken out while in use, so no thread waits for another
            border = self._idle.get(extent, {}).pop(key, None) or (TopThreshold() if top else Threshold())
            may_build = border.updater is not None or self._has_room_for_rows(contents)
        try:
            found = border.update(contents, task, may_build)
            if found is not None and len(found.counts) <= query.max_itemsets:
                with self._lock:
                    self.updates += 1
                return found
            found = afresh(contents, task)
            border.learn(contents, task, found)
            return found
        finally:
            with self._lock:
                borders = self._idle[extent] = self._idle.pop(extent, {})
                borders.setdefault(key, border)
                for recent, most in ((borders, MAX_THRESHOLDS), (self._idle, MAX_EXTENTS)):
                    if len(recent) > most:
                        del recent[next(iter(recent))]

    def _borders(self) -> list[Threshold]:
        return [border for borders in self._idle.values() for border in borders.values()]

    def _has_room_for_rows(self, contents: Contents) -> bool:
        """However many extents there are, their trees index about as many rows as those of one could."""
        assert contents.table.rows is not None
        indexed = sum(border.updater.rows.capacity for border in self._borders() if border.updater)
        return indexed < MAX_THRESHOLDS * contents.table.rows.capacity + _FREE_ROWS
