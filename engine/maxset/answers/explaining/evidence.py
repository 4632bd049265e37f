"""Whether an itemset's excess is more than noise, a shift of the mix, or the luck of trying many sets."""

import math
from typing import NamedTuple

from maxset.answers.explaining.mix import mix_factor
from maxset.answers.explaining.noise import Noise, NoiseGauge
from maxset.answers.explaining.population import Mask
from maxset.answers.explaining.scoring import Comparison, Rise, excess_score, shift_score

ONE_TEST = 4.5  # three standard deviations: enough for an itemset that was not picked from many
_ODDS_AGAINST_NOISE = 10_000  # among all the itemsets of one size, in one look
_THIN_BASELINE = 5  # matches to expect at the overall rate, below which a set's own rate is unknown


class KnownCause(NamedTuple):
    """What is usual for a cause: all that is needed of a baseline to see whether it lasts. Plain data."""

    items: tuple[str, ...]
    rate: float  # matching baskets for each basket, or with `trending` for each millisecond
    support: float  # the matching baskets that the rate rests on
    noise: float
    is_over: bool = False  # then it takes as much evidence to come back as a new one would


class Judge:
    def __init__(self, comparison: Comparison, gauge: NoiseGauge) -> None:
        self.comparison = comparison
        self.gauge = gauge

    @property
    def price_of_an_item(self) -> float:
        """The evidence that picking the best of all items gives for nothing."""
        return math.log(max(self.comparison.population.common, 2))

    def needed(self, size: int) -> float:
        sets = math.comb(max(self.comparison.population.common, size), size)
        return math.log(_ODDS_AGAINST_NOISE * sets)

    def noise(self, mask: Mask, noise: Noise, level: float) -> float:
        comparison = self.comparison
        return noise.factor(level * comparison.usual(comparison.tally(mask)), self.gauge.lump(mask))

    def stands_out(self, mask: Mask, size: int, noise: Noise, level: float) -> bool:
        """Whether the baskets of a set of this size pass every test, the cheap ones first."""
        comparison, needed = self.comparison, self.needed(size)
        tally, noise = comparison.tally(mask), self.gauge.within(mask, noise)
        if comparison.score(tally, level) < needed * self.noise(mask, noise, level):
            return False
        if not isinstance(comparison, Rise):
            return True
        expected, support = self._usual(mask, noise)
        expected *= level
        score = shift_score(tally.matching, support, expected / support)
        if self._is_thin(mask):
            score = excess_score(tally.matching, expected)
        return bool(score >= needed * noise.factor(expected, self.gauge.lump(mask)))

    def lasts(self, cause: KnownCause, mask: Mask) -> bool:
        """Whether these baskets of a known cause still match more than is usual for it."""
        tally = self.comparison.tally(mask)
        ratio = cause.rate * self.comparison.exposure(tally) / cause.support
        needed = self.needed(len(cause.items)) if cause.is_over else ONE_TEST
        return bool(ratio > 0 and shift_score(tally.matching, cause.support, ratio) >= needed * cause.noise)

    def known(self, names: tuple[str, ...], mask: Mask, noise: Noise) -> KnownCause:
        comparison = self.comparison
        tally, noise = comparison.tally(mask), self.gauge.within(mask, noise)
        expected, support = comparison.usual(tally), comparison.controls(tally)
        if isinstance(comparison, Rise):
            expected, support = self._usual(mask, noise)
        rate, factor = expected / comparison.exposure(tally), noise.factor(expected, self.gauge.lump(mask))
        return KnownCause(names, float(rate), float(max(support, _THIN_BASELINE)), float(factor))

    def _is_thin(self, mask: Mask) -> bool:
        assert isinstance(self.comparison, Rise)
        tally, rate = self.comparison.tally(mask), self.comparison.old_rate
        return bool(max(tally.old_baskets * rate, tally.old_matching) < _THIN_BASELINE)

    def _usual(self, mask: Mask, noise: Noise) -> tuple[float, float]:
        """The matches to expect of this mix of baskets, and how many of the baseline's that rests on."""
        comparison, population = self.comparison, self.comparison.population
        assert isinstance(comparison, Rise)
        tally = comparison.tally(mask)
        rate = least = comparison.usual(tally) / tally.baskets
        if self._is_thin(mask):  # a new pod is expected to do as the baskets most like its own did
            rate, mask = comparison.old_rate, mask | (population.everything & ~population.window)
        factor = mix_factor(comparison, mask, self.needed(1) * noise.bursts)
        rate = factor * rate / (1 + (factor - 1) * rate)  # Plainly: the odds times the factor, as a rate
        return float(tally.baskets * max(rate, least)), float(tally.old_matching + 1)
