"""Settings change by deploying them."""

from itertools import pairwise
from random import Random

import pytest

from maxset_consumer.rollout.resetting import with_fresh_stores
from maxset_consumer.settings.mining import parse_extent
from maxset_topics.state import TaskId
from tests.pipeline.recount import check
from tests.pipeline.simulation import MINUTE, SECOND, Simulation, proposal, sales
from tests.pipeline.test_analyses import JOINED, MODES, trade


def deploy(world, *proposals):
    """One worker for each, with the partitions dealt in turn."""
    world.proposal = proposals[-1]
    count = len(proposals)
    world.start(*(world.tasks[number::count] for number in range(count)), proposals=proposals)
    hand_out_new_partitions(world)


def hand_out_new_partitions(world):
    owned = {place for worker in world.workers for place in worker.fetched}
    world.workers[0].take_on([place for place in world.tasks if place not in owned])


def settle(world, seconds=8):
    for second in range(seconds):
        trade(world, 1, seed=second)
        hand_out_new_partitions(world)


def last(world, **fields):
    return next(
        s
        for s in reversed(world.snapshots)
        if s.scope != "partition" and all(getattr(s, k) == v for k, v in fields.items())
    )


def stores_with_state(world):
    return {task.store for key in world.stored().values if (task := TaskId.of_key(key))}


@pytest.mark.parametrize(
    "mistake", [{"window": "10s"}, {"window": "9h"}, {"items": "kinds"}, {"group_by": "store"}]
)
@pytest.mark.parametrize("leads", [True, False])
def test_a_mistaken_worker_beside_a_healthy_one_changes_nothing(mistake, leads):
    world = Simulation(2, window="1h")
    healthy = world.proposal
    world.start()
    trade(world, 30)
    before = world.catalogue
    deploy(world, *[proposal(**{"window": "1h"} | mistake), healthy][:: 1 if leads else -1])
    trade(world, 30)
    world.run()
    assert (world.catalogue, stores_with_state(world)) == (before, {0})
    assert (world.latest().baskets, world.latest().complete) == (120, True)
    for snapshot in world.snapshots:
        check(world, snapshot, healthy.worker)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("change", [{"window": "10s"}, {"items": "kinds"}, {"window": "2h"}, {"window": 7}])
def test_a_rollback_finds_all_that_the_earlier_settings_had_though_the_input_is_gone(mode, change):
    flags = {"window": "1h"} | MODES[mode]
    world, steady = Simulation(2, **flags), Simulation(2, **flags)
    earlier = world.proposal
    for each in (world, steady):
        each.start()
        trade(each, 30)
    world.expired |= {sales(0): 30, sales(1): 30}
    deploy(world, *[proposal(**flags | change)] * 2)
    settle(world, 15)
    assert (last(world).build or 0) == (change != {"window": "10s"})
    deploy(world, earlier, earlier)
    settle(world)
    settle(steady, 15)
    settle(steady)
    for each in (world, steady):
        each.request("now")
        each.run(SECOND)
    assert [(s.itemsets, s.complete) for s in world.replies("now")] == [
        (s.itemsets, True) for s in steady.replies("now")
    ]
    assert world.catalogue.serving[""].store == 0


def test_what_earlier_settings_needed_goes_after_the_time_to_roll_back():
    analyses = {"narrowed": {"window": "1h"}, "dropped": {"items": "kinds"}}
    world = Simulation(analyses=analyses)
    world.start()
    trade(world, 60)
    deploy(world, proposal({"narrowed": {"window": "10s"}}, keep_previous="1m"))
    trade(world, 55)
    assert {store.extent for store in world.catalogue.stores.values()} == {(None, 3_600_000), (100_000, None)}
    trade(world, 10)
    [(number, store)] = world.catalogue.stores.items()
    assert (store.extent, len(world.workers[0].pipeline.shards[0].retained.window)) == ((None, 10_000), 10)
    litter = {TaskId.of_key(key).store for key in world.stored().values if world.catalogue.is_litter(key)}
    assert (litter, bool(world.catalogue.littered)) == ({1 - number}, True)
    assert world.latest(analysis="narrowed").baskets == 10


