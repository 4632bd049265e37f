"""The answer to a query."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from maxset.answers.mining import Mined, Ordered
from maxset.answers.rules import Rules, derive
from maxset.answers.serialising import Amounts, Columns, json_arrays
from maxset.answers.tabular import Tabular
from maxset.answers.validity import Validity, measure
from maxset.columns import Count, ragged
from maxset.columns.amounts import decimals_of
from maxset.query import RuleQuery
from maxset.store.contents import in_baskets

_FIRST_OBJECTS, _MOST_OBJECTS = 4096, 1 << 16


class Itemset(NamedTuple):
    items: tuple[str, ...]
    count: Count
    support: float

    @property
    def value(self) -> Decimal | None:
        """What its items are worth in the baskets that hold it, if they have values."""
        return None


class _ValuedItemset(Itemset):
    """Unpacks into the same three fields, so that code which does so works on any window."""

    _value: Decimal

    @classmethod
    def of(cls, itemset: Itemset, value: Decimal) -> Itemset:
        valued = cls(*itemset)
        valued._value = value
        return valued

    @property
    def value(self) -> Decimal:
        return self._value

    def __repr__(self) -> str:
        return f"{repr(Itemset(*self))[:-1]}, value={self._value!r})"


class Result(Tabular):
    """Itemsets by count descending, size descending, then items. With `rank_by="value"`, by value first.

    All are found and counted already. They are put in order when first read.
    """

    def __init__(self, mined: Mined) -> None:
        self.mined = mined
        self.query = mined.query
        self.kind = mined.query.kind
        self.baskets = in_baskets(mined.baskets, mined.contents.unit)
        self.min_count = in_baskets(mined.min_count, mined.contents.unit)
        self.limit = mined.limit
        self.complete = mined.limit is None

    def __len__(self) -> int:
        return len(self.mined)

    def __repr__(self) -> str:
        cut = "" if self.complete else f", cut short by {self.limit}"
        return f"<Result: {len(self):,} {self.kind} itemsets of {self.baskets:,} baskets{cut}>"

    def __iter__(self) -> Iterator[Itemset]:
        if (values := self.mined.values) is None:
            return self.without_values()
        return map(_ValuedItemset.of, self.without_values(), decimals_of(values), strict=True)

    def without_values(self) -> Iterator[Itemset]:
        """The same itemsets, sparing the pass over the baskets that their values take."""
        return chain.from_iterable(self._runs())

    def _runs(self) -> Iterator[Iterator[Itemset]]:
        """They grow, so the first itemset comes soon and the garbage collector is seldom let in."""
        itemsets, counts = self.ordered
        names, first = np.array(itemsets.names, object), 0
        while first < len(self):
            end = first + min(max(3 * first, _FIRST_OBJECTS), _MOST_OBJECTS)
            starts, part = itemsets.starts[first : end + 1], counts[first:end]
            items = ragged.tuples(starts, names.take(itemsets.items[starts[0] : starts[-1]]).flat)
            fields = zip(items, part.tolist(), (part / self.baskets).tolist(), strict=True)
            yield map(tuple.__new__, repeat(Itemset), fields)  # Plainly: Itemset(*each) for each in fields
            first = end

    def rules(self, **options: Any) -> Rules:
        """Association rules at this result's threshold. The arguments are the fields of `RuleQuery`."""
        return derive(self.mined, RuleQuery.of(**options))

    def validity(self) -> Validity:
        """For each itemset, its boundary basket and how long it is certain to stay frequent."""
        return measure(self.mined)

    def json_chunks(self, max_bytes: int, validity: bool = False) -> list[bytes]:
        """The itemsets as JSON arrays, each within `max_bytes` unless a single itemset is larger."""
        return list(map(bytes, json_arrays(self.columns(validity), max_bytes)))

    def columns(self, validity: bool = False) -> Columns:
        lasting = self.validity()._asdict() if validity else {}
        worth = {} if self.mined.values is None else {"value": Amounts(self.mined.values)}
        return {**self.bare_columns(), **worth, **lasting}

    def bare_columns(self) -> Columns:
        """Those that the search gave, which cannot run out of time."""
        itemsets, counts = self.ordered
        return {"items": itemsets, "count": counts, "support": counts / self.baskets}

    def to_pandas(self) -> pd.DataFrame:
        """A frame with mlxtend's columns, `support` and `itemsets`, then `count` and any `value`."""
        itemsets, counts = self.ordered
        sets = pd.Series(list(map(frozenset, itemsets.to_lists())), dtype=object)
        frame = pd.DataFrame({"support": counts / self.baskets, "itemsets": sets, "count": counts})
        if self.mined.values is not None:
            frame["value"] = pd.Series(decimals_of(self.mined.values), dtype=object)
        return frame

    @property
    def ordered(self) -> Ordered:
        itemsets, counts = self.mined.ordered
        return Ordered(itemsets, in_baskets(counts, self.mined.contents.unit))
