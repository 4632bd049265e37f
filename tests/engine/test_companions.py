"""Each item's best companions."""

import json
import random

import numpy as np
import pytest

from maxset import Cancel, Cancelled, QueryError, Window
from maxset.budget import Budget
from tests.engine.companion_cases import (
    NAMES,
    assert_matches,
    fields_of,
    random_baskets,
    random_options,
    recount,
    window_of,
)


@pytest.mark.parametrize("weights", [None, [0, 1, 2, 3], [1, 2**40, 2**40 + 1, 2**46]], ids=str)
def test_random_windows_match_a_recount(weights):
    for seed in range(100):
        rng = random.Random(seed)
        baskets, options = random_baskets(rng, rng.randrange(40)), random_options(rng)
        given = weights and rng.choices(weights, k=len(baskets))
        options["items"] = rng.choice([None, None, [], rng.sample([*NAMES, "unknown"], 3)])
        expected = recount(list(zip(baskets, given or [1] * len(baskets), strict=True)), **options)
        assert_matches(window_of(baskets, weights=given).companions(**options), expected)


def test_many_rare_items_match_a_recount():
    rng = random.Random(1)
    baskets = random_baskets(rng, 900, range(30_000)) + [[item] for item in range(5000)]
    baskets = [list(map(str, basket)) for basket in baskets]
    for rank_by in ("llr", "count"):
        expected = recount([(basket, 1) for basket in baskets], 3, rank_by)
        assert_matches(window_of(baskets).companions(3, rank_by=rank_by), expected)


@pytest.mark.parametrize("seed", range(8))
def test_revisions_masks_groups_and_damping_match_a_recount(seed):
    rng, window, held = random.Random(seed), Window(duration=8), {}
    for now in range(20):
        baskets, ids = random_baskets(rng, 6), rng.sample(range(60), 6)
        groups = rng.choices("ns", k=6)
        window.extend(baskets, now=now, ids=ids, groups=groups)
        window.remove(gone := rng.sample(range(60), 2))
        held = {id: row for id, row in held.items() if id not in ids}
        held |= {id: (basket, group, now) for id, basket, group in zip(ids, baskets, groups, strict=True)}
        held = {id: row for id, row in held.items() if id not in gone and row[2] > now - 8}
        rows, view, options = held.values(), window.view(), random_options(rng)
        mask = [rng.random() < 0.6 for _ in rows]
        for shown, weights, unit in [
            (view, [1] * len(rows), 1),
            (view.where(mask), list(map(int, mask)), 1),
            (window.view("n"), [int(group == "n") for _, group, _ in rows], 1),
            (view.damped(1), [2 ** (20 - now + time) for *_, time in rows], 2**20),
        ]:
            weighted = [(row[0], weight) for row, weight in zip(rows, weights, strict=True)]
            assert_matches(shown.companions(**options), recount(weighted, **options, unit=unit))


def test_the_default_offers_nothing_at_or_below_chance():
    window = window_of([["a", "even", "less"], ["a", "more"], ["even", "less"], ["less"]])
    offered = {by: next(iter(window.companions(5, rank_by=by))).companions for by in (None, "lift")}
    assert [companion.item for companion in offered[None]] == ["more"]
    assert [companion.item for companion in offered["lift"]] == ["more", "even", "less"]


def test_different_counts_with_one_score_come_in_item_order():
    """With the item in half of the baskets, a table and its mirror image have the same ratio."""
    for half in range(4, 30):
        for rare, common in ("xy", "yx"):
            inside = [["a", common, *[rare] * (place < 3)] for place in range(half)]
            outside = [[common] * (place >= 3) for place in range(half)]
            (row,) = window_of(inside + outside).companions(2, items=["a"])
            assert [companion.item for companion in row.companions] == ["x", "y"]


def test_lifts_that_no_float_tells_apart_are_ranked_exactly():
    big = 2**49
    window = window_of([["a", "x"], ["x"], ["a", "y"], ["y"]], weights=[big, 1, big + 1, 1])
    (row,) = window.companions(2, rank_by="lift", items=["a"])
    assert [companion.item for companion in row.companions] == ["y", "x"]


def test_json_names_and_frame_say_what_the_tuples_do():
    result = window_of([*random_baskets(random.Random(3), 50), ["lonely"]]).companions(3, runners_up=2)
    rows = [row._asdict() | {"companions": [*map(fields_of, row.companions)]} for row in result]
    assert list(map(json.loads, result.json_rows())) == rows
    assert max(len(row["companions"]) for row in rows) == 3
    lonely = result.names().index("lonely")
    assert result.json_rows([lonely]) == [b'{"item":"lonely","count":1,"baskets":51,"companions":[]}']
    assert result.names([4, 1]) == result.names(np.isin(range(len(rows)), [1, 4])) == result.names()[1:5:3]
    assert result.json_rows([]) == result.names([]) == []
    flat = [(*row[:2], rank, *each[:-1]) for row in result for rank, each in enumerate(row.companions, 1)]
    assert list(result.to_pandas().itertuples(index=False, name=None)) == flat


def test_an_empty_window_has_no_lists():
    result = Window().companions(3)
    assert (list(result), result.json_rows(), len(result.to_pandas()), result.baskets) == ([], [], 0, 0)


def test_a_cut_result_says_so_and_holds_only_right_lists(monkeypatch):
    window = window_of(random_baskets(random.Random(4), 50))
    whole = list(window.companions(3, rank_by="count"))
    late = window.companions(3, budget=Budget(1, seconds=0))
    assert (late.limit, late.complete, list(late)) == ("timeout", False, [])
    monkeypatch.setattr("maxset.columns.holders._STEPS_A_SLICE", 1)
    monkeypatch.setattr(Budget, "most_items", lambda *_: 14)
    cut = window.companions(3, rank_by="count")
    assert (cut.limit, cut.complete, list(cut)) == ("memory", False, whole[:4])
    assert "cut short by memory" in repr(cut)


def test_a_cancel_stops_it():
    (cancel := Cancel()).set()
    with pytest.raises(Cancelled):
        window_of([["a", "b"]]).companions(1, budget=Budget(1, cancel))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"k": 1001}, "k must be at most 1,000"),
        ({"k": 1, "rank_by": "fame"}, "rank_by must be one of llr, count, confidence, lift"),
        ({"k": 1, "min_count": 0.5}, "min_count must be a whole number"),
        ({"k": 1, "runners_up": -1}, "runners_up must be a whole number"),
        ({"k": 1, "items": "tea"}, "items must be a list"),
        ({"k": 1, "exclude": [None]}, "an item in exclude"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(QueryError, match=message):
        Window().companions(**options)


@pytest.mark.parametrize("chosen", [[2], [-1], [0.5], [True], ["a"], 0])
def test_a_bad_choice_of_items_is_refused(chosen):
    with pytest.raises(QueryError, match="among the 2 items"):
        window_of([["a", "b"]]).companions(1).json_rows(chosen)
