"""The three kinds of comparison: what each expects of an itemset, and how it scores an excess."""

from typing import Any, NamedTuple

import numpy as np

from maxset.answers.explaining.population import Mask, Population
from maxset.columns import Floats

type Numbers = Any  # a float, or an array with one for each itemset

_TINY = 1e-300


class Tally(NamedTuple):
    matching: Numbers
    baskets: Numbers
    old_matching: Numbers
    old_baskets: Numbers

    @classmethod
    def of(cls, counts: Floats, window_slices: int) -> Tally:
        """A population's counts, with the slices added up."""
        now, old = counts[:window_slices].sum(axis=0), counts[window_slices:].sum(axis=0)
        return cls(now[1], now[0] + now[1], old[1], old[0] + old[1])

    def less(self, part: Tally) -> Tally:
        return Tally(*(np.maximum(whole - some, 0) for whole, some in zip(self, part, strict=True)))


def shift_score(cases: Numbers, controls: Numbers, ratio: Numbers) -> Numbers:
    """The log-likelihood ratio against there being `ratio` cases to a control; 0 if there are fewer."""
    share = np.maximum(cases + controls, _TINY) / (1 + ratio)
    score = _x_log(cases, share * ratio) + _x_log(controls, share)
    return np.where(cases > ratio * controls, np.maximum(score, 0), 0.0)


def excess_score(count: Numbers, expected: Numbers) -> Numbers:
    """The log-likelihood ratio against a Poisson count having this mean; 0 if it is lower."""
    return np.where(count > expected, np.maximum(_x_log(count, expected) - count + expected, 0), 0.0)


def _x_log(count: Numbers, mean: Numbers) -> Numbers:
    return count * (np.log(np.maximum(count, _TINY)) - np.log(np.maximum(mean, _TINY)))


class Comparison:
    """Sets the window's matching baskets, the cases, against controls: here those of the baseline.

    A `level` above 1 raises every expectation by that factor, to ask what stands out from a general rise.
    """

    is_relative = False  # whether only shares mean anything, so that the level may also be below 1

    def __init__(self, population: Population) -> None:
        self.population = population
        self.whole = self.tally(population.everything)
        self.case_mask = population.window & population.matching
        self.control_mask = population.matching & ~population.window
        self.ratio = self.whole.baskets / max(self.whole.old_baskets, _TINY)  # cases expected for a control

    @property
    def is_empty(self) -> bool:
        return not (self.whole.matching and self.whole.old_baskets)

    def fold(self, counts: Floats) -> Tally:
        return Tally.of(counts, self.population.window_slices)

    def tally(self, mask: Mask) -> Tally:
        return self.fold(self.population.weigh(mask))

    def controls(self, tally: Tally) -> Numbers:
        return tally.old_matching

    def exposure(self, tally: Tally) -> Numbers:
        """What the expected count is in proportion to."""
        return tally.baskets

    def usual(self, tally: Tally) -> Numbers:
        """The matching baskets to expect, never quite 0 where there are baskets."""
        raise NotImplementedError

    def expected(self, tally: Tally) -> Numbers:
        """As it is reported."""
        return self.usual(tally)

    def excess(self) -> float:
        return float(self.whole.matching - self.expected(self.whole))

    def score(self, tally: Tally, level: float = 1) -> Numbers:
        """Never above the `shift_score` of cases and controls, which the search goes by."""
        return shift_score(tally.matching, self.controls(tally), self.ratio * level)

    def rise(self, tally: Tally) -> Numbers:
        """How many times the usual count there is, drawn towards 1 if both are small."""
        return (tally.matching + 1) / (self.usual(tally) + 1)

    def level(self, mask: Mask) -> float:
        """The general rise, if these baskets are taken to show it."""
        rise = float(self.rise(self.tally(mask)))
        return rise if self.is_relative else max(rise, 1)


class Rise(Comparison):
    """More matching baskets than in the baseline, both in the traffic as a whole and in the set's own."""

    @property
    def old_rate(self) -> float:
        return float((self.whole.old_matching + 1) / (self.whole.old_baskets + 1))

    def usual(self, tally: Tally) -> Numbers:
        # One match is added at the overall rate, which is thus what a new item is expected to have.
        return tally.baskets * (tally.old_matching + 1) / (tally.old_baskets + 1 / self.old_rate)

    def score(self, tally: Tally, level: float = 1) -> Numbers:
        return np.minimum(
            super().score(tally, level), excess_score(tally.matching, level * self.usual(tally))
        )


class Growth(Comparison):
    """More baskets than in the baseline: in a given time if both have a duration, or else as a share."""

    def __init__(self, population: Population, durations_ms: tuple[int, int] | None) -> None:
        super().__init__(population)
        self.is_relative = durations_ms is None
        extents = durations_ms or (self.whole.baskets, self.whole.old_baskets)
        self._extent, self.ratio = float(extents[0]), extents[0] / max(extents[1], _TINY)

    def exposure(self, tally: Tally) -> Numbers:
        return self._extent

    def usual(self, tally: Tally) -> Numbers:
        return self.ratio * np.maximum(tally.old_matching, 1)

    def expected(self, tally: Tally) -> Numbers:
        return self.ratio * tally.old_matching

    def excess(self) -> float:
        return float(self.whole.matching) if self.is_relative else super().excess()


class Contrast(Comparison):
    """More matching baskets than in the rest of the window. The controls are those that do not match."""

    is_relative = True

    def __init__(self, population: Population) -> None:
        super().__init__(population)
        self.control_mask = population.everything & ~population.matching
        self.ratio = self.whole.matching / max(self.controls(self.whole), _TINY)

    @property
    def is_empty(self) -> bool:
        return not 0 < self.whole.matching < self.whole.baskets

    def controls(self, tally: Tally) -> Numbers:
        return tally.baskets - tally.matching

    def usual(self, tally: Tally) -> Numbers:
        return tally.baskets * self.whole.matching / max(self.whole.baskets, _TINY)

    def expected(self, tally: Tally) -> Numbers:
        rest = self.whole.less(tally)
        return tally.baskets * rest.matching / np.maximum(rest.baskets, _TINY)

    def excess(self) -> float:
        return float(self.whole.matching)

    def rise(self, tally: Tally) -> Numbers:
        """In odds, as the score has it."""
        return (tally.matching + 1) / (self.ratio * self.controls(tally) + 1)
