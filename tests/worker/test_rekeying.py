import time

import pytest

from tests.support.subscriber import itemsets, read_topic

NOW_MS = round(time.time() * 1000) - 3_600_000


def sell(deployment, store, items, seconds=0, partitions=(0, 1)):
    for partition in partitions:
        value = {"store": store, "items": items}
        deployment.send(value, items, partition, timestamp_ms=NOW_MS + seconds * 1000)


def groups(deployment):
    """Each group's size, once everything sent has reached its window."""
    ends = deployment.sender.flush()
    deployment.workers.running[0].wait_ready()

    def answer():
        replies = deployment.subscriber.ask(min_count=1)
        current = all(reply.offsets[p].next == end for reply in replies for p, end in ends.items())
        return current and {reply.group: reply.baskets for reply in replies}

    return deployment.subscriber.wait(answer, "the groups")


def test_only_changed_groups_are_published_and_new_ones_stop_at_the_limit(deploy):
    deployment = deploy(partitions=1, group_by="store", window=3, max_groups=2, min_count=1)
    deployment.workers.start()
    for store in ("Leeds", "York", "Leeds", "Leeds", "Leeds"):
        sell(deployment, store, ["tea"], partitions=[0])
    assert groups(deployment) == {"Leeds": 3, "York": 1}
    deployment.subscriber.wait_snapshot(group="York", request_id=None)
    since = len(deployment.subscriber.snapshots)
    sell(deployment, "Hull", ["jam"], partitions=[0])
    sell(deployment, "Leeds", ["jam"], partitions=[0])
    leeds = deployment.next_snapshot(scope="group", group="Leeds")
    assert itemsets(leeds) == {frozenset(["tea"]): 2, frozenset(["jam"]): 1}
    assert [(r.reason, r.offset) for r in deployment.subscriber.wait_rejected(1)] == [("too_many_groups", 5)]
    assert {s.group for s in deployment.subscriber.snapshots[since:] if s.offsets[0].next > 5} == {"Leeds"}


@pytest.mark.fresh_processes  # forks would share their hash seeds
def test_an_idle_group_is_forgotten_and_a_restart_does_not_bring_it_back(deploy):
    deployment = deploy(group_by="store", group_idle="60s", idle_after="1h")
    worker = deployment.workers.start()
    sell(deployment, "Leeds", ["tea"])
    sell(deployment, "York", ["tea"], seconds=50)
    assert groups(deployment) == {"Leeds": 2, "York": 2}
    sell(deployment, "York", ["tea"], seconds=100)
    deployment.next_snapshot(scope="group", group="Leeds", baskets=0)
    sell(deployment, "Leeds", ["jam"], seconds=101, partitions=[1])
    assert groups(deployment) == {"Leeds": 1, "York": 4}
    worker.stop()
    deployment.workers.start()
    assert groups(deployment) == {"Leeds": 1, "York": 4}


def test_a_group_that_empties_just_before_a_stop_gets_its_empty_snapshot(deploy):
    deployment = deploy(partitions=1, group_by="store", window="60s", idle_after="1h")
    sell(deployment, "Leeds", ["tea"], partitions=[0])
    worker = deployment.workers.start()
    deployment.next_snapshot(scope="group", group="Leeds", baskets=1)
    worker.stop()
    sell(deployment, "York", ["tea"], seconds=100, partitions=[0])
    worker = deployment.workers.start(every="1h")
    assert groups(deployment) == {"York": 1}
    worker.stop()
    deployment.workers.start()
    deployment.next_snapshot(scope="group", group="Leeds", baskets=0)


@pytest.mark.fresh_processes  # forks would share their hash seeds
def test_open_baskets_survive_a_crash_and_late_lines_are_rejected(deploy):
    settings = {"basket_by": "order", "items": "sku", "basket_gap": 10, "basket_grace": 5, "idle_after": "1h"}
    deployment = deploy(**settings, min_count=1)

    def line(order, sku, seconds, partition):
        deployment.send({"order": order, "sku": sku}, None, partition, timestamp_ms=NOW_MS + seconds * 1000)

    worker = deployment.workers.start()
    line(1, "tea", 0, partition=0)
    line(2, "soap", 1, partition=1)
    assert deployment.next_snapshot().baskets == 0
    worker.kill()
    line(1, "jam", 8, partition=1)
    line(3, "gum", 60, partition=0)
    line(3, "gum", 60, partition=1)
    line(2, "late", 2, partition=0)
    deployment.workers.start()
    snapshot = deployment.next_snapshot(lambda snapshot: snapshot.baskets)
    assert itemsets(snapshot) == {frozenset(["tea", "jam"]): 1, frozenset(["soap"]): 1}
    assert snapshot.closed_before_ms == NOW_MS + 45_000
    assert [(r.reason, r.partition, r.offset) for r in deployment.subscriber.wait_rejected(1)] == [
        ("late", 0, 2)
    ]


