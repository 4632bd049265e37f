"""Completing a cart."""

import json
import random

import pytest

from maxset import QueryError, Window
from maxset.budget import Budget
from maxset.query import RANKINGS
from tests.engine.companion_cases import (
    NAMES,
    assert_same,
    best_first,
    exact_figures,
    exact_llr,
    fields_of,
    random_baskets,
    random_options,
    window_of,
)


def recount(weighted, cart, k, rank_by, min_count, exclude, unit):
    weighted = [(set(basket) - set(exclude), weight) for basket, weight in weighted if weight]

    def count(given, at_least, *also):
        return sum(w for held, w in weighted if len(held & set(given)) >= at_least and held >= set(also))

    known = tuple(sorted(item for item in set(cart) if count((), 0, item)))
    bases = [(known, least) for least in range(len(known), 1, -1)] + [((item,), 1) for item in known]
    found = []
    for item in set(NAMES) - set(cart):
        tables = {
            basis: (count(*basis, item), count(*basis), count((), 0, item), count((), 0))
            for basis in bases or [((), 0)]
            if count(*basis, item) >= min_count * unit
        }
        if tables:
            basis = max(tables, key=lambda basis: exact_llr(*tables[basis]))
            figures = exact_figures(*tables[basis], rank_by, unit)
            if figures[-1] > 0 or not known:
                found.append((item, *figures, *basis, tables[basis][1] / unit))
    return sorted(found, key=best_first if known else lambda row: (-row[1], row[0]))[:k], known


@pytest.mark.parametrize("unit", [1, 2**20], ids=["plain", "damped"])
def test_random_carts_match_a_recount(unit):
    for seed in range(150):
        rng = random.Random(seed)
        baskets, options = random_baskets(rng, rng.randrange(40)), random_options(rng)
        weights, times = rng.choices([0, 1, 1, 5], k=len(baskets)), rng.choices(range(3), k=len(baskets))
        view = window_of(baskets, weights=weights, times=times).view()
        if unit > 1:
            view = view.damped(1)
            weights = [w * unit >> max(times) - time for w, time in zip(weights, times, strict=True)]
        cart = rng.sample([*NAMES[:7], "unknown"], rng.randrange(6))
        expected, known = recount(list(zip(baskets, weights, strict=True)), cart, **options, unit=unit)
        found = view.complete(cart, **options)
        assert_same(list(found), expected)
        assert [row[5:-1] for row in found] == [row[5:] for row in expected]
        assert found.complete and found.unknown == tuple(sorted(set(cart) - set(known)))


@pytest.mark.parametrize("rank_by", RANKINGS)
def test_a_cart_of_one_item_gets_its_companions(rank_by):
    window = window_of(random_baskets(random.Random(2), 200))
    for row in window.companions(4, rank_by=rank_by):
        found = window.complete([row.item], 4, rank_by=rank_by)
        assert [each[:5] for each in found] == [each[:5] for each in row.companions]


def test_each_suggestion_rests_on_the_part_of_the_cart_that_speaks_for_it():
    meals = [["pasta", "egg", "bacon"], ["pasta", "pesto"], ["egg"], ["torch", "battery"], ["gum"]]
    found = window_of(meals, weights=[20, 30, 30, 3, 100]).complete(["pasta", "egg", "torch", "new"], 5)
    assert [(each.item, each.count, each.given, each.at_least, each.given_count) for each in found] == [
        ("bacon", 20, ("egg", "pasta", "torch"), 2, 20),
        ("pesto", 30, ("pasta",), 1, 50),
        ("battery", 3, ("torch",), 1, 3),
    ]
    assert found.unknown == ("new",)
    assert json.loads(found.json()) == [fields_of(each) | {"given": list(each.given)} for each in found]
    assert list(found.to_pandas().itertuples(index=False, name=None)) == [each[:-1] for each in found]


def test_a_late_answer_is_empty_and_says_so():
    found = window_of([["a", "b"], []]).complete(["a"], 1, budget=Budget(1, seconds=0))
    assert (found.limit, found.complete, list(found)) == ("timeout", False, [])


def test_text_is_no_cart():
    with pytest.raises(QueryError, match="must be a list of items"):
        Window().complete("tea", 1)
