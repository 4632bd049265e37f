"""How much more than Poisson counts these counts vary, measured on the baskets that no cause holds."""

from typing import NamedTuple

import numpy as np

from maxset.answers.explaining.population import Mask
from maxset.answers.explaining.scoring import Comparison, Growth
from maxset.columns import Floats

LEAST_DRIFT = 0.05  # a rate is taken to wander by at least this share, however steady it looks
_MOST_OWN_DRIFT = 0.2  # more is as likely to be the start of the incident
_LEAST_COMMON_DRIFT = 0.15  # that of all the baskets has only four slices to show it
_LEAST_EXPECTED = 20  # matching baskets, for an item's scatter to be near enough to normal
_UNSTEADY = 0.9  # the quantile of the items' drifts that counts: often only some fields wander
_BY_CHANCE = 1  # standard deviations of scatter that are not taken for drift
_TINY = 1e-9
_LEAST_ITEMS = 4  # for a median


class Noise(NamedTuple):
    bursts: float  # how many matching baskets come as one
    drift: float  # the share by which a rate wanders

    def factor(self, expected: float, lump: float) -> float:
        """The variance of a count over its mean. A score divided by this is evidence."""
        return max(self.bursts, lump) + self.drift**2 * expected


class NoiseGauge:
    def __init__(self, comparison: Comparison, items: Floats, is_weighted: bool) -> None:
        """`items` is the population's count of each. `is_weighted` says whether weights were given."""
        self._comparison = comparison
        self._population = comparison.population
        self._items = items
        self._sampling = self._measure_sampling() if is_weighted else 0.0

    def outside(self, covered: Mask) -> Noise:
        """From how each item's rate differs between slices, beyond what all the baskets do together."""
        population = self._population
        items = self._items - population.by_item(covered)
        totals = population.weigh(population.everything & ~covered)[..., None]
        matching, baskets = items[:, 1], items.sum(axis=1)
        if isinstance(self._comparison, Growth):
            baskets = np.broadcast_to(totals.sum(axis=1), matching.shape)
        rates = totals[:, 1] / np.maximum(totals.sum(axis=1), _TINY)
        every, old = (
            _scatter(matching[first:], baskets[first:], rates[first:])
            for first in (0, population.window_slices)
        )
        if len(every.sizes) < _LEAST_ITEMS:
            return Noise(1, LEAST_DRIFT)
        # Another cause would pass for bursts, so they are read from the baseline where that can be done.
        steady = old if len(old.sizes) >= _LEAST_ITEMS else every
        bursts = max(float(np.median(steady.over(0))), 1)
        drift = np.quantile(every.drifts(bursts), _UNSTEADY, weights=every.sizes, method="inverted_cdf")
        return Noise(bursts, max(float(drift), LEAST_DRIFT))

    def within(self, mask: Mask, noise: Noise) -> Noise:
        """The noise, with more drift if these baskets' own rate wandered in the baseline."""
        return noise._replace(drift=max(noise.drift, min(self._own_drift(mask, noise), _MOST_OWN_DRIFT)))

    def overall(self) -> Noise:
        """For all the baskets together."""
        noise = self.outside(self._population.nothing)
        own = self._own_drift(self._population.everything, noise)
        return noise._replace(drift=max(noise.drift, own, _LEAST_COMMON_DRIFT))

    def lump(self, mask: Mask) -> float:
        """How many matching baskets one record of the mask stands for, if weights come from sampling."""
        if not self._sampling:
            return 1
        mask = mask & self._population.matching
        squares, weight = (self._population.weigh(mask, squared).sum() for squared in (True, False))
        return float(self._sampling * squares / max(weight, 1))

    def _own_drift(self, mask: Mask, noise: Noise) -> float:
        population = self._population
        own, totals = (
            population.weigh(each)[population.window_slices :, :, None]
            for each in (mask, population.everything)
        )
        baskets = (totals if isinstance(self._comparison, Growth) else own).sum(axis=1)
        return float(_scatter(own[:, 1], baskets, np.ones_like(baskets)).drifts(noise.bursts).max(initial=0))

    def _measure_sampling(self) -> float:
        """Near 1 if weights are sampling factors, and near 0 if they are totals.

        Sampled traffic varies between slices by the sum of its squared weights. Totals are far steadier.
        """
        population = self._population
        totals = population.weigh(population.everything).sum(axis=1)
        slices = np.flatnonzero(totals)
        if np.count_nonzero(slices >= population.window_slices) > 1:
            slices = slices[slices >= population.window_slices]
        if len(slices) < 2:  # nothing to compare, but factors are few and repeat
            weights = population.weights[population.weights > 0]
            return float(len(np.unique(weights)) ** 2 < len(weights))
        baskets = self._items.sum(axis=1)[slices]
        squares = population.by_item(population.everything, squared=True).sum(axis=1)[slices]
        shares = (totals[slices] / totals[slices].sum())[:, None]
        held = baskets.sum(axis=0) / totals[slices].sum()
        observed = ((baskets - shares * baskets.sum(axis=0)) ** 2).sum()
        if_sampled = (squares * (1 - shares) * (1 - held)).sum()
        return float(min(observed / if_sampled, 1)) if if_sampled > 0 else 0


class _Scatter(NamedTuple):
    """How the counts of each item differ between slices."""

    sizes: Floats  # the mean count in a slice
    chi_squared: Floats
    freedom: Floats

    def over(self, deviations: float) -> Floats:
        """As a multiple of what Poisson counts give this far above their median, by Wilson and Hilferty."""
        spread = 2 / (9 * self.freedom)
        return self.chi_squared / (self.freedom * (1 - spread + deviations * np.sqrt(spread)) ** 3)

    def drifts(self, bursts: float) -> Floats:
        """The share by which each rate has wandered, where bursts can hardly account for its scatter."""
        beyond = np.maximum(1 - bursts / np.maximum(self.over(_BY_CHANCE), _TINY), 0)
        return np.sqrt(beyond * self.over(0) / self.sizes)


def _scatter(counts: Floats, baskets: Floats, rates: Floats) -> _Scatter:
    """For the items that are common enough to tell. The tables are by slice and item.

    An item may keep its own rate or follow the `rates` of all the baskets, whichever fits it better.
    """
    freedom = np.count_nonzero(baskets, axis=0) - 1.0
    tells = (freedom > 0) & (np.minimum((baskets * rates).sum(axis=0), counts.sum(axis=0)) >= _LEAST_EXPECTED)
    counts, baskets, freedom = counts[:, tells], baskets[:, tells], freedom[tells]
    fits = (shape * counts.sum(axis=0) / shape.sum(axis=0) for shape in (baskets, baskets * rates))
    chi_squared = np.minimum(*(((counts - fit) ** 2 / np.maximum(fit, _TINY)).sum(axis=0) for fit in fits))
    return _Scatter(counts.sum(axis=0) / (freedom + 1), chi_squared, freedom)
