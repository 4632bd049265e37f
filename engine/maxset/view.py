"""A window, frozen."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from maxset.baskets import Baskets
from maxset.border import Borders
from maxset.columns import Found, Int32s, Int64s, Rows
from maxset.counting import count_sets
from maxset.query import Cancel, Query
from maxset.result import Result
from maxset.search import search
from maxset.store import ragged, tokens
from maxset.store.contents import Contents
from maxset.store.interner import Strings
from maxset.store.max_set import MaxSet, Table


class View:
    """The baskets that a window held at one moment. Any thread may use it while the window moves on.

    It shares the window's arrays, and keeps them in memory for as long as it lives.
    """

    def __init__(self, contents: Contents, borders: Borders | None = None, excerpt: bool = False) -> None:
        self._contents = contents
        self._borders = borders
        self._excerpt = excerpt
        self.baskets = contents.live.count
        self.size = contents.size
        self.duration_ms = contents.duration_ms
        self.clock_ms = contents.clock_ms
        self.per_group = contents.grouped and not excerpt  # then the oldest basket need not be next to leave

    @property
    def positions(self) -> Int64s:
        """The position that each basket was given, oldest first."""
        return _read_only(self._contents.live.positions)

    @property
    def times(self) -> Int64s | None:
        """In a time window, each basket's time in milliseconds, in order of arrival."""
        times = self._contents.live.times
        return None if times is None else _read_only(times)

    @property
    def table(self) -> Table:
        """The distinct baskets and the item names that row numbers and item ids refer to."""
        return self._held[0]

    @property
    def arrivals(self) -> Int32s:
        """The row of each basket, oldest first."""
        return self._held[1]

    @property
    def rows(self) -> Rows:
        """The distinct baskets with their own counts. Each read unpacks them anew, into a large copy."""
        return self.table.weighted(self.arrivals)

    def run(self, query: Query, cancel: Cancel | None = None) -> Result:
        min_count = query.threshold(self.baskets)
        containing = self.encode([query.containing])[1] if query.containing else np.empty(0, np.int32)
        if not self.baskets or (len(containing) and containing.min() < 0):
            found = Found(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))
        else:
            found = self.find(query, min_count, containing, cancel)
        return Result(self, query, min_count, found, cancel)

    def find(self, query: Query, min_count: int, containing: Int32s, cancel: Cancel | None) -> Found:
        """The itemsets of a query, as item ids."""

        def afresh() -> Found:
            return search(self.rows, query, min_count, containing, cancel)

        if self._borders is None:
            return afresh()
        return self._borders.find(self._contents, query, min_count, containing, cancel, afresh)

    def counts(self, itemsets: Iterable[Iterable[Any]]) -> list[int]:
        """How many baskets hold each itemset, frequent or not."""
        starts, items = self.encode(itemsets)
        counts: list[int] = count_sets(self.rows, starts, items).tolist()
        return counts

    def distinct(self) -> Iterator[tuple[tuple[str, ...], int]]:
        rows, counts = np.unique(self.arrivals, return_counts=True)
        baskets = self.table.baskets(rows).to_lists()
        return zip((tuple(sorted(basket)) for basket in baskets), counts.tolist(), strict=True)

    def encode(self, itemsets: Iterable[Iterable[Any]]) -> tuple[Int64s, Int32s]:
        """The starts and item ids of itemsets. An item that the view does not know is -1."""
        batch = Baskets.encode(itemsets)
        return batch.starts, self.table.ids(batch.dictionary).take(batch.items)

    def by_name(self, starts: Int64s, items: Int32s) -> Baskets:
        """Itemsets of ids, recoded so that codes ascend as names do, and each set's items ascend."""
        codes, ids = ragged.renumber(items, self.table.item_count)
        texts = tokens.decode(Strings(*ragged.take(*self.table.names, ids)))
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int64)
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        names = Strings(*ragged.take(*self.table.names, ids[order]))
        return Baskets(starts, ragged.map_sorted(starts, codes, ranks), names)

    @cached_property
    def _held(self) -> tuple[Table, Int32s]:
        table, rows = self._contents.table, self._contents.live.rows
        if not self._excerpt:
            return table, rows
        # A group gets a Max-Set of its own, so that nothing done with it costs the size of the window.
        batch, empty = table.baskets(rows), MaxSet.empty()
        own = MaxSet.rebuilt(empty.table(), rows[:0], batch, 1)
        rows = own.add(batch)
        return own.table(), rows


def _read_only(array: Int64s) -> Int64s:
    shown = array.view()
    shown.flags.writeable = False
    return shown
