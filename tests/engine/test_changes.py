import gc
import random
import weakref

import msgspec
import pytest

from benchmarks.quest import quest
from maxset import Window, changes
from maxset.changes import Baseline, Change, detect
from maxset.query import Query, QueryError
from tests.support.brute import brute, subset_counts


class Feed:
    def __init__(self, size, margin=0.25, **query):
        self.window, self.query, self.margin, self.baseline = Window(size=size), Query(**query), margin, None

    def look(self, baskets):
        self.window.extend(list(map(list, baskets)))
        found, self.baseline = detect(self.window.view(), self.query, self.baseline, self.margin)
        return found

    def restart(self):
        stored = msgspec.json.decode(msgspec.json.encode(self.baseline), type=Baseline)
        assert stored == self.baseline and stored.held is None
        self.baseline = stored


def mixed(total=1000, **counts):
    baskets = [items for items, count in counts.items() for _ in range(count)]
    baskets += [""] * (total - len(baskets))
    random.Random(0).shuffle(baskets)
    return baskets


def test_the_four_changes_carry_old_and_new_counts():
    feed = Feed(1000, min_support=0.05)
    assert feed.look(mixed(ab=100, c=100, d=300, e=100, xy=4)) == []
    assert feed.look(mixed(ab=3, c=300, d=100, e=110, xy=90)) == [
        Change(("c",), "rose", 100, 300, 1000, 1000),
        Change(("d",), "fell", 300, 100, 1000, 1000),
        Change(("x", "y"), "appeared", 4, 90, 1000, 1000),
        Change(("a", "b"), "disappeared", 100, 3, 1000, 1000),
    ]
    assert feed.look([]) == []


@pytest.mark.parametrize("restart", [False, True])
def test_ceasing_or_starting_to_be_maximal_is_no_change(restart):
    for before, after, direction in [
        ({"ab": 200}, {"abc": 200}, "appeared"),
        ({"abc": 200}, {"ab": 200}, "disappeared"),
    ]:
        feed = Feed(1000, min_count=50)
        feed.look(mixed(**before))
        if restart:
            feed.restart()
        assert [change[:2] for change in feed.look(mixed(**after))] == [(("a", "b", "c"), direction)]


def test_a_restart_neither_repeats_nor_loses_a_change():
    feed = Feed(1000, min_count=50)
    feed.look(mixed(a=200))
    assert len(feed.look(mixed(a=200, b=200))) == 1
    feed.restart()
    assert feed.look([]) == []
    feed.restart()
    assert feed.look(mixed(b=200, c=200)) == [
        Change(("c",), "appeared", None, 200, 1000, 1000),
        Change(("a",), "disappeared", 200, 0, 1000, 1000),
    ]


def test_a_borderline_itemset_does_not_flap():
    feed = Feed(1000, min_count=100)
    assert [feed.look(mixed(a=count)) for count in (99, 101, 90, 112, 99, 100, 85)] == [[]] * 7


def test_a_slow_drift_adds_up():
    feed = Feed(1000, min_count=50)
    found = [change for count in range(200, 320, 5) for change in feed.look(mixed(a=count))]
    assert [change[1:3] for change in found] == [("rose", 200)]


def test_a_new_habit_shows_as_it_crosses_the_threshold_and_again_when_it_ends():
    feed = Feed(1000, min_count=50)
    feed.look(mixed(z=500))
    found = [change for _ in range(100) for change in feed.look(mixed(10, z=5, ab=1))]
    assert found[0] == Change(("a", "b"), "appeared", 49, 50, 1000, 1000)
    found = [change for _ in range(100) for change in feed.look(mixed(10, z=5))]
    assert [change.change for change in found].count("disappeared") == 1
    assert found[-1][:2] == (("a", "b"), "disappeared")


def test_a_stationary_stream_is_nearly_silent_and_a_shift_is_not():
    stream, feed = quest(60_000, 8, 4, items=300, patterns=200), Feed(5_000, min_support=0.005)
    noise = [
        change for first in range(0, 60_000, 1_000) for change in feed.look(stream[first : first + 1_000])
    ]
    assert len(feed.baseline.watched) > 1_000 and len(noise) <= 3
    assert len(msgspec.json.encode(feed.baseline)) < 40 * len(feed.baseline.watched)
    shift = feed.look(quest(5_000, 8, 4, items=300, patterns=200, seed=1))
    assert {change.change for change in shift} == {"appeared", "disappeared", "rose", "fell"}


@pytest.mark.parametrize("kind", ["maximal", "closed", "frequent"])
def test_without_a_margin_the_changes_equal_brute_force(kind):
    for seed in range(25):
        rng, feed = random.Random(seed), Feed(12, margin=0, kind=kind, min_support=0.25)
        stream = [[item for item in "abcde" if rng.random() < 0.5] for _ in range(60)]
        feed.look(stream[:12])
        watched = set(brute(stream[:12], kind, 3))
        for first in range(4, 48, 4):
            old, new = subset_counts(stream[first - 4 : first + 8]), subset_counts(stream[first : first + 12])
            watched |= brute(stream[first : first + 12], kind, 3).keys()
            expected = set()
            for items in (items for items in watched if old[items] != new[items]):
                names = ("appeared", "disappeared") if min(old[items], new[items]) < 3 else ("rose", "fell")
                expected.add(
                    (tuple(sorted(items)), names[new[items] < old[items]], old[items], new[items], 12, 12)
                )
            assert set(feed.look(stream[first + 8 : first + 12])) == expected, seed
            watched = {items for items in watched if new[items] >= 3}


