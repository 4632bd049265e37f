"""The figures of a pair, and which of two pairs ranks higher.

Of `total` baskets, `given` hold the item, `other` hold its companion, and `both` hold the two.
"""

import math
from decimal import Context, Decimal, localcontext
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Floats, Int64s, amounts
from maxset.native.jit import kernel, rare_step, step
from maxset.native.wide import cross_difference
from maxset.query import Ranking
from maxset.store.contents import in_baskets

type Figures = dict[str, NDArray[Any]]

BY_LLR, BY_COUNT, BY_LIFT = range(3)
# Among one item's companions, confidence is the count over a constant.
ORDERS: dict[Ranking, int] = {"llr": BY_LLR, "count": BY_COUNT, "confidence": BY_COUNT, "lift": BY_LIFT}
ROUNDING = 1e-12  # scores that differ by a smaller share may differ only by rounding


def figures_of(
    both: Int64s, given: Int64s, other: Int64s, total: int, unit: int, rank_by: Ranking, values: Int64s | None
) -> Figures:
    """What is shown of each pair. `score` is the figure that it is ranked by."""
    figures = {
        "count": in_baskets(both, unit),
        "confidence": both / given,
        "lift": both * float(total) / (given.astype(np.float64) * other),  # products can pass 64 bits
    }
    if rank_by == "value":
        assert values is not None
        figures["score"] = values / amounts.UNIT
    else:
        figures["score"] = llrs(both, given, other, total) / unit if rank_by == "llr" else figures[rank_by]
    return figures if values is None else figures | {"value": values}


def as_lists(figures: Figures) -> dict[str, list[Any]]:
    """As users see them, with any values as decimals."""
    return {
        name: amounts.decimals_of(column) if name == "value" else column.tolist()
        for name, column in figures.items()
    }


def precise_llr(both: int, given: int, other: int, total: int) -> int:
    """G² times 10**50 / 2. It is worked out to 30 more digits, so that equal ratios round alike."""
    cells = (both, given - both, other - both, total - given - other + both, total)
    margins = (given, total - given, other, total - other)
    return (sum(map(_x_log_x, cells)) - sum(map(_x_log_x, margins)) + 10**30 // 2) // 10**30


@lru_cache(4096)
def _x_log_x(count: int) -> int:
    """Times 10**80."""
    with localcontext(Context(prec=105)):
        return int((count * Decimal(count).ln()).scaleb(80)) if count else 0


@kernel
def llrs(both: Int64s, given: Int64s, other: Int64s, total: int) -> Floats:
    scores = np.empty(len(both), np.float64)
    for pair in range(len(both)):
        scores[pair] = llr(both[pair], given[pair], other[pair], total)
    return scores


@rare_step
def llr(both: int, given: int, other: int, total: int) -> float:
    """The log-likelihood ratio G², with a minus sign if the two meet less often than by chance."""
    excess = cross_difference(both, total, given, other) / total
    if excess == 0:
        return 0.0
    share, rest = given / total, (total - given) / total
    half = (
        _deviance(both, share * other, excess)
        + _deviance(given - both, share * (total - other), -excess)
        + _deviance(other - both, rest * other, -excess)
        + _deviance(total - given - other + both, rest * (total - other), excess)
    )
    return 2 * half if excess > 0 else -2 * half


@step
def _deviance(seen: int, expected: float, excess: float) -> float:
    """Plainly: seen * log(seen / expected) - excess. Near chance those cancel, so a series takes over."""
    ratio = excess / (seen + expected)
    if abs(ratio) > 0.1:
        return seen * math.log(seen / expected) - excess if seen else expected
    square, series = ratio * ratio, 0.0
    for odd in (15, 13, 11, 9, 7, 5, 3):
        series = (series + 1 / odd) * square
    return ratio * (excess + 2 * series * seen)


@step
def sort_key(order: int, both: int, given: int, other: int, total: int) -> float:
    """Rises with the score among one item's companions. Above 0 for all that may be offered."""
    if order == BY_LLR:
        return llr(both, given, other, total)
    return both / other if order == BY_LIFT else float(both)


@step
def lead(order: int, both: int, other: int, rival_both: int, rival_other: int) -> float:
    """For two companions whose keys are within rounding: above 0 if the first is better, and 0 for a tie."""
    if order == BY_COUNT:
        return float(both - rival_both)
    if order == BY_LLR and (both - rival_both) * float(other - rival_other) > 0:
        return 0.0  # one is commoner and also met more often, so only `precise_llr` can tell
    return cross_difference(both, rival_other, rival_both, other)
