"""A window, frozen."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxset.answers.companions.cart import Suggestions, complete_cart
from maxset.answers.companions.finding import find_companions
from maxset.answers.companions.result import Companions
from maxset.answers.counting import count_sets
from maxset.answers.explaining.evidence import KnownCause
from maxset.answers.explaining.explain import explain
from maxset.answers.explaining.result import Explanations
from maxset.answers.mining import Mined, count_named
from maxset.answers.result import Result
from maxset.baskets import Baskets
from maxset.budget import Budget
from maxset.columns import Count, Flags, Int32s, Int64s, Rows
from maxset.incremental.pairs.index import PairIndex
from maxset.query import MAX_NUMBER, Cancel, CompanionQuery, ExplainQuery, Query, QueryError, check_whole
from maxset.search import Finder
from maxset.store.contents import Contents, in_baskets
from maxset.store.labels import labels_of
from maxset.store.max_set import Table
from maxset.times import Duration, duration_ms


class View:
    """The baskets that a window held at one moment. Any thread may use it while the window moves on.

    It shares the window's arrays, and keeps them in memory for as long as it lives.
    """

    def __init__(self, contents: Contents, finder: Finder, pairs: PairIndex | None = None) -> None:
        self._contents = contents
        self._finder = finder
        self._pairs = pairs
        self.baskets = contents.live.count  # whatever their weights, so the length of each column and mask
        self.size = contents.size
        self.duration_ms = contents.duration_ms
        self.clock_ms = contents.clock_ms
        self.half_life_ms = contents.half_life_ms

    @property
    def weight(self) -> Count:
        """How many baskets these stand for, with their weights and damping: a result's `baskets`."""
        return in_baskets(self._contents.weight, self._contents.unit)

    @property
    def weights(self) -> Int64s | None:
        """The weight that each basket was given, in order of arrival, if any was given one."""
        weights = self._contents.live.weights
        return None if weights is None else _read_only(weights)

    @property
    def marks(self) -> Flags | None:
        """Whether each basket is marked, in order of arrival, if marks were ever given."""
        marks = self._contents.live.marks
        return None if marks is None else _read_only(marks)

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
    def ids(self) -> Baskets | None:
        """Each basket's id, in order of arrival, as `Baskets.labels` gives them. None if they have none."""
        texts = self._contents.id_texts
        return None if texts is None else labels_of(texts, self._contents.live.ids)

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
        return self._contents.rows()

    def to_baskets(self) -> Baskets:
        """A copy of the baskets with any values, in order of arrival."""
        return self._contents.baskets()

    def where(self, mask: ArrayLike, clock_ms: int | None = None) -> View:
        """Only the baskets that `mask` flags, in order of arrival, and with `clock_ms` as the clock if given.

        The window loses nothing, and its kept counts follow from one such view to the next.
        """
        flags, contents = np.asarray(mask), self._contents
        if flags.shape != (self.baskets,) or (self.baskets and flags.dtype != np.bool_):
            raise QueryError(f"a mask needs True or False for each of the {self.baskets:,} baskets")
        if clock_ms is not None:
            contents = replace(contents, clock_ms=int(clock_ms))
        if not flags.all():
            contents = contents.where(flags)
        return View(contents, self._finder, self._pairs)

    def as_window(self, size: int | None, duration_ms: int | None, *, grouped: bool | None = None) -> View:
        """The same baskets, taken to be all that a window of this extent holds.

        `grouped` says whether `size` applies to each group. Each extent has kept counts of its own.
        """
        contents = self._contents
        grouped = contents.grouped if grouped is None else grouped
        for name, value in (("size", size), ("duration_ms", duration_ms)):
            if value is not None:
                check_whole(name, value, MAX_NUMBER)
        if size is not None and duration_ms is not None:
            raise QueryError("give a window a size or a duration, not both")
        if size is not None and self.baskets > size and not grouped:
            raise QueryError(f"a window of size {size:,} cannot hold these {self.baskets:,} baskets")
        clock_ms = None if duration_ms is None and self.half_life_ms is None else self._clock("a time window")
        contents = replace(
            contents, size=size, duration_ms=duration_ms, clock_ms=clock_ms, grouped=grouped, whole=None
        )
        return View(contents, self._finder, self._pairs)

    def stretch(self, duration: Duration, before: Duration = 0) -> View:
        """The baskets of a `duration` that ends `before` the clock, as a time window of their own."""
        length, clock_ms = duration_ms(duration), self._clock("a stretch")
        ago = duration_ms(before, "before") if before else 0
        if clock_ms is None or self.times is None:
            return self.as_window(None, length)
        end = clock_ms - ago
        shown = self.times > end - length
        if ago:  # otherwise baskets that are ahead of the clock belong to it, as they do to a window
            shown &= self.times <= end
        return self.where(shown, end).as_window(None, length)

    def damped(self, half_life: Duration) -> View:
        """The same baskets, each counting for half as much with every `half_life` of its age."""
        half_life_ms, clock_ms = duration_ms(half_life, "half_life"), self._clock("a half_life")
        return View(
            replace(self._contents, half_life_ms=half_life_ms, clock_ms=clock_ms), self._finder, self._pairs
        )

    def run(self, query: Query, cancel: Cancel | None = None, seconds: float | None = None) -> Result:
        """`seconds` covers the search and all that is made of its result; the query's timeout, each step."""
        return Result(Mined(self._contents, self._finder, query, Budget(query.max_itemsets, cancel, seconds)))

    def explain(
        self,
        baseline: View | None = None,
        *,
        known: Sequence[KnownCause] = (),
        budget: Budget | None = None,
        **options: Any,
    ) -> Explanations:
        """Rank the itemsets that account for the matching baskets, or for their rise over `baseline`.

        `options` are the fields of `ExplainQuery`. `known` are the causes of an incident that is open.
        `budget` is that of a larger answer, with its deadline and its `Cancel`.
        """
        if baseline is not None and not isinstance(baseline, View):
            raise QueryError(f"a baseline must be a view, not {type(baseline).__name__}")
        query = ExplainQuery.of(**options)
        budget = (
            Budget(query.max_itemsets, None, query.timeout) if budget is None else budget.step(query.timeout)
        )
        return explain(self._contents, None if baseline is None else baseline._contents, query, known, budget)

    def companions(
        self,
        k: int,
        *,
        rank_by: str | None = None,
        min_count: int | None = 1,
        items: Iterable[str | int] | None = None,
        exclude: Iterable[str | int] = (),
        runners_up: int = 0,
        budget: Budget | None = None,
    ) -> Companions:
        """The best `k` companions of each item, or of `items`, in the order of any `Ranking`.

        `runners_up` ranks that many more and does not show them, so that `update_for` can tell near ties.
        """
        query = CompanionQuery.of(
            k, rank_by=rank_by, min_count=min_count, items=items, exclude=exclude, runners_up=runners_up
        )
        return find_companions(self._contents, self._pairs, query, _step_of(budget))

    def complete(
        self,
        cart: Iterable[str | int],
        k: int,
        *,
        rank_by: str | None = None,
        min_count: int | None = 1,
        exclude: Iterable[str | int] = (),
        budget: Budget | None = None,
    ) -> Suggestions:
        """The best `k` next items for a cart, each with the part of the cart that it rests on."""
        query = CompanionQuery.of(k, rank_by=rank_by, min_count=min_count, items=cart, exclude=exclude)
        return complete_cart(self._contents, query, _step_of(budget))

    def counts_of(self, result: Result) -> NDArray[Any]:
        """How many of these baskets hold each itemset of any window's result, in its order."""
        itemsets, table = result.ordered.itemsets, self.table
        ids = table.ids(itemsets.dictionary).take(itemsets.items)
        counts = count_sets(self.rows, itemsets.starts, ids, result.mined.budget.step())
        shown: NDArray[Any] = in_baskets(counts, self._contents.unit)
        return shown

    def counts(self, itemsets: Iterable[Iterable[Any]], budget: Budget | None = None) -> list[Count]:
        """How many baskets hold each itemset, frequent or not."""
        counts = count_named(self.table, self._contents.bag, itemsets, budget)
        return [in_baskets(count, self._contents.unit) for count in counts]

    def distinct(self) -> Iterator[tuple[tuple[str, ...], Count]]:
        rows, counts = self._contents.bag.distinct()
        distinct: Counter[tuple[str, ...]] = Counter()  # a group's rows may repeat
        for basket, count in zip(self.table.baskets(rows).to_lists(), counts.tolist(), strict=True):
            distinct[tuple(sorted(basket))] += count
        return ((basket, in_baskets(count, self._contents.unit)) for basket, count in distinct.items())

    def _clock(self, what: str) -> int | None:
        """The clock, or else the latest time. None only if there are no baskets either."""
        if self._contents.duration_ms is not None or not self.baskets:
            return self.clock_ms
        if self.times is None:
            raise QueryError(f"{what} needs the time of each basket")
        return int(self.times.max()) if self.clock_ms is None else self.clock_ms


def _step_of(budget: Budget | None) -> Budget:
    return Budget(Query.max_itemsets) if budget is None else budget.step()


def _read_only[Value: np.generic](array: NDArray[Value]) -> NDArray[Value]:
    shown = array.view()
    shown.flags.writeable = False
    return shown
