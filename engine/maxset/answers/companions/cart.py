"""The best next items for a cart.

Few baskets hold the whole of a cart, so each candidate is judged on several *bases*: the baskets that hold at
least so many of the cart's items, and those that hold each single one. It rests on the basis where the
evidence for it, the log-likelihood ratio, is strongest.
"""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import orjson
lazy import pandas as pd

from maxset.answers.companions.finding import in_name_order, known_ids
from maxset.answers.companions.scoring import ROUNDING, as_lists, figures_of, llrs
from maxset.answers.serialising import Amounts, Column, Columns, Named
from maxset.answers.tabular import Tabular
from maxset.baskets import Baskets
from maxset.budget import Budget, OutOfTime
from maxset.columns import Count, Floats, Int32s, Int64s, Rows, amounts, ragged, spelling
from maxset.columns.holders import counts_in, holders_of, holding_any
from maxset.query import CompanionQuery
from maxset.store.contents import Contents, in_baskets
from maxset.store.max_set import Table
from maxset.store.values import ValuedRows


class Suggestion(NamedTuple):
    """`given_count` baskets hold `at_least` of the items `given`, and `count` of them hold `item`."""

    item: str
    count: Count
    confidence: float
    lift: float
    score: float
    given: tuple[str, ...]
    at_least: int
    given_count: Count
    value: Decimal | None = None  # of `item` and the given items, in those `count` baskets


class Suggestions(Tabular):
    """Best first. There are none if a limit cut the answer."""

    def __init__(
        self, found: list[Suggestion], unknown: tuple[str, ...], baskets: Count, limit: str | None
    ) -> None:
        self.unknown = unknown  # the cart's items that no basket holds, or that are excluded
        self.baskets = baskets
        self.limit = limit
        self.complete = limit is None
        self._found = found

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[Suggestion]:
        return iter(self._found)

    def __repr__(self) -> str:
        cut = "" if self.complete else f", cut short by {self.limit}"
        return f"<Suggestions: {len(self):,} from {self.baskets:,} baskets{cut}>"

    def json(self) -> bytes:
        """A JSON array, with an object for each suggestion."""
        rows = [{name: cell for name, cell in each._asdict().items() if cell is not None} for each in self]
        return orjson.dumps(rows, default=lambda value: orjson.Fragment(str(value)))

    def columns(self) -> Columns:
        items = Baskets.labels(each.item for each in self)
        columns: dict[str, Column] = {"item": Named(items.items, items.dictionary)}
        for name in Suggestion._fields[1:-1]:
            cells = [getattr(each, name) for each in self]
            columns[name] = Baskets.encode(cells) if name == "given" else np.array(cells)
        if worth := [int(Fraction(each.value) * amounts.UNIT) for each in self if each.value is not None]:
            columns["value"] = Amounts(np.array(worth, np.int64))
        return columns

    def to_pandas(self) -> pd.DataFrame:
        frame = pd.DataFrame(self._found, columns=list(Suggestion._fields))
        return frame if frame["value"].notna().any() else frame.drop(columns="value")


class _Basis(NamedTuple):
    given: tuple[str, ...]
    at_least: int
    weight: int


class _Evidence:
    """For each item id, the basis that speaks most for it so far. Of equal ones, the first stays."""

    def __init__(self, item_counts: Int64s, total: int, min_count: int) -> None:
        self.bases: list[_Basis] = []
        self.basis, self.counts = np.zeros((2, len(item_counts)), np.int64)
        self.strength = np.full(len(item_counts), -np.inf)
        self._item_counts = item_counts
        self._total = total
        self._min_count = min_count

    def weigh(self, basis: _Basis, counts: Int64s) -> None:
        ids = np.flatnonzero(counts >= self._min_count)
        strength = llrs(counts[ids], np.full(len(ids), basis.weight), self._item_counts[ids], self._total)
        is_stronger = strength - ROUNDING * abs(strength) > self.strength[ids]
        ids = ids[is_stronger]
        self.basis[ids], self.counts[ids], self.strength[ids] = (
            len(self.bases),
            counts[ids],
            strength[is_stronger],
        )
        self.bases.append(basis)


