"""Weights, baselines, explanations and incidents in the worker's pipeline."""

import json
from random import Random

import pytest
from prometheus_client import REGISTRY

from maxset_consumer.pipeline.series import MAX_SERIES
from maxset_consumer.settings import SettingsError
from tests.pipeline.simulation import MINUTE, SECOND, Simulation, proposal, sales
from tests.support.brute import brute
from tests.support.subscriber import itemsets

LOGS = {
    "fields": "zone,app",
    "explain": "status>=500",
    "weight": "n",
    "window": "20s",
    "baseline": "60s",
    "every": 10,
}
CAUSE = ("app=web", "zone=c")


def serve(world, seconds, broken=None, random=None):
    """Each second, a total for every combination and status."""
    random = random or Random(world.now_ms)
    for _ in range(seconds // 10):
        for second in range(10):
            for place, (zone, app) in enumerate((zone, app) for zone in "abc" for app in ("web", "ios")):
                failed = random.binomialvariate(200, 0.4 if (zone, app) == broken else 0.02)
                for status, count in ((503, failed), (200, 200 - failed)):
                    record = {
                        "zone": zone,
                        "app": app,
                        "status": status,
                        "n": count,
                        "team": "x",
                        "id": f"{world.now_ms}/{second}/{place}/{status}",
                    }
                    world.send(record, place % world.partitions, world.now_ms + (second + 1) * SECOND)
        world.run(10 * SECOND, step_ms=10 * SECOND)


def records(world, snapshot, after_ms, until_ms):
    named = (r for p, span in snapshot.offsets.items() for r in world.logs[sales(p)][span.first : span.next])
    return [json.loads(record.value) for record in named if after_ms < record.stamp_ms <= until_ms]


def weight(rows, items=(), failed=False):
    holding = (row for row in rows if {*items} <= {f"zone={row['zone']}", f"app={row['app']}"})
    return sum(row["n"] for row in holding if row["status"] >= 500 or not failed)


@pytest.mark.parametrize("flags", [{}, {"group_by": "team"}, {"upsert_by": "id"}])
def test_an_incident_is_told_once_through_crashes_and_does_not_become_its_own_baseline(flags):
    world = Simulation(2, series=True, count="zone=c", max_message_bytes=2000, **LOGS | flags)
    scope = world.settings.scopes[0]
    for seconds, broken in ((100, None), (200, ("c", "web")), (100, ("a", "ios")), (100, None)):
        for _ in range(seconds // 20):
            world.start(world.tasks[1:], world.tasks[:1])
            serve(world, 20, broken)
        if broken == ("c", "web"):
            during = world.latest(scope)
            labels = {"analysis": "", "partition": "", "group": during.group or "", "items": ", ".join(CAUSE)}
            assert REGISTRY.get_sample_value("maxset_incident", labels) == 1

    told = [(each.change, each.causes) for each in world.changes]
    other = (("app=ios", "zone=a"),)
    assert told == [("opened", (CAUSE,)), ("changed", other), ("ended", other)]
    assert len({each.opened_ms for each in world.changes}) == 1
    assert [each.items for each in during.explanations if each.primary] == [CAUSE]
    assert (during.incident.causes, bool(world.latest(scope).incident)) == ((CAUSE,), False)

    for snapshot in (each for each in world.snapshots if each.baskets):
        now = records(world, snapshot, snapshot.time_bounds.after_ms, world.now_ms)
        old = records(world, snapshot, snapshot.baseline.after_ms, snapshot.baseline.until_ms)
        assert snapshot.time_bounds.clock_ms - snapshot.time_bounds.after_ms == 20 * SECOND
        assert (snapshot.baskets, snapshot.baseline.baskets) == (weight(now), weight(old))
        for each in (*snapshot.itemsets, *snapshot.counts):
            assert (each.count, each.baseline_count) == (weight(now, each.items), weight(old, each.items))
        for each in snapshot.explanations:
            counts = [weight(rows, each.items, failed) for rows in (now, old) for failed in (True, False)]
            assert [each.matching, each.baskets, each.baseline_matching, each.baseline_baskets] == counts
            examples = [json.loads(world.logs[sales(e.partition)][e.offset].value) for e in each.examples]
            assert examples and weight(examples, each.items, failed=True) == weight(examples)


def test_a_request_explains_the_analysiss_condition_or_one_on_its_fields():
    world = Simulation(**LOGS | {"fields": "zone,app,team", "window": "40s"})
    world.start()
    serve(world, 100)
    serve(world, 20, ("c", "web"))
    asked = {
        "own": {"window": "20s"},
        "without a baseline": {"baseline": 0},
        "a field": {"explain": "zone=c", "baseline": 0},
        "no such field": {"explain": "latency>5"},
        "too far back": {"baseline": "5m"},
        "no condition": {"explain": "status"},
    }
    for name, fields in asked.items():
        world.request(name, **fields)
    world.run(SECOND)
    for name in ("own", "without a baseline"):
        assert [each.items for each in world.replies(name)[0].explanations if each.primary] == [CAUSE]
    [reply] = world.replies("a field")
    assert 3 * reply.explained.matching == reply.baskets
    errors = {failure.request_id: failure.error for failure in world.failures}
    assert "no basket has the field latency" in errors.pop("no such field")
    assert "with its baseline, is longer than the stored one" in errors.pop("too far back")
    assert (errors.pop("no condition").startswith("explain takes PATH"), errors) == (True, {})


def test_trending_finds_what_grew_and_nothing_in_a_stream_that_is_younger_than_its_baseline():
    world, random = Simulation(trending=True, window="30s", baseline="5m", every=10), Random(3)
    world.start()
    for step in range(16):
        for second in range(10):
            for _ in range(20):
                world.send(random.sample("abcdef", 2), stamp_ms=world.now_ms + (second + 1) * SECOND)
            for _ in range(10 * (step > 12)):
                world.send(["cocoa"], stamp_ms=world.now_ms + (second + 1) * SECOND)
        world.run(10 * SECOND, step_ms=10 * SECOND)
    assert [(each.change, each.causes) for each in world.changes] == [("opened", (("cocoa",),))]


@pytest.mark.parametrize("flags", [{}, {"group_by": "team"}])
def test_a_damped_window_fades_with_time_and_needs_no_other_end(flags):
    world = Simulation(half_life="1m", **flags)
    world.start()
    for items, team in (("ab", "x"), ("a", "x"), ("z", "y")):
        world.send({"items": list(items), "team": team})
        world.run(MINUTE if team == "x" else 2 * SECOND, step_ms=2 * SECOND)
    last = world.latest(world.settings.scopes[0], group="x" if flags else None)
    world.request("counts", count=[["a"], ["b"]], group=last.group)
    world.run(SECOND)
    assert [each.count for each in world.replies("counts")[0].counts] == [0.75, 0.25]
    assert last.baskets == (0.75 if flags else 1.75)
    assert world.settings.reach.duration_ms == 20 * MINUTE


def test_weights_are_those_of_copies_and_a_bad_one_is_rejected():
    world = Simulation(2, weight="n", window=10)
    world.start()
    for partition, weighed in enumerate([3, "2", None, 0, 2.0, 1.5, -1, "many", 10**10, [1]]):
        world.send({"items": ["a", f"p{partition % 2}"], "n": weighed}, partition % 2)
    world.run()
    world.start()
    world.run()
    assert itemsets(world.latest()) == brute([["a", "p0"]] * 6 + [["a", "p1"]] * 2, "frequent", 1)
    assert [each.reason for each in world.rejected] == ["bad_weight"] * 5


def test_a_joined_basket_matches_if_any_of_its_lines_does():
    world = Simulation(items="step", basket_by="trace", explain="failed=true", window="landmark")
    world.start()
    for trace in range(4):
        for step in "ab":
            world.send({"trace": trace, "step": step, "failed": (trace, step) in ((0, "b"), (1, "a"))})
    world.run(2 * MINUTE, step_ms=20 * SECOND)
    assert (world.latest().explained.matching, world.latest().baskets) == (2, 4)


def test_series_are_bounded_and_go_with_their_analysis():
    def exported():
        return [
            s
            for m in REGISTRY.collect()
            if m.name == "maxset_named_count"
            for s in m.samples
            if s.labels["analysis"] == "many"
        ]

    world = Simulation(analyses={"many": {}}, group_by="shop", count="tea", series=True)
    worker = world.start()
    for shop in range(2 * MAX_SERIES):
        world.send({"items": ["tea"], "shop": f"{shop}\n" + "x" * 500})
    world.run()
    assert [(sample.value, len(sample.labels["group"])) for sample in exported()] == [(1, 200)] * MAX_SERIES
    worker.workload.release(world.tasks)
    assert exported() == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"baseline": "5m"}, "a baseline needs a time window"),
        ({"half_life": "5m", "window": 100}, "a half-life needs a time window"),
        ({"trending": True, "window": "1m"}, "trending needs a baseline"),
        ({"baseline_offset": "7d", "window": "1m"}, "baseline_offset needs a baseline"),
        ({"explain": "status"}, "explain takes PATH=A,B"),
        ({"half_life": "5m", "validity": True}, "a damped window has no validity"),
        ({"weight": "n", "basket_by": "order"}, "--weight is of a whole basket"),
    ],
)
def test_settings_that_do_not_go_together_are_named(flags, cause):
    with pytest.raises(SettingsError, match=cause):
        proposal(**flags)