@pytest.mark.fresh_processes  # forks would share their hash seeds
def test_partitions_wait_for_the_slowest_one_and_no_line_is_rejected(deploy):
    settings = {"basket_by": "order", "items": "sku", "basket_gap": 10, "basket_grace": 5, "idle_after": "1h"}
    deployment = deploy(partitions=4, **settings, max_open_lines=600, window="landmark", min_count=1)

    def sell_lines(partition, sku):
        for second in [*range(500), 1000]:
            line = {"order": second, "sku": sku}
            deployment.send(line, None, partition, timestamp_ms=NOW_MS + second * 1000)
        deployment.sender.flush()

    def read_after_starting_a_worker():
        deployment.workers.start()
        deployment.workers.wait_balanced(5)
        for _ in range(8):
            snapshot = deployment.subscriber.wait_snapshot(since=len(deployment.subscriber.snapshots))
        return sum(span.next for span in snapshot.offsets.values())

    for partition, sku in enumerate(["tea", "jam", "egg"]):
        sell_lines(partition, sku)
    read = read_after_starting_a_worker()
    assert 0 < read <= 300
    deployment.workers.running[0].stop()
    assert read_after_starting_a_worker() == read  # a restart earns no further lead
    assert read_after_starting_a_worker() <= 300  # two workers know each other's clocks
    sell_lines(3, "gum")
    snapshot = deployment.next_snapshot(lambda snapshot: snapshot.closed_before_ms == NOW_MS + 985_000)
    assert itemsets(snapshot) == {frozenset(["tea", "jam", "egg", "gum"]): 500}
    assert read_topic(deployment.bootstrap, f"{deployment.name}.rejected") == []


def test_lines_that_really_are_open_stop_at_the_limit(deploy):
    settings = {"basket_by": "order", "items": "sku", "idle_after": "1h"}
    deployment = deploy(partitions=1, **settings, max_open_lines=60)
    for order in range(100):
        deployment.send({"order": order, "sku": "tea"}, None, timestamp_ms=NOW_MS + order)
    deployment.workers.start()
    deployment.next_snapshot()
    assert [(r.reason, r.offset) for r in deployment.subscriber.wait_rejected(40)] == [
        ("too_many_open_lines", offset) for offset in range(60, 100)
    ]


def test_keys_and_headers_stay_with_their_records_when_a_batch_is_cut(deploy):
    settings = {"basket_by": "@key", "items": "sku", "where": "@header.env=prod", "idle_after": "1h"}
    deployment = deploy(
        partitions=1, **settings, basket_gap=1, basket_grace=1, max_open_lines=42, min_count=1
    )
    for number in range(40):
        deployment.sender.send(
            b"{broken" if number == 30 else {"sku": f"sku{number}"},
            0,
            key=b"order%d" % (number // 4),
            headers=[("env", b"test" if number % 2 else b"prod")],
            timestamp_ms=NOW_MS + number // 4 * 10_000,
        )
    deployment.workers.start()
    orders = [{f"sku{first}", f"sku{first + 2}"} - {"sku30"} for first in range(0, 36, 4)]
    assert itemsets(deployment.next_snapshot(baskets=9)) == dict.fromkeys(map(frozenset, orders), 1)
    assert [(r.offset, r.key, r.value) for r in deployment.subscriber.wait_rejected(1)] == [
        (30, b"order7", b"{broken")
    ]


def test_large_shares_are_split_and_superseded_rows_are_swept(deploy):
    deployment = deploy(partitions=1, group_by="store", window=4, min_count=1)
    sell(deployment, "rare", ["tea"], partitions=[0])
    for number in range(70_000):
        sell(deployment, "busy", [f"{number * 0x9E3779B97F4A7C15**3:x}"], partitions=[0])
    deployment.sender.flush()
    worker = deployment.workers.start()
    assert groups(deployment) == {"busy": 4, "rare": 1}
    worker.stop()
    deployment.workers.start()
    assert groups(deployment) == {"busy": 4, "rare": 1}
    assert sum(len(message.value()) for message in deployment.live_state().values()) < 1_500_000
