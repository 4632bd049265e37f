"""Keeps the Closed Table in step with a window, and answers queries for closed sets from it."""

from maxset.columns import Bag, Found, Int32s, Int64s
from maxset.incremental import Index
from maxset.incremental.clostream.closed_sets import ClosedSets, TableFullError
from maxset.search import Finder, SearchTask
from maxset.store.basket_store import BasketStore
from maxset.store.contents import Contents


class ClosedIndex(Index):
    def __init__(self, max_sets: int) -> None:
        self._max_sets = max_sets
        self._sets: ClosedSets | None = ClosedSets(max_sets)
        self._overflow: str | None = None  # why there is no table, until a basket leaves

    @property
    def nbytes(self) -> int:
        return 0 if self._sets is None else self._sets.nbytes

    def finder(self, contents: Contents, otherwise: Finder) -> Finder:
        if self._sets is None:
            return otherwise
        table = self._sets.freeze()

        def find(shown: Contents, task: SearchTask) -> Found:
            # The table describes all the baskets, and not those that a mask leaves, nor damped ones.
            is_described = shown.live is contents.live and shown.half_life_ms is None
            return (table.scan(task) if is_described else None) or otherwise(shown, task)

        return find

    def may_lag(self, subsets: int) -> bool:
        return self._sets is not None and self._sets.surely_holds(subsets)

    def entered(self, store: BasketStore, bag: Bag) -> None:
        if self._sets is None:
            return
        self._sets.make_lists(store.table().item_count)
        try:
            self._sets.add(*_distinct(store, bag))
        except TableFullError as error:
            self._sets, self._overflow = None, str(error)  # raised once the window has finished its change

    def left(self, store: BasketStore, bag: Bag) -> None:
        self._overflow = None
        if self._sets is not None:
            self._sets.remove(*_distinct(store, bag))

    def compacted(self, store: BasketStore, old_ids: Int32s | None) -> None:
        if self._sets is not None and old_ids is not None:
            self._sets.renumber(old_ids)

    def settled(self, store: BasketStore) -> None:
        if self._sets is None and self._overflow is None:
            self._sets = ClosedSets(self._max_sets)
            live = store.arrivals.live()
            self.entered(store, Bag(live.rows, live.weights))
        if self._overflow is not None:
            raise TableFullError(self._overflow)


def _distinct(store: BasketStore, bag: Bag) -> tuple[Int64s, Int32s, Int64s]:
    """Equal baskets cost one update between them."""
    rows, copies = bag.distinct()
    return *store.table().unpack(rows), copies
