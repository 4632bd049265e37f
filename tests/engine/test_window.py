"""Windows of every sort against a plain list of what they should hold, at every slide."""

import random
import signal
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from maxset import BasketError, MaxsetError, Query, TimeError, Window, WindowError
from maxset.incremental.border.index import BorderIndex
from maxset.query import KINDS
from tests.support.brute import brute, ordered

NAMES = [f"item {number}" for number in range(300)]


class Model:
    """A window as a list of (position, group, time, basket)."""

    def __init__(self, size=None, duration=None):
        self.size, self.duration = size, duration
        self.held, self.clock, self.late, self.changed = [], float("-inf"), 0, set()

    def extend(self, entries, now):
        before = list(self.held)
        self.clock = self.clock if now is None else max(self.clock, now)
        for entry in entries:
            self.clock = max(self.clock, entry[2]) if now is None else self.clock
            self.late += bool(self.duration) and entry[2] <= self.clock - self.duration
        self.held += entries
        if self.duration:
            self.held = [entry for entry in self.held if entry[2] > self.clock - self.duration]
        if self.size:
            newer = Counter()
            self.held = [e for e in self.held[::-1] if newer.update([e[1]]) or newer[e[1]] <= self.size][::-1]
        self.changed |= {entry[1] for entry in set(before) ^ set(self.held)}

    def drop(self, group):
        self.changed |= {entry[1] for entry in self.held} & {group}
        self.held = [entry for entry in self.held if entry[1] != group]


def assert_holds(view, entries, rng):
    baskets = [entry[3] for entry in entries]
    assert view.positions.tolist() == [entry[0] for entry in entries]
    assert sorted(view.distinct()) == sorted(Counter(tuple(sorted(basket)) for basket in baskets).items())
    query = Query(rng.choice(KINDS), min_support=rng.choice([0.02, 0.1, 0.3]))
    result = view.run(query)
    expected = brute(baskets, query.kind, query.threshold(len(baskets)))
    assert (result.baskets, result.complete) == (len(baskets), True)
    assert [(itemset.items, itemset.count) for itemset in result] == ordered(expected)
    asked = [[], ["never seen"], *(basket[:2] for basket in baskets[:5])]
    assert view.counts(asked) == [sum(set(items) <= set(basket) for basket in baskets) for items in asked]


