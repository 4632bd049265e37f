"""Time, under default settings unless a test names another."""

from random import Random

import pytest

from tests.pipeline.recount import check
from tests.pipeline.simulation import DAY, HOUR, MINUTE, NOON, SECOND, Simulation, sales
from tests.support.subscriber import itemsets

ORDER_LINES = {"basket_by": "order", "time": "at", "window": "landmark"}


def sell(world, at, partition=0, items=("tea",), stamp_ms=None, **fields):
    world.send({"items": list(items), "at": at, "store": "Leeds", **fields}, partition, stamp_ms)


@pytest.mark.parametrize("untimed", [0, 99, 9999])
def test_a_record_without_a_time_moves_no_clock(untimed):
    world = Simulation(window="15m", time="at")
    for number in range(10_000):
        sell(world, None if number == untimed else NOON - DAY + number * 50)
    world.start()
    world.run()
    assert (world.latest().baskets, world.latest().complete, world.rejected) == (10_000, True, [])


def test_a_record_without_a_time_leaves_with_its_neighbours():
    world = Simulation(window="15m", time="at")
    for at in (NOON - DAY, None, NOON - DAY + 16 * MINUTE):
        sell(world, at)
    world.start()
    world.run()
    assert world.latest().baskets == 1


@pytest.mark.parametrize("flags", [{}, {"group_by": "store"}])
@pytest.mark.parametrize("restart", [False, True])
def test_a_pause_in_a_replay_ages_the_snapshots_and_loses_nothing(flags, restart):
    world = Simulation(2, window="15m", **flags)
    scope = world.settings.scopes[0]
    world.start()
    for number in range(600):
        sell(world, None, number % 2, stamp_ms=NOON - DAY + number * SECOND)
        if number == 229:
            world.run(5 * SECOND)
            assert world.latest(scope).baskets == 230
            world.run(22 * SECOND)
            if restart:
                world.start()
                world.run()
            assert world.latest(scope).baskets == 0
    world.run()
    assert (world.latest(scope).baskets, world.rejected) == (600, [])


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_pause_of_the_connector_neither_loses_nor_splits_an_order(partitions):
    world = Simulation(partitions, **ORDER_LINES)
    world.start()
    lines = [(order, sku) for order in range(90) for sku in ("tea", "jam")]
    for number, (order, sku) in enumerate(lines):
        sell(world, NOON + order * SECOND, number % partitions, [sku], order=order)
        if number < 80:
            world.run(500, step_ms=500)
        if number == 80:  # in the middle of an order
            world.run(90 * SECOND)
            assert world.latest().baskets == 41
    world.run(80 * SECOND)
    assert world.rejected == []
    assert set(itemsets(world.latest()).values()) == {world.latest().baskets} == {90}


def test_a_pause_of_all_partitions_does_not_pass_over_the_slowest():
    world = Simulation(2, **ORDER_LINES)
    world.start()
    for minute in range(4):
        sell(world, NOON - HOUR + minute * MINUTE, 0, order=minute)
        world.run(SECOND)  # one partition's records come a moment before the other's
        sell(world, NOON - 2 * HOUR + minute * MINUTE, 1, order=-1 - minute)
        world.run(5 * MINUTE, step_ms=5 * SECOND)
    assert world.rejected == []


@pytest.mark.parametrize("workers", [1, 2])
def test_an_unused_partition_holds_nothing_open_for_long(workers):
    world = Simulation(2, **ORDER_LINES, max_open_lines=300)
    world.start(*[world.tasks[number::workers] for number in range(workers)])
    for order in range(500):
        sell(world, world.now_ms, order=order)
        world.run(SECOND)
    assert world.rejected == []
    assert world.latest().baskets >= 500 - 30 - 30 - 15


