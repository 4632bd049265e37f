"""Explanations: their counts and ranking against a brute force, and which of them are primary."""

import json
import math
import random
from itertools import combinations

import numpy as np
import pytest

from benchmarks import explaining
from maxset import Cancel, Cancelled, Query, QueryError, Window, WindowError
from maxset.budget import Budget
from tests.engine.logs import requests, watched
from tests.support import data


def primary(found):
    return {each.items for each in found.primary}


def x_log(count, mean):
    return count * math.log(count / mean) if count else 0


def brute_force(now, old, trending, max_size):
    """Each itemset's score, counts and expectation. A record is its items, its mark and its weight."""

    def tally(items):
        held = [
            [(mark or trending, weight) for basket, mark, weight in side if basket >= items]
            for side in (now, old or [])
        ]
        return tuple(
            sum(w for mark, w in side if mark or not only) for side in held for only in (True, False)
        )

    def compared(k, n, k0, n0):
        return k, (n - k if old is None else k0)

    whole = all_k, all_n, all_k0, all_n0 = tally(set())
    ratio, found = all_k / (all_n - all_k) if old is None else all_n / all_n0, {}
    for items in (some for size in range(1, max_size + 1) for some in combinations("abcdefg", size)):
        counts = k, n, k0, n0 = tally(set(items))
        cases, controls = compared(*counts)
        is_needless = any(compared(*tally(set(items) - {item})) == (cases, controls) for item in items)
        if k < 2 or cases <= ratio * controls or is_needless:
            continue
        share = (cases + controls) / (1 + ratio)
        score, expected = x_log(cases, share * ratio) + x_log(controls, share), ratio * k0
        if old is None:
            expected = n * (all_k - k) / (all_n - n)
        elif not trending:
            expected = n * (k0 + 1) / (n0 + (all_n0 + 1) / (all_k0 + 1))
            score = min(score, x_log(k, expected) - k + expected if k > expected else 0)
        if round(score, 6):
            found[items] = (round(score, 6), counts, expected)
    return whole, found


def random_records(rng, weights):
    shares = [rng.random() for _ in range(7)]
    baskets = [{item for item, share in zip("abcdefg", shares) if rng.random() < share} for _ in range(80)]  # noqa: B905
    return [(basket, rng.random() < 0.2 + 0.3 * ("a" in basket), rng.choice(weights)) for basket in baskets]


def window_of(records, is_weighted, marked=True):
    window = Window()
    window.extend(
        [[*basket, *["bad"] * (mark and not marked)] for basket, mark, _ in records],
        marks=[mark for _, mark, _ in records] if marked else None,
        weights=[weight for *_, weight in records] if is_weighted else None,
        positions=100 + np.arange(len(records)),
    )
    return window


@pytest.mark.parametrize("weights", [[1], [0, 1, 2, 50]])
@pytest.mark.parametrize("kind", ["rise", "condition", "other window", "contrast", "trending"])
def test_counts_and_ranking_equal_a_brute_force(kind, weights, monkeypatch):
    monkeypatch.setattr("maxset.answers.explaining.ranking._FIRST_SHORTLIST", 1)
    monkeypatch.setattr("maxset.answers.explaining.prefixes._ROWS_AT_ONCE", 50)
    for seed in range(12):
        rng, is_weighted = random.Random(seed), len(weights) > 1
        now, old = random_records(rng, weights), random_records(rng, weights) * (1 + seed % 2 * 7)
        view = window_of(old + now, is_weighted, kind != "condition").view()
        is_new = np.arange(view.baskets) >= len(old)
        baseline = window_of(old[::-1], is_weighted).view() if kind == "other window" else view.where(~is_new)
        options = {
            "top": rng.choice([1, 5, 200]),
            "max_size": rng.randint(1, 5),
            "trending": kind == "trending",
        }
        found = view.where(is_new).explain(
            None if kind == "contrast" else baseline,
            condition=["bad", "z"] if kind == "condition" else None,
            **options,
        )
        whole, expected = brute_force(
            now, None if kind == "contrast" else old, kind == "trending", options["max_size"]
        )
        assert found.complete and not set(found.restating) - {"bad"}
        assert (
            found.matching,
            found.baskets,
            found.baseline_matching or 0,
            found.baseline_baskets or 0,
        ) == whole
        others = [each for each in found if not each.primary]
        ranking = sorted(expected.keys() - primary(found), key=lambda i: (-expected[i][0], len(i), i))
        assert [each.items for each in others] == ranking[: max(options["top"] - len(found.primary), 0)]
        for each in (each for each in found if each.items in expected):
            score, counts, usual = expected[each.items]
            assert (
                each.matching,
                each.baskets,
                each.baseline_matching or 0,
                each.baseline_baskets or 0,
            ) == counts
            assert (each.score, each.expected) == pytest.approx((score, usual))
            holders = [
                100 + len(old) + place
                for place, (basket, mark, weight) in enumerate(now)
                if basket >= set(each.items) and weight and (mark or kind == "trending")
            ]
            assert list(each.examples) == holders[-3:]