def test_the_old_meaning_is_published_until_the_new_has_caught_up():
    world = Simulation(window="landmark")
    world.start()
    trade(world, 50)
    deploy(world, proposal(window="landmark", items="kinds"))
    [worker], builds = world.workers, []
    for _ in range(14):
        world.now_ms += SECOND
        worker.commit()
        worker.catch_up(most=5)
        worker.commit()
        worker.tick()
        while worker.mine():
            pass
        worker.commit()
        builds.append(world.latest().build or 0)
        assert (world.latest().baskets, world.latest().complete) == (50, True)
    assert builds == [0] * 10 + [1] * 4


@pytest.mark.parametrize("mode", MODES)
def test_a_rebuild_says_what_the_input_no_longer_has_until_that_has_left_its_window(mode):
    world = Simulation(2, window="40s", **MODES[mode])
    world.start()
    trade(world, 30)
    world.expired[sales(1)] = 20
    windows = {"long": {"window": "40s"}, "short": {"window": "5s"}}
    deploy(world, proposal(windows, items="kinds", **MODES[mode]))
    settle(world)
    gaps = [(gap.partition, gap.first, gap.next) for gap in last(world, analysis="long").gaps]
    assert (gaps, last(world, analysis="long").complete, last(world, analysis="short").complete) == (
        [(1, 0, 20)],
        False,
        True,
    )
    trade(world, 30)
    assert last(world, analysis="long").complete


@pytest.mark.parametrize(("narrow", "wide", "held"), [("30s", "1h", 38), (30, 100, 38)])
def test_a_widened_window_starts_with_what_the_narrower_one_held(narrow, wide, held):
    world = Simulation(analyses={"same": {"window": narrow}, "widened": {"window": narrow}})
    world.start()
    trade(world, 60)
    world.expired[sales(0)] = 55
    deploy(world, proposal({"same": {"window": narrow}, "widened": {"window": wide}}))
    settle(world)
    widened = world.latest(analysis="widened")
    assert (widened.baskets >= held, widened.complete) == (True, False)
    assert [(gap.first, gap.next) for gap in widened.gaps] == [(0, widened.offsets[0].first)]
    assert all(s.complete and s.baskets == 30 for s in world.snapshots[-24:] if s.analysis == "same")


def test_an_untouched_analysis_keeps_its_own_store_while_the_wider_one_lacks_some_of_its_window():
    flags = {"group_by": "store", "window": "30s"}
    world = Simulation(analyses={"same": {}, "widened": {}}, **flags)
    world.start()
    trade(world, 40)
    world.expired[sales(0)] = 35
    deploy(world, proposal({"same": {}, "widened": {"window": "1h"}}, **flags))
    settle(world)
    assert {name: each.store for name, each in world.catalogue.serving.items()} == {"same": 0, "widened": 1}
    trade(world, 25)
    assert {name: each.store for name, each in world.catalogue.serving.items()} == {"same": 1, "widened": 1}
    assert all(snapshot.complete for snapshot in world.snapshots if snapshot.analysis == "same")


def test_the_change_feed_of_an_analysis_that_moves_to_a_wider_store_is_that_of_one_that_stays():
    flags = {"window": 8, "changes": True, "change_margin": 0, "min_count": 3}
    moved, stayed = (Simulation(2, analyses={"same": {}}, **flags) for _ in range(2))
    for world, analyses in ((moved, {"same": {}, "wide": {"window": 20}}), (stayed, {"same": {}})):
        world.start()
        trade(world, 12)
        for seed in range(8):  # every worker is lost at each step
            deploy(world, *[proposal(analyses, **flags)] * 2)
            trade(world, 3 if seed % 2 else 1, seed=seed)

    def feed(world):
        return [(c.time_ms, c.change, c.items) for c in world.changes if c.analysis == "same"]

    assert moved.catalogue.serving["same"].store == 1
    assert feed(moved) == feed(stayed) != []


