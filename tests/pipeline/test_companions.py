"""The companions topic, and companions on request, in the worker's pipeline."""

import json
from collections import Counter
from random import Random

import pytest

from maxset_consumer.pipeline import companion_topic
from maxset_consumer.settings import SettingsError
from tests.pipeline.simulation import MINUTE, SECOND, Simulation, proposal, sales
from tests.support.companions import by_count, lists_of

BEST = {
    "companions": 3,
    "rank_by": "count",
    "kind": None,
    "min_count": None,
    "items": "items",
    "idle_after": 3,
}
SHOPS = {"Leeds": "Leeds", "a/b": "a%2Fb", "a%2Fb": "a%252Fb"}


def shop(world, random, baskets, first_item=0):
    for _ in range(baskets):
        items = {f"i/{first_item + int(random.expovariate(0.2))}" for _ in range(random.randint(1, 4))}
        record = {"items": sorted(items), "shop": random.choice([*SHOPS]), "id": random.randrange(10**9)}
        world.send(record, random.randrange(world.partitions), world.now_ms + 1)


def records(world, partitions=None):
    logs = (world.logs[sales(number)] for number in partitions or range(world.partitions))
    return [json.loads(r.value) for log in logs for r in log if r.stamp_ms > world.now_ms - MINUTE]


def recount(world, prefix="", shop=None, partitions=None):
    baskets = [each["items"] for each in records(world, partitions) if shop in (None, each["shop"])]
    return {prefix + item: best for item, best in by_count(baskets, 3).items()}


def truth(world, scope, prefix=""):
    if scope == "topic":
        return recount(world, prefix)
    if scope == "partition":
        windows = [recount(world, f"{prefix}{n}/", partitions=[n]) for n in range(world.partitions)]
    else:
        windows = [recount(world, f"{prefix}{escaped}/", shop) for shop, escaped in SHOPS.items()]
    return {key: best for window in windows for key, best in window.items()}


@pytest.mark.parametrize("flags", [{}, {"scope": "partition"}, {"group_by": "shop"}, {"upsert_by": "id"}])
def test_the_topic_converges_through_crashes_and_loses_what_has_left(flags, monkeypatch):
    monkeypatch.setattr(companion_topic, "_BYTES_A_COMMIT", 4000)  # so that a crash finds lists unsent
    world, random = Simulation(2, window="1m", **BEST | flags), Random(str(flags))
    world.start()
    for era in range(3):
        for _ in range(4):
            shop(world, random, 30, first_item=15 * era)
            world.run(random.randint(1, 2) * SECOND)
            if random.random() < 0.5:
                world.start(world.tasks[::2], world.tasks[1::2])
        world.run(20 * SECOND, step_ms=2 * SECOND)
        assert lists_of(world.companions) == truth(world, world.settings.scopes[0]) != {}
        world.run(45 * SECOND * era, step_ms=15 * SECOND)
    world.start()
    world.run(20 * SECOND, step_ms=2 * SECOND)
    assert world.companions == {}


def test_a_quiet_window_sends_nothing_more_and_its_snapshot_has_no_lists():
    world = Simulation(2, **BEST)
    shop(world, Random(1), 100)
    world.start()
    world.run(10 * SECOND)
    assert world.companions_sent == len(world.companions) > 10
    assert {(each.scope, len(each.itemsets), bool(each.companions)) for each in world.snapshots} == {
        ("topic", 0, False)
    }


def test_a_small_move_waits_until_the_stream_is_quiet():
    world = Simulation(**BEST)
    for _ in range(100):
        world.send({"items": ["a", "b"]})
    world.start()
    world.run()
    counts = []
    for _ in range(8):
        world.send({"items": ["a", "b"]})
        world.run(SECOND)
        counts.append(world.companions["a"].count)
    world.run(5 * SECOND)
    assert (counts, world.companions["a"].count) == ([100] * 8, 108)