def complete_cart(contents: Contents, query: CompanionQuery, budget: Budget) -> Suggestions:
    """The cart is the query's `items`."""
    table, total, unit = contents.table, contents.weight, contents.unit
    if query.rank_by == "value":
        contents.check_values()
    rows = contents.rows(known_ids(table, query.exclude))
    cart = known_ids(table, query.items or ())
    cart = in_name_order(table, cart[rows.item_counts[cart] > 0])
    names = tuple(spelling.decode(table.names, cart))
    unknown = tuple(sorted(set(query.items or ()) - set(names)))
    evidence = _Evidence(rows.item_counts, total, query.least_count(unit))
    try:
        for basis, counts in _bases(rows, cart, names, total):
            budget.check()
            evidence.weigh(basis, counts)
        values = None
        if contents.has_values or query.rank_by == "value":
            values = _values(contents.valued_rows(), table, evidence, budget)
    except OutOfTime:
        return Suggestions([], unknown, in_baskets(total, unit), "timeout")
    is_offered = evidence.strength > (0 if query.rank_by == "llr" and names else -np.inf)
    is_offered[cart] = False
    ids = np.flatnonzero(is_offered).astype(np.int32)
    given = np.array([basis.weight for basis in evidence.bases], np.int64)[evidence.basis[ids]]
    values = None if values is None else values[ids]
    figures = figures_of(
        evidence.counts[ids], given, rows.item_counts[ids], total, unit, query.rank_by, values
    )
    if query.rank_by == "value":
        best = np.lexsort((table.name_ranks(ids), -figures["value"]))[: query.k]
    else:
        best = _best(table, ids, figures["score" if names else "count"].astype(np.float64), query.k)
    bases = [evidence.bases[number] for number in evidence.basis[ids[best]].tolist()]
    shown = as_lists({name: column[best] for name, column in figures.items()})
    found = [
        Suggestion(
            item,
            given=basis.given,
            at_least=basis.at_least,
            given_count=in_baskets(basis.weight, unit),
            **dict(zip(shown, row, strict=True)),
        )
        for item, basis, *row in zip(
            spelling.decode(table.names, ids[best]), bases, *shown.values(), strict=True
        )
    ]
    return Suggestions(found, unknown, in_baskets(total, unit), None)


def _bases(rows: Rows, cart: Int32s, names: tuple[str, ...], total: int) -> Iterator[tuple[_Basis, Int64s]]:
    """Each basis, with how much of it holds each item id. An empty cart has all the baskets as its basis."""
    if not names:
        yield _Basis((), 0, total), rows.item_counts
        return
    rows = holding_any(rows, cart)
    holders = holders_of(rows, np.isin(np.arange(len(rows.item_counts)), cart))
    matches = np.bincount(holders.rows, minlength=len(rows.weights))
    counts, weight = np.zeros_like(rows.item_counts), 0
    for at_least in np.unique(matches[matches > 1])[::-1].tolist():
        chosen = np.flatnonzero(matches == at_least)
        counts, weight = counts + counts_in(rows, chosen), weight + int(rows.weights[chosen].sum())
        yield _Basis(names, at_least, weight), counts
    for name, item in zip(names, cart.tolist(), strict=True):
        yield _Basis((name,), 1, int(rows.item_counts[item])), counts_in(rows, holders.of(item))


def _values(valued: ValuedRows, table: Table, evidence: _Evidence, budget: Budget) -> Int64s:
    """For each item id, what it and the given items are worth in the baskets of its basis that hold it."""
    (starts, items, _, _), values = valued.rows, np.zeros(len(evidence.basis), np.int64)
    holders = holders_of(valued.rows, np.ones(len(values), np.bool_))
    for number in np.unique(evidence.basis[evidence.counts > 0]).tolist():
        budget.check()
        basis = evidence.bases[number]
        given = known_ids(table, basis.given)
        matches = np.bincount(ragged.take(holders.starts, holders.rows, given)[1], minlength=len(starts) - 1)
        chosen = np.flatnonzero(matches >= basis.at_least)
        (bounds, held), (_, worth) = (
            ragged.take(starts, items, chosen),
            ragged.take(starts, valued.values, chosen),
        )
        worth += ragged.sums(bounds, worth * np.isin(held, given)).repeat(ragged.lengths_of(bounds))
        rests_here = evidence.basis[held] == number
        np.add.at(values, held[rests_here], worth[rests_here])
    return values


def _best(table: Table, ids: Int32s, scores: Floats, most: int) -> Int64s:
    """The places of the highest scores. Those that are equal but for rounding come in item order."""
    order = (-scores).argsort()
    falling = scores[order]
    ranks = np.cumsum(np.diff(falling, prepend=falling[:1]) < -ROUNDING * falling)
    contenders = order[ranks <= ranks[:most].max(initial=0)]
    return contenders[np.lexsort((table.name_ranks(ids[contenders]), ranks[: len(contenders)]))[:most]]
