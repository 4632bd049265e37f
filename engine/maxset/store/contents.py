"""What a window held at one moment."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Bag, Flags, Int32s, Int64s, Rows, ragged
from maxset.columns.interner import Strings
from maxset.query import QueryError
from maxset.store.damping import MAX_DAMPED_WEIGHT, UNIT, damping
from maxset.store.live import LiveEntries
from maxset.store.max_set import Table
from maxset.store.values import ValuedRows, Values


@dataclass(frozen=True)
class Contents:
    table: Table
    live: LiveEntries
    arrived: int  # baskets that ever entered the window
    size: int | None
    duration_ms: int | None
    clock_ms: int | None
    grouped: bool  # then the oldest basket need not be the next to leave
    id_texts: Strings | None = None  # if the baskets have ids
    whole: LiveEntries | None = None  # all that the window holds, if `live` is only part of it
    half_life_ms: int | None = None
    amounts: Int64s | None = None  # the store's log of values, if any basket came with them

    @property
    def unit(self) -> int:
        """What one basket counts for. Inside the engine, every count is a whole number of these parts."""
        return 1 if self.half_life_ms is None else UNIT

    @cached_property
    def bag(self) -> Bag:
        """The row of each entry, and what it counts for."""
        live = self.live
        if self.half_life_ms is None or not live.count:
            return Bag(live.rows, live.weights)
        assert live.times is not None and self.clock_ms is not None
        units = damping(self.clock_ms - live.times, self.half_life_ms)
        if live.weights is None:
            return Bag(live.rows, units)
        if (units / UNIT * live.weights).sum() > MAX_DAMPED_WEIGHT:
            raise QueryError(f"damped weights may add up to at most {MAX_DAMPED_WEIGHT:,}")
        return Bag(live.rows, units * live.weights)

    @cached_property
    def weight(self) -> int:
        is_plain = self.half_life_ms is None and self.live.weights is None
        return self.live.count if is_plain else self.bag.weight

    @property
    def has_values(self) -> bool:
        """Damped sums could not be exact, so there are none."""
        return self.amounts is not None and self.half_life_ms is None

    def check_values(self) -> None:
        if self.half_life_ms is not None:
            raise QueryError("ranking by value does not go with a half-life: damped sums are not exact")
        if self.amounts is None and self.live.count:
            raise QueryError("ranking by value needs baskets that have values")

    def valued_rows(self) -> ValuedRows:
        if self.amounts is None:  # as in a window that has had no basket yet
            return ValuedRows(rows := self.rows(), np.zeros(len(rows.items), np.int64))
        return Values(self.amounts, self.live.values).by_row(self.table, self.bag)

    def baskets(self) -> Baskets:
        if self.amounts is None:
            return self.table.baskets(self.live.rows)
        return Values(self.amounts, self.live.values).baskets(self.table, self.live.rows)

    def where(self, mask: Flags) -> Contents:
        return replace(self, live=self.live.where(mask), whole=self.whole or self.live)

    def bare(self) -> Contents:
        """For keeping: the same, without the columns that reading it has copied."""
        return replace(self, live=self.live.bare(), whole=None)

    def newer(self, places: Int64s) -> Int64s:
        """How many baskets of the window, shown or not, came after each of those at these places."""
        return (self.whole or self.live).count_after(self.live.entries(places))

    def rows(self, without: Int32s | None = None) -> Rows:
        """The distinct baskets with their own counts, less these items, unpacked anew into a large copy."""
        rows = self.table.weighted(self.bag)
        if without is None or not rows.item_counts[without].any():
            return rows
        rows.item_counts[without] = 0
        ids = np.arange(len(rows.item_counts), dtype=np.int32)
        ids[without] = -1
        starts, items = ragged.drop_repeats(rows.starts, ids.take(rows.items), len(ids))
        return rows._replace(starts=starts, items=items)


def in_baskets(counts: Any, unit: int) -> Any:
    """One count or many, as users see them: whole numbers unless they are damped."""
    return counts if unit == 1 else counts / unit
