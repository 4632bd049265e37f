"""What companions and suggestions are worth."""

import json
import random
from decimal import Decimal
from itertools import chain

import pytest

from maxset import QueryError, Window, update_for
from tests.support.values import ITEMS, brute, columns, random_lines


def sliding(seed):
    """Windows as they slide, each with its baskets and their weights."""
    rng, window, seen = random.Random(seed), Window(size=40), []
    for _ in range(4):
        baskets = [random_lines(rng) for _ in range(rng.choice([3, 30]))]
        if seed % 2:  # for ties
            baskets = [[(item, 1) for item, _ in lines] for lines in baskets]
        weights, (items, values) = [rng.randint(0, 3) for _ in baskets], columns(baskets)
        window.extend(items, values=values, weights=weights)
        seen += zip(baskets, weights, strict=True)
        yield window, seen[-40:]


def listed(result):
    return {each.item: [(c.item, c.count, c.value) for c in each.companions] for each in result}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rank_by", ["value", "count"])
def test_companions_have_the_value_of_their_pair(seed, rank_by):
    k, min_count, exclude = 1 + seed % 4, 1 + seed // 2, "c" * (seed > 2)
    for window, weighted in sliding(seed):
        sets, expected = brute(weighted), {}
        for item in (item for item in ITEMS if (item,) in sets and item != exclude):
            pairs = [
                (other, *sets.get(tuple(sorted([item, other])), (0, 0)))
                for other in ITEMS
                if other != exclude
            ]
            pairs.sort(key=lambda pair: -pair[2 if rank_by == "value" else 1])
            expected[item] = [pair for pair in pairs if pair[1] >= min_count][:k]
        options = {"rank_by": rank_by, "min_count": min_count, "exclude": [*exclude]}
        result = window.companions(k, **options)
        assert listed(result) == expected
        assert listed(window.companions(k, items=["b"], **options)) == {
            i: expected[i] for i in expected if i == "b"
        }
        values = [value for pairs in expected.values() for *_, value in pairs]
        rows = [json.loads(row, parse_float=Decimal) for row in result.json_rows()]
        assert [each["value"] for row in rows for each in row["companions"]] == values
        assert list(result.to_pandas()["value"]) == values


@pytest.mark.parametrize("cart", ["", "a", "ab", "abc"])
@pytest.mark.parametrize("rank_by", ["value", "lift"])
def test_a_suggestion_has_the_value_of_the_baskets_that_it_rests_on(cart, rank_by):
    for window, weighted in chain(sliding(0), sliding(1)):
        found = window.complete([*cart], 9, rank_by=rank_by)
        for each in found:
            assert each.value == sum(
                weight * sum(value for item, value in lines if item in (each.item, *each.given))
                for lines, weight in weighted
                if each.item in dict(lines) and len(dict(lines).keys() & each.given) >= each.at_least
            )
        assert [row["value"] for row in json.loads(found.json(), parse_float=Decimal)] == [
            s.value for s in found
        ]
        if rank_by == "value":
            best = sorted(found, key=lambda each: (-each.value, each.item))[:2]
            assert list(window.complete([*cart], 2, rank_by=rank_by)) == best
    assert len(found) >= 3


def test_a_list_is_sent_again_when_only_its_value_has_moved():
    window, sent, counts = Window(size=1), None, []
    for price in (100, 105, 120):
        window.add(["tea", "jam"], values=[price, 0])
        chosen, _, sent, _ = update_for(window.companions(1, rank_by="count"), sent, 0.1, near_ties=True)
        counts.append(len(chosen))
    assert counts == [2, 0, 2]


def test_a_near_tie_in_value_stands_and_a_clear_lead_does_not():
    window, sent, firsts = Window(size=2), None, []
    for jam, pot in ((100, 99), (99, 100), (99, 150)):
        window.extend([["tea", "jam"], ["tea", "pot"]], values=[[0, jam], [0, pot]])
        result = window.companions(1, rank_by="value", items=["tea"], runners_up=1)
        chosen, _, sent, _ = update_for(result, sent, 0.1, near_ties=True)
        firsts += [json.loads(row)["companions"][0]["item"] for row in result.json_rows(chosen)]
    assert (firsts, len(chosen)) == (["jam", "pot"], 1)


def test_only_an_empty_window_can_be_ranked_by_value_without_values():
    window = Window()
    assert not window.companions(1, rank_by="value") and not window.complete(["tea"], 1, rank_by="value")
    window.add(["tea", "jam"])
    for ask in (window.companions, lambda k, **options: window.complete(["tea"], k, **options)):
        with pytest.raises(QueryError, match="have values"):
            ask(1, rank_by="value")
