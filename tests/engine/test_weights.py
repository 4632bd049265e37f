"""A weighted row gives every answer that its copies would, and a damped one that of its share."""

import json
import random
import tracemalloc
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from maxset import ClosedTable, Query, QueryError, TimeError, Window, WindowError
from maxset.changes import detect
from maxset.query import KINDS
from tests.engine.shopping import pairs, shoppers


def copies(column, weights):
    return [value for value, weight in zip(column, weights, strict=True) for _ in range(weight)]


def random_batch(rng, most=25):
    baskets = [[item for item in "abcdefg" if rng.random() < 0.4] for _ in range(rng.randrange(most))]
    return baskets, rng.choices([0, 1, 1, 2, 3, 17], k=len(baskets))


def assert_same_answers(view, expanded, rng):
    for kind in KINDS:
        query = Query(kind, **rng.choice([{"min_support": 0.1}, {"min_count": 9}]))
        result, expected = view.run(query), expanded.run(query)
        assert (list(result), result.baskets) == (list(expected), expected.baskets)
        assert result.json_chunks(1 << 20) == expected.json_chunks(1 << 20)
    query = Query("closed", top=6, containing=rng.choice([(), ("a",)]))
    assert list(view.run(query)) == list(expanded.run(query))
    assert list(view.run(query).rules()) == list(expanded.run(query).rules())
    named = [["a"], ["a", "b"], ["z"], []]
    assert view.counts(named) == expanded.counts(named)
    assert (dict(view.distinct()), view.weight) == (dict(expanded.distinct()), expanded.baskets)


@pytest.mark.parametrize("make", [Window, ClosedTable])
def test_a_time_window_equals_that_of_the_copies(make):
    rng, window, expanded = random.Random(1), make(duration=6), Window(duration=6)
    baseline = expected_baseline = None
    for now in range(40):
        baskets, weights = random_batch(rng)
        weights = weights if now % 5 > 1 else [1] * len(baskets)
        times, groups = [now - rng.randrange(4) for _ in baskets], rng.choices("xy", k=len(baskets))
        window.extend(baskets, times, now=now, groups=groups, weights=weights if now % 5 else None)
        expanded.extend(
            copies(baskets, weights), copies(times, weights), now=now, groups=copies(groups, weights)
        )
        views = window.view(), expanded.view()
        assert_same_answers(*views, rng)
        assert_same_answers(window.view("x"), expanded.view("x"), rng)
        assert_same_answers(*(view.stretch(2, before=1) for view in views), rng)
        query = Query(min_support=0.15)
        lasting = [view.run(query).validity().valid_for.tolist() for view in views]
        assert lasting[0] == lasting[1]
        changes, baseline = detect(views[0], query, baseline, 0.1)
        expected, expected_baseline = detect(views[1], query, expected_baseline, 0.1)
        assert (changes, baseline) == (expected, expected_baseline)


@pytest.mark.parametrize("make", [Window, ClosedTable])
def test_a_count_window_counts_records_and_a_revision_brings_its_own_weight(make):
    rng, window, held = random.Random(2), make(size=20), {}
    for _ in range(30):
        baskets, weights = random_batch(rng)
        ids, removals = rng.choices(range(40), k=len(baskets)), [rng.random() < 0.2 for _ in baskets]
        window.extend(baskets, ids=ids, removals=removals, weights=weights)
        for id, basket, weight, is_removal in zip(ids, baskets, weights, removals, strict=True):
            held.pop(id, None)
            held = dict([*held.items(), *[(id, (basket, weight))] * (not is_removal)][-20:])
        expanded = Window()
        expanded.extend([basket for basket, weight in held.values() for _ in range(weight)])
        assert len(window) == window.view().baskets == len(held)
        assert_same_answers(window.view(), expanded.view(), rng)


