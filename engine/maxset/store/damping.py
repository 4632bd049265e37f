"""Weights that halve with age, in fixed point, so that every count is still a whole number."""

import numpy as np

from maxset.columns import Int64s

HALF_LIVES = 20  # from this age on, a basket counts for nothing
UNIT = 1 << HALF_LIVES  # what a new basket counts for
MAX_DAMPED_WEIGHT = 2**40  # in baskets, so that a sum of units fits 64 bits


def horizon_ms(half_life_ms: int) -> int:
    """The age from which a basket counts for nothing, so that a store can let it go."""
    return HALF_LIVES * half_life_ms


def damping(ages_ms: Int64s, half_life_ms: int) -> Int64s:
    """`UNIT * 2**(-age / half_life)`, to the nearest whole number. A basket from the future is new."""
    units: Int64s = np.rint(np.exp2(HALF_LIVES - np.maximum(ages_ms, 0) / half_life_ms)).astype(np.int64)
    units[ages_ms >= horizon_ms(half_life_ms)] = 0
    return units