def test_a_cause_is_named_once_and_not_with_its_relatives():
    found = watched(requests(rate=lambda r, now: 0.4 * (now & (r.host == 3) & (r.app == 1)))).explain(240)
    assert primary(found) == {("app=1", "host=3")}
    assert found.ranked[0].share == pytest.approx(1, abs=0.1)
    assert {("host=3",), ("app=1", "rack=1")} & {each.items for each in found} and not found.general


def test_a_cause_in_a_thousandth_of_the_traffic_is_found():
    def rare(r):
        return (r.host == 7) & (r.app == 2) & (r.path < 1)

    columns = requests(40_000, rate=lambda r, now: 0.8 * (now & rare(r)))
    found = watched(columns).explain(240)
    assert primary(found) == {("app=2", "host=7", "path=0")}
    assert found.ranked[0].baskets < 0.0015 * found.baskets


def test_two_causes_under_one_parent_are_both_named_and_a_whole_parent_only_once():
    two = requests(
        rate=lambda r, now: 0.3 * (now & (r.app == 0) & ((r.host == 1) | (r.host == 4) | (r.path == 2)))
    )
    assert primary(watched(two).explain(240)) == {
        ("app=0", "host=1"),
        ("app=0", "host=4"),
        ("app=0", "path=2"),
    }
    uneven = requests(rate=lambda r, now: (now & (r.app == 0)) * np.where(r.host == 1, 0.4, 0.08))
    assert primary(watched(uneven).explain(240)) == {("app=0",)}


@pytest.mark.parametrize("kind", explaining.CALM)
def test_nothing_is_primary_in_calm_traffic(kind):
    for seed in (0, 1, 3, 4):
        found = explaining.calm(seed, kind)
        assert (primary(found), found.complete) == (set(), True)
        assert not found.general or kind == "all rates double"


def test_planted_causes_are_found():
    assert explaining.f1(explaining.planted(seed) for seed in range(100, 106)) >= 0.9


def test_the_real_incidents():
    outcomes = [(window.explain(240), causes) for window, causes in explaining.incidents(data.folder())]
    assert explaining.f1(outcomes) >= 0.78
    assert explaining.among_first_three(outcomes) >= 43


def test_a_general_rise_has_no_primary_and_hides_no_cause():
    found = watched(requests(rate=lambda r, now: 0.05 * now)).explain(240)
    assert (primary(found), found.general) == (set(), True)
    found = watched(requests(rate=lambda r, now: now * (0.03 + 0.4 * (r.host == 2)))).explain(240)
    assert primary(found) == {("host=2",)}


def test_a_new_value_is_expected_to_do_as_baskets_like_it_did():
    def renamed(extra):
        columns = requests(rate=lambda r, now: (r.app == 1) * (0.1 + extra * now))
        columns["pod"] = np.where(columns["app"] == 1, 1 + (columns["time"] >= 240), 0)
        return primary(watched(columns).explain(240))

    assert renamed(0) == set()
    assert renamed(0.4) in ({("pod=2",)}, {("app=1",)})
    columns = requests(rate=lambda r, now: 1.0 * (now & (r.roll < 0.05)))
    columns["version"] = (columns["time"] >= 240) & (columns["roll"] < 0.05)
    assert primary(watched(columns).explain(240)) == {("version=1",)}


@pytest.mark.parametrize("baseline", [240, None])
def test_items_that_restate_the_condition_are_left_out(baseline):
    columns = requests(rate=lambda r, now: 1.0 * (now & (r.host == 3)))
    columns["status"] = np.where(columns["failed"], np.where(columns["roll"] < 0.3, 500, 503), 200)
    columns["severe"] = columns["failed"] ^ (columns["roll"] < 0.0002)
    window = watched(columns)
    for found in (window.explain(baseline), window.explain(baseline, condition=["status=500", "status=503"])):
        assert primary(found) == {("host=3",)}
        assert found.restating == ("severe=1", "status=500", "status=503")
        assert not {item for each in found for item in each.items} & set(found.restating)
    assert ("host=3",) not in [each.items for each in window.explain(baseline, exclude=["host=3"])]


def test_what_failures_bring_with_them_does_not_excuse_a_cause():
    columns = requests(rate=lambda r, now: 0.3 * (now & (r.host == 3)))
    columns["slow"] = columns["roll"] < np.where(columns["failed"], 0.7, 0.05)
    assert primary(watched(columns).explain(240)) == {("host=3",)}


def test_weights_are_told_to_be_totals_or_sampling_factors():
    def table(errors):
        window = Window()
        hosts = [[f"host={host}"] for host in "abc" for _ in range(2)]
        window.extend(hosts, marks=[True, False] * 3, weights=[w for e in errors for w in (e, 10_000 - e)])
        return window.view()

    assert primary(table([100, 105, 400]).explain(table([98, 103, 101]))) == {("host=c",)}
    # The same few failures are nothing if each was picked from a thousand.
    columns = requests(2_000, rate=lambda r, now: 0.03 * (now & (r.host == 3)))
    found = watched(columns, weights=np.where(columns["host"] == 3, 1000, 1)).explain(240)
    assert found.ranked[0].score > 1000 and not found.primary


