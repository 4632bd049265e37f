"""Companions from pair counts that are kept between views."""

import random

import pytest

from maxset import Cancel, Cancelled, Window
from maxset.budget import Budget
from tests.engine.companion_cases import assert_matches, random_baskets, recount, window_of

ITEMS = list(map(str, range(40)))


def sliding(seed=0):
    rng = random.Random(seed)
    window = Window(size=200)
    window.extend(random_baskets(rng, 200, ITEMS))
    while True:
        yield window
        window.extend(random_baskets(rng, 3, ITEMS))


def assert_right(view, k=2):
    found = view.companions(k, rank_by="count")
    assert_matches(found, recount(list(view.distinct()), k, "count"))


@pytest.mark.parametrize("seed", range(4))
def test_kept_counts_follow_slides_revisions_weights_and_masks(seed):
    rng, window, turns = random.Random(seed), Window(size=150), 100
    options = {"k": [1, 2, 5, 50][seed], "exclude": ["3"] * (seed % 2)}
    for turn in range(turns):
        count, names = 3 if turn else 150, [*ITEMS[turn // 10 :], f"new {turn // 3}"]
        ids = rng.sample(range(1000), count)
        baskets, weights = random_baskets(rng, count, names), rng.choices([0, 1, 1, 1, 4], k=count)
        window.extend(baskets, ids=ids, positions=ids, weights=weights)
        window.remove(rng.sample(range(1000), 3))
        view = window.view()
        view = view.where(view.positions % 10 != 0) if seed > 1 else view
        options |= {"rank_by": rng.choice(["count", "confidence"]), "min_count": rng.choice([1, 3])}
        assert_matches(view.companions(**options), recount(list(view.distinct()), **options))
    assert window.updates > turns * 0.8


def test_a_list_is_drawn_again_when_its_leaders_leave():
    window = Window(size=300)
    window.extend([["a", item] for item in ITEMS] + [["b"]] * 260)
    for _ in ITEMS:
        window.extend([["b"]])
        assert_right(window.view())
    assert window.updates == len(ITEMS) - 1


def test_other_orders_old_views_and_large_slides_are_counted_afresh():
    stream = sliding()
    old = next(stream).view()
    for _ in range(3):
        assert_right((window := next(stream)).view())
    assert_right(old)
    window.companions(2, rank_by="lift")
    assert window.updates == 2
    kept = window.nbytes
    window.extend([["a", "b"]] * 50)
    assert_right(window.view())
    assert window.updates == 2 and window.nbytes < kept


def test_counts_too_heavy_for_a_cell_are_counted_afresh():
    window = window_of([["a", "b"]] * 100)
    for weight in (1, 1, 2**31):
        window.add(["a", "c"], weight=weight)
        assert_right(window.view())
    assert window.updates == 1


def test_counts_that_outgrow_their_room_are_given_up(monkeypatch):
    monkeypatch.setattr("maxset.incremental.pairs.index._MOST_BYTES", 300_000)
    stream = sliding()
    for turn in range(4):
        window = next(stream)
        window.extend([range(100, 300)] * (turn == 3))
        assert_right(window.view())
    assert window.updates == 2


def test_a_cancelled_update_leaves_no_wrong_counts():
    stream, cancel = sliding(), Cancel()
    for _ in range(2):
        assert_right(next(stream).view())
    cancel.set()
    with pytest.raises(Cancelled):
        next(stream).companions(2, rank_by="count", budget=Budget(1, cancel))
    for _ in range(2):
        assert_right(next(stream).view())
