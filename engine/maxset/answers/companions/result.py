"""Each item's best companions, as columns."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from maxset.answers.companions.scoring import Figures, as_lists, figures_of
from maxset.answers.serialising import Amounts, Columns, Named, Nested, json_objects
from maxset.answers.tabular import Tabular
from maxset.columns import Count, Int64s, amounts, ragged, spelling
from maxset.columns.lists import Lists, Ranked
from maxset.query import CompanionQuery, QueryError
from maxset.store.contents import in_baskets

_COMPANIONS_AT_ONCE = 1 << 15  # turned into text or objects


class Companion(NamedTuple):
    item: str
    count: Count  # of the baskets that hold both
    confidence: float
    lift: float
    score: float
    value: Decimal | None = None  # of the pair, if baskets have values


class ItemCompanions(NamedTuple):
    item: str
    count: Count
    baskets: Count
    companions: tuple[Companion, ...]


class Companions(Tabular):
    """A list for each item, in item order. If a limit cut it, the last items are missing, and the rest right.

    It holds nothing of the window.
    """

    def __init__(self, query: CompanionQuery, ranked: Ranked, weight: int, unit: int) -> None:
        self.query = query
        self.baskets = in_baskets(weight, unit)
        self.limit = ranked.limit
        self.complete = ranked.limit is None
        self.dictionary = ranked.names
        self.ranked = ranked.lists  # with the runners-up
        self._item_counts = ranked.item_counts
        self._weight = weight
        self._unit = unit

    def __len__(self) -> int:
        return len(self.ranked.items)

    def __repr__(self) -> str:
        cut = "" if self.complete else f", cut short by {self.limit}"
        return f"<Companions: {len(self):,} items of {self.baskets:,} baskets, by {self.query.rank_by}{cut}>"

    def __iter__(self) -> Iterator[ItemCompanions]:
        name = self._names.__getitem__
        for lists in self._parts(None):
            figures = as_lists(self.pair_figures(lists)).values()
            companions = list(map(Companion, map(name, lists.companions.tolist()), *figures, strict=True))
            yield from map(
                ItemCompanions,
                map(name, lists.items.tolist()),
                *(column.tolist() for column in self.item_figures(lists).values()),
                map(tuple, ragged.split(lists.starts, companions)),
                strict=True,
            )

    def names(self, chosen: ArrayLike | None = None) -> list[str]:
        """The items, or the chosen ones: places in this result, or a mask. Always in item order."""
        return spelling.decode(self.dictionary, self.ranked.items[self._places(chosen)])

    def json_rows(self, chosen: ArrayLike | None = None) -> list[bytes]:
        """One JSON object for each of `names(chosen)`."""
        rows: list[bytes] = []
        for lists in self._parts(chosen):
            named = Named(lists.companions, self.dictionary)
            pairs: Columns = {"item": named, **self._pair_columns(lists)}
            items: Columns = {"item": Named(lists.items, self.dictionary), **self.item_figures(lists)}
            starts, data = json_objects({**items, "companions": Nested(lists.starts, pairs)})
            text = data.tobytes()
            rows += [text[first:end] for first, end in pairwise(starts.tolist())]
        return rows

    def to_pandas(self) -> pd.DataFrame:
        """A row for each companion, so none for an item that has no companion. Needs pandas."""
        names = np.array(self._names, np.object_)
        columns: dict[str, object] = dict(self.columns())
        for key, column in columns.items():
            if isinstance(column, Named):
                columns[key] = names[column.codes]
            elif isinstance(column, Amounts):
                columns[key] = amounts.decimals_of(column.amounts)
        return pd.DataFrame(columns)

    def columns(self) -> Columns:
        lists = self.lists()
        lengths = ragged.lengths_of(lists.starts)
        return {
            "item": Named(lists.items.repeat(lengths), self.dictionary),
            "item_count": self.item_figures(lists)["count"].repeat(lengths),
            "rank": ragged.spread(np.ones_like(lengths), lengths)[1],
            "companion": Named(lists.companions, self.dictionary),
            **self._pair_columns(lists),
        }

    def lists(self, chosen: ArrayLike | None = None) -> Lists:
        """The lists as they are shown, without the runners-up."""
        return self.ranked.take(self._places(chosen), self.query.k)

    def item_figures(self, lists: Lists) -> Figures:
        counts = in_baskets(self._item_counts[lists.items], self._unit)
        return {"count": counts, "baskets": np.full(len(counts), self.baskets)}

    def pair_figures(self, lists: Lists) -> Figures:
        given = self._item_counts[lists.items].repeat(ragged.lengths_of(lists.starts))
        other = self._item_counts[lists.companions]
        return figures_of(
            lists.counts, given, other, self._weight, self._unit, self.query.rank_by, lists.values
        )

    def _pair_columns(self, lists: Lists) -> Columns:
        worth = {} if lists.values is None else {"value": Amounts(lists.values)}
        return {**self.pair_figures(lists), **worth}

    @cached_property
    def _names(self) -> list[str]:
        return spelling.decode(self.dictionary)

    def _parts(self, chosen: ArrayLike | None) -> Iterator[Lists]:
        places, size = self._places(chosen), _COMPANIONS_AT_ONCE // self.query.k
        for first in range(0, len(places), size):
            yield self.ranked.take(places[first : first + size], self.query.k)

    def _places(self, chosen: ArrayLike | None) -> Int64s:
        if chosen is None:
            return np.arange(len(self))
        places = np.asarray(chosen)
        if places.dtype == np.bool_ and places.shape == (len(self),):
            return np.flatnonzero(places)
        if places.ndim != 1 or (
            len(places) and (places.dtype.kind not in "iu" or places.min() < 0 or places.max() >= len(self))
        ):
            raise QueryError(f"choose among the {len(self):,} items by their places from 0, or by a mask")
        return np.unique(places.astype(np.int64))