def test_a_group_that_the_new_meaning_lacks_gets_an_empty_snapshot():
    world = Simulation(group_by="store")
    world.start()
    trade(world, 10)
    deploy(world, proposal(group_by="store", where="store=X"))
    settle(world)
    assert [world.latest("group", group=group).baskets > 0 for group in "XY"] == [True, False]


def test_the_input_may_move_to_another_topic_even_once_the_first_is_deleted():
    world = Simulation()
    world.start()
    trade(world, 5)
    world.inputs = {"web": 2}
    deploy(world, proposal(topic="web"))
    trade(world, 6, ["web"])
    assert (world.latest().topic, world.latest().baskets, [*world.latest().offsets]) == ("web", 12, [0, 1])


def test_a_reset_of_one_analysis_leaves_the_stores_of_others():
    world = Simulation(analyses={"a": {"window": 5}, "b": {"window": 9}, "c": {"items": "kinds"}})
    stores = {name: each.store for name, each in world.catalogue.serving.items()}

    def renewed(*names):
        serving = with_fresh_stores(world.catalogue, names).serving
        return "".join(name for name in stores if serving[name].store != stores[name])

    assert [renewed("a"), renewed("c"), renewed("a", "b")] == ["", "c", "ab"]


VERSIONS = [
    {"same": {"window": "30s"}, "other": {"window": "10s"}},
    {"same": {"window": "30s"}, "other": {"window": "50s"}, "added": {"window": 6, "group_by": "store"}},
    {"same": {"window": "30s"}, "other": {"window": "10s", "items": "kinds", "group_by": "store"}},
    {"same": {"window": "30s"}, "other": {"window": 5} | JOINED, "added": {"window": 9, "group_by": "store"}},
]


@pytest.mark.parametrize("seed", range(8))
def test_through_random_deploys_and_crashes_all_that_is_complete_equals_a_recount(seed):
    random, world = Random(seed), Simulation(3, analyses=VERSIONS[0], changes=True)
    proposals = [proposal(version, changes=True) for version in VERSIONS]
    running, meanings = [proposals[0]] * 2, {}

    def restart():
        places = random.sample(world.tasks, len(world.tasks))
        world.start(places[::2], places[1::2], proposals=running)

    def replace_one():
        running[random.randrange(2)] = random.choice([*running * 2, *proposals])
        restart()

    def fetch():
        worker = random.choice(world.workers)
        worker.fetch(random.choice(list(worker.fetched)), random.randint(1, 8))

    def send():
        order = world.now_ms // 2000
        record = {"items": random.sample("abcd", 2), "kinds": random.sample("xyz", 2), "order": order}
        world.send(record | {"store": "XY"[order % 2]}, random.randrange(3))

    actions = {
        send: 6,
        fetch: 8,
        restart: 0.2,
        replace_one: 0.8,
        lambda: world.request(str(len(world.requests)), analysis="same", scope="partition"): 0.5,
        lambda: random.choice(world.workers).catch_up(random.randint(1, 30)): 4,
        lambda: random.choice(world.workers).tick(): 4,
        lambda: random.choice(world.workers).mine(random.randint(1, 3)): 6,
        lambda: random.choice(world.workers).commit(): 4,
        lambda: world.run(2 * SECOND): 1,
    }

    def act(action):
        action()
        hand_out_new_partitions(world)
        meanings.update({number: store.meaning for number, store in world.catalogue.stores.items()})

    restart()
    for action in random.choices(list(actions), list(actions.values()), k=500):
        world.now_ms += random.randrange(200)
        act(action)
    running[:] = [final := random.choice(proposals)] * 2
    act(restart)
    for _ in range(8):
        act(lambda: trade(world, 1))

    catalogue = world.catalogue
    assert [each.settings for each in catalogue.serving.values()] == [
        each.as_text() for each in final.analyses
    ]
    assert len(catalogue.stores) > 1
    assert not world.failures
    assert all({s.partition for s in world.replies(str(n))} == {0, 1, 2} for n in range(len(world.requests)))
    every = [settings for each in proposals for settings in each.analyses]
    judged = {
        str([s.build, s.window, s.offsets, s.group, s.time_bounds, s.closed_before_ms]): s
        for s in world.snapshots
    }
    for snapshot in (snapshot for snapshot in judged.values() if snapshot.complete):
        wanted = (meanings[snapshot.build], parse_extent(snapshot.window))
        check(world, snapshot, next(each for each in every if (each.meaning, each.window) == wanted))
    times = [s.time_ms for s in world.snapshots if (s.analysis, s.scope) == ("same", "topic")]
    assert max(later - earlier for earlier, later in pairwise(times)) < MINUTE / 3


