"""Chooses between updating kept pair counts and counting afresh. Both give the same lists."""

import threading

from maxset.budget import Budget, OutOfTime
from maxset.columns import Int32s
from maxset.columns.lists import Ranked
from maxset.incremental import Index
from maxset.incremental.allowance import all_kept, room_to_keep
from maxset.incremental.pairs.counts import NoRoom, PairCounts
from maxset.query import CompanionQuery
from maxset.search import Finder
from maxset.store.basket_store import BasketStore
from maxset.store.contents import Contents

MAX_QUESTIONS = 4  # the one least lately asked is forgotten

_MOST_CHANGE = 0.1  # baskets in and out, as a share of the window, beyond which counting afresh is as quick
_MOST_WEIGHT = 2**31 - 1  # of a cell
_MOST_BYTES = 1 << 32  # of address space, however large the budget
_BYTES_AN_ITEM = 32  # of the baskets: a window with more than the room allows is not worth trying
_FIRST_WAIT = 8  # questions to answer afresh after counts were lost; it doubles every time


class _Question:
    def __init__(self) -> None:
        self.counts: PairCounts | None = None
        self._seen = (0, 0)  # baskets arrived and held when it was last asked
        self._patience = _FIRST_WAIT
        self._wait = 0
        self._updates = 0  # of the present counts

    def update(self, contents: Contents, query: CompanionQuery, budget: Budget) -> PairCounts | None:
        """Counts for these contents, unless counting afresh is the better way."""
        live, counts = contents.live, self.counts
        if counts and not live.follows(counts.contents.live):
            return None
        self.counts = None  # interrupted counts are in no fit state, so they are put back only at the end
        arrived = contents.arrived - self._seen[0]
        changed = abs(arrived) + abs(arrived + self._seen[1] - live.count)
        self._seen, self._wait = (contents.arrived, live.count), self._wait - 1
        try:
            if counts and live.layout <= counts.contents.live.layout + 1:
                left, entered = live.since(counts.contents.live)
                if len(left.rows) + len(entered.rows) > _MOST_CHANGE * live.count:
                    return self._give_up()
                counts.slide(contents, left, entered, budget)
                self._updates += 1
            elif self._wait < 0 < changed <= _MOST_CHANGE * live.count:
                counts = _built(contents, query, budget)
            else:
                return None
        except NoRoom, OutOfTime:
            return self._give_up()
        if room_to_keep(budget) < 0:
            return self._give_up()
        self.counts = counts
        return counts

    def _give_up(self) -> PairCounts | None:
        """If the counts did not last long enough to pay for themselves, wait before trying again."""
        if self._updates < _FIRST_WAIT:
            self._wait, self._patience = self._patience, 2 * self._patience
        else:
            self._patience = _FIRST_WAIT
        self._updates = 0
        return None


def _built(contents: Contents, query: CompanionQuery, budget: Budget) -> PairCounts:
    table = contents.table
    room = min(room_to_keep(budget), _MOST_BYTES) // 2  # the rest is for other windows, and for trees
    if _BYTES_AN_ITEM * len(table.packed.data) // table.id_type.itemsize > room:
        raise NoRoom
    counts = PairCounts(contents, query.k + query.runners_up, query.exclude, budget, room)
    all_kept.add(counts)
    return counts


class PairIndex(Index):
    """The pair counts of one window, shared by its views on any thread. They follow only when asked."""

    def __init__(self) -> None:
        self.updates = 0  # questions that were answered from kept counts
        self._idle: dict[object, _Question] = {}
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(question.counts.kept_bytes for question in self._idle.values() if question.counts)

    def compacted(self, store: BasketStore, old_ids: Int32s | None) -> None:
        """Let go of counts too far behind to catch up, for they keep the window's old arrays in memory."""
        with self._lock:
            for question in self._idle.values():
                if (
                    question.counts
                    and question.counts.contents.live.layout < store.arrivals.layout.number - 1
                ):
                    question.counts = None

    def finder(self, contents: Contents, otherwise: Finder) -> Finder:
        return otherwise

    def ranked(self, contents: Contents, query: CompanionQuery, budget: Budget) -> Ranked | None:
        """Every item's commonest companions, or None if they are better counted afresh."""
        if contents.half_life_ms is not None or contents.weight > _MOST_WEIGHT:  # damped counts all move
            return None
        key = (contents.size, contents.duration_ms, query.k + query.runners_up, query.exclude)
        with self._lock:  # taken out while in use, so no thread waits for another
            question = self._idle.pop(key, None) or _Question()
        counts = None
        try:
            counts = question.update(contents, query, budget.step(budget.seconds_left / 2))
            return counts.ranked(query.min_count) if counts else None
        finally:
            with self._lock:
                self.updates += counts is not None
                self._idle.setdefault(key, question)
                if len(self._idle) > MAX_QUESTIONS:
                    del self._idle[next(iter(self._idle))]
