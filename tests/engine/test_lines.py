"""The table of lines against dictionaries."""

import random
from typing import NamedTuple

import numpy as np
import pytest

from maxset import Baskets, Window, WindowError
from maxset.store.lines import CANCEL, LIFT, PUT, REMOVE, SAME_ITEMS, Lines, LineTable


class Change(NamedTuple):
    action: int
    row: str
    basket: str
    items: frozenset
    position: int
    time: int = 0
    group: str = ""


def columns(changes, timed=True, grouped=True):
    actions, rows, baskets, items, positions, times, groups = (
        zip(*changes, strict=True) if changes else [()] * 7
    )
    return Lines(
        np.array(actions, np.uint8),
        Baskets.labels(rows),
        Baskets.labels(baskets),
        Baskets.encode(items),
        np.array(positions, np.int64),
        np.array(times, np.int64) if timed else None,
        Baskets.labels(groups) if grouped else None,
    )


def texts(labels):
    return [text for (text,) in labels.to_lists()]


def rows_of(revisions):
    ids, baskets, removals, positions, times, groups, _ = revisions
    times = [0] * len(ids) if times is None else times.tolist()
    groups = [""] * len(ids) if groups is None else texts(groups)
    rows = zip(map(sorted, baskets.to_lists()), positions.tolist(), times, groups, strict=True)
    return [(id, None if gone else row) for id, gone, row in zip(texts(ids), removals, rows, strict=True)]


class Model:
    def __init__(self):
        self.lines, self.cancelled = {}, {}

    def take(self, change):
        """Returns the baskets touched, and the items of the line that entered."""
        if change.action >= CANCEL:
            stood = self.cancelled.pop(change.basket, None)
            if change.action == CANCEL:
                self.cancelled[change.basket] = change
            return [change.basket] * bool(stood or change.action == CANCEL), change.items
        earlier = self.lines.pop(change.row, None)
        touched = [earlier.basket] if earlier else []
        if change.action == REMOVE or (change.action == SAME_ITEMS and not earlier):
            return touched, None
        self.lines[change.row] = change if change.action == PUT else change._replace(items=earlier.items)
        return [*touched, change.basket], self.lines[change.row].items

    def basket(self, id):
        lines = [line for line in self.lines.values() if line.basket == id]
        if not lines or id in self.cancelled:
            return None
        latest = max(reversed(lines), key=lambda line: (line.time, line.position))
        items = sorted(set().union(*(line.items for line in lines)))
        return items, max(line.position for line in lines), latest.time, latest.group

    def revisions(self, touched):
        return [(id, self.basket(id)) for id in reversed(dict.fromkeys(reversed(touched)))]


@pytest.mark.parametrize("grouped", [False, True], ids=["whole", "groups"])
@pytest.mark.parametrize("timed", [False, True], ids=["untimed", "timed"])
@pytest.mark.parametrize("seed", range(3))
def test_any_history_of_lines_equals_dictionaries(seed, timed, grouped):
    rng, table, model, window = random.Random(seed), LineTable(), Model(), Window()

    def follow(revisions, touched):
        assert rows_of(revisions) == model.revisions(touched)
        window.extend(
            revisions.baskets, groups=revisions.groups, ids=revisions.ids, removals=revisions.removals
        )

    for step in range(120):
        weights = [0, 0, 1, 1, 0] if step < seed else rng.choice([[12, 2, 4, 1, 3], [1, 0, 0, 0, 0]])
        changes = [
            Change(
                rng.choices([PUT, SAME_ITEMS, REMOVE, CANCEL, LIFT], weights)[0],
                f"row {step * 3 + rng.randrange(120)}",
                f"order {step + rng.randrange(30)}",
                frozenset(f"item {step * 3 + rng.randrange(9)}" for _ in range(rng.randrange(3))),
                step * 10 + rng.randrange(-30, 30),
                (step + rng.randrange(-4, 4)) * timed,
                f"shop {step // 5 + rng.randrange(3)}" * grouped,
            )
            for _ in range(rng.choice([0, 1, 3, 20, 150]))
        ]
        outcomes = [model.take(change) for change in changes]
        revisions = table.apply(columns(changes, timed, grouped))
        follow(revisions, [id for touched, _ in outcomes for id in touched])
        if any(change.action == SAME_ITEMS for change in changes):
            filled = zip(revisions.lines.baskets.to_lists(), revisions.lines.removals, strict=True)
            assert [None if gone else set(items) for items, gone in filled] == [new for _, new in outcomes]
        if step % 11 == 0:
            gone = [line for line in model.lines.values() if line.position % 5 == 0]
            model.lines = {row: line for row, line in model.lines.items() if line not in gone}
            follow(table.remove_where(table.positions() % 5 == 0), [line.basket for line in gone])
        if step % 3 == 0:
            forgotten = [f"order {step + rng.randrange(-10, 10)}" for _ in range(12)]
            table.forget(Baskets.labels(forgotten))
            window.remove(forgotten)
            model.lines = {row: line for row, line in model.lines.items() if line.basket not in forgotten}
            model.cancelled = {id: row for id, row in model.cancelled.items() if id not in forgotten}
        assert table.positions().tolist() == [line.position for line in model.lines.values()]
        ids, positions, times = table.cancellations()
        standing = list(model.cancelled.values())
        assert (texts(ids), positions.tolist()) == (list(model.cancelled), [row.position for row in standing])
        if timed and standing:
            assert times.tolist() == [row.time for row in standing]
        shown = {line.basket for line in model.lines.values()} - model.cancelled.keys()
        assert sorted(texts(table.basket_ids())) == sorted(shown)
        assert (len(window), window.versions(shown).held.all()) == (len(shown), True)


def test_forgotten_baskets_leave_memory():
    table, sizes = LineTable(), []
    for step in range(100, 300):
        numbers = range(step * 500, step * 500 + 500)
        table.apply(
            columns(
                [
                    Change(PUT if n % 9 else CANCEL, n, n // 4, [f"item {n}"], n, n, f"shop {n}")
                    for n in numbers
                ]
            )
        )
        table.forget(Baskets.labels([(number - 5000) // 4 for number in numbers]))
        sizes.append(table.nbytes)
    assert max(sizes[130:]) <= 1.1 * max(sizes[:70])


def test_bad_lines_change_nothing():
    table, line = LineTable(), Change(PUT, "1", "order", ["tea"], 5)
    table.apply(columns([line]))
    removal = columns([line._replace(action=REMOVE)])
    for bad, cause in [
        (removal._replace(positions=np.arange(2)), "as many"),
        (removal._replace(times=None), "every line"),
        (removal._replace(actions=np.array([9], np.uint8)), "unknown action"),
    ]:
        with pytest.raises(WindowError, match=cause):
            table.apply(bad)
    assert table.positions().tolist() == [5]
