"""A window, frozen."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maxset.baskets import Baskets
from maxset.border import Borders
from maxset.columns import Found, Int32s, Int64s, Rows
from maxset.counting import count_sets
from maxset.query import Cancel, Query, QueryError
from maxset.result import Result
from maxset.search import search
from maxset.search.harvest import nothing
from maxset.store import ragged, tokens
from maxset.store.contents import Contents
from maxset.store.interner import Strings
from maxset.store.max_set import Table


class View:
    """The baskets that a window held at one moment. Any thread may use it while the window moves on.

    It shares the window's arrays, and keeps them in memory for as long as it lives.
    """

    def __init__(self, contents: Contents, borders: Borders | None = None) -> None:
        self._contents = contents
        self._borders = borders
        self.baskets = contents.live.count
        self.size = contents.size
        self.duration_ms = contents.duration_ms
        self.clock_ms = contents.clock_ms
        self.per_group = contents.grouped  # then the oldest basket need not be the next to leave

    @property
    def positions(self) -> Int64s:
        """The position that each basket was given, oldest first."""
        return _read_only(self._contents.live.positions)

    @property
    def times(self) -> Int64s | None:
        """Each basket's time in milliseconds, in order of arrival, if every basket was given one."""
        times = self._contents.live.times
        return None if times is None else _read_only(times)

    @property
    def table(self) -> Table:
        """The distinct baskets and the item names that row numbers and item ids refer to."""
        return self._contents.table

    @property
    def arrivals(self) -> Int32s:
        """The row of each basket, oldest first."""
        return self._contents.live.rows

    @property
    def rows(self) -> Rows:
        """The distinct baskets with their own counts. Each read unpacks them anew, into a large copy."""
        return self.table.weighted(self.arrivals)

    @property
    def later_arrivals(self) -> Int64s:
        """In a count window, how many baskets have come after each, those that `where` hides included."""
        return self._contents.live.later_arrivals()

    def where(self, mask: ArrayLike, clock_ms: int | None = None) -> View:
        """Only the baskets that `mask` flags, in order of arrival, and with `clock_ms` as the clock if given.

        The window loses nothing, and its kept counts follow from one such view to the next.
        """
        flags, contents = np.asarray(mask), self._contents
        if flags.shape != (self.baskets,) or (self.baskets and flags.dtype != np.bool_):
            raise QueryError(f"a mask needs True or False for each of the {self.baskets:,} baskets")
        if clock_ms is not None:
            contents = contents._replace(clock_ms=int(clock_ms))
        if not flags.all():
            contents = contents._replace(live=contents.live.where(flags))
        return View(contents, self._borders)

    def run(self, query: Query, cancel: Cancel | None = None) -> Result:
        min_count = query.threshold(self.baskets)
        containing = self.table.encode([query.containing])[1] if query.containing else np.empty(0, np.int32)
        if not self.baskets or (len(containing) and containing.min() < 0):
            found = nothing()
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
        counts: list[int] = count_sets(self.rows, *self.table.encode(itemsets)).tolist()
        return counts

    def distinct(self) -> Iterator[tuple[tuple[str, ...], int]]:
        rows, counts = np.unique(self.arrivals, return_counts=True)
        distinct: Counter[tuple[str, ...]] = Counter()  # a group's rows may repeat
        for basket, count in zip(self.table.baskets(rows).to_lists(), counts.tolist(), strict=True):
            distinct[tuple(sorted(basket))] += count
        return iter(distinct.items())

    def by_name(self, starts: Int64s, items: Int32s) -> Baskets:
        """Itemsets of ids, recoded so that codes ascend as names do, and each set's items ascend."""
        codes, ids = ragged.renumber(items, self.table.item_count)
        texts = tokens.decode(Strings(*ragged.take(*self.table.names, ids)))
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int64)
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        names = Strings(*ragged.take(*self.table.names, ids[order]))
        return Baskets(starts, ragged.map_sorted(starts, codes, ranks), names)


def _read_only(array: Int64s) -> Int64s:
    shown = array.view()
    shown.flags.writeable = False
    return shown
