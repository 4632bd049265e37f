"""Fits a cause to its trouble: wide enough to hold all that suffer with it, and no wider."""

import math
from itertools import combinations

import numpy as np

from maxset.answers.explaining.evidence import ONE_TEST, Judge
from maxset.answers.explaining.noise import Noise
from maxset.answers.explaining.population import Codes, Mask
from maxset.answers.explaining.ranking import Ranker
from maxset.answers.explaining.scoring import Numbers, Rise, Tally, shift_score

_TINY = 1e-9
_MOST_PIECES = 3  # that one itemset is broken into
_SHARED_RISE = 1 / 3  # baskets share a set's trouble if they rose by at least this power of its rise,
_SHARED_EXCESS = 1 / 2  # or if each has this much of the excess that each of its baskets has


class Fitter:
    """Judges by one measure of noise, and against one `level` of general rise."""

    def __init__(self, ranker: Ranker, judge: Judge, noise: Noise, level: float) -> None:
        self._ranker = ranker
        self._judge = judge
        self._noise = noise
        self._level = level
        self._comparison = judge.comparison
        self._population = judge.comparison.population

    def widened(self, items: Codes, rest: Mask) -> Codes:
        """Drop each item that is not needed among the `rest`, keeping the parent with the best score."""
        comparison, population = self._comparison, self._population
        while items:
            own, options = rest & population.holding(items), []
            for parent in (items[:place] + items[place + 1 :] for place in range(len(items))):
                wider = rest & population.holding(parent)
                if not self._sets_apart(own, wider, rest):
                    score = comparison.score(comparison.tally(wider), self._level)
                    options.append((-score, population.names(parent), parent))
            if not options:
                break
            items = min(options)[2]
        return items

    def narrowed(self, items: Codes, rest: Mask) -> Codes:
        """Add items while one keeps out calm traffic, which the score hardly shows if it seldom matches."""
        comparison, population, judge = self._comparison, self._population, self._judge
        for _ in range(self._ranker.max_size - len(items) if isinstance(comparison, Rise) else 0):
            wider = rest & population.holding(items)
            inside = comparison.fold(population.by_item(wider))
            outside = comparison.tally(wider).less(inside)
            is_spared = outside.matching < self._shared(outside, inside, self._level)
            contrasts = np.where(is_spared & self._ranker.is_allowed, self._contrast(inside, outside), 0)
            item = int(contrasts.argmax())
            left = wider & ~population.holding((item,))
            needed = judge.needed(1) * judge.noise(left, self._noise, self._level)
            if contrasts[item] < needed or self._is_raised(left, self._level):
                break
            narrower = self.widened(tuple(sorted((*items, item))), rest)  # a host makes its rack needless
            if item not in narrower or (rest & population.holding(narrower) & ~wider).any():
                break
            items = narrower
        return items

    def widened_apart(self, origins: dict[Codes, Codes], rest: Mask) -> list[Codes]:
        """Widen each cause anew from its origin, without the baskets of the other causes."""
        causes = list(origins)
        for place, origin in enumerate(origins.values()):
            others = self._population.holding_any(causes[:place] + causes[place + 1 :])
            causes[place] = self.widened(origin, rest & ~others) or causes[place]
        return list(dict.fromkeys(causes))

    def pieces(self, items: Codes, rest: Mask) -> list[Codes]:
        """A few sharper causes that leave the other baskets of this set plainly calm, if there are such."""
        comparison, population, ranker = self._comparison, self._population, self._ranker
        whole = left = rest & population.holding(items)
        floor, pieces = self._judge.needed(1) * self._noise.bursts, list[Codes]()
        while not (pieces and self._is_calm(left, comparison.tally(whole & ~left))):
            if len(pieces) == _MOST_PIECES:
                return []
            found = ranker.best(1, left, max(self._level, comparison.level(left)), floor)
            if (
                pieces and not found
            ):  # what is left may be mostly one cause, which then cannot stand out in it
                found = ranker.best(1, left, self._level, floor)
            if not found:
                return []
            pieces.append(tuple(sorted({*found[0].items, *items})))
            left = left & ~population.holding(found[0].items)
        pieces = self.widened_apart({piece: piece for piece in pieces}, rest)
        is_sound = all(len(piece) <= ranker.max_size and not set(piece) <= set(items) for piece in pieces)
        return pieces if is_sound else []

    def merged(self, causes: list[Codes]) -> list[Codes]:
        """Two causes give way to the items that they share, unless the other baskets of those are calm."""
        covered = self._population.holding_any(causes)
        for one, other in combinations(causes, 2):
            if parent := tuple(item for item in one if item in other):
                holders = self._population.holding(parent)
                left, beside = holders & ~covered, self._comparison.tally(holders & covered)
                around = self._comparison.level(self._population.everything & ~holders & ~covered)
                if self._is_raised(left, around) or not self._is_calm(left, beside):
                    merged = (parent if set(items) >= set(parent) else items for items in causes)
                    return self.merged(list(dict.fromkeys(merged)))
        return causes

    def _sets_apart(self, own: Mask, wider: Mask, rest: Mask) -> bool:
        """Whether the item that narrows `wider` to `own` keeps out baskets that are plainly better off."""
        comparison, judge, beyond = self._comparison, self._judge, rest & ~wider
        inside, outside, both = map(comparison.tally, (own, wider & ~own, wider))
        around = max(self._level, comparison.level(beyond))
        is_spared = outside.matching < self._shared(outside, inside, around)
        if beyond.any() and not is_spared and self._is_raised(wider & ~own, around):
            return False
        price = judge.price_of_an_item * max(self._noise.bursts, judge.gauge.lump(own))
        if comparison.score(inside, self._level) > comparison.score(both, self._level) + price:
            return True
        # Baskets that hardly ever match change no score much, though they may be most of the traffic.
        return bool(is_spared and self._contrast(inside, outside) > price)

    def _contrast(self, inside: Tally, outside: Tally) -> Numbers:
        """The score of `inside` being worse off, both for what is usual in each and basket for basket."""
        usual = self._comparison.usual
        sizes = (usual(inside), usual(outside)), (inside.baskets, outside.baskets)
        ratios = (np.maximum(own, _TINY) / np.maximum(other, _TINY) for own, other in sizes)
        return np.minimum(*(shift_score(inside.matching, outside.matching, ratio) for ratio in ratios))

    def _is_raised(self, mask: Mask, level: float) -> bool:
        score = self._comparison.score(self._comparison.tally(mask), level)
        return bool(score >= ONE_TEST * self._judge.noise(mask, self._noise, level))

    def _is_calm(self, mask: Mask, beside: Tally) -> bool:
        """Whether these baskets did not share the trouble, and are so many that it would have shown."""
        tally = self._comparison.tally(mask)
        shared = self._shared(tally, beside, self._level)
        margin = math.sqrt(2 * ONE_TEST * shared * self._judge.noise(mask, self._noise, self._level))
        return bool(tally.matching < shared - margin)

    def _shared(self, tally: Tally, beside: Tally, level: float) -> Numbers:
        """The matching baskets from which `tally` shares the trouble of `beside`, as a factor or as a sum."""
        comparison = self._comparison
        usual = level * comparison.usual(tally)
        as_a_factor = (usual + 1) * (comparison.rise(beside) / level) ** _SHARED_RISE - 1
        added = (beside.matching - level * comparison.usual(beside)) / np.maximum(
            comparison.exposure(beside), 1
        )
        return np.maximum(
            np.minimum(as_a_factor, usual + _SHARED_EXCESS * added * comparison.exposure(tally)), 0
        )