@pytest.mark.parametrize("flags", [{"window": 100}, {"window": "1h"}, {"window": 100, "group_by": "store"}])
def test_a_new_window_is_incomplete_and_silent_until_it_has_loaded(flags):
    world = Simulation(changes=True, min_support=0.3, min_count=None, **flags)
    scope = world.settings.scopes[0]
    for number in range(100):
        sell(world, None, items=["tea", "jam"] if number < 50 else ["egg"])
    for reached in (40, 80):
        worker = world.start()
        worker.fetch(sales(0), 40)
        worker.stalled = {sales(0)}
        world.run()
        snapshot = world.latest(scope)
        assert (snapshot.baskets, snapshot.lag, snapshot.loading, snapshot.complete) == (
            reached,
            100 - reached,
            True,
            False,
        )
        assert (world.statuses[-1].lag, world.statuses[-1].loading) == (100 - reached, True)
    world.start()
    world.run()
    snapshot = world.latest(scope)
    assert (snapshot.baskets, snapshot.lag, snapshot.complete, world.changes) == (100, 0, True, [])


def test_a_group_that_gains_nothing_is_published_again_once_loaded():
    world = Simulation(group_by="store")
    sell(world, None)
    sell(world, None, store="York")
    worker = world.start()
    worker.fetch(sales(0), 1)
    worker.stalled = {sales(0)}
    world.run()
    assert not world.latest("group", group="Leeds").complete
    worker.stalled = set()
    world.run()
    assert world.latest("group", group="Leeds").complete


def test_an_idle_partitions_old_baskets_are_not_in_the_topics_count_window():
    world = Simulation(3, window=100)
    for number in range(100):
        sell(world, None, 0, ["sun cream"], NOON - 6 * DAY + number)
    for number in range(300):
        sell(world, None, 1, stamp_ms=NOON - 300 + number)
    for stamp_ms in (NOON - 101, NOON - 100):
        sell(world, None, 2, ["jam"], stamp_ms)
    world.start()
    world.run()
    snapshot = world.latest()
    assert itemsets(snapshot) == {frozenset(["tea"]): 100, frozenset(["jam"]): 1}
    assert (snapshot.complete, snapshot.left_out) == (True, {0: 100, 2: 1})
    assert world.latest("partition", partition=0).baskets == 100


@pytest.mark.parametrize("seed", range(15))
def test_an_itemset_outlasts_its_validity_wherever_the_next_baskets_come(seed):
    random = Random(seed)
    world = Simulation(3, window=12, min_count=None, min_support=0.15, validity=True)
    for number in range(60):
        partition = random.choices(range(3), [1, 3, 3 * (number > 30)])[0]
        sell(world, None, partition, random.sample("abc", 2), NOON - 1000 + number)
    world.start()
    world.run()
    before, busy = world.latest().itemsets, random.randrange(3)
    assert max(itemset.valid_for for itemset in before) > 0
    for arrived in range(1, 13):
        sell(world, None, busy, ["other"])
        world.run(SECOND)
        assert {frozenset(each.items) for each in before if each.valid_for >= arrived} <= itemsets(
            world.latest()
        ).keys()


def test_the_cut_waits_for_a_partition_that_is_behind_in_reading():
    world = Simulation(2, window="15m", time="at")
    first = world.start(world.tasks[:1], world.tasks[1:])
    for minute in range(30):
        for partition in (0, 1):
            sell(world, world.now_ms, partition)
        world.run(MINUTE, step_ms=5 * SECOND, workers=[first] if minute >= 10 else None)
    waiting = world.latest()
    check(world, waiting)
    assert waiting.lag == 20
    assert waiting.time_bounds.clock_ms < NOON + 10 * MINUTE
    assert waiting.offsets[1].next - waiting.offsets[1].first == 10
    world.run()
    check(world, world.latest())
    assert (world.latest().lag, world.latest().complete) == (0, True)
    assert world.latest().time_bounds.clock_ms >= NOON + 29 * MINUTE


