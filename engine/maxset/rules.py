"""Association rules, from the true counts of both sides."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from maxset.baskets import Baskets
from maxset.query import Cancelled, Query, QueryError
from maxset.serialising import json_chunks
from maxset.splits import MAX_SIZE, Splits, Splitter, sides
from maxset.store.interner import Interner, Strings

if TYPE_CHECKING:
    from maxset.result import Result

MAX_ITEMSETS = 1_000_000  # that rules are drawn from
MAX_RULES = 1_000_000
MAX_CANDIDATES = 50_000_000


@dataclass(frozen=True)
class RuleQuery:
    """Which rules to keep. With `consequent`, those whose right side is exactly these items."""

    min_confidence: float = 0.5
    min_lift: float | None = None
    consequent: tuple[str, ...] = ()
    top: int | None = None

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """From a user's fields, where None means "not given"."""
        if unknown := sorted(fields.keys() - cls.__dataclass_fields__.keys()):
            raise QueryError(f"rules have no {unknown[0]!r}; they have {', '.join(cls.__dataclass_fields__)}")
        return cls(**{name: value for name, value in fields.items() if value is not None})

    def __post_init__(self) -> None:
        if not _is_within(self.min_confidence, 1):
            raise QueryError(f"min_confidence must be from 0 to 1 (0.8 is 80%), not {self.min_confidence!r}")
        if self.min_lift is not None and not _is_within(self.min_lift, math.inf):
            raise QueryError(f"min_lift must be a number of 0 or more, not {self.min_lift!r}")
        try:
            checked = Query(min_count=1, top=self.top, containing=self.consequent)
        except QueryError as error:
            raise QueryError(str(error).replace("containing", "consequent", 1)) from None
        object.__setattr__(self, "consequent", checked.containing)


class Rule(NamedTuple):
    """Baskets with the antecedent tend to hold the consequent. A conviction of None is unbounded."""

    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    count: int  # type: ignore[assignment]
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None


class Rules:
    """Rules by lift descending, then confidence descending, then in the order of their itemsets."""

    def __init__(self, itemsets: Baskets, splits: Splits, baskets: int, limit: str | None) -> None:
        self.baskets = baskets
        self.limit = limit
        self.complete = limit is None
        self._itemsets = itemsets
        self._splits = splits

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
        antecedents, consequents = self._sides
        return json_chunks(
            {"antecedent": antecedents, "consequent": consequents, **self._measures}, max_bytes
        )

    def to_pandas(self) -> pd.DataFrame:
        """A frame with mlxtend's column names, and its infinite conviction. Needs pandas."""
        left, right = (_objects(side, frozenset) for side in self._sides)
        supports = {
            "antecedent support": self._splits.antecedent_count / self.baskets,
            "consequent support": self._splits.consequent_count / self.baskets,
        }
        return pd.DataFrame({"antecedents": left, "consequents": right, **supports, **self._measures})

    @cached_property
    def _sides(self) -> tuple[Baskets, Baskets]:
        return sides(self._itemsets, self._splits)

    @cached_property
    def _measures(self) -> dict[str, NDArray[Any]]:
        splits, baskets = self._splits, self.baskets
        count, left, right = splits.count, splits.antecedent_count, splits.consequent_count
        conviction = np.full(len(self), np.inf)
        np.divide(left * (baskets - right), baskets * (left - count), conviction, where=left > count)
        return {
            "count": count,
            "support": count / baskets,
            "confidence": splits.confidence(),
            "lift": splits.lift(baskets),
            "leverage": (count * baskets - left * right) / baskets**2,
            "conviction": conviction,
        }


def derive(result: Result, options: RuleQuery) -> Rules:
    """The rules of every itemset that is frequent under the result's query, whatever its kind."""
    deadline = time.monotonic() + float(result.query.timeout or math.inf)
    frequent = _frequent(result, options.consequent)
    itemsets, limit = frequent.ordered.itemsets, frequent.limit
    splitter = Splitter(result.view, itemsets, frequent.ordered.counts)
    splitter.min_lift = options.min_lift or 0.0
    if splitter.longest > MAX_SIZE:
        limit = limit or "max_rules"
    room = min(options.top or MAX_RULES, MAX_RULES)
    kept, found = [Splits.none()], 0
    for splits in splitter.confident(options.min_confidence, result.query.min_size, options.consequent):
        kept.append(splits)
        found += len(splits.count)
        if room < MAX_RULES and sum(len(part.count) for part in kept) > 2 * room:
            kept = [_best(Splits.concat(kept), room, result.baskets)]
            splitter.min_lift = kept[0].lift(result.baskets)[-1]
        if result.cancel is not None and result.cancel.is_set():
            raise Cancelled("the search for rules was cancelled")
        too_many = room == MAX_RULES < found
        if too_many or splitter.tried > MAX_CANDIDATES or splitter.counted > MAX_ITEMSETS:
            limit = limit or "max_rules"
            break
        if time.monotonic() > deadline:
            limit = limit or "timeout"
            break
    return Rules(itemsets, _best(Splits.concat(kept), room, result.baskets), result.baskets, limit)


def _frequent(result: Result, consequent: tuple[str, ...]) -> Result:
    """The itemsets to split. Small ones are included, since their counts are needed."""
    query = result.query
    if query.kind == "frequent" and query.top is None and query.min_size == 1 and not consequent:
        return result
    min_count = result.min_count
    if len(result) == query.top:
        min_count = max(min_count, int(result.ordered.counts[-1]))
    query = replace(
        query,
        kind="frequent",
        min_support=None,
        min_count=min_count,
        top=None,
        min_size=1,
        containing=query.containing + consequent,
        timeout=query.timeout and query.timeout / 2,  # the other half is for the splitting
        max_itemsets=min(query.max_itemsets, MAX_ITEMSETS),
    )
    return result.view.run(query, result.cancel)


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


def _is_within(value: object, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= most
