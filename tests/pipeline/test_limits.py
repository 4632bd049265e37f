"""Requests take turns, groups are bounded by memory, and each record is counted once."""

from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from tests.pipeline.simulation import Simulation, rekeyed, sales


def outcomes():
    return [
        REGISTRY.get_sample_value("maxset_records_total", {"analysis": "", "outcome": o}) or 0
        for o in ("accepted", "rejected")
    ]


def with_fifty_partitions():
    world = Simulation(50, every="1h")
    for partition in range(50):
        world.send({"items": ["tea"]}, partition)
    worker = world.start()
    world.run()
    return world, worker


def test_a_new_request_goes_before_the_rest_of_a_long_one():
    world, worker = with_fifty_partitions()
    worker.job_seconds = 0.1
    world.request("long", scope="partition")
    worker.tick()
    worker.mine(1)
    world.request("short", partition=7)
    worker.tick()
    worker.mine(1)
    worker.commit()
    assert (len(world.replies("long")), len(world.replies("short"))) == (1, 1)
    world.run()
    assert [reply.partition for reply in world.replies("long")] == list(range(50))


def test_the_timeout_covers_a_whole_request():
    world, worker = with_fifty_partitions()
    worker.job_seconds = 4
    world.request("long", scope="partition")
    world.run()
    assert [reply.limit for reply in world.replies("long")] == [None] * 3 + ["timeout"] * 47


def test_past_the_waiting_limit_the_oldest_request_gets_one_error():
    world, _ = with_fifty_partitions()
    for number in range(66):
        world.request(str(number), scope="partition" if number < 2 else "topic")
    world.run()
    assert [(failure.request_id, failure.error[:4]) for failure in world.failures] == [
        ("0", "busy"),
        ("1", "busy"),
    ]
    assert all(world.replies(str(number)) for number in range(2, 66))


def test_fifty_thousand_groups_on_one_partition_lose_nothing():
    world = Simulation(group_by="customer", every="1h")
    for customer in range(50_000):
        world.send({"items": ["tea"], "customer": f"customer-{customer}"})
    world.start()
    world.request("last", group="customer-49999")
    world.run()
    assert (world.rejected, world.replies("last")[0].baskets) == ([], 1)


def test_groups_share_a_workers_memory_and_a_rejected_basket_is_not_also_accepted():
    world, before = Simulation(2, group_by="customer", max_group_memory="100kB", every="1h"), outcomes()
    world.start()
    for number in range(1000):
        world.send({"items": ["tea"], "customer": f"{number % 500:0100}"}, number % 2)
        if number % 20 == 19:
            world.run(1000)
    groups = sum(shard.retained.window.group_count for shard in world.workers[0].pipeline.shards)
    assert 60 < groups < 110
    assert {each.detail for each in world.rejected} == {"--max-group-memory is reached"}
    assert len(world.rejected) == 1000 - 2 * groups  # a group that is known goes on
    assert [now - then for now, then in zip(outcomes(), before, strict=True)] == [
        2 * groups,
        len(world.rejected),
    ]


def test_shards_cannot_each_take_all_the_memory_between_two_commits():
    world = Simulation(8, group_by="customer", max_group_memory="100kB")
    for number in range(2000):
        world.send({"items": ["tea"], "customer": f"{number:0100}"})
    world.start()
    world.run()
    assert 2000 - len(world.rejected) == 100_000 // (500 + 6 * 100)


def test_each_line_of_a_refused_group_is_rejected():
    world = Simulation(group_by="store", basket_by="order", max_groups=1)
    for store in ("Leeds", "York", "York", "Leeds"):
        world.send({"items": ["tea"], "store": store, "order": 1})
        world.start()
        world.run()
    assert [(each.reason, each.offset) for each in world.rejected] == [
        ("too_many_groups", 1),
        ("too_many_groups", 2),
    ]


def test_lost_rekeyed_records_are_a_gap_and_the_log_names_their_topic():
    world, shard = Simulation(group_by="store"), rekeyed(0)
    world.start([sales(0)])
    for _ in range(3):
        world.send({"items": ["tea"], "store": "Leeds"})
        world.run(1000)
    world.start([shard]).commit()
    world.expired[shard] = len(world.logs[shard]) - 1
    with capture_logs() as logs:
        world.start()
        world.run()
    assert [(line["event"].split()[0], line["topic"]) for line in logs] == [("re-keyed", shard.topic)]
    snapshot = world.latest("group")
    assert (snapshot.baskets, snapshot.complete) == (1, False)
    assert [(gap.partition, gap.first, gap.next) for gap in snapshot.gaps] == [(0, 0, 2)]
