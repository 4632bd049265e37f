"""Updating kept counts gives what a fresh search gives, and is chosen when it pays."""

import random
import weakref

import pytest

from maxset import Cancel, Cancelled, Query, Window
from maxset.incremental.border import row_index, updater
from tests.engine.shopping import fresh, pairs, shoppers
from tests.support.brute import brute, ordered


@pytest.mark.parametrize("shape", [{"size": 300}, {"duration": 20}, {}], ids=str)
@pytest.mark.parametrize("threshold", [{"min_count": 1}, {"min_count": 8}, {"min_support": 0.03}], ids=str)
def test_updated_results_equal_brute_force_at_every_slide(shape, threshold, eager):
    rng = random.Random(str((shape, threshold)))
    window, held = Window(**shape), []
    steps = 160 if shape else 40
    for step in range(steps):
        quiet = 100 <= step < 125  # a time window drains, then fills again
        baskets = shoppers(rng, 0 if quiet else rng.randrange(40), first_item=step // 20 * 30)
        times = [step - rng.randrange(6) for _ in baskets]
        window.extend(baskets, times, now=step)
        held += zip(times, baskets, strict=True)
        held = [entry for entry in held if entry[0] > step - shape.get("duration", step + 9)]
        held = held[-shape.get("size", len(held)) :]
        kind = rng.choice(["maximal", "closed", "frequent"])
        narrowing = rng.choice(
            [
                {},
                {},
                {"max_size": 2},
                {"min_size": 3},
                {"top": 7},
                {"containing": [f"i{step // 20 * 30 + 5}"]},
            ]
        )
        result = window.mine(kind, **threshold, **narrowing)
        expected = brute([basket for _, basket in held], kind, result.min_count, **narrowing)
        assert pairs(result) == ordered(expected)[: narrowing.get("top")]
    assert window.updates > 0.7 * steps


@pytest.mark.parametrize("shape", [{"size": 300}, {"duration": 20}], ids=str)
@pytest.mark.parametrize(
    "query",
    [
        {"kind": "closed", "top": 1},
        {"kind": "closed", "top": 40},
        {"kind": "frequent", "top": 25, "min_size": 2},
        {"kind": "closed", "top": 10, "min_size": 2, "max_size": 2},
    ],
    ids=str,
)
def test_a_top_with_no_threshold_is_updated_while_its_last_count_moves(shape, query, eager):
    rng, window, held = random.Random(str((shape, query))), Window(**shape), []
    sizes = {name: value for name, value in query.items() if name.endswith("_size")}
    for step in range(120):
        baskets = shoppers(rng, 0 if 60 <= step < 85 else rng.randrange(30), first_item=step // 25 * 30)
        window.extend(baskets, now=step)
        held = [entry for entry in held if entry[0] > step - shape.get("duration", 999)]
        held = (held + [(step, basket) for basket in baskets])[-shape.get("size", 9999) :]
        result = window.mine(**query)
        least = pairs(result)[-1][1] if len(result) == query["top"] else 1  # no rarer set can displace these
        expected = brute([basket for _, basket in held], query["kind"], least, **sizes)
        assert (pairs(result), result.complete) == (ordered(expected)[: query["top"]], True)
    assert window.updates > 80


def test_other_queries_are_answered_from_the_tree_of_a_lower_threshold(eager):
    rng, window, held, lent = random.Random(5), Window(size=400), [], 0
    for step in range(90):
        window.extend(baskets := shoppers(rng, 20 if step else 400, first_item=step // 30 * 20))
        held = (held + baskets)[-400:]
        if step % 3 < 2:
            assert pairs(window.mine(min_count=12)) == fresh(held, min_count=12)
        query = rng.choice(
            [
                {"kind": rng.choice(["maximal", "closed"]), "min_count": rng.randrange(9, 60)},
                {"top": rng.choice([rng.randrange(1, 30), 3000 + step])},
                {"top": 3, "containing": [f"i{step // 30 * 20 + 5}"]},
            ]
        )
        before = window.updates
        assert pairs(window.mine(**query)) == fresh(held, **query)
        lent += window.updates - before
    assert lent > 45


@pytest.mark.parametrize("shape", [{"size": 400}, {"duration": 30}], ids=str)
def test_all_the_groups_together_are_updated_too(shape, eager):
    rng, window, given = random.Random(7), Window(**shape), []
    for step in range(120):
        baskets = shoppers(rng, 50)
        positions = range(len(given), len(given) + 50)
        given += baskets
        groups = rng.choices("abcd", [8, 4, 2, 1], k=50)
        window.extend(baskets, [step - rng.randrange(9) for _ in baskets], groups=groups, positions=positions)
        if step % 17 == 16:
            window.drop(["d"])
        held = [given[position] for position in window.positions()]
        assert pairs(window.mine("closed", min_count=20)) == ordered(brute(held, "closed", 20))
    assert window.updates > 110


def test_updating_goes_on_while_item_ids_are_renumbered(eager):
    rng, window, held = random.Random(1), Window(size=4000), []
    for step in range(50):
        baskets = shoppers(rng, 200 if step else 4000, first_item=step // 25 * 20)
        for index, basket in enumerate(baskets):
            basket |= {f"receipt {step} {index}", f"offer {step // 4}"}
        window.extend(baskets)
        held = (held + baskets)[-4000:]
        assert pairs(window.mine("closed", min_count=90)) == fresh(held, kind="closed", min_count=90)
    assert window.view().table.item_count < 10_000  # of 13,800 seen
    assert window.updates >= 45


def test_kernels_that_pause_go_on_where_they_stopped(eager, monkeypatch):
    monkeypatch.setattr(updater, "_STEPS_AT_ONCE", 1)
    rng, window, held = random.Random(8), Window(size=500), []
    for step in range(60):
        baskets = shoppers(rng, 40 if step else 500, first_item=step // 15 * 10)
        window.extend(baskets)
        held = (held + baskets)[-500:]
        assert pairs(window.mine("frequent", min_count=6)) == ordered(brute(held, "frequent", 6))
    assert window.updates > 50


def sliding(rng):
    held = shoppers(rng, 5000)
    window = Window(size=5000)
    window.extend(held)

    def slide(baskets):
        window.extend(baskets)
        held[:] = (held + baskets)[-5000:]

    return window, held, slide


def test_the_first_search_and_a_repeat_of_it_build_nothing():
    window, _, _ = sliding(random.Random(2))
    before = window.nbytes
    assert pairs(window.mine(min_count=50)) == pairs(window.mine(min_count=50))
    assert (window.updates, window.nbytes) == (0, before)


def test_small_slides_update_and_a_whole_new_window_does_not():
    rng = random.Random(3)
    window, held, slide = sliding(rng)
    routes = []
    for count, first_item in [(0, 0), *[(50, 0)] * 6, (5000, 7), (50, 7), (50, 7)]:
        slide(shoppers(rng, count, first_item))
        before = window.updates
        assert pairs(window.mine(min_count=50)) == fresh(held, min_count=50)
        routes.append(window.updates - before)
    assert routes == [0, *[1] * 6, 0, 1, 1]


def test_thresholds_come_and_go():
    rng = random.Random(4)
    window, held, slide = sliding(rng)
    for step in range(16):
        slide(shoppers(rng, 50))
        for min_count in (40, 100, 39 - step):
            assert pairs(window.mine(min_count=min_count)) == fresh(held, min_count=min_count)
    assert window.updates == 2 * 15


def test_a_pattern_with_too_many_subsets_hands_back_to_the_search():
    rng = random.Random(5)
    window, held, slide = sliding(rng)
    for step in range(8):
        slide(shoppers(rng, 30) + [[f"p{index}" for index in range(40)]] * 20 * (step >= 3))
        assert pairs(window.mine(min_count=50)) == fresh(held, min_count=50)
    assert window.updates == 4


def test_an_old_view_a_cancel_and_a_limit_leave_later_results_right():
    rng = random.Random(6)
    window, held, slide = sliding(rng)
    query, cancel = Query(min_count=50), Cancel()
    old, old_result = window.view(), pairs(window.mine(min_count=50))
    for _ in range(2):
        slide(shoppers(rng, 50))
        window.mine(min_count=50)
    assert (pairs(old.run(query)), window.updates) == (old_result, 2)
    cut = window.mine(min_count=50, max_itemsets=5)
    assert (len(cut), cut.limit) == (5, "max_itemsets")
    slide(shoppers(rng, 50))
    cancel.set()
    with pytest.raises(Cancelled):
        window.view().run(query, cancel)
    slide(shoppers(rng, 50))
    assert (pairs(window.mine(min_count=50)), window.updates) == (fresh(held, min_count=50), 3)


@pytest.mark.parametrize("shape", [{"size": 300}, {"duration": 20}], ids=str)
@pytest.mark.parametrize("groups", ["", "ab"])
def test_restricted_views_are_exact_and_keep_updating(shape, groups, eager):
    rng, window, given = random.Random(9), Window(**shape), []
    for step in range(150):
        baskets = shoppers(rng, 25, first_item=step // 50 * 10)
        positions = range(len(given), len(given) + 25)
        times = [step - rng.randrange(4) for _ in baskets]
        given += zip(times, baskets, strict=True)
        window.extend(
            baskets, times, groups=rng.choices(groups, k=25) if groups else None, positions=positions
        )
        whole = window.view()
        cutoff = step - rng.randrange(9, 13)  # it moves back as well as on
        recent = whole.where(whole.times > 1000 * cutoff)
        held = whole.positions.tolist()
        newer = [position for position in held if given[position][0] > cutoff]
        looks = [(recent, newer), (recent.where(recent.positions % 9 > 0), [p for p in newer if p % 9])]
        for view, shown in looks + [(whole, held)] * (step % 25 == 0):
            assert (view.baskets, view.positions.tolist()) == (len(shown), shown)
            expected = brute([given[position][1] for position in shown], "closed", 8)
            assert pairs(view.run(Query("closed", min_count=8))) == ordered(expected)
    assert window.updates > 270


def scattered(rng, count, rare=0):
    """Each has 8 of 300 common items, and so many rare ones."""
    return [
        [*rng.sample(range(300), 8), *rng.sample(range(300, 30_000), rng.choice([0, rare]))]
        for _ in range(count)
    ]


def test_counts_that_were_built_early_in_a_backlog_are_kept_as_the_window_grows():
    rng, window, held = random.Random(10), Window(), []
    for count in [2000, 200, *[500] * 4, *[1000] * 4, *[2000] * 4, 200]:
        window.extend(baskets := scattered(rng, count))
        held += baskets
        result = window.mine(min_support=0.02)
    assert pairs(result) == fresh(held, min_support=0.02)
    assert window.updates == 14


def test_counts_that_were_wasted_on_a_small_window_do_not_hold_up_a_large_one():
    rng, window = random.Random(11), Window()
    for count in [500, 50, 30_000, 300, 300, 300]:
        window.extend(shoppers(rng, count))
        before = window.updates
        window.mine(min_support=0.02)
    assert window.updates == before + 1


def test_updates_are_exact_with_the_narrow_filters_of_a_large_window(monkeypatch):
    monkeypatch.setattr(row_index, "_FREE_BITS", 0)
    held = scattered(random.Random(12), 6000, rare=100)
    window = Window(size=5000)
    window.extend(held[:5000])
    for end in range(5000, 6001, 100):
        window.extend(held[max(end - 100, 5000) : end])
        assert pairs(window.mine(min_count=120)) == fresh(held[end - 5000 : end], min_count=120)
    assert window.updates == 10


def test_kept_counts_do_not_keep_the_columns_that_a_view_copied():
    rng, window = random.Random(13), Window(duration=10)
    for count in (5000, 50):
        window.extend(shoppers(rng, count), now=0)
        view = window.view().where([place % 9 > 0 for place in range(len(window))])
        copied = weakref.ref(view.times.base)
        view.run(Query(min_count=50))
    del view
    assert window.updates == 1 and copied() is None
