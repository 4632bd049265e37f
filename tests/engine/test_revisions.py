"""Windows with ids against a dictionary that takes one row at a time."""

import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from maxset import Baskets, ClosedTable, MaxsetError, Query, Window
from maxset.incremental.clostream.closed_sets import ClosedSets
from tests.engine.shopping import pairs, shoppers
from tests.support.brute import brute, ordered

SHAPES = [{"size": 1}, {"size": 40}, {"duration": 30}, {}]


class Row(NamedTuple):
    id: str
    items: frozenset
    time: int
    group: str | None
    position: int
    action: str = "put"


class Model:
    def __init__(self, size=None, duration=None):
        self.size, self.duration = size, duration
        self.held, self.clock, self.late, self.changed = {}, None, 0, set()

    def remove(self, ids):
        self.changed |= {self.held.pop(id).group for id in list(ids) if id in self.held}

    def advance(self, now):
        if self.duration and now is not None and (self.clock is None or now > self.clock):
            self.clock = now
            self.remove(id for id, row in self.held.items() if row.time <= now - self.duration)

    def take(self, row, now):
        """Returns the items that entered, if any did."""
        self.advance(row.time if now is None and row.action != "remove" else now)
        earlier = self.held.get(row.id)
        self.remove([row.id])
        if row.action == "remove":
            return None
        if self.duration and row.time <= self.clock - self.duration:
            self.late += 1
            return None
        if row.action == "same":
            if earlier is None:
                return None
            row = row._replace(items=earlier.items)
        self.held[row.id] = row
        self.changed.add(row.group)
        if self.size:
            self.remove([id for id, other in self.held.items() if other.group == row.group][: -self.size])
        return row.items


