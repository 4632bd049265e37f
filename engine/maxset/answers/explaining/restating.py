"""Tells the items that only say again that a basket matches, as `level=error` does for a failed request."""

import numpy as np

from maxset.answers.explaining.population import LEAST_MATCHING
from maxset.answers.explaining.scoring import Comparison, Tally
from maxset.columns import Flags, spelling

_NEARLY_ALL = 0.95


def restating(comparison: Comparison, items: Tally) -> Flags:
    """For each code. `items` is the tally of each.

    A host that fails every request looks the same in the window, but it was sound in the baseline. A new
    one was not there, but the baseline's failures then lie with other values of its field.
    """
    population, whole = comparison.population, comparison.whole
    is_pure = items.matching + items.old_matching >= _NEARLY_ALL * (items.baskets + items.old_baskets)
    is_pure &= items.old_matching >= _NEARLY_ALL * items.old_baskets
    pure = np.flatnonzero(is_pure)
    names = spelling.decode(population.table.names, population.ids[pure])
    fields = np.unique(np.array([name.partition("=")[0] for name in names], object), return_inverse=True)[1]
    now, old = (np.bincount(fields, column[pure]) for column in (items.matching, items.old_matching))
    # Rare values have no code, so the baseline's few matches need not all show.
    tells = (now >= _NEARLY_ALL * whole.matching) & (2 * old >= whole.old_matching - LEAST_MATCHING)
    is_pure[pure] = tells[fields] | (items.old_matching[pure] >= LEAST_MATCHING)
    flags: Flags = is_pure
    return flags
