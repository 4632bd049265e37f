"""From lists of items, and lists of what each is worth, to flat columns."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from maxset.columns import Int32s, Int64s, amounts, ragged
from maxset.encoding import layouts, lists
from maxset.errors import BasketError

_PRICES_REMEMBERED = 1 << 16


def flattened(baskets: Any, values: Iterable[Any]) -> tuple[Int64s, Int32s, list[Any], Int64s]:
    """The arguments of `Baskets.sift_coded`."""
    baskets = list(layouts.as_rows(baskets))
    rows = list(layouts.as_rows(values, "values")) if lists.is_collection(values) else None
    if rows is None or len(rows) != len(baskets):
        raise BasketError(f"{len(baskets):,} baskets need as many lists of values")
    (starts, items), (bounds, given) = _end_to_end(baskets), _end_to_end(rows)
    if len(uneven := np.flatnonzero(starts != bounds)):
        raise BasketError(f"basket {uneven[0] - 1}: it needs one value for each item")
    worth: list[int] = []
    try:
        worth.extend(map(lru_cache(_PRICES_REMEMBERED, typed=True)(amounts.amount_of), given))
    except (TypeError, ValueError) as error:  # the cache raises the first for a list
        raise BasketError(f"basket {ragged.owners(starts, np.array([len(worth)]))[0]}: {error}") from None
    return starts, np.arange(len(items), dtype=np.int32), items, np.array(worth, np.int64)


def _end_to_end(rows: list[Any]) -> tuple[Int64s, list[Any]]:
    if not set(map(type, rows)) <= {list, tuple}:
        rows = [_in_order(number, row) for number, row in enumerate(rows)]
    return ragged.starts_of(np.fromiter(map(len, rows), np.int64, len(rows))), list(chain.from_iterable(rows))


def _in_order(number: int, row: Any) -> list[Any]:
    if not lists.is_collection(row) or isinstance(row, set | frozenset):
        raise BasketError(f"basket {number}: its items and their values must be lists, in the same order")
    return list(row)
