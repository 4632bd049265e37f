"""Random baskets, and companions from a count of every pair that is ranked in exact arithmetic."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache
from itertools import permutations

from maxset import Window
from maxset.query import RANKINGS

NAMES = ["a", "B", "b", "10", "9", "é", 'q"', "q#", "\\", "😀", "x y", "z"]


@cache
def x_log_x(count):
    with localcontext(prec=70):
        return count * Decimal(count).ln() if count else 0


def exact_llr(both, given, other, total):
    """With a minus sign below chance. Rounded far beyond a float, so that equal ones compare equal."""
    with localcontext(prec=70):
        cells = (both, given - both, other - both, total - given - other + both, total)
        margins = (given, total - given, other, total - other)
        score = round(2 * Decimal(sum(map(x_log_x, cells)) - sum(map(x_log_x, margins))), 45)
        return Fraction(score if both * total > given * other else -score)


def exact_figures(both, given, other, total, rank_by, unit=1):
    figures = {
        "count": Fraction(both, unit),
        "confidence": Fraction(both, given),
        "lift": Fraction(both * total, given * other),
    }
    score = exact_llr(both, given, other, total) / unit if rank_by == "llr" else figures[rank_by]
    return (*figures.values(), score)


def recount(weighted, k, rank_by="llr", min_count=1, items=None, exclude=(), unit=1):
    singles, pairs, total = Counter(), Counter(), sum(weight for _, weight in weighted)
    for basket, weight in weighted:
        held = set(basket) - set(exclude) if weight else ()
        singles.update(dict.fromkeys(held, weight))
        pairs.update(dict.fromkeys(permutations(held, 2), weight))
    lists = {item: [] for item in sorted(singles) if items is None or item in items}
    for (item, other), both in pairs.items():
        figures = exact_figures(both, singles[item], singles[other], total, rank_by, unit)
        if item in lists and both >= min_count * unit and figures[-1] > 0:
            lists[item].append((other, *figures))
    return [
        (item, Fraction(singles[item], unit), Fraction(total, unit), sorted(found, key=best_first)[:k])
        for item, found in lists.items()
    ]


def fields_of(each):
    """A companion or a suggestion as JSON and frames have it, in a window without values."""
    fields = each._asdict()
    assert fields.pop("value") is None
    return fields


def best_first(companion):
    return -companion[4], companion[0]


def assert_same(found, expected):
    """Two lists of a name, a count and then figures that are rounded."""
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert all(math.isclose(*pair, rel_tol=1e-13) for pair in zip(ours[2:5], theirs[2:5], strict=True))


def assert_matches(result, expected):
    assert result.complete and [row[:3] for row in result] == [row[:3] for row in expected]
    for row, (*_, companions) in zip(result, expected, strict=True):
        assert_same(row.companions, companions)


def random_baskets(rng, count, names=NAMES):
    odds = [1 / place for place in range(1, len(names) + 1)]
    return [rng.choices(names, odds, k=rng.randrange(7)) for _ in range(count)]


def random_options(rng):
    return {
        "k": rng.choice([1, 2, 3, 20]),
        "rank_by": rng.choice(RANKINGS),
        "min_count": rng.choice([1, 1, 2]),
        "exclude": rng.sample([*NAMES, "unknown"], rng.choice([0, 0, 2])),
    }


def window_of(baskets, **columns):
    window = Window()
    window.extend(baskets, **columns)
    return window