@pytest.mark.parametrize("grouped", [False, True], ids=["whole", "groups"])
@pytest.mark.parametrize("shape", [{"size": 1}, {"size": 150}, {"duration": 40}, {}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_every_slide_equals_brute_force(seed, shape, grouped):
    rng = random.Random(seed)
    window, model = Window(**shape), Model(**shape)
    position, time, earlier = 0, 1000, None
    for step in range(70 if shape else 25):
        names = [f"item {index}" for index in range(step * 4, step * 4 + 9)]  # ids outgrow a byte
        groups = [f"shop {index}" for index in range(step // 10, step // 10 + 3)] if grouped else [None]
        time += rng.choice([0, 1, 5, 5, 5, 5, 12, 100])
        entries = [
            (position + at, rng.choice(groups), time - rng.randrange(50), tuple(rng.sample(names, size)))
            for at, size in enumerate(rng.choices(range(5), k=rng.choice([0, 1, 20, 100, 400])))
        ]
        position += len(entries)
        now = time - 10 if seed else None
        positions, labels, times, baskets = zip(*entries, strict=True) if entries else [()] * 4
        window.extend(baskets, times, now=now, groups=labels if grouped else None, positions=positions)
        model.extend(entries, now)
        if grouped:
            if rng.random() < 0.15:
                window.drop([groups[0], "no such shop"])
                model.drop(groups[0])
            assert window.group_sizes() == Counter(entry[1] for entry in model.held)
            assert window.group_count == len({entry[1] for entry in model.held})
            if step % 3 == 0:
                assert sorted(window.take_changed_groups()) == sorted(model.changed)
                model.changed.clear()
            group = rng.choice(groups)
            assert_holds(window.view(group), [entry for entry in model.held if entry[1] == group], rng)
        assert (len(window), window.late) == (len(model.held), model.late)
        assert_holds(window.view(), model.held, rng)
        if step % 12 == 0:
            if earlier:
                assert_holds(*earlier, rng)
            earlier = window.view(), list(model.held)


def test_views_stay_true_on_another_thread():
    window, views, wrong = Window(size=3000), [], []

    def check(view, last):
        found = {itemset.items: itemset.count for itemset in view.run(Query(min_count=1))}
        if found != {("all", f"batch {batch}"): 500 for batch in range(max(last - 5, 0), last + 1)}:
            wrong.append(last)
        views.append(last)

    threads = []
    for batch in range(60):
        window.extend([["all", f"batch {batch}"]] * 500)
        threads.append(threading.Thread(target=check, args=(window.view(), batch)))
        threads[-1].start()
    for thread in threads:
        thread.join()
    assert (len(views), wrong) == (60, [])


@pytest.mark.parametrize("shape", [{"size": 20_000}, {"duration": 20_000}], ids=str)
@pytest.mark.parametrize("grouped", [False, True], ids=["whole", "groups"])
def test_memory_stays_flat_under_ever_new_names(shape, grouped):
    window, sizes = Window(**shape), []
    for first in range(100_000, 400_000, 2000):
        numbers = range(first, first + 2000)
        groups = [f"g{number // 10}" for number in numbers] if grouped else None
        window.extend([[f"a{n}", f"b{n}", f"c{n}", "bag"] for n in numbers], numbers, groups=groups)
        if grouped:
            window.drop(f"g{number}" for number in range(first // 10 - 2000, first // 10 - 1800))
        sizes.append(window.nbytes)
    assert max(sizes[100:]) <= 1.05 * max(sizes[:50])
    assert [window.count([name, "bag"]) for name in ("a379999", "b380000", "c399999")] == [0, 1, 1]


def test_an_emptied_window_gives_its_memory_back():
    window = Window(duration=60)
    window.extend([[number, "bag"] for number in range(100_000)], now=0)
    full = window.nbytes
    window.advance(60)
    assert (len(window), list(window.mine(min_count=1))) == (0, [])
    assert window.nbytes < full / 50


def test_long_baskets_are_one_row_in_any_order():
    items = [f"p{index}" for index in range(300)]
    window = Window()
    window.extend([items, items[::-1], items[1:]])
    assert sorted(count for _, count in window.distinct()) == [1, 2]
    assert [(itemset.items, itemset.count) for itemset in window.mine(min_count=2)] == [
        (tuple(sorted(items)), 2)
    ]


@pytest.mark.parametrize(
    "instant",
    [
        1773480600.001,
        datetime(2026, 3, 14, 9, 30, 0, 1000),
        datetime(2026, 3, 14, 10, 30, 0, 1000, timezone(timedelta(hours=1))),
        np.datetime64("2026-03-14T09:30:00.001000", "ns"),
    ],
    ids=repr,
)
def test_a_basket_leaves_exactly_one_duration_after_its_time(instant):
    window = Window(duration=timedelta(minutes=1))
    window.add(["tea"], instant)
    window.advance(datetime(2026, 3, 14, 9, 31, tzinfo=UTC))
    assert len(window) == 1
    window.advance(1773480660.001)
    assert len(window) == 0


@pytest.mark.parametrize(
    "shape",
    [
        {"size": 0},
        {"size": 2.5},
        {"size": True},
        {"duration": 0},
        {"duration": "1m"},
        {"size": 1, "duration": 1},
    ],
    ids=str,
)
def test_a_meaningless_window_is_refused(shape):
    with pytest.raises((WindowError, TimeError), match=next(iter(shape))):
        Window(**shape)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"baskets": [["jam"], "egg"], "times": [500, 500]}, BasketError, "basket 1: .* not text"),
        ({}, WindowError, "needs the time"),
        ({"times": [500, 501]}, WindowError, "as many times"),
        ({"times": [1773480600000]}, TimeError, "not milliseconds"),
        ({"times": [float("nan")]}, TimeError, "NaN"),
        ({"times": ["noon"]}, TimeError, "not str"),
        ({"times": [None]}, TimeError, "NoneType"),
        ({"times": np.array(["NaT"], "datetime64[s]")}, TimeError, "missing"),
        ({"times": [500], "groups": ["north"]}, WindowError, "every basket"),
        ({"times": [500], "positions": [1]}, WindowError, "every basket"),
    ],
)
def test_bad_input_changes_nothing(arguments, error, cause):
    window = Window(duration=10)
    window.add(["tea"], 1)
    with pytest.raises(error, match=cause):
        window.extend(**{"baskets": [["jam"]], **arguments})
    assert (list(window.distinct()), window.clock_ms) == ([(("tea",), 1)], 1000)


def test_ctrl_c_waits_until_a_batch_is_in():
    class Interrupting(BorderIndex):
        def left(self, store, rows):
            signal.raise_signal(signal.SIGINT)

    window = Window(size=2, indexes=[Interrupting()])
    window.extend([["tea"], ["jam"]])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            window.add(["egg"])
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert sorted(window.distinct()) == [(("egg",), 1), (("jam",), 1)]


@pytest.mark.parametrize("viewed", [False, True], ids=["moved in place", "copied"])
def test_rows_survive_compaction(viewed):
    rng, window, held, views = random.Random(0), Window(size=4000), [], []
    for step in range(60):
        baskets = [tuple(sorted(rng.sample(NAMES, rng.randrange(step // 8 + 2)))) for _ in range(700)]
        window.extend(baskets)
        held = (held + baskets)[-4000:]
        if step % 5 == 0:
            assert dict(window.distinct()) == Counter(held)
            views += [(window.view(), held)] * viewed
    assert all(dict(view.distinct()) == Counter(baskets) for view, baskets in views)


def test_a_small_group_among_very_many_items():
    window = Window(size=3)
    window.extend([[f"sku {number}"] for number in range(70_000)], groups=map(str, range(70_000)))
    window.extend([["tea", "sku 5"], ["sku 5", "tea"]], groups=["5", "5"])
    view = window.view("5")
    assert list(view.run(Query(min_count=2, containing=("tea",)))) == [(("sku 5", "tea"), 2, 2 / 3)]
    assert (view.counts([["sku 5"], ["sku 6"]]), view.table.item_count) == ([3, 0], 2)


def test_baskets_added_one_by_one_show_at_once_and_keep_their_order():
    rng, window, held, reused = random.Random(0), Window(size=700), [], []
    for step in range(3000):
        reused[:] = [*rng.sample(NAMES, 2), *[None] * (step % 900 == 5)]
        window.extend([reused]) if step % 1100 == 0 else window.add(reused)
        held = [*held, tuple(sorted(reused[:2]))][-700:]
        assert len(window) == len(held)
        if step % 650 == 3:
            for bad in (["\ud800"], ["x" * 5000], [["tea"]], "tea"):
                with pytest.raises(BasketError):
                    window.add(bad)
        if step % 800 == 7:
            assert dict(window.distinct()) == Counter(held)
    assert dict(window.distinct()) == Counter(held)


@pytest.mark.parametrize("size", [None, 2])
def test_a_window_without_a_duration_keeps_times_while_every_basket_has_one(size):
    window = Window(size=size)
    window.extend([["a"], ["b"], ["c"]], [5, 1, 9000], groups=["x", "y", "x"])
    assert (window.view().times.tolist(), window.clock_ms) == ([5000, 1000, 9_000_000], None)
    assert window.view("x").times.tolist() == [5000, 9_000_000]
    with pytest.raises(WindowError, match="as many times"):
        window.extend([["d"]], [1, 2], groups=["x"])
    window.extend([["d"]], groups=["x"])
    window.extend([["e"]], [7], groups=["x"])
    assert window.view().times is None


@pytest.mark.parametrize("mask", [[True], [0, 1], [[True, False]]], ids=str)
def test_a_mask_must_have_one_flag_for_each_basket(mask):
    window = Window()
    window.extend([["a"], ["b"]])
    with pytest.raises(MaxsetError, match="each of the 2 baskets"):
        window.view().where(mask)


def test_each_basket_tells_its_group():
    window = Window(size=2)
    assert window.groups() is None
    window.extend([["a"]] * 5, groups=["x", "y", "x", "x", "z"])
    assert window.groups().to_lists() == [["y"], ["x"], ["x"], ["z"]]
    window.clear()
    assert window.groups().to_lists() == []
