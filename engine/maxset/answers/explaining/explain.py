"""Takes a window and its baseline through each step of an explanation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxset.answers.explaining.causes import CANDIDATES, CauseFinder
from maxset.answers.explaining.evidence import Judge, KnownCause
from maxset.answers.explaining.gathering import SLICES, Side, gather
from maxset.answers.explaining.noise import NoiseGauge
from maxset.answers.explaining.population import Codes, Population
from maxset.answers.explaining.ranking import Ranker
from maxset.answers.explaining.restating import restating
from maxset.answers.explaining.result import Explanation, Explanations
from maxset.answers.explaining.scoring import Comparison, Contrast, Growth, Rise, Tally
from maxset.budget import Budget, OutOfTime
from maxset.columns import Count
from maxset.query import ExplainQuery, QueryError
from maxset.store.contents import Contents

_EXAMPLES = 3
_RESTATING_SHOWN = 20


def explain(
    now: Contents, old: Contents | None, query: ExplainQuery, known: Sequence[KnownCause], budget: Budget
) -> Explanations:
    if query.trending and old is None:
        raise QueryError("trending needs a baseline")
    table, sides = gather([now] if old is None else [now, old], query.condition, query.trending)
    # The noise is measured over the baseline's time, or failing that the window's.
    slices = [SLICES] if old is None else [1, SLICES]
    parts = [part for side, count in zip(sides, slices, strict=True) for part in side.parts(table, count)]
    totals = np.array(
        [len(rows) if weights is None else weights.sum() for rows, weights in parts], np.float64
    )
    answer = Explanations((), *_shown(Tally.of(totals.reshape(-1, 2), slices[0]), sides), None)
    try:
        comparison = _comparison(Population(table, parts, slices[0], budget), now, old, query.trending)
        del parts
        if old is not None and old.weight:
            answer = replace(answer, expected=float(comparison.expected(comparison.whole)))
        return answer if comparison.is_empty else _explained(answer, comparison, sides, query, known)
    except OutOfTime:
        return replace(answer, limit="timeout")


def _comparison(population: Population, now: Contents, old: Contents | None, trending: bool) -> Comparison:
    if old is None:
        return Contrast(population)
    if not trending:
        return Rise(population)
    # A damped window's duration says nothing of how much it holds.
    if now.duration_ms and old.duration_ms and not (now.half_life_ms or old.half_life_ms):
        return Growth(population, (now.duration_ms, old.duration_ms))
    return Growth(population, None)


def _explained(
    answer: Explanations,
    comparison: Comparison,
    sides: list[Side],
    query: ExplainQuery,
    known: Sequence[KnownCause],
) -> Explanations:
    population = comparison.population
    items = population.by_item(population.everything)
    is_left_out = np.zeros(len(population.ids), np.bool_)
    if not query.trending:
        is_left_out = restating(comparison, comparison.fold(items))
    restated = population.names(tuple(np.flatnonzero(is_left_out)[:_RESTATING_SHOWN].tolist()))
    named = population.encode([*query.exclude, *(query.condition or ())])
    is_left_out[named[named >= 0]] = True
    ranker = Ranker(comparison, ~is_left_out, query.largest)
    best = ranker.best(max(query.top, CANDIDATES), population.everything)
    causes: dict[Codes, KnownCause] = {}
    coded = {tuple(sorted(population.encode(cause.items).tolist())): cause for cause in known}
    is_weighted = any(side.contents.live.weights is not None for side in sides)
    whole_budget, population.budget = population.budget, population.budget.step()
    try:
        finder = CauseFinder(ranker, Judge(comparison, NoiseGauge(comparison, items, is_weighted)))
        causes = finder.find(best, {codes: cause for codes, cause in coded.items() if -1 not in codes})
    except OutOfTime:
        ranker.limit = "timeout"
    population.budget = whole_budget
    others = [each.items for each in best if each.items not in causes][: max(query.top - len(causes), 0)]
    ranked = _described(comparison, sides, list(filter(None, causes)), others, known)
    return replace(
        answer, ranked=ranked, restating=restated, causes=tuple(causes.values()), limit=ranker.limit
    )


def _described(
    comparison: Comparison,
    sides: list[Side],
    causes: list[Codes],
    others: list[Codes],
    known: Sequence[KnownCause],
) -> tuple[Explanation, ...]:
    population, window = comparison.population, sides[0]
    weights, positions = window.contents.bag.weights, window.contents.live.positions
    places = np.flatnonzero(window.matching if weights is None else window.matching & (weights > 0))
    rows, rates = window.rows.take(places), {cause.items: cause.rate for cause in known}
    described = []
    for items in causes + others:
        names, holders = population.names(items), population.holding(items)
        tally = comparison.tally(holders)
        expected = float(comparison.expected(tally))
        if items in causes and names in rates:  # the baseline may by now be part of the incident
            expected = min(expected, float(rates[names] * comparison.exposure(tally)))
        is_held = np.zeros(population.table.row_count, np.bool_)
        is_held[population.rows(population.entries(holders & comparison.case_mask))] = True
        latest = places[np.flatnonzero(is_held.take(rows))[-_EXAMPLES:]]
        examples = tuple((positions[latest] if len(positions) else latest).tolist())
        score, excess = round(float(comparison.score(tally)), 6), max(float(tally.matching) - expected, 0)
        counts = _shown(tally, sides)
        described.append(Explanation(names, items in causes, score, *counts, expected, excess, examples))
    # Where other baskets fell, the causes have more excess than the whole.
    together = comparison.tally(population.holding_any(causes))
    whole = max(comparison.excess(), float(together.matching - comparison.expected(together)), 1e-300)
    whole = max([whole, *(each.share for each in described if each.primary)])
    described = [each._replace(share=min(each.share / whole, 1.0)) for each in described]
    return tuple(sorted(described, key=lambda each: (not each.primary, -each.score)))


def _shown(tally: Tally, sides: list[Side]) -> tuple[Count, Count, Count | None, Count | None]:
    """Whole numbers, unless they are damped."""
    now, old = (int if side.contents.unit == 1 else float for side in (sides[0], sides[-1]))
    if len(sides) == 1:
        return now(tally.matching), now(tally.baskets), None, None
    return now(tally.matching), now(tally.baskets), old(tally.old_matching), old(tally.old_baskets)