@pytest.mark.parametrize("heavy", [7, 100_000])
def test_kept_counts_follow_weights(heavy, eager):
    rng, window, held = random.Random(3), Window(size=300), []
    for step in range(80):
        baskets = shoppers(rng, rng.randrange(40), first_item=step // 20 * 30)
        weights = [rng.choice([0, 1, 1, rng.randrange(heavy)]) if step > 15 else 1 for _ in baskets]
        window.extend(baskets, weights=weights if step > 15 else None)
        held = [*held, *zip(baskets, weights, strict=True)][-300:]
        afresh = Window()
        afresh.extend([basket for basket, _ in held], weights=[weight for _, weight in held])
        kind = rng.choice(["maximal", "closed", "frequent"])
        assert pairs(window.mine(kind, min_support=0.03)) == pairs(afresh.mine(kind, min_support=0.03))
    assert window.updates > 50


def test_huge_weights_stay_exact(eager):
    baskets, weights, scale = [["a", "b"], ["a"], ["b", "c"], ["c"]], np.array([5, 2, 1, 4]), 2**48
    small, large = Window(), Window()
    small.extend(baskets, weights=weights)
    large.extend(baskets, weights=weights * scale)
    results = [window.mine("frequent", min_support=0.01) for window in (small, large)]
    assert pairs(results[1]) == [(items, count * scale) for items, count in pairs(results[0])]
    assert list(results[1].rules()) == [
        rule._replace(count=rule.count * scale) for rule in results[0].rules()
    ]
    for extra in (1, 2, 3):
        large.add(["a", "b"])
        assert pairs(large.mine(min_support=0.4))[0] == (("a", "b"), 5 * scale + extra)


@pytest.mark.parametrize(
    "weights", [[1], [1, -1], [1, 0.5], [1, None], [1, np.nan], [1, np.inf], ["1", "2"], [True, True],
                [[1], [2, 3]], [1, 2**70], [2**63, 1], [2**53, 0], [2**52, 2**52], 3],
    ids=str,
)  # fmt: skip
def test_bad_weights_leave_the_window_unchanged(weights):
    window = Window()
    window.extend([["a"]], weights=[2.0])
    with pytest.raises(WindowError, match="weight"):
        window.extend([["a"], ["b"]], weights=weights)
    assert list(window.distinct()) == [(("a",), 2)]


def test_weight_that_has_left_makes_room_and_a_sum_cannot_wrap():
    window = Window(size=1)
    for _ in range(5):
        window.add(["a"], weight=2**52)
    with pytest.raises(WindowError, match="add up"):
        window.extend([["a"]] * 2048, weights=[2**53] * 2048)
    full = Window()
    full.add(["a"], weight=2**53)
    with pytest.raises(WindowError, match="add up"):
        full.add(["a"])
    assert (window.count(["a"]), full.count(["a"])) == (2**52, 2**53)


def test_validity_in_a_count_window_is_in_records():
    window = Window(size=4)
    window.extend([["a"], ["a"], ["b"], ["a"]], weights=[9, 5, 1, 2])
    validity = window.mine(min_count=6).validity()
    assert (validity.boundary.tolist(), validity.valid_for.tolist()) == ([2], [1])
    grouped = Window(size=4)
    grouped.extend([["a"]] * 3, weights=[4, 5, 5], groups=["x", "y", "y"])
    assert grouped.mine(min_count=3).validity().valid_for.tolist() == [2]


def test_damped_counts_are_within_their_stated_precision():
    rng, window, store, given = random.Random(4), Window(half_life=10), Window(duration=1000), []
    for now in range(0, 400, 7):
        baskets, weights = random_batch(rng)
        times = [now - rng.randrange(30_000) / 1000 for _ in baskets]
        for each in (window, store):
            each.extend(baskets, times, now=now, weights=weights)
        given += zip(baskets, times, weights, strict=True)
        young = [(set(basket), now - time, weight) for basket, time, weight in given if now - time < 199.9995]
        result = window.mine("frequent", min_support=0.1)
        assert len(window) == len(young)
        assert list(result) == list(store.view().damped(10).run(result.query))
        for items, count in [*pairs(result), ((), result.baskets)]:
            holders = [(age, weight) for basket, age, weight in young if basket >= set(items)]
            exact = sum(weight * 2 ** (-age / 10) for age, weight in holders)
            assert abs(count - exact) <= sum(weight for _, weight in holders) * 2**-21
            assert window.count(items) == count >= Fraction(result.baskets) / 10


def test_a_damped_search_needs_little_more_memory_than_a_plain_one():
    baskets, peaks = np.random.default_rng(0).integers(500, size=(20_000, 8)).tolist(), []
    for window in (Window(), Window(half_life=5000)):
        window.extend(baskets, np.arange(len(baskets)))
        tracemalloc.start()
        assert len(window.mine(min_support=0.01, threads=1)) > 450
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 3 * peaks[0]


def test_damped_answers_are_in_fractional_baskets():
    window = Window(half_life=60)
    window.extend([["a", "b"]] * 3 + [["a"], ["c"]], times=[0, 60, 60, 120, 500], now=120)
    result = window.mine("closed", min_count=1)
    assert (result.baskets, result.min_count) == (3.25, 1)
    assert json.loads(result.json_chunks(1000)[0])[0] == {
        "items": ["a"],
        "count": 2.25,
        "support": 2.25 / 3.25,
    }
    assert pairs(result) == [(("a",), 2.25), (("a", "b"), 1.25), (("c",), 1)]
    assert [rule[:3] + rule[4:5] for rule in result.rules()] == [
        (("b",), ("a",), 1.25, 1),
        (("a",), ("b",), 1.25, 1.25 / 2.25),
    ]
    assert Counter(dict(window.distinct())) == {("a", "b"): 1.25, ("a",): 1, ("c",): 1}
    assert window.view().where([True] * 5, clock_ms=180_000).counts([["a"]]) == [1.125]
    with pytest.raises(QueryError, match="no validity"):
        result.validity()
    window.advance(1700)
    assert (len(window), window.mine(top=1).baskets, window.view().weight) == (0, 0, 0)


def test_a_closed_table_and_the_change_feed_see_damped_counts():
    table = ClosedTable(duration=1000)
    table.extend([["a"]], now=0, weights=[400])
    query = Query("closed", min_count=150)
    _, baseline = detect(table.view().damped(10), query, None, 0.25)
    table.extend([["b"]], now=20, weights=[300])
    changes, _ = detect(table.view().damped(10), query, baseline, 0.25)
    assert changes == [(("b",), "appeared", 0, 300, 400, 400), (("a",), "disappeared", 400, 100, 400, 400)]


def test_damping_names_what_it_lacks():
    with pytest.raises(WindowError, match="size or a half_life"):
        Window(size=5, half_life=1)
    with pytest.raises(TimeError, match="half_life"):
        Window(half_life=0)
    assert (Window(duration=5, half_life=1).duration_ms, Window(half_life=1).duration_ms) == (5000, 20_000)
    window = Window()
    window.add(["a"])
    with pytest.raises(QueryError, match="half_life needs the time"):
        window.view().damped(1)
    heavy = Window(half_life=1)
    heavy.add(["a"], 0, weight=2**50)
    with pytest.raises(QueryError, match="damped weights"):
        heavy.mine(top=1)
