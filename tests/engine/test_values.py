"""What itemsets are worth."""

import json
import random
from decimal import Decimal

import pytest

from maxset import BasketError, Baskets, Query, QueryError, Window
from tests.support.values import brute, columns, random_lines


def mined(view, **query):
    result = view.run(Query(**{"kind": "frequent", "min_count": 1} | query))
    return {each.items: (each.count, each.value) for each in result}


def filled(count=300):
    rng, window = random.Random(1), Window()
    baskets = [random_lines(rng) for _ in range(count)]
    items, values = columns(baskets)
    window.extend(items, values=values)
    return window, [(lines, 1) for lines in baskets]


@pytest.mark.parametrize("extent", [{"size": 150}, {"duration": 149.5}])
def test_values_follow_slides_and_old_views_keep_theirs(extent):
    rng, window, seen, views = random.Random(2), Window(**extent), [], []
    for step in range(14):
        baskets = [random_lines(rng) for _ in range(rng.choice([1, 40, 700]))]
        weights, (items, values) = [rng.randint(0, 3) for _ in baskets], columns(baskets)
        if step in (0, 5):
            baskets, values = [[(item, 0) for item in each] for each in items], None
        times = [1_700_000_000 + len(seen) + n for n in range(len(baskets))]
        window.extend(items, times, weights=weights, values=values)
        seen += zip(baskets, weights, strict=True)
        views.append((window.view(), brute(seen[-150:])))
    for view, expected in views[1:]:
        assert mined(view) == expected


def test_values_follow_revisions_and_groups():
    rng, window, live = random.Random(3), Window(), {}
    for _ in range(12):
        rows = [(rng.randrange(60), rng.choice("ppsr"), random_lines(rng)) for _ in range(300)]
        items, values = columns([lines for *_, lines in rows])
        window.extend(
            items,
            values=values,
            ids=[key for key, *_ in rows],
            groups=[key % 2 for key, *_ in rows],
            removals=[action == "r" for _, action, _ in rows],
            same_items=[action == "s" for _, action, _ in rows],
        )
        for key, action, lines in rows:
            if action == "p":
                live[key] = lines
            elif action == "r":
                live.pop(key, None)
        assert mined(window.view()) == brute((lines, 1) for lines in live.values())
        assert mined(window.view("1")) == brute((lines, 1) for key, lines in live.items() if key % 2)


def test_values_stay_with_their_items_when_dead_names_are_dropped():
    window = Window(size=2)
    for first in range(0, 60_000, 5000):
        window.extend([[f"item {n}" for n in range(first, first + 5000)]], values=[[1] * 5000])
        window.extend([["z", "b"], ["b", "z"]] * 600, values=[[1, 20], [300, 4000]] * 600)
    assert mined(window.view(), max_size=1) == {("b",): (2, 320), ("z",): (2, 4001)}


@pytest.mark.parametrize("top", [None, 1, 7, 1000])
def test_ranking_by_value_gives_the_best_that_meet_the_threshold(top):
    window, weighted = filled()
    expected = sorted(brute(weighted, 5).items(), key=lambda s: (-s[1][1], -s[1][0], -len(s[0]), s[0]))
    assert list(mined(window.view(), min_count=5, top=top, rank_by="value").items()) == expected[:top]


def test_a_cut_ranking_says_so_and_rules_do_not_depend_on_the_ranking():
    window, _ = filled()
    query = {"kind": "frequent", "min_count": 5}
    assert window.mine(**query, rank_by="value", top=3, max_itemsets=3).complete
    cut = window.mine(**query, rank_by="value", top=4, max_itemsets=3)
    assert (len(cut), cut.limit) == (3, "max_itemsets")
    rules = list(window.mine(**query).rules(min_confidence=0.2))
    assert rules and list(window.mine(**query, rank_by="value", top=2).rules(min_confidence=0.2)) == rules


def test_sums_are_exact_in_every_form():
    window = Window()
    window.add(["tea", "tea", "jam"], values=[0.1, "0.2", -2])
    window.add(["egg"], values=["999999999.999999"], weight=1001)
    result = window.mine("frequent", min_count=1, rank_by="value")
    expected = [Decimal(text) for text in ("1000999999999.998999", "0.3", "-1.7", "-2")]
    assert [each.value for each in result] == expected == list(result.to_pandas()["value"])
    assert [
        each["value"] for each in json.loads(result.json_chunks(9999)[0], parse_float=Decimal)
    ] == expected


def test_stored_and_joined_baskets_keep_their_values():
    baskets = Baskets.encode([["a", "b"], ["c", "a"]], [[1, 2], [4, 8]])
    window = Window()
    window.extend(
        Baskets.concat([Baskets.from_columns(baskets.columns()).without("c"), Baskets.encode([["b"]])])
    )
    assert mined(window.view()) == {("a",): (2, 9), ("b",): (2, 2), ("a", "b"): (1, 3)}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([0.1 + 0.2], "6 decimal places"),
        (["1." + "0" * 50 + "1"], "6 decimal places"),
        (["1e-9999"], "6 decimal places"),
        ([10**9 + 1], "1,000,000,000"),
        ([float("nan")], "decimal number"),
        (["1,50"], "decimal number"),
        ([True], "decimal number"),
        ([[1]], "list"),
        ([1, 2], "one value for each item"),
        ("5", "must be lists"),
    ],
)
def test_a_bad_value_is_refused(values, message):
    window = Window()
    with pytest.raises(BasketError, match=message):
        window.add(["tea"], values=values)
    assert not len(window)


@pytest.mark.parametrize(("lines", "weight"), [(1, 2**40), (18_447, 1)])
def test_a_sum_that_would_wrap_is_refused(lines, weight):
    window = Window()
    window.add(["tea"] * lines, values=[10**9] * lines, weight=weight)
    with pytest.raises(QueryError, match="add up to at most"):
        list(window.mine(min_count=1))


def test_ranking_by_value_needs_a_threshold_values_and_no_damping():
    plain, damped = Window(), Window(half_life=60)
    plain.add(["tea"])
    damped.add(["tea"], 1_700_000_000, values=[1])
    for window, query, message in [
        (plain, {"top": 3}, "min_support or min_count"),
        (plain, {"min_count": 1}, "have values"),
        (damped, {"min_count": 1}, "half-life"),
    ]:
        assert [each.value for each in window.mine(min_count=1)] == [None]
        with pytest.raises(QueryError, match=message):
            window.mine(rank_by="value", **query)
