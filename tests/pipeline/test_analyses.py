"""Several analyses and inputs in one deployment, and requests over less than is stored."""

from random import Random

import msgspec
import pytest

from maxset_consumer.rollout.adopting import first_catalogue
from maxset_topics.messages import key_of
from maxset_topics.records.opened import Opened
from tests.pipeline.recount import check
from tests.pipeline.simulation import MINUTE, SECOND, Simulation, sales

JOINED = {"basket_by": "order", "basket_gap": 2, "basket_grace": 1}
MODES = {
    "plain": {},
    "groups": {"group_by": "store"},
    "lines": JOINED,
    "both": JOINED | {"group_by": "store"},
}


def trade(world, seconds, topics=("sales",), seed=0):
    random = Random(seed)
    for _ in range(seconds):
        for topic in topics:
            for partition in range(world.inputs[topic]):
                order = world.now_ms // 2000 + random.randrange(2)
                record = {"items": random.sample("abcd", 2), "kinds": random.sample("xyz", 2), "order": order}
                world.send(record | {"store": "XY"[order % 2]}, partition, topic=topic)
        world.run(SECOND)


def check_all(world):
    by_name = {settings.analysis_name: settings for settings in world.proposal.analyses}
    for snapshot in world.snapshots:
        check(world, snapshot, by_name[snapshot.analysis or ""])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("windows", [("5s", "12s", "1m"), (3, 8, "landmark")])
def test_windows_over_the_same_items_share_one_store_and_each_is_what_it_would_be_alone(mode, windows):
    flags = MODES[mode] | {"validity": True}
    shared = Simulation(2, analyses={f"w{window}": {"window": window} for window in windows}, **flags)
    alone = [Simulation(2, window=window, **flags) for window in windows]
    for world in (shared, *alone):
        world.start()
        trade(world, 20)
        world.run(20 * SECOND)

    def said(snapshots):
        return {
            (s.time_ms, s.scope, s.partition, s.group): (s.offsets, s.itemsets, s.left_out) for s in snapshots
        }

    assert len(shared.catalogue.stores) == 1
    check_all(shared)
    for window, own in zip(windows, alone, strict=True):
        published = said(s for s in shared.snapshots if s.analysis == f"w{window}")
        # A change in the wider window may publish a group that has nothing new in the narrower one.
        assert published.items() >= said(own.snapshots).items()
        assert published.keys() == said(own.snapshots).keys() or "group_by" in flags


def test_records_are_decoded_once_for_all_stores(monkeypatch):
    opened, open_records = [], Opened.__init__
    monkeypatch.setattr(Opened, "__init__", lambda *given: opened.append(open_records(*given)))
    world = Simulation(analyses={"items": {}, "kinds": {"items": "kinds"}, "stores": {"group_by": "store"}})
    world.start()
    trade(world, 5)
    assert (len(world.catalogue.stores), len(opened)) == (3, 5)
    check_all(world)


def test_only_a_named_analysis_adds_fields_and_a_prefix_to_its_messages():
    fields = {}
    for name in ("", "hour"):
        world = Simulation(analyses={name: {}} if name else None, changes=True, min_count=5)
        world.start()
        world.send(b"{")
        trade(world, 30)
        messages = (world.snapshots[-1], world.changes[-1], world.statuses[-1], world.rejected[-1])
        fields[name] = [msgspec.to_builtins(message) for message in messages]
    added = [
        {key: named[key] for key in named.keys() - bare} for bare, named in zip(*fields.values(), strict=True)
    ]
    assert added == [
        {"analysis": "hour", "build": 0, "window": "100000"},
        {"analysis": "hour"},
        {"analysis": "hour"},
        {"analyses": ("hour",), "build": 0},
    ]
    assert {*map(key_of, world.snapshots)} == {"analysis/hour/topic", "analysis/hour/partition/0"}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("window", [6, "8s"])
def test_several_inputs_are_one_stream_and_each_has_its_own_paths(mode, window):
    world = Simulation(2, topic="sales,web", input={"web": {"items": "kinds"}}, window=window, **MODES[mode])
    world.inputs["web"] = 1
    world.start(world.tasks[::2], world.tasks[1::2])
    trade(world, 15, world.inputs)
    check_all(world)
    last = world.latest(world.settings.scopes[0])
    assert (last.complete, last.topic, [*last.offsets]) == (True, None, ["sales/0", "sales/1", "web/0"])
    assert {item in "xyz" for itemset in last.itemsets for item in itemset.items} == {True, False}


