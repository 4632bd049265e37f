"""The answer to a query."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray
lazy import pandas as pd

from maxset.baskets import Baskets
from maxset.columns import Found, Int64s
from maxset.ordering import result_order
from maxset.query import Cancel, Query
from maxset.rules import RuleQuery, Rules, derive
from maxset.serialising import json_chunks
from maxset.store import ragged
from maxset.validity import Validity, measure

if TYPE_CHECKING:
    from maxset.view import View

_OBJECTS_AT_ONCE = 4096


class Itemset(NamedTuple):
    items: tuple[str, ...]
    count: int  # type: ignore[assignment]
    support: float


class Ordered(NamedTuple):
    itemsets: Baskets
    counts: Int64s


class Result:
    """Itemsets by count descending, size descending, then items.

    All are found and counted already. They are put in order when first read.
    """

    def __init__(
        self, view: View, query: Query, min_count: int, found: Found, cancel: Cancel | None = None
    ) -> None:
        self.view = view
        self.query = query
        self.cancel = cancel
        self.kind = query.kind
        self.baskets = view.baskets
        self.min_count = min_count
        self.limit = found.limit
        self.complete = found.limit is None
        self._found = found

    def __len__(self) -> int:
        return min(len(self._found.counts), self.query.top or len(self._found.counts))

    def __repr__(self) -> str:
        cut = "" if self.complete else f", cut short by {self.limit}"
        return f"<Result: {len(self):,} {self.kind} itemsets of {self.baskets:,} baskets{cut}>"

    def __iter__(self) -> Iterator[Itemset]:
        itemsets, counts = self.ordered
        for first in range(0, len(self), _OBJECTS_AT_ONCE):
            starts = itemsets.starts[first : first + _OBJECTS_AT_ONCE + 1]
            names = list(map(itemsets.names.__getitem__, itemsets.items[starts[0] : starts[-1]].tolist()))
            part = counts[first : first + _OBJECTS_AT_ONCE]
            items = map(tuple, ragged.split(starts - starts[0], names))
            yield from map(Itemset, items, part.tolist(), (part / self.baskets).tolist(), strict=True)

    def rules(self, **options: Any) -> Rules:
        """Association rules at this result's threshold. The arguments are the fields of `RuleQuery`."""
        return derive(self, RuleQuery.of(**options))

    def validity(self) -> Validity:
        """For each itemset, its boundary basket and how long it is certain to stay frequent."""
        return measure(self)

    def json_chunks(self, max_bytes: int, validity: bool = False) -> list[bytes]:
        """The itemsets as JSON arrays, each within `max_bytes` unless a single itemset is larger."""
        itemsets, counts = self.ordered
        columns: dict[str, Baskets | NDArray[Any]]
        columns = {"items": itemsets, "count": counts, "support": counts / self.baskets}
        if validity:
            columns |= self.validity()._asdict()
        return json_chunks(columns, max_bytes)

    def to_pandas(self) -> pd.DataFrame:
        """A frame with mlxtend's columns, `support` and `itemsets`, and then `count`. Needs pandas."""
        itemsets, counts = self.ordered
        sets = pd.Series(list(map(frozenset, itemsets.to_lists())), dtype=object)
        return pd.DataFrame({"support": counts / self.baskets, "itemsets": sets, "count": counts})

    @cached_property
    def ordered(self) -> Ordered:
        """The result as columns."""
        found = self._found
        named = self.view.by_name(found.starts, found.items)
        order = result_order(named, found.counts)[: len(self)]
        itemsets = Baskets(*ragged.take(named.starts, named.items, order), named.dictionary)
        return Ordered(itemsets, found.counts[order])