@pytest.mark.parametrize("restart", [False, True])
def test_a_cut_result_causes_no_false_change(restart):
    feed = Feed(1000, kind="frequent", min_count=50)
    for max_itemsets, baskets in [(2, mixed(abc=300, de=200)), (100, []), (1, []), (100, [])]:
        feed.query = Query("frequent", min_count=50, max_itemsets=max_itemsets)
        assert feed.look(baskets) == []
        if restart:
            feed.restart()
    assert len(feed.baseline.watched) == 10


def test_the_baseline_is_bounded_and_steady(monkeypatch):
    monkeypatch.setattr(changes, "MAX_WATCHED", 2)
    feed = Feed(1000, min_count=50)
    feed.look(mixed(a=100, b=200, c=300))
    first = feed.baseline
    assert first.names == ["b", "c"]
    assert feed.look(mixed(a=105, b=210, c=290)) == []
    assert feed.baseline == first


def test_a_quiet_groups_baseline_does_not_keep_an_old_window_alive():
    window = Window(size=10)
    window.extend([["a"], ["b"]], groups=["quiet", "busy"])
    old_rows = weakref.ref(window.view().table.packed.data.base)
    _, baseline = detect(window.view("quiet"), Query(min_count=1), None, 0.25)
    window.extend([[number] for number in range(5000)], groups=["busy"] * 5000)
    gc.collect()
    assert baseline.names == ["a"] and old_rows() is None


def test_a_new_query_or_a_first_filling_is_no_change():
    feed = Feed(1000, min_count=50)
    assert feed.look([]) == feed.look(mixed(a=20, b=200)) == []
    feed.query = Query(min_count=1)
    assert feed.look([]) == []


@pytest.mark.parametrize("threshold", [{"min_count": 20}, {"min_support": 0.2}])
def test_a_time_window_that_empties_and_fills_again(threshold):
    window, baseline, found = Window(duration=10), None, []
    for now, baskets in [(0, 100), (20, 0), (21, 100)]:
        window.extend([["a"]] * baskets, now=now)
        new, baseline = detect(window.view(), Query(**threshold), baseline, 0.25)
        found += [change[1:] for change in new]
    assert found == [("disappeared", 100, 0, 100, 0), ("appeared", 0, 100, 0, 100)]


@pytest.mark.parametrize("margin", [-0.1, float("nan")])
def test_a_bad_margin_is_named(margin):
    with pytest.raises(QueryError, match="margin"):
        Feed(10, margin=margin, min_count=1).look([])


def test_a_superset_is_reported_only_beyond_what_its_subsets_explain():
    before = {"xa": 400, "xb": 400, "xc": 400, "a": 4000, "b": 4000, "c": 4000}
    for after, expected in [
        ({"xa": 1200, "xb": 1200, "xc": 1200}, [("x",)]),
        ({"xa": 4000, "xb": 800, "xc": 800, "a": 400}, [("x",), ("a", "x")]),
    ]:
        for kind in ("maximal", "frequent"):
            feed = Feed(20_000, kind=kind, min_count=100)
            feed.look(mixed(20_000, **before))
            found = feed.look(mixed(20_000, **before | after))
            assert [change.items for change in found] == expected
            assert found[0][1:] == ("rose", 1200, sum(after.values()) - after.get("a", 0), 20_000, 20_000)
            feed.restart()
            assert feed.look([]) == []


def test_the_smallest_sets_are_still_those_of_the_query():
    for query, expected in [({"min_size": 2}, ["ax", "bx"]), ({"containing": ("a",)}, ["ax"])]:
        feed = Feed(5000, min_count=50, **query)
        feed.look(mixed(5000, xa=100, xb=100, a=2000, b=2000))
        found = feed.look(mixed(5000, xa=400, xb=400, a=1700, b=1700))
        assert ["".join(change.items) for change in found] == expected


@pytest.mark.parametrize("step", [2_000, 20_000])
def test_one_incident_is_a_few_changes(step):
    def log(seed, share):
        rng = random.Random(seed)
        for _ in range(step):
            items = [f"{field}={rng.randrange(3)}" for field in "abcdef"]
            fails = rng.random() < (share if items[:2] == ["a=0", "b=0"] else 0.004)
            yield [*items, *["error"] * fails]

    feed = Feed(20_000, min_support=0.002)
    looks = 20_000 // step
    for seed in range(looks):
        feed.look(log(seed, 0.004))
    found = [change for seed in range(looks) for change in feed.look(log(100 + seed, 0.7))]
    assert {change.items for change in found} <= {
        ("error",), ("a=0", "error"), ("b=0", "error"), ("a=0", "b=0", "error")
    }  # fmt: skip
    assert found[0].items == ("error",) and len(found) <= 4 * looks


def test_a_baseline_stored_by_the_first_release_still_works():
    stored = (
        b'{"version":1,"question":"Query(kind=\'maximal\', min_support=None, min_count=50, top=None,'
        b' min_size=1, max_size=None, containing=(), threads=None, timeout=None, max_itemsets=1)",'
        b'"baskets":1000,"exhaustive":true,"names":["a","b"],"watched":[[[0,1],[100,1000,"seen"]]]}'
    )
    feed = Feed(1000, min_count=50)
    feed.baseline = msgspec.json.decode(stored, type=Baseline)
    assert feed.look(mixed(ab=300)) == [Change(("a", "b"), "rose", 100, 300, 1000, 1000)]


def test_a_new_habit_is_named_whole_and_not_by_its_pairs():
    feed, alone = Feed(5000, kind="frequent", min_count=50), {"a": 1000, "b": 1000, "c": 1000}
    feed.look(mixed(5000, **alone))
    found = feed.look(mixed(5000, abc=200, ab=5, bc=5, ac=5, **alone))
    assert [change[:2] for change in found] == [(("a", "b", "c"), "appeared")]