def assert_taken_over_with_no_step_back(shown):
    assert shown[-1].build == 1
    for earlier, later in pairwise(shown):
        assert all(later.offsets[p].next >= span.next for p, span in earlier.offsets.items())


@pytest.mark.parametrize("mode", MODES)
def test_a_slow_rebuild_takes_over_with_no_step_back_and_no_long_silence(mode):
    flags = {"window": "1h"} | MODES[mode]
    world = Simulation(2, **flags)
    world.start()
    trade(world, 60)
    deploy(world, proposal(**flags | {"items": "kinds"}))
    [worker] = world.workers
    catch_up, turns = worker.catch_up, []
    # At twice the pace of the input, it reaches the end that it first saw long before the present one.
    worker.catch_up = lambda: turns and turns.pop() and catch_up(most=2)
    for second in range(90):
        turns[:] = [True]
        trade(world, 1, seed=second)
        hand_out_new_partitions(world)

    shown = [
        each for each in world.snapshots if (each.scope, each.group) == (last(world).scope, last(world).group)
    ]
    assert_taken_over_with_no_step_back(shown)
    for earlier, later in pairwise(shown):
        assert later.time_ms - earlier.time_ms <= 10 * SECOND


def about_to_take_over(world, *workers):
    """Returns once the new store has been reported ready everywhere."""
    while not all(
        1 in worker.workload.pipelines and all(map(worker.workload._readiness, worker.fetched))
        for worker in workers
    ):
        trade(world, 1)


def starve(worker):
    """Its new store gets no input. Returns a call that ends this."""
    new = worker.workload.pipelines[1]
    new.ingest, worker.catch_up = lambda _: None, lambda: False
    return lambda: (delattr(new, "ingest"), delattr(worker, "catch_up"))


@pytest.mark.parametrize("crashes", [False, True])
def test_a_store_that_falls_behind_as_it_takes_over_waits_for_what_was_published(crashes):
    world = Simulation(2, window="1h")
    world.start()
    trade(world, 10)
    deploy(world, proposal(window="1h", items="kinds"))
    [worker] = world.workers
    about_to_take_over(world, worker)
    feed = starve(worker)
    trade(world, 5)
    assert [each.store for each in world.catalogue.serving.values()] == [1]
    if crashes:
        feed = starve(world.start())
        trade(world, 5)
    assert not any(each.build for each in world.snapshots)

    feed()
    trade(world, 2)
    assert (last(world).build, last(world).lag) == (1, 0)


def test_the_topics_window_waits_at_a_takeover_for_another_workers_partitions():
    world = Simulation(2, window="1h")
    world.start()
    trade(world, 10)
    deploy(world, *[proposal(window="1h", items="kinds")] * 2)
    leader, other = world.workers
    about_to_take_over(world, leader, other)
    feed, leader.workload.steer = starve(other), lambda: None
    trade(world, 3)
    del leader.workload.steer
    trade(world, 5)
    feed()
    trade(world, 3)

    assert_taken_over_with_no_step_back([each for each in world.snapshots if each.scope == "topic"])
