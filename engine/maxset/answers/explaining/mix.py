"""How much of an itemset's rise is only a shift of its traffic towards baskets that always matched more."""

import numpy as np

from maxset.answers.explaining.population import Mask
from maxset.answers.explaining.scoring import Comparison, Numbers, Tally, shift_score
from maxset.columns import Floats

_MOST_STRATA = 16
_LEAST_GAIN = 0.02  # of the whole expectation, for a split to be worth a pass
_PRIOR_BASKETS = 10  # so that a stratum with next to no baseline follows the one that it was split from


def mix_factor(comparison: Comparison, mask: Mask, evidence: float) -> float:
    """By how much the odds of matching would have risen in the mask from its change of mix alone.

    The baskets are split again and again by the item whose shift raises the expectation most. A shift is
    read from those that do not match, and needs this `evidence`. So what failures bring with them, such as
    a long wait, is no shift.
    """
    population = comparison.population
    whole = comparison.tally(mask)
    others, old_others = _others(whole)
    if not (whole.old_matching and others and old_others):
        return 1
    plain = expected = float(whole.old_matching * others / old_others)
    strata = [(mask, population.by_item(mask))]
    for _ in range(_MOST_STRATA):
        gains = [_gains(comparison, *stratum, evidence) for stratum in strata]
        best = max(range(len(strata)), key=lambda place: gains[place].max())
        item = int(gains[best].argmax())
        if gains[best][item] < _LEAST_GAIN * expected:
            break
        expected += gains[best][item]
        stratum, counts = strata.pop(best)
        holders = stratum & population.holding((item,))
        inside = population.by_item(holders)
        strata += [(holders, inside), (stratum & ~holders, counts - inside)]
    return expected / plain


def _gains(comparison: Comparison, stratum: Mask, counts: Floats, evidence: float) -> Floats:
    """For each item, what a split by it adds to the stratum's expected matches."""
    whole, inside = comparison.tally(stratum), comparison.fold(counts)
    others, old_others = _others(whole)
    gains = np.zeros(counts.shape[-1])
    if not (others and old_others):
        return gains
    growth, shift = others / old_others, gains.copy()
    for side in (inside, whole.less(inside)):
        now, old = _others(side)
        gains += side.old_matching * ((now + _PRIOR_BASKETS * growth) / (old + _PRIOR_BASKETS) - growth)
        shift += shift_score(now, old, growth) + shift_score(old, now, 1 / growth)
    return np.where(shift > evidence, gains, 0)


def _others(tally: Tally) -> tuple[Numbers, Numbers]:
    return tally.baskets - tally.matching, tally.old_baskets - tally.old_matching
