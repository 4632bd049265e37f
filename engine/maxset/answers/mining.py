"""Runs a query on a frozen window, and keeps what it finds within the budget."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxset.answers.counting import count_sets
from maxset.answers.valuing import value_sets
from maxset.baskets import Baskets
from maxset.budget import Budget, OutOfTime
from maxset.columns import Bag, Found, Int32s, Int64s, ragged
from maxset.columns.interner import Strings
from maxset.query import Query
from maxset.search import Finder, SearchTask
from maxset.search.collector import nothing, select
from maxset.search.ordering import result_order
from maxset.store.contents import Contents
from maxset.store.max_set import Table

_JSON_BYTES_AN_ITEM = 3  # two quotes and a comma
_JSON_BYTES_A_SET = 100  # the keys and numbers, with validity
_LEAST_CANDIDATES = 500_000  # that may be valued on the way to a top, however small the result must be


def count_named(
    table: Table, bag: Bag, itemsets: Iterable[Iterable[Any]], budget: Budget | None
) -> list[int]:
    """The weight in the bag that holds each itemset."""
    if isinstance(itemsets, np.ndarray):  # which holds items, even if only 0 and 1
        itemsets = itemsets.tolist()
    counts: list[int] = count_sets(table.weighted(bag), *table.encode(itemsets), budget).tolist()
    return counts


class Ordered(NamedTuple):
    itemsets: Baskets  # codes ascend as names do, and so do the items of each set
    counts: Int64s


class Mined:
    """The itemsets of one query. They are put in order when first read. Counts are in `contents.unit`."""

    def __init__(
        self, contents: Contents, finder: Finder, query: Query, budget: Budget, min_count: int | None = None
    ) -> None:
        self.contents = contents
        self.query = query
        self.budget = budget
        self.baskets = contents.weight
        self.min_count = min_count or query.threshold(self.baskets, contents.unit)
        self._finder = finder
        self._ranking: Int64s | None = None  # the value of each set found, if that is what orders them
        self._found = self._find(query) if query.rank_by == "count" else self._find_by_value()
        self.limit = self._found.limit
        self._cut_to_fit_json()

    def __len__(self) -> int:
        return min(len(self._found.counts), self.query.top or len(self._found.counts))

    def json_left(self, rules: int) -> int:
        """The bytes of JSON that this many rules may take beside the itemsets. They always get a little."""
        taken = int(json_sizes(*self._found[:2], self.contents.table.names).sum())
        return max(self.budget.most_json(max(len(self), rules)) - taken, self.budget.most_json(0) // 4)

    def again(self, query: Query, min_count: int | None = None) -> Mined:
        """Another query of the same baskets, on the same budget."""
        return Mined(self.contents, self._finder, query, self.budget, min_count)

    @cached_property
    def ordered(self) -> Ordered:
        found, ids, order = self._in_order(self._found)
        starts, codes, counts, _ = select(found, order)
        names = Strings(*ragged.take(*self.contents.table.names, ids))
        return Ordered(Baskets(starts, codes, names), counts)

    @cached_property
    def values(self) -> Int64s | None:
        """What each itemset is worth, in order, if the baskets have values."""
        if not self.contents.has_values:
            return None
        if self._ranking is not None:
            return np.sort(self._ranking)[::-1][: len(self)].copy()
        itemsets = self.ordered.itemsets
        ids = self.contents.table.ids(itemsets.dictionary).take(itemsets.items)
        return value_sets(self.contents.valued_rows(), itemsets.starts, ids, self.budget.step())

    def _find_by_value(self) -> Found:
        """A larger set may be worth more or less, so nothing but the threshold can prune the search."""
        query = self.query
        self.contents.check_values()
        most = max(query.max_itemsets, _LEAST_CANDIDATES if query.top else 0)
        found = self._find(replace(query.by_count(), max_itemsets=most))
        if not len(found.counts):
            return found
        try:
            step = self.budget.step(query.timeout)
            self._ranking = value_sets(self.contents.valued_rows(), found.starts, found.items, step)
        except OutOfTime:
            return nothing()._replace(limit="timeout")
        wanted = min(query.top or most, len(found.counts))
        limit = found.limit or ("max_itemsets" if wanted > query.max_itemsets else None)
        kept = min(wanted, query.max_itemsets)
        found = self._keep(found, np.flatnonzero(self._ranking >= np.partition(self._ranking, -kept)[-kept]))
        return self._keep(found, self._in_order(found)[2][:kept])._replace(limit=limit)

    def _keep(self, found: Found, chosen: Int64s) -> Found:
        if self._ranking is not None:
            self._ranking = self._ranking[chosen]
        return select(found, chosen)

    def _find(self, query: Query) -> Found:
        table, step = self.contents.table, self.budget.step(query.timeout)
        containing, excluded = _ids(table, query.containing), _ids(table, query.exclude)
        if not self.baskets or (len(containing) and containing.min() < 0):
            return nothing()
        if step.seconds_left <= 0:
            return nothing()._replace(limit="timeout")
        task = SearchTask(query, self.min_count, containing, step, excluded[excluded >= 0])
        return self._finder(self.contents, task)

    def _cut_to_fit_json(self) -> None:
        """Keep the first itemsets of the order, if long names make the whole too large."""
        (starts, items, counts, _), names = self._found, self.contents.table.names
        room = self.budget.most_json(len(counts))
        longest = len(names.data)  # a bound that costs nothing, and settles it for a small answer
        if len(items) * longest > room:
            longest = int(ragged.lengths_of(names.starts).max())
        if len(items) * (longest + _JSON_BYTES_AN_ITEM) + len(counts) * _JSON_BYTES_A_SET <= room:
            return
        sizes = json_sizes(starts, items, names)
        if sizes.sum() > room:
            order = self._in_order(self._found)[2]
            fits = sizes[order].cumsum() <= self.budget.most_json(np.arange(len(order)) + 1)
            kept = int(np.flatnonzero(fits).max(initial=-1)) + 1
            self.limit = self.limit or ("memory" if kept < len(order) else None)
            self._found = self._keep(self._found, order[:kept])

    def _in_order(self, found: Found) -> tuple[Found, Int32s, Int64s]:
        """The sets with their items recoded in order of name, the id of each code, and the sets' order."""
        table = self.contents.table
        codes, ids = ragged.renumber(found.items, table.item_count)
        ranks = table.name_ranks(ids)
        found = found._replace(items=ragged.map_sorted(found.starts, codes, ranks))
        ids[ranks] = ids.copy()
        order = result_order(found, len(ids))
        if self._ranking is not None:
            order = order[np.argsort(-self._ranking[order], kind="stable")]
        return found, ids, order[: self.query.top]


def _ids(table: Table, items: tuple[str, ...]) -> Int32s:
    return table.encode([items])[1] if items else np.empty(0, np.int32)


def json_sizes(starts: Int64s, items: Int32s, names: Strings) -> Int64s:
    """About how many bytes of JSON each itemset takes."""
    item_sizes = ragged.lengths_of(names.starts) + _JSON_BYTES_AN_ITEM
    return ragged.sums_of_mapped(starts, items, item_sizes) + _JSON_BYTES_A_SET
