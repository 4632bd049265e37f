"""Seeded random histories of records, pauses, ticks, restarts and requests, judged by recount."""

from collections import Counter
from random import Random

import pytest

from tests.pipeline.recount import baskets_before, check
from tests.pipeline.simulation import DAY, MINUTE, NOON, SECOND, Simulation, sales

TIMED = {"time": "at", "window": "40s"}
JOINED = {"time": "at", "basket_by": "order", "basket_gap": 4, "basket_grace": 3, "max_open_lines": 400}
MODES = {
    "count": {"window": 12},
    "landmark": {"window": "landmark"},
    "time": TIMED,
    "closed table": {"window": 12, "engine": "clostream"},
    "groups": {"window": 6, "group_by": "store"},
    "timed groups": TIMED | {"group_by": "store"},
    "lines": JOINED | {"window": 10},
    "timed lines": JOINED | TIMED,
    "grouped lines": JOINED | {"window": 5, "group_by": "store"},
    "timed grouped lines": JOINED | TIMED | {"group_by": "store"},
}


def live_through(world, random, steps):
    """Event times are a day old, nearly in order, and stand still while the input pauses."""
    event_ms, broken = NOON - DAY, set()

    def send():
        nonlocal event_ms
        for _ in range(random.randint(1, 6)):
            event_ms += random.randrange(1500)
            partition, order = random.randrange(world.partitions), event_ms // 3000 % 7 + random.randrange(2)
            if random.random() < 0.05:
                broken.add((partition, len(world.logs[sales(partition)])))
                world.send(b"{", partition)
                continue
            record = {"items": random.sample("abcde", random.randint(1, 3)), "order": order}
            world.send(
                record | {"at": event_ms - random.randrange(2000), "store": "XYZ"[order % 3]}, partition
            )

    def restart():
        tasks = random.sample(world.tasks, len(world.tasks))
        world.start(*(tasks[number::count] for count in [random.randint(1, 2)] for number in range(count)))

    def fetch():
        worker = random.choice(world.workers)
        worker.fetch(random.choice(list(worker.fetched)), random.randint(1, 8))

    def ask():
        scope = random.choice(world.settings.scopes)
        world.request(str(len(world.requests)), scope=scope, kind=random.choice(["maximal", "closed"]))

    actions = {
        send: 5,
        fetch: 8,
        ask: 1,
        restart: 0.4,
        lambda: random.choice(world.workers).tick(): 4,
        lambda: random.choice(world.workers).mine(random.randint(1, 3)): 6,
        lambda: random.choice(world.workers).commit(): 4,
        lambda: world.run(random.choice([2, 15, 90]) * SECOND, step_ms=2 * SECOND): 0.3,
    }
    send()
    restart()
    for action in random.choices(list(actions), list(actions.values()), k=steps):
        world.now_ms += random.randrange(300)
        action()
    world.run(5 * SECOND)
    return broken


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("mode", MODES)
def test_all_that_is_published_equals_a_recount_and_nothing_is_lost(mode, seed):
    random = Random(f"{mode} {seed}")
    world = Simulation(random.randint(2, 3), changes=True, **MODES[mode])
    broken = live_through(world, random, steps=300)
    world.run(3 * MINUTE, step_ms=20 * SECOND)

    assert Counter((each.partition, each.offset) for each in world.rejected) == Counter(broken)
    assert not world.failures
    assert all(world.replies(str(number)) for number in range(len(world.requests)))
    judged = {
        str([s.offsets, s.group, s.time_bounds, s.closed_before_ms, s.kind]): s for s in world.snapshots
    }
    for snapshot in judged.values():
        check(world, snapshot)
    assert sum(bool(snapshot.complete and snapshot.baskets) for snapshot in judged.values()) > 3
    complete = {snapshot.id for snapshot in world.snapshots if snapshot.complete}
    assert {change.snapshot_id for change in world.changes} <= complete

    # The timer's last word on each window is about all the input, after quiet time has done its work.
    ends = {partition: len(world.logs[sales(partition)]) for partition in range(world.partitions)}
    sizes = Counter(basket.group for basket in baskets_before(world, ends))
    size, duration_ms = world.settings.window
    for group, baskets in sizes.items():
        last = world.latest(world.settings.scopes[0], group=group)
        assert last.complete
        if duration_ms or world.settings.rekeys or not size:
            assert last.baskets == (0 if duration_ms else min(baskets, size or baskets))
        else:
            assert {partition: span.next for partition, span in last.offsets.items()} == ends
