"""Keeps the Closed Table in step with a window, and answers queries for closed sets from it."""

import numpy as np

from maxset.columns import Found, Int32s, Int64s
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
            # The table describes all the baskets, and not those that a mask leaves.
            return (table.scan(task) if shown.live is contents.live else None) or otherwise(shown, task)

        return find

    def entered(self, store: BasketStore, rows: Int32s) -> None:
        if self._sets is None:
            return
        self._sets.make_lists(store.table().item_count)
        try:
            self._sets.add(*_distinct(store, rows))
        except TableFullError as error:
            self._sets, self._overflow = None, str(error)  # raised once the window has finished its change

    def left(self, store: BasketStore, rows: Int32s) -> None:
        self._overflow = None
        if self._sets is not None:
            self._sets.remove(*_distinct(store, rows))

    def compacted(self, store: BasketStore, old_ids: Int32s | None) -> None:
        if self._sets is not None and old_ids is not None:
            self._sets.renumber(old_ids)

    def settled(self, store: BasketStore) -> None:
        if self._sets is None and self._overflow is None:
            self._sets = ClosedSets(self._max_sets)
            self.entered(store, store.arrivals.live().rows)
        if self._overflow is not None:
            raise TableFullError(self._overflow)


def _distinct(store: BasketStore, rows: Int32s) -> tuple[Int64s, Int32s, Int64s]:
    """Equal baskets cost one update between them."""
    rows, copies = np.unique(rows, return_counts=True)
    return *store.table().unpack(rows), copies