def history(rng, step, count, groups):
    """Ids and items drift, so that both are renumbered."""
    return [
        Row(
            str(rng.randrange(step * 5, step * 5 + rng.choice([4, 150]))),
            frozenset(items),
            1000 + 2 * step + rng.randrange(-40, 8),
            rng.choice(groups),
            1000 * step + at,
            rng.choices(["put", "same", "remove"], [6, 2, 2])[0],
        )
        for at, items in enumerate(shoppers(rng, count, first_item=step // 10 * 35))
    ]


def give(window, rows, now=None, grouped=False):
    ids, items, times, groups, positions, actions = zip(*rows, strict=True) if rows else [()] * 6
    return window.extend(
        items,
        times,
        now=now,
        groups=groups if grouped else None,
        positions=positions,
        ids=ids,
        removals=[action == "remove" for action in actions],
        same_items=[action == "same" for action in actions],
    )


def assert_holds(view, rows):
    if rows:
        assert view.ids.to_lists() == [[row.id] for row in rows]
        assert view.times.tolist() == [1000 * row.time for row in rows]
    assert view.positions.tolist() == [row.position for row in rows]
    assert dict(view.distinct()) == Counter(tuple(sorted(row.items)) for row in rows)
    assert pairs(view.run(Query("closed", min_count=2))) == ordered(
        brute([row.items for row in rows], "closed", 2)
    )


@pytest.mark.parametrize("groups", [[None], ["a", "b", "c"]], ids=["whole", "groups"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(("kind", "seed"), [(Window, 0), (Window, 1), (ClosedTable, 2)])
def test_any_history_equals_a_dictionary(kind, seed, shape, groups, eager):
    rng, window, model, grouped = random.Random(seed), kind(**shape), Model(**shape), len(groups) > 1
    earlier = window.view(), []
    for step in range(90):
        rows = history(rng, step, rng.choice([0, 1, 1, 7, 30, 300]), groups)
        now = 1000 + 2 * step if seed == 1 else None
        model.advance(now)
        entered = [model.take(row, now) for row in rows]
        resolved = give(window, rows, now, grouped)
        filled = zip(resolved.baskets.to_lists(), resolved.removals, strict=True)
        assert [None if removed else set(items) for items, removed in filled] == entered
        some = [row.id for row in history(rng, step, 6, groups)]
        if step % 4 == 1:
            window.remove(np.array(some * 2, np.int32))
            model.remove(some)
        if step % 9 == 2:
            window.remove_where(window.positions() % 3 == 0)
            model.remove(id for id, row in model.held.items() if row.position % 3 == 0)
        if step == 60:
            window.clear()
            model.remove(model.held)
        held = list(model.held.values())
        assert (len(window), window.late) == (len(held), model.late)
        assert window.clock_ms == (model.clock and 1000 * model.clock)
        assert_holds(window.view(), held)
        versions = window.versions(some)
        assert versions.held.tolist() == [id in model.held for id in some]
        if held:
            found = [model.held.get(id, Row(id, (), 0, None, 0)) for id in some]
            assert versions.positions.tolist() == [row.position for row in found]
            assert versions.times.tolist() == [1000 * row.time for row in found]
        if grouped:
            assert window.group_sizes() == Counter(row.group for row in held)
            assert set(window.take_changed_groups()) == model.changed
            model.changed.clear()
            assert_holds(window.view("b"), [row for row in held if row.group == "b"])
        if step % 15 == 0:
            assert_holds(*earlier)
            earlier = window.view(), held


@pytest.mark.parametrize("shape", [{"size": 400}, {"duration": 60}, {}], ids=str)
def test_kept_counts_and_the_closed_table_follow_revisions(shape, eager, monkeypatch):
    rng, model, window, table = random.Random(3), Model(**shape), Window(**shape), ClosedTable(**shape)
    monkeypatch.setattr(ClosedSets, "__init__", None)  # so the table cannot start again
    for step in range(200):
        rows = [
            Row(str(rng.randrange(600)), frozenset(items), step, None, 0, rng.choice(["put", "put", "same"]))
            for items in shoppers(rng, 25 if step else 500)
        ]
        gone = [str(rng.randrange(600)) for _ in range(3)]
        for row in rows:
            model.take(row, None)
        model.remove(gone)
        expected = ordered(brute([row.items for row in model.held.values()], "closed", 6))
        for each in (window, table):
            give(each, rows)
            each.remove(gone)
            assert pairs(each.mine("closed", min_count=6)) == expected
    assert window.updates >= 195
    assert table.updates == 0  # every answer came from its scan


@pytest.mark.parametrize("groups", [None, "ab"])
def test_a_window_without_ids_evicts_past_its_holes(groups):
    rng, window, model = random.Random(4), Window(size=20), Model(size=20)
    for step in range(100):
        rows = history(rng, step, rng.randrange(12), groups or [None])
        rows = [row._replace(id=row.position, action="put") for row in rows]
        window.extend(
            [row.items for row in rows],
            groups=groups and [row.group for row in rows],
            positions=[row.position for row in rows],
        )
        for row in rows:
            model.take(row, None)
        assert window.positions().tolist() == list(model.held)
        window.remove_where(window.positions() % 7 == step % 7)
        model.remove(id for id in model.held if id % 7 == step % 7)
    window.remove(["unknown"])
    assert (window.view().ids, window.versions([1]).held.tolist()) == (None, [False])


@pytest.mark.parametrize("threshold", [{"min_count": 3}, {"min_support": 0.2}], ids=str)
def test_an_itemset_lasts_exactly_its_validity_in_a_window_with_holes(threshold):
    def holed(seed):
        rng, window = random.Random(seed), Window(size=25)
        baskets = [[item for item in "abc" if rng.random() < 0.6] for _ in range(60)]
        window.extend(baskets, ids=[rng.randrange(40) for _ in baskets])
        window.remove(rng.sample(range(40), 10))
        return window

    for seed in range(15):
        result = holed(seed).mine("frequent", **threshold)
        for itemset, valid_for in zip(result, result.validity().valid_for.tolist(), strict=True):
            window = holed(seed)
            for count, is_frequent in ((int(valid_for), True), (1, False)):
                window.extend([[]] * count, ids=[f"{is_frequent} {number}" for number in range(count)])
                assert (window.count(itemset.items) >= result.query.threshold(len(window))) == is_frequent


def test_an_id_is_text_however_it_is_given():
    window = Window()
    window.add(["first"], id=7)
    for ids in (["7"], [7.0], np.array([7], ">u2"), np.array(["7"]), Baskets.labels([7]), iter([7])):
        window.extend([["last"]], ids=ids)
    window.extend([["other"], ["other"]], ids=np.array([-(2**63), 0, 70])[::2])
    window.remove(np.array([], np.int64))
    window.remove(np.arange(100, 200_000))
    assert window.view().ids.to_lists() == [["7"], [str(-(2**63))], ["70"]]
    assert dict(window.distinct()) == {("last",): 1, ("other",): 2}


def test_clearing_takes_baskets_that_were_just_added():
    window = Window(size=3)
    for _ in range(9):
        window.add(["tea"])
    window.clear()
    assert len(window) == 0


@pytest.mark.parametrize("shape", [{"size": 5000}, {"duration": 5}, {}], ids=str)
def test_ids_leave_memory_with_their_baskets(shape):
    window, sizes = Window(**shape), []
    for step in range(100, 400):
        ids = np.arange(step * 1000, step * 1000 + 1000)
        gone = ids - 5000 if step % 2 or not shape else -ids
        removals = np.arange(2000) >= 1000
        window.extend([["tea"]] * 2000, now=step, ids=np.append(ids, gone), removals=removals)
        sizes.append(window.nbytes)
    assert len(window) == 5000
    assert max(sizes[200:]) <= 1.05 * max(sizes[:100])
    window.clear()
    assert window.nbytes < sizes[-1] / 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "ids either with every basket"),
        ({"ids": [1, 2]}, "as many ids"),
        ({"ids": "1"}, "ids: expected a list"),
        ({"ids": [None]}, "ids: a label must be text"),
        ({"ids": np.ones((1, 1), int)}, "ids: .* flat"),
        ({"removals": [True]}, "need ids"),
        ({"ids": [1], "removals": [1]}, "removals needs True or False"),
        ({"ids": [1], "same_items": [True, True]}, "same_items needs True or False"),
    ],
)
def test_bad_input_changes_nothing(arguments, cause):
    window = Window(duration=10)
    window.add(["tea"], 1, id=1)
    with pytest.raises(MaxsetError, match=cause):
        window.extend([["jam"]], [500], **arguments)
    with pytest.raises(MaxsetError, match="expected a list"):
        window.remove("1")
    with pytest.raises(MaxsetError, match="each of the 1 baskets"):
        window.remove_where([True, True])
    assert (list(window.distinct()), window.clock_ms) == ([(("tea",), 1)], 1000)
