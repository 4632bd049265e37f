"""A batch on its way into a store, and the checks that turn a caller's arguments into one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from maxset.baskets import BasketError, Baskets
from maxset.columns import Bytes, Flags, Int64s
from maxset.errors import MaxsetError
from maxset.store.live import Columns
from maxset.times import instants_ms

# What a row does to its id: give it a new version, one with the items of the last, or none.
PUT, SAME_ITEMS, REMOVE = range(3)

MAX_WEIGHT = 2**53  # of a whole window, so that every count is exact as a float, and so in JSON

type Labelling = Baskets | Iterable[Any]


class WindowError(MaxsetError, ValueError):
    """A window was asked for something that has no meaning. It is unchanged."""


class Incoming(NamedTuple):
    baskets: Baskets
    groups: Baskets | None
    columns: Columns  # `times`, `positions`, `weights` and `marks`, if given
    ids: Baskets | None = None

    def take(self, chosen: Int64s) -> Incoming:
        columns = {name: column[chosen] for name, column in self.columns.items()}
        groups, ids = (None if labels is None else labels.take(chosen) for labels in (self.groups, self.ids))
        return Incoming(self.baskets.take(chosen), groups, columns, ids)


def checked_labels(what: str, given: Labelling, count: int | None = None) -> Baskets:
    try:
        labels = given if isinstance(given, Baskets) else Baskets.labels(given)
    except BasketError as error:
        raise BasketError(f"{what}: {error}") from None
    if count is not None and not len(labels) == len(labels.items) == count:
        raise WindowError(f"{count:,} baskets need as many {what}, not {len(labels.items):,}")
    return labels


def checked_mask(what: str, given: ArrayLike, count: int) -> Flags:
    flags = np.asarray(given)
    if flags.shape != (count,) or (count and flags.dtype != np.bool_):
        raise WindowError(f"{what} needs True or False for each of the {count:,} baskets")
    return flags.astype(np.bool_, copy=False)


def checked_actions(count: int, removals: ArrayLike | None, same_items: ArrayLike | None) -> Bytes:
    """A row that is flagged as both is a removal."""
    actions = np.full(count, PUT, np.uint8)
    if same_items is not None:
        actions[checked_mask("same_items", same_items, count)] = SAME_ITEMS
    if removals is not None:
        actions[checked_mask("removals", removals, count)] = REMOVE
    return actions


def checked_positions(count: int, positions: ArrayLike) -> Int64s:
    numbers = np.asarray(positions)
    if numbers.shape != (count,) or (count and numbers.dtype.kind not in "iu"):
        raise WindowError(f"{count:,} baskets need as many positions, all whole numbers")
    return numbers.astype(np.int64, copy=False)


def checked_weights(count: int, weights: ArrayLike) -> Int64s:
    try:
        numbers = np.asarray(weights)
    except ValueError:
        raise WindowError("weights must be a flat list") from None
    if numbers.shape != (count,):
        raise WindowError(f"{count:,} baskets need as many weights, in a flat list")
    kind = numbers.dtype.kind
    is_whole = kind in "iu" or (kind == "f" and (numbers == np.floor(numbers)).all())
    if count and not (is_whole and numbers.min() >= 0 and numbers.max().item() <= MAX_WEIGHT):
        raise WindowError(f"a weight must be a whole number from 0 to {MAX_WEIGHT:,}")
    return numbers.astype(np.int64, copy=False)


def check_weight_fits(held: int, count: int, weights: Int64s | None) -> None:
    # The rough sum comes first, since the exact one could wrap.
    is_huge = weights is not None and weights.sum(dtype=np.float64) > 2 * MAX_WEIGHT
    if is_huge or held + (count if weights is None else int(weights.sum())) > MAX_WEIGHT:
        raise WindowError(f"the weights of a window and of a new batch may add up to at most {MAX_WEIGHT:,}")


def checked_times(count: int, times: Any, nows: Int64s) -> Int64s:
    if times is None and count and not len(nows):
        raise WindowError("a time window needs the time of each basket")
    stamps = np.full(count, nows.max() if len(nows) else 0) if times is None else instants_ms(times)
    if len(stamps) != count:
        raise WindowError(f"{count:,} baskets need as many times, not {len(stamps):,}")
    return stamps
