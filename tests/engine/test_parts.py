"""Part of a window, or its baskets less some items, answers as a window of just that would."""

import random

import numpy as np
import pytest

from maxset import ClosedTable, Query, QueryError, Window
from maxset.changes import detect
from maxset.incremental.border import index as border_index
from maxset.query import KINDS
from tests.engine.shopping import fresh, pairs, shoppers


def answer(view, query):
    result = view.run(query)
    return view.size, view.duration_ms, view.clock_ms, result.json_chunks(1 << 30, validity=True)


@pytest.mark.parametrize("threshold", [{"min_count": 4}, {"min_support": 0.1}], ids=str)
def test_parts_of_one_window_answer_as_real_windows_and_each_keeps_updating(threshold, eager):
    rng, query, whole = random.Random(1), Query("closed", **threshold), Window(duration=100)
    timed = {seconds: Window(duration=seconds) for seconds in (12, 40, 100)}
    counted = Window(size=90)
    for step in range(250):
        baskets = [basket | {f"own {rng.randrange(900)}"} for basket in shoppers(rng, 12, step // 60 * 9)]
        times = [step - rng.randrange(3) for _ in baskets]
        for window in (whole, *timed.values()):
            window.extend(baskets, times, now=step, positions=range(12 * step, 12 * step + 12))
        counted.extend(baskets[::2])
        view = whole.view()
        for seconds, real in timed.items():
            part = view.where(view.times > 1000 * (step - seconds)).as_window(None, 1000 * seconds)
            assert answer(part, query) == answer(real.view(), query)
        part = view.where((view.positions % 2 == 0) & (view.positions >= 12 * step + 12 - 180))
        assert answer(part.as_window(90, None), query) == answer(counted.view(), query)
    assert whole.updates > 0.85 * 4 * 250


def test_dozens_of_extents_keep_their_counts_unless_there_is_no_room(eager, monkeypatch):
    def updates():
        rng, window = random.Random(2), Window(size=2000)
        window.extend(shoppers(rng, 2000))
        for _ in range(4):
            window.extend(shoppers(rng, 10))
            for size in range(200, 2000, 50):
                window.view().where(np.arange(2000) >= 2000 - size).as_window(size, None).run(
                    Query(min_count=30)
                )
        return window.updates

    assert updates() == 3 * 36
    monkeypatch.setattr(border_index, "_FREE_ROWS", 0)
    assert 3 * 4 <= updates() < 3 * 36


def test_the_counts_of_a_small_part_take_little_memory():
    rng, window = random.Random(3), Window(size=100_000)
    window.extend(
        basket | {index % 317, -(index % 331)} for index, basket in enumerate(shoppers(rng, 100_000))
    )
    before = window.nbytes
    for _ in range(3):
        window.extend(shoppers(rng, 20))
        window.view().where(np.arange(100_000) >= 98_000).as_window(2000, None).run(Query(min_count=60))
    assert window.updates == 2
    assert window.nbytes - before < 1_000_000  # an index of all the rows would take over 3 MB


def test_an_extent_must_suit_the_baskets():
    window = Window()
    window.extend([["a"]] * 3, groups=["a", "b", "b"])
    view = window.view()
    assert view.as_window(2, None).run(Query(min_count=1)).validity().valid_for.tolist() == [2]
    assert view.as_window(5, None, grouped=False).run(Query(min_count=1)).validity().valid_for.tolist() == [4]
    for extent, cause in [
        ((2, None), "cannot hold"),
        ((5, 5), "not both"),
        ((None, 5), "time"),
        ((0, None), "size"),
    ]:
        with pytest.raises(QueryError, match=cause):
            view.as_window(*extent, grouped=False)


def test_the_same_extent_keeps_the_closed_tables_scan(monkeypatch):
    table = ClosedTable(size=5)
    table.extend([["a", "b"], ["a"]])
    monkeypatch.setattr("maxset.search.search", None)
    view = table.view().where([True, True]).as_window(5, None)
    assert pairs(view.run(Query("closed", min_count=1, exclude=["z"]))) == [(("a",), 2), (("a", "b"), 1)]


@pytest.mark.parametrize("kind_of_window", [Window, ClosedTable])
def test_excluded_items_are_as_if_left_out_of_the_baskets(kind_of_window, eager):
    rng, exclude = random.Random(4), ["bag", "i5", "i33", "never"]
    window, bare, baselines = kind_of_window(size=200), Window(size=200), [None, None]
    for step in range(120):
        baskets = [basket | {"bag"} for basket in shoppers(rng, 15, step // 40 * 15)]
        window.extend(baskets)
        bare.extend(basket - set(exclude) for basket in baskets)
        kind = rng.choice(KINDS)
        fields = rng.choice([{}, {"top": 6}, {"max_size": 2}, {"containing": ["i20"]}]) | {"min_count": 7}
        if step % 10 == 0:
            kind, fields = "closed", {"top": 9}
        views = (window.view(), exclude), (bare.view(), [])
        one, other = (view.run(Query(kind, exclude=items, **fields)) for view, items in views)
        assert one.json_chunks(1 << 30, validity=True) == other.json_chunks(1 << 30, validity=True)
        for options in ({}, {"consequent": ["bag"]}):
            assert list(one.rules(**options)) == list(other.rules(**options))
        looks = [
            detect(view, Query(min_count=7, exclude=items), baseline, 0)
            for (view, items), baseline in zip(views, baselines, strict=True)
        ]
        assert looks[0][0] == looks[1][0]
        baselines = [baseline for _, baseline in looks]
    assert window.updates > 120
    assert window.count(["bag"]) == 200
    assert pairs(window.mine(min_count=7)) == fresh(
        [items for items, count in window.distinct() for _ in range(count)], min_count=7
    )


def test_an_item_cannot_be_both_required_and_excluded():
    with pytest.raises(QueryError, match="'7' is in both"):
        Query(min_count=1, containing=[7], exclude=["7"])
    with pytest.raises(QueryError, match="exclude must be a list"):
        Query(min_count=1, exclude="bag")