def test_trending_compares_stretches_of_different_lengths():
    rng, window = np.random.default_rng(0), Window(duration=28)
    for day in range(1, 29):
        baskets = rng.zipf(1.5, (400, 3)).clip(max=200).tolist()
        window.extend(baskets + [["sun cream", "hat"]] * (30 if day > 21 else 2) + [["hat"]] * 30, now=day)
    found = window.explain(21, trending=True)
    assert [each[:1] + each[3:8] for each in found.primary] == [(("sun cream",), 210, 210, 42, 42, 14)]
    assert (found.expected, found.ranked[0].share) == (432 * 7, 1)


def test_damped_views_give_fractional_counts():
    view = watched(requests(rate=lambda r, now: 0.4 * (now & (r.host == 3)))).view()
    now = view.stretch(60).damped(30)
    (first,) = now.explain(view.stretch(240, before=60)).primary
    assert (first.items, first.baskets) == (("host=3",), now.counts([["host=3"]])[0])
    assert isinstance(first.baseline_baskets, int)


def test_a_group_is_explained_by_itself():
    columns = requests(rate=lambda r, now: 0.4 * (now & (r.host == 3) & (r.roll < 0.5)))
    window = watched(columns, groups=np.where(columns["roll"] < 0.5, "x", "y"))
    found = [view.stretch(60).explain(view.stretch(240, before=60)) for view in map(window.view, "xy")]
    assert list(map(primary, found)) == [{("host=3",)}, set()]


def test_json_and_frames_hold_the_same():
    window = watched(requests(1000, rate=lambda r, now: 0.4 * (now & (r.host == 3))))
    for found in (window.explain(240), window.explain(), window.explain(condition=[])):
        written = [row for chunk in found.json_chunks(600) for row in json.loads(chunk)]
        assert written == json.loads(json.dumps([each._asdict() for each in found]))
        assert found.to_pandas()["items"].tolist() == [each.items for each in found]


def test_there_may_be_nothing_to_compare():
    empty, window = Window().view(), Window()
    window.extend([["a"], ["b"], []], marks=[True, True, True])
    full = window.view()
    for found in (
        empty.explain(),
        empty.explain(full),
        full.explain(empty),
        full.explain(),
        full.explain(full),
    ):
        assert (list(found), found.complete) == ([], True)
    assert (full.explain(empty).baseline_baskets, full.explain(empty).expected) == (0, None)


def test_the_budget_stops_a_search_that_would_never_end():
    rng, window = np.random.default_rng(0), Window(duration=2)
    window.extend([np.flatnonzero(rng.random(2000) < 0.5).tolist() for _ in range(60)], [1] * 30 + [2] * 30)
    found = window.explain(1, trending=True, max_size=5, timeout=0.3)
    assert (found.limit, found.baskets, primary(found)) == ("timeout", 30, set())
    assert [each.baskets for each in found] == window.view().stretch(1).counts(each.items for each in found)
    cancel = Cancel()
    cancel.set()
    with pytest.raises(Cancelled):
        window.explain(1, trending=True, budget=Budget(1, cancel))


def test_few_bitmaps_give_the_same_answer(monkeypatch):
    window = watched(requests(rate=lambda r, now: 0.4 * (now & (r.host == 3))))
    expected = window.explain(240, top=50)
    monkeypatch.setattr("maxset.answers.explaining.population.Population._room", 9)
    assert window.explain(240, top=50) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no marks"),
        ({"trending": True}, "needs a baseline"),
        ({"trending": True, "condition": ["a"]}, "not both"),
        ({"condition": "a"}, "list of items"),
        ({"top": 0}, "top"),
        ({"max_size": 9}, "max_size"),
        ({"timeout": -1}, "timeout"),
        ({"min_support": 0.1}, "no 'min_support'"),
        ({"baseline": 5}, "time window"),
    ],
)
def test_a_bad_question_names_its_cause(options, cause):
    window = Window()
    window.add(["a"])
    with pytest.raises((QueryError, WindowError), match=cause):
        window.explain(**options)


def test_marks_stay_with_their_baskets():
    window = Window(size=3)
    window.extend([["a"], ["b"]], ids=[1, 2])
    assert window.view().marks is None
    window.extend([["c"], ["a"]], ids=[3, 1], marks=[False, True])
    with pytest.raises(WindowError, match="marks"):
        window.extend([["d"]], ids=[4], marks=[1])
    assert window.view().marks.tolist() == [False, False, True]


def test_a_result_is_counted_in_a_baseline():
    window, other = Window(), Window()
    window.extend([["a", "b"], ["a"], ["c"]])
    other.extend([["b", "a"], ["b"]], weights=[5, 2])
    result = window.view().run(Query("frequent", min_count=1))
    assert other.view().counts_of(result).tolist() == other.view().counts(each.items for each in result)
    assert other.view().counts_of(result).sum() == 17
    assert Window().view().counts_of(result).tolist() == [0] * 4