def test_a_steady_stream_sends_under_one_key_in_twenty_a_round():
    world, random = Simulation(window=20_000, **BEST | {"rank_by": None, "companions": 10}), Random(5)
    bundles = [random.sample(range(500), 5) for _ in range(400)]

    def go_on(baskets):
        for bundle in random.choices(bundles, [1 / (20 + rank) for rank in range(400)], k=baskets):
            world.send({"items": [*random.sample(bundle, 3), random.randrange(500)]})
        before = world.companions_sent
        world.run(SECOND)
        return (world.companions_sent - before) / len(world.companions)

    world.start()
    assert go_on(20_000) == 1
    shares = [go_on(20) for _ in range(150)]  # a thousandth of the window, as in the benchmark
    assert 0 < sum(shares[75:]) / 75 < 0.05


def test_new_settings_leave_no_key_of_the_old_ones():
    world = Simulation(2, **BEST)
    shop(world, Random(2), 60)
    steps = [
        ({"all": {}, "shops": {"group_by": "shop"}}, lambda: truth(world, "topic", "all/")),
        ({"all": {"group_by": "shop"}, "shops": {"group_by": "shop"}}, lambda: truth(world, "group", "all/")),
        ({"shops": {"group_by": "shop"}}, dict),
    ]
    world.start()
    world.run()
    assert lists_of(world.companions) == truth(world, "topic")
    for analyses, others in steps:
        world.proposal = proposal(analyses, **BEST)
        for _ in range(2):  # the second time with the re-keyed topic
            world.start()
            world.run(5 * SECOND)
        assert lists_of(world.companions) == others() | truth(world, "group", "shops/")
    assert {(each.analysis, each.group) for each in world.companions.values()} == {
        ("shops", s) for s in SHOPS
    }


def test_a_list_too_large_for_a_message_is_left_out_and_the_snapshot_says_so():
    world = Simulation(**BEST | {"companions": 1000})
    for first in range(0, 1000, 10):
        world.send({"items": ["hub", *(f"{n:0900}" for n in range(first, first + 10))]})
    world.start()
    world.run(10 * SECOND)
    assert ("hub" in world.companions, len(world.companions)) == (False, 1000)
    assert world.snapshots[0].limit == "max_message_bytes"


def ask(world, **fields):
    world.request(request_id := f"r{len(world.requests)}", **fields)
    world.run()
    return world.replies(request_id)[0] if world.replies(request_id) else world.failures[-1].error


def test_a_request_takes_no_threshold_from_a_worker_that_mines_itemsets():
    world = Simulation(2, items="items", min_count=20, rules=True, max_message_bytes=2000)
    shop(world, Random(3), 200)
    world.start()
    reply = ask(world, companions=3, rank_by="count")
    assert lists_of({each.item: each for each in reply.companions}) == recount(world)
    assert (reply.itemsets, reply.rules, reply.complete, world.companions) == ([], [], True, {})
    assert len(reply.to_pandas("companions")) == sum(len(best) for *_, best in recount(world).values())
    assert [each.item for each in ask(world, companions=1, containing=["i/2", "none"]).companions] == ["i/2"]
    assert ask(world, rank_by="lift") == "rank_by needs companions or a cart"
    assert ask(world, companions=0) == "companions must be a whole number of 1 or more, not 0"


def test_a_worker_with_companions_answers_for_carts_and_itemsets_too():
    world = Simulation(2, **BEST)
    shop(world, Random(4), 400)
    world.start()
    reply = ask(world, cart=["i/0", "none"])
    best = [(each.item, each.count) for each in reply.suggestions]
    assert (best, reply.unknown_items) == (recount(world)["i/0"][2], ("none",))
    assert len(ask(world).companions) == len(recount(world))
    reply = ask(world, kind="frequent", max_size=1)
    counts = Counter(item for each in records(world) for item in each["items"])
    assert {each.items[0]: each.count for each in reply.itemsets} == {
        i: n for i, n in counts.items() if n >= 4
    }
    assert not reply.companions


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"changes": True}, "--changes follows itemsets"),
        ({"companions_format": "avro"}, "needs --registry-url"),
    ],
)
def test_settings_that_cannot_work_are_refused(flags, cause):
    with pytest.raises(SettingsError, match=cause):
        proposal(**BEST | flags)