def test_a_window_that_waits_for_a_partition_with_no_time_yet_has_bounds():
    world = Simulation(2, window="15m", time="at")
    for minutes in (40, 20, 1):
        for partition in (0, 1):
            sell(world, NOON - minutes * MINUTE, partition)
    world.start().stalled = {sales(1)}
    world.run()
    waiting = world.latest()
    check(world, waiting)
    assert (waiting.baskets > 0, waiting.complete) == (True, False)
    assert waiting.time_bounds.after_ms < NOON - MINUTE


def test_a_cut_that_cannot_wait_says_so():
    world = Simulation(2, window="15m", time="at")
    world.start()
    for partition in (0, 1):
        sell(world, NOON - 2 * HOUR, partition)
    world.run()
    slow = world.start()
    for minute in range(60):
        for partition in (0, 1):
            sell(world, NOON - HOUR + minute * MINUTE, partition)
        slow.fetch(sales(0))
        slow.commit()
    world.start().stalled = {sales(1)}
    world.run()
    check(world, world.latest())
    assert (world.latest().complete, world.latest().lag) == (False, 60)


def test_a_partition_whose_events_are_too_old_for_the_topics_window_is_named():
    world = Simulation(2, window="15m", time="at")
    world.start()
    for _ in range(30):
        sell(world, world.now_ms, 0)
        sell(world, world.now_ms - 20 * MINUTE, 1)
        world.run(SECOND)
    snapshot = world.latest()
    assert (snapshot.baskets, snapshot.complete, snapshot.missing_partitions) == (30, False, [1])
    assert (snapshot.left_out, world.rejected) == ({1: 30}, [])


def test_a_partition_that_went_idle_long_ago_does_not_stretch_a_new_window_of_groups():
    world = Simulation(3, window="15m", group_by="store")
    sell(world, None, 0, stamp_ms=NOON - 6 * DAY)
    for minute in range(20):
        sell(world, None, 1, stamp_ms=NOON - minute * MINUTE)
    world.logs[sales(1)].reverse()
    world.start()
    world.run()
    assert {snapshot.baskets for snapshot in world.snapshots if snapshot.complete} == {15}


def test_grouped_time_windows_keep_their_partitions_in_step():
    world = Simulation(2, window="10s", time="at", group_by="store", max_open_lines=600)
    for second in range(1000):
        for partition in (0, 1):
            sell(world, NOON - HOUR + second * SECOND, partition)
    ahead = world.start([task for task in world.tasks if task != sales(1)], [sales(1)])
    world.run(MINUTE, workers=[ahead])
    assert 0 < world.committed[sales(0)].offset <= 150
    world.run(8 * SECOND, step_ms=100)
    assert (world.latest("group").baskets, world.latest("group").complete, world.rejected) == (20, True, [])


def test_each_shard_gives_a_status_on_every_tick_though_no_group_changes():
    world = Simulation(2, group_by="store", every=10)
    sell(world, None)
    world.start()
    world.run(MINUTE)
    assert len(world.snapshots) == 1
    for shard in (0, 1):
        statuses = [status for status in world.statuses if status.shard == shard]
        assert [status.time_ms - NOON for status in statuses] == list(range(10_000, 60_001, 10_000))
        assert statuses[-1].published_ms >= NOON + 50_000
    assert sum(status.baskets for status in world.statuses[-2:]) == 1


def test_a_large_snapshot_is_sent_again_only_when_it_changes_and_a_small_one_always():
    world = Simulation(2, scope="partition")
    sell(world, None, 0, [f"item {number}" for number in range(10)])
    sell(world, None, 1)
    world.start()
    world.run(5 * SECOND)
    assert [sum(s.partition == p for s in world.snapshots) for p in (0, 1)] == [1, 5]
    sell(world, None, 0)
    world.run(5 * SECOND)
    assert [snapshot.baskets for snapshot in world.snapshots if snapshot.partition == 0] == [1, 2]
