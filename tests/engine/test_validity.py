import json
import math
import random

import pytest

from maxset import Window
from maxset.answers import counting
from maxset.query import Query


def measured(window, kind="frequent", **query):
    result = window.mine(kind, **query)
    pairs = zip(*(column.tolist() for column in result.validity()), strict=True)
    return {"".join(itemset.items): pair for itemset, pair in zip(result, pairs, strict=True)}


def filled(baskets, **settings):
    window = Window(**settings)
    window.extend(list(map(list, baskets)))
    return window


def random_baskets(rng, count):
    return ["".join(item for item in "abcd" if rng.random() < 0.55) for _ in range(count)]


def holders(items, baskets):
    return sum(set(items) <= set(basket) for basket in baskets)


def test_example_2():
    window = filled(["BD", "ABC", "ABC", "BC", "ABC", "ACD", "ABC", "AB"], size=8)
    assert measured(window, "maximal", min_support=0.25)["ABC"] == (5, 4)
    first = json.loads(window.mine(min_support=0.25).json_chunks(1000, validity=True)[0])[0]
    assert first == {"items": ["A", "B", "C"], "count": 4, "support": 0.5, "boundary": 5, "valid_for": 4}


def test_the_subset_that_algorithm_3_would_prune_is_still_found():
    window = filled(["ABC"] * 3 + ["AB"] * 3, size=6)
    # Algorithm 3 would now delete the node AB, because ABC is valid for a while.
    assert measured(window, "maximal", min_count=2) == {"ABC": (2, 1)}
    window.extend([["X"], ["Y"], ["Z"]])
    assert [(found.items, found.count) for found in window.mine(min_count=2)] == [(("A", "B"), 3)]


@pytest.mark.parametrize("threshold", [{"min_count": 3}, {"min_support": 0.07}, {"min_support": 0.3}])
def test_an_itemset_lasts_exactly_its_validity_in_a_count_window(threshold, monkeypatch):
    monkeypatch.setattr(counting, "_MOST_WORDS", 2)
    query = Query(**threshold)
    for seed in range(30):
        rng = random.Random(seed)
        size = rng.choice([5, 20, 300])
        baskets = random_baskets(rng, rng.randint(1, 2 * size))
        for items, (boundary, valid_for) in measured(filled(baskets, size=size), **threshold).items():
            last, after = ((baskets + [""] * (int(valid_for) + more))[-size:] for more in (0, 1))
            assert holders(items, last) >= query.threshold(len(last)), seed
            assert holders(items, after) < query.threshold(len(after)), seed
            if holders(items, after) == holders(items, last):
                assert math.isnan(boundary)
            else:
                from_boundary = baskets[-size:][int(boundary) - 1 :]
                assert set(items) <= set(from_boundary[0])
                assert holders(items, from_boundary) == holders(items, last)


def test_an_itemset_lasts_exactly_its_validity_in_a_time_window():
    for seed in range(30):
        rng = random.Random(seed)
        baskets = random_baskets(rng, 90)
        times = [rng.randint(41_000, 101_000) / 1000 for _ in baskets]
        window = Window(duration=60)
        window.extend(list(map(list, baskets)), times, now=100)
        for items, (boundary, seconds) in measured(window, min_count=9).items():
            own = [time for time, basket in zip(times, baskets, strict=True) if set(items) <= set(basket)]
            assert set(items) <= set(baskets[boundary - 1])
            assert times[boundary - 1] == sorted(own)[-9] == pytest.approx(100 + seconds - 60)


def test_a_landmark_window_only_dilutes():
    window = filled(["a"] * 7 + ["b"] * 3)
    assert measured(window, min_support=0.07)["a"][1] == 90
    assert measured(window, min_count=2)["a"][1] == math.inf
    first = json.loads(window.mine(min_count=2).json_chunks(1000, validity=True)[0])[0]
    assert (first["boundary"], first["valid_for"]) == (None, None)


def test_groups_leave_in_their_own_order():
    window = Window(size=3)
    window.extend([["x"]] * 3 + [["a"]] * 3, groups=["quiet"] * 3 + ["busy"] * 3)
    assert measured(window, min_count=2)["a"][1] == 1
    own = window.view("busy").run(Query(min_count=2)).validity()
    assert (own.boundary.tolist(), own.valid_for.tolist()) == ([2], [1])


@pytest.mark.parametrize("settings", [{}, {"size": 4}, {"duration": 9}])
def test_infrequent_itemsets_and_empty_windows_have_no_validity(settings):
    window = Window(**settings)
    assert measured(window, min_count=2) == {}
    window.extend([["a"], ["a"], ["b"]], now=5)
    assert all(map(math.isnan, measured(window, "minimal_infrequent", min_count=2)["b"]))


def test_a_restricted_view_counts_from_its_own_clock_and_allows_for_hidden_baskets():
    timed = Window(duration=60)
    timed.extend([["a"]] * 3, [10, 20, 30])
    later = timed.view().where([False, True, True], clock_ms=75_000)
    assert later.run(Query(min_count=2)).validity().valid_for.tolist() == [5]
    counted = filled("xayaz", size=6).view().where([False, True, False, True, True])
    assert [column.tolist() for column in counted.run(Query(min_count=2)).validity()] == [[1], [2]]
