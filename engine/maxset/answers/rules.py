"""Association rules, from the true counts of both sides."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from maxset.answers.mining import Mined, json_sizes
from maxset.answers.serialising import Columns, json_arrays
from maxset.answers.splits import MAX_SIZE, Splits, Splitter, sides
from maxset.answers.tabular import Tabular
from maxset.baskets import Baskets
from maxset.budget import Budget, OutOfTime
from maxset.columns import Count
from maxset.columns.interner import Interner, Strings
from maxset.query import RuleQuery
from maxset.store.contents import in_baskets

MAX_ITEMSETS = 1_000_000  # that rules are drawn from
MAX_RULES = 1_000_000
MAX_CANDIDATES = 50_000_000

_MORE_JSON_BYTES = 100  # than its itemset, for a rule's further keys and numbers


class Rule(NamedTuple):
    """Baskets with the antecedent tend to hold the consequent. A conviction of None is unbounded."""

    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    count: Count
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None


class Rules(Tabular):
    """Rules by lift descending, then confidence descending, then in the order of their itemsets."""

    def __init__(
        self, itemsets: Baskets, splits: Splits, weight: int, unit: int, limit: str | None, found: int
    ) -> None:
        self.found = found  # before `top` or a limit cut the list
        self.baskets = in_baskets(weight, unit)
        self.limit = limit
        self.complete = limit is None
        self._itemsets = itemsets
        self._splits = splits
        self._weight = weight
        self._unit = unit

    def __len__(self) -> int:
        return len(self._splits.count)

    def __repr__(self) -> str:
        cut = "" if self.complete else f", cut short by {self.limit}"
        return f"<Rules: {len(self):,} from {self.baskets:,} baskets{cut}>"

    def __iter__(self) -> Iterator[Rule]:
        *measures, conviction = (column.tolist() for column in self._measures.values())
        bounded = (None if math.isinf(value) else value for value in conviction)
        return map(Rule, *(_objects(side, tuple) for side in self._sides), *measures, bounded, strict=True)

    def json_chunks(self, max_bytes: int) -> list[bytes]:
        """The rules as JSON arrays, each within `max_bytes` unless a single rule is larger."""
        return list(map(bytes, json_arrays(self.columns(), max_bytes)))

    def columns(self) -> Columns:
        antecedents, consequents = self._sides
        return {"antecedent": antecedents, "consequent": consequents, **self._measures}

    def to_pandas(self) -> pd.DataFrame:
        """A frame with mlxtend's column names, and its infinite conviction. Needs pandas."""
        left, right = (_objects(side, frozenset) for side in self._sides)
        supports = {
            "antecedent support": self._splits.antecedent_count / self._weight,
            "consequent support": self._splits.consequent_count / self._weight,
        }
        return pd.DataFrame({"antecedents": left, "consequents": right, **supports, **self._measures})

    @cached_property
    def _sides(self) -> tuple[Baskets, Baskets]:
        return sides(self._itemsets, self._splits)

    @cached_property
    def _measures(self) -> dict[str, NDArray[Any]]:
        splits, baskets = self._splits, self._weight
        count, left, right = splits.count, splits.antecedent_count, splits.consequent_count
        total, lefts = float(baskets), left.astype(np.float64)  # products of weighted counts can pass 64 bits
        conviction = np.full(len(self), np.inf)
        np.divide(lefts * (baskets - right), total * (left - count), conviction, where=left > count)
        return {
            "count": in_baskets(count, self._unit),
            "support": count / baskets,
            "confidence": splits.confidence(),
            "lift": splits.lift(baskets),
            "leverage": (count * total - lefts * right) / total**2,
            "conviction": conviction,
        }


def derive(mined: Mined, options: RuleQuery) -> Rules:
    """The rules of every itemset that is frequent under the query, whatever its kind."""
    budget = mined.budget.step(mined.query.timeout)
    frequent = _frequent(mined, options.consequent, budget)
    itemsets = frequent.ordered.itemsets
    splitter = Splitter(frequent, budget)
    best, found, limit = _best_splits(splitter, options, mined, budget)
    limit = frequent.limit or ("max_rules" if splitter.longest > MAX_SIZE else limit)
    sizes = json_sizes(itemsets.starts, itemsets.items, itemsets.dictionary) + _MORE_JSON_BYTES
    kept = int(sizes[best.itemset].cumsum().searchsorted(mined.json_left(len(best.count)), "right"))
    if kept < len(best.count):
        best, limit = best.take(np.arange(kept)), limit or "memory"
    return Rules(itemsets, best, mined.baskets, mined.contents.unit, limit, found)


