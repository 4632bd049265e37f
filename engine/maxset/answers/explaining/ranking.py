"""The itemsets with the highest scores: the search makes a shortlist, which is counted in all the baskets."""

from typing import NamedTuple

import numpy as np

from maxset.answers.explaining.population import Codes, Mask
from maxset.answers.explaining.scoring import Comparison
from maxset.answers.explaining.search import Search
from maxset.columns import Flags, Int32s

_FIRST_SHORTLIST = 256
_GROWTH = 64
_HURRIED_SIZE = 2  # once a search has run out of time, so that the small sets at least are all tried
_BYTES_A_SET = 512  # on a shortlist, with its counts
_DIGITS = 6  # scores that agree to these many decimals are a tie


class Ranked(NamedTuple):
    score: float
    items: Codes


class Ranker:
    def __init__(self, comparison: Comparison, is_allowed: Flags, max_size: int) -> None:
        self.limit: str | None = None  # if a ranking may have missed a better itemset
        self.is_allowed = is_allowed
        self.max_size = max_size
        self._comparison = comparison
        self._search = Search(comparison, is_allowed)
        self._most = comparison.population.budget.spare_bytes // _BYTES_A_SET

    def best(self, count: int, mask: Mask, level: float = 1, floor: float = 0) -> list[Ranked]:
        """Up to `count` itemsets that score above `floor` in the mask: by score, then size, then names."""
        most, best = min(max(_FIRST_SHORTLIST, 4 * count), self._most), list[Ranked]()
        while True:
            # The last of those kept from a shorter list is a floor for the next.
            least = max(best[-1].score - 10**-_DIGITS if len(best) == count else 0, floor)
            found, first = (
                self._search.run(mask, self._comparison.ratio * level, least, most, self.max_size),
                0,
            )
            while first < len(found.itemsets) and not _is_settled(best, count, found.ceilings[first]):
                some = found.itemsets[first : 2 * first + 4 * count]
                best = self._in_order([*best, *self._counted(some, count, mask, level, floor)])[:count]
                first += len(some)
            if not found.is_whole:
                self.limit = "timeout"
                if self.max_size <= _HURRIED_SIZE:
                    return best
                self.max_size = _HURRIED_SIZE
            elif len(found.itemsets) < most or _is_settled(best, count, found.floor):
                return best
            elif most == self._most:
                self.limit = self.limit or "memory"
                return best
            else:
                most = min(_GROWTH * most, self._most)

    def _counted(self, itemsets: Int32s, count: int, mask: Mask, level: float, floor: float) -> list[Ranked]:
        """The best of these, ties included, in which every item sets some baskets apart."""
        comparison, population = self._comparison, self._comparison.population
        tally = comparison.fold(population.count(itemsets, mask))
        scores = np.round(comparison.score(tally, level), _DIGITS)
        sizes, relevant = (
            tally.matching + comparison.controls(tally),
            comparison.case_mask | comparison.control_mask,
        )
        kept: list[Ranked] = []
        for place in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > floor)]:
            if _is_settled(kept, count, scores[place]):
                break
            items = itemsets[place][itemsets[place] >= 0]
            parents = np.where(np.eye(len(items), dtype=np.bool_), np.int32(-1), items)
            if (population.count(parents, mask & relevant).sum(axis=(0, 1)) > sizes[place]).all():
                kept.append(Ranked(float(scores[place]), tuple(items.tolist())))
        return kept

    def _in_order(self, itemsets: list[Ranked]) -> list[Ranked]:
        names = self._comparison.population.names
        return sorted(set(itemsets), key=lambda each: (-each.score, len(each.items), names(each.items)))


def _is_settled(best: list[Ranked], count: int, ceiling: float) -> bool:
    """Whether nothing with a score up to `ceiling` can be among the first `count`."""
    return len(best) >= count and best[count - 1].score > round(ceiling, _DIGITS)
