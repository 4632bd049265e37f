"""Chooses the primary explanations: the fewest itemsets that account for the excess together.

The best itemset is taken, its baskets are set aside, and the search runs again. So its parents, children and
look-alikes have nothing left to explain.
"""

from maxset.answers.explaining.evidence import Judge, KnownCause
from maxset.answers.explaining.extent import Fitter
from maxset.answers.explaining.noise import LEAST_DRIFT, Noise
from maxset.answers.explaining.population import Codes, Mask
from maxset.answers.explaining.ranking import Ranked, Ranker
from maxset.answers.explaining.scoring import Rise

MOST_CAUSES = 8
CANDIDATES = 4  # looked at in each round
_MOST_ROUNDS = 12
_OWN_EXCESS = 1 / 3  # a set with less of its excess outside the other causes is their shadow
_SAME_BASKETS = 0.9  # of their matching ones, for two sets to be look-alikes


class CauseFinder:
    def __init__(self, ranker: Ranker, judge: Judge) -> None:
        self._ranker = ranker
        self._judge = judge
        self._comparison = judge.comparison
        self._population = judge.comparison.population
        self._holding, self._any_of = self._population.holding, self._population.holding_any

    def find(self, best: list[Ranked], known: dict[Codes, KnownCause]) -> dict[Codes, KnownCause]:
        """The causes, and what is usual for each. `best` is the top of the ranking of all the baskets.

        The empty set is the cause if all the baskets suffer alike.
        """
        judge, names = self._judge, self._population.names
        lasting = {items: cause for items, cause in known.items() if judge.lasts(cause, self._holding(items))}
        suspects = self._cover(best)
        if not (suspects or lasting):
            return self._general(lasting)
        # With every suspect set aside, what is left shows the noise, and the rise that all the baskets share.
        everything, covered = self._population.everything, self._any_of([*suspects, *filter(None, lasting)])
        noise, level = judge.gauge.outside(covered), self._comparison.level(everything & ~covered)
        fitter, causes = Fitter(self._ranker, judge, noise._replace(drift=LEAST_DRIFT), level), list(suspects)
        if len(causes) > 1:  # one may have been widened only because a later one lay in its parent
            causes = fitter.merged(fitter.widened_apart(suspects, everything))
        for place, items in enumerate(causes):
            causes[place] = fitter.narrowed(items, everything & ~self._any_of(set(causes) - {items}))
        causes = self._with_lasting(causes, lasting)
        for items in causes[::-1]:
            holders = self._holding(items)
            own = holders & ~self._any_of(other for other in causes if other != items)
            is_new = self._excess(own) > _OWN_EXCESS * self._excess(holders)
            is_lasting = items in lasting and judge.lasts(lasting[items], own)
            if not (is_lasting or (is_new and judge.stands_out(own, len(items), noise, level))):
                causes.remove(items)
        usual = {
            items: lasting.get(items) or judge.known(names(items), self._holding(items), noise)
            for items in causes
        }
        return usual or self._general(lasting)

    def _with_lasting(self, found: list[Codes], lasting: dict[Codes, KnownCause]) -> list[Codes]:
        """Known causes replace their look-alikes, and stay while they have an excess of their own."""
        named = [items for items in lasting if items]
        causes = [next((old for old in named if self._look_alike(old, new)), new) for new in found]
        causes = list(dict.fromkeys(causes))
        for items in named:
            if self._judge.lasts(lasting[items], self._holding(items) & ~self._any_of(causes)):
                causes.insert(0, items)
        return list(dict.fromkeys(causes))

    def _general(self, lasting: dict[Codes, KnownCause]) -> dict[Codes, KnownCause]:
        if () in lasting:
            return {(): lasting[()]}
        judge, everything = self._judge, self._population.everything
        comparison = self._comparison
        if not isinstance(comparison, Rise) or comparison.score(comparison.whole) < judge.needed(1):
            return {}
        noise = judge.gauge.overall()
        return {(): judge.known((), everything, noise)} if judge.stands_out(everything, 1, noise, 1) else {}

    def _cover(self, best: list[Ranked]) -> dict[Codes, Codes]:
        """Suspects, strongest first, each with the itemset that it was widened from.

        They are judged leniently, since the others still distort the noise.
        """
        comparison, judge, everything = self._comparison, self._judge, self._population.everything
        suspects: dict[Codes, Codes] = {}
        rest, level, is_general = everything, 1.0, False
        for _ in range(_MOST_ROUNDS):
            best = [each for each in best[:CANDIDATES] if each.score >= judge.needed(1)]
            if not best:
                break
            top = self._holding(best[0].items)
            noise = judge.gauge.outside(everything & ~rest | top)._replace(drift=LEAST_DRIFT)
            # A large set lifts the general level itself, so it is judged against that of the other baskets.
            around = comparison.level(rest & ~top) if is_general else level
            if found := self._first_suspect(best, rest, noise, around):
                suspects |= found
                rest, is_general = rest & ~self._any_of(found), False
            elif not is_general and comparison.level(rest) > level * (1 + LEAST_DRIFT):
                is_general = True  # look for what stands out from that
            else:
                rest = rest & ~top
            if len(suspects) >= MOST_CAUSES:
                break
            level = comparison.level(rest) if is_general or comparison.is_relative else 1
            best = self._ranker.best(CANDIDATES, rest, level, judge.needed(1) * noise.bursts)
        return dict(list(suspects.items())[:MOST_CAUSES])

    def _first_suspect(
        self, best: list[Ranked], rest: Mask, noise: Noise, level: float
    ) -> dict[Codes, Codes]:
        fitter, origins = Fitter(self._ranker, self._judge, noise, level), dict[Codes, Codes]()
        for each in best:
            origins.setdefault(fitter.widened(each.items, rest), each.items)
        for items in filter(None, origins):  # the empty set says that everything rose
            if self._judge.stands_out(rest & self._holding(items), len(items), noise, level):
                pieces = fitter.pieces(items, rest)
                return {piece: piece for piece in pieces} or {items: origins[items]}
        return {}

    def _look_alike(self, one: Codes, other: Codes) -> bool:
        first, second = self._holding(one), self._holding(other)
        both, either = (self._comparison.tally(mask).matching for mask in (first & second, first | second))
        return bool(both >= _SAME_BASKETS * either) and not set(one) < set(other)

    def _excess(self, mask: Mask) -> float:
        tally = self._comparison.tally(mask)
        return float(tally.matching - self._comparison.expected(tally))