def _best_splits(
    splitter: Splitter, options: RuleQuery, mined: Mined, budget: Budget
) -> tuple[Splits, int, str | None]:
    """The splits to keep, in order; how many were found; and the limit that cut them, if one did."""
    room = min(options.top or MAX_RULES, options.cap or MAX_RULES, MAX_RULES)
    is_asked_for = room == options.top
    splitter.min_lift = options.min_lift or 0.0
    kept, found, limit = [Splits.none()], 0, None
    try:
        for splits in splitter.confident(options.confidence_floor, mined.query.min_size, options.consequent):
            kept.append(splits)
            found += len(splits.count)
            if sum(len(part.count) for part in kept) > 2 * room:
                kept = [_best(Splits.concat(kept), room, mined.baskets)]
                # What a cap leaves out is counted, until that would put finding the best at risk.
                if is_asked_for or found > MAX_RULES or splitter.tried > MAX_CANDIDATES // 10:
                    worst = kept[0].take(np.array([-1]))
                    splitter.min_lift = worst.lift(mined.baskets)[0]
                    splitter.last_tying = worst.itemset[0] if worst.confidence()[0] == 1 else sys.maxsize
            if (
                room == MAX_RULES < found
                or splitter.tried > MAX_CANDIDATES
                or splitter.counted > MAX_ITEMSETS
            ):
                limit = "max_rules"
            elif splitter.counted_bytes > budget.spare_bytes // 2:
                limit = "memory"
            if limit:
                break
            budget.check()
    except OutOfTime:
        limit = "timeout"
    if found > room and not is_asked_for:
        limit = limit or "max_rules"
    return _best(Splits.concat(kept), room, mined.baskets), found, limit


def _frequent(mined: Mined, consequent: tuple[str, ...], budget: Budget) -> Mined:
    """The itemsets to split. Small ones are included, since their counts are needed."""
    query = mined.query
    is_whole = query.kind == "frequent" and query.top is None and query.min_size == 1
    if is_whole and query.rank_by == "count" and not consequent:
        return mined
    query = query.by_count()
    min_count = mined.min_count
    if len(mined) == query.top:
        min_count = max(min_count, int(mined.ordered.counts[-1]))
    exclude = query.exclude
    if set(consequent) & set(exclude):  # then no basket holds the consequent
        min_count, exclude = mined.baskets + 1, ()
    query = replace(
        query,
        kind="frequent",
        min_support=None,
        min_count=min_count,
        top=None,
        min_size=1,
        containing=query.containing + consequent,
        exclude=exclude,
        timeout=max(budget.seconds_left / 2, math.ulp(0)),  # the other half is for the splitting
        max_itemsets=min(query.max_itemsets, MAX_ITEMSETS),
    )
    return mined.again(query, min_count)


def _best(splits: Splits, most: int, baskets: int) -> Splits:
    lift = splits.lift(baskets)
    if len(lift) > most:
        contenders = lift >= np.partition(lift, -most)[-most]
        splits, lift = splits.take(contenders), lift[contenders]
    return splits.take(np.lexsort((splits.mask, splits.itemset, -splits.confidence(), -lift))[:most])


def _objects(side: Baskets, kind: Callable[[list[str]], Any]) -> NDArray[np.object_]:
    """Many rules have a side in common, and they share one object for it."""
    known, width = Interner(len(side), side.items.nbytes), side.items.itemsize
    numbers = known.add(Strings(side.starts * width, side.items.view(np.uint8)).spans)
    starts, data = known.strings
    distinct = Baskets(starts // width, data.view(np.int32), side.dictionary)
    return np.fromiter(map(kind, distinct.to_lists()), np.object_, len(distinct)).take(numbers)