def test_a_pattern_gains_topics_and_partitions_and_outlives_a_deleted_topic():
    world = Simulation(topic="s*", window="1m", keep_previous="1m")
    worker = world.start()
    trade(world, 3)
    world.inputs |= {"sales": 2, "shop": 1, "other": 1}
    world.run(10 * SECOND)
    assert world.latest().missing_partitions == ["sales/1", "shop/0"]
    worker.take_on([place for place in world.tasks if place not in worker.fetched])
    trade(world, 3, world.inputs)
    assert (world.latest().baskets, world.latest().complete, world.latest().build) == (
        12,
        True,
        msgspec.UNSET,
    )
    del world.inputs["sales"]
    world.start()
    trade(world, 3, ["shop"])
    assert (world.latest().baskets, world.latest().complete) == (15, True)
    check_all(world)
    trade(world, 130, ["shop"])
    assert ([*world.latest().offsets], world.latest().baskets) == (["shop/0"], 60)
    assert world.catalogue.is_litter(b"input/0/checkpoint")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("stored", "asked"), [("1m", "6s"), ("1m", 3), (30, 3), ("landmark", 3)])
def test_a_request_may_ask_for_a_shorter_window_and_leave_items_out(mode, stored, asked):
    world = Simulation(2, window=stored, **MODES[mode])
    world.start()
    trade(world, 20)
    for scope in world.settings.scopes:
        world.request(scope, scope=scope, window=asked, exclude=["a"], kind="closed")
    world.run(SECOND)
    replies = [reply for scope in world.settings.scopes for reply in world.replies(scope) if reply.baskets]
    assert (world.failures, all(reply.complete for reply in replies)) == ([], True)
    assert 0 < replies[0].baskets < world.latest(replies[0].scope, group=replies[0].group).baskets
    check_all(world)


@pytest.mark.parametrize(
    ("request_fields", "cause"),
    [
        ({}, "name an analysis: this deployment has last, hour"),
        ({"analysis": "week"}, "no analysis week is being published: this deployment has last, hour"),
        ({"analysis": "hour", "window": "2h"}, "window 2 h is longer than the stored one, 1 h"),
        ({"analysis": "last", "window": 11}, "window 11 is longer than the stored one, 10"),
        ({"analysis": "last", "window": "1m"}, "needs event times"),
        ({"analysis": "hour", "window": "soon"}, "window: expected a number of baskets"),
        ({"analysis": "hour", "window": 5, "validity": True}, "validity has no meaning"),
        ({"analysis": "hour", "partition": "web/0"}, "topic sales has no partition web/0"),
    ],
)
def test_a_request_that_cannot_be_answered_gets_one_error(request_fields, cause):
    world = Simulation(2, analyses={"last": {"window": 10}, "hour": {"window": "1h"}})
    world.start([sales(0)], [sales(1)])
    world.request("wrong", **request_fields)
    world.run()
    [failure] = world.failures
    assert cause in failure.error


@pytest.mark.parametrize("partitions", [2, 4, 6, 12, 30])
def test_topic_windows_are_spread_whether_partitions_are_dealt_in_turn_or_in_runs(partitions):
    world = Simulation(partitions, analyses={"items": {}, "kinds": {"items": "kinds"}})
    half = partitions // 2
    for shares in ((world.tasks[::2], world.tasks[1::2]), (world.tasks[:half], world.tasks[half:])):
        world.start(*shares)
        kept = [
            [bool(each.topic_window) for each in worker.workload.pipelines.values()]
            for worker in world.workers
        ]
        assert kept == [[True, False], [False, True]]
    assert first_catalogue(world.proposal, world.topics, None, 0).serving["items"].home == 0


def test_a_store_that_waits_for_a_slow_partition_holds_up_no_other():
    paced = {"group_by": "store", "window": "1h", "max_open_lines": 60}
    world = Simulation(2, analyses={"paced": paced, "free": {"items": "kinds"}})
    for second in range(100):
        for partition in (0, 1):
            world.send(
                {"items": ["a"], "kinds": ["x"], "store": "X"},
                partition,
                world.now_ms - 2 * MINUTE + second * SECOND,
            )
    worker = world.start()
    worker.stalled = {sales(1)}
    world.run()
    assert world.latest("partition", analysis="free", partition=0).baskets == 100
    assert world.committed[sales(0)].stores[world.catalogue.serving["paced"].store].offset < 30
    worker.stalled = set()
    world.run(30 * SECOND)
    assert (world.latest("group", analysis="paced").baskets, world.rejected) == (200, [])
