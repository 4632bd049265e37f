"""Several inputs and analyses on a broker, and changing them by deploying."""

import json
import threading
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest

from maxset_topics.state import TaskId
from tests.support.brute import brute
from tests.support.command import maxset
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, Subscriber, itemsets
from tests.support.workers import Workers, flags, wait_until
from tests.worker.test_recovery import delete_input, run_once

ROOT = Path(__file__).parents[2]
HOUR_MS = 3_600_000
BEFORE = """
analysis.same = { window = "1h" }
analysis.widened = { window = "4s" }
analysis.fields = { window = 40, fields = "till" }
"""
AFTER = """
analysis.same = { window = "1h" }
analysis.widened = { window = "2h" }
analysis.fields = { window = 40, fields = "till,store" }
analysis.added = { window = 30, group_by = "store" }
"""


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.toml"
        path.write_text(text)
        return path

    return write


def test_a_rolling_update_and_its_rollback_under_flowing_input(deploy, config):
    before, after = config(BEFORE), config(AFTER)
    deployment = deploy(
        partitions=4, config=before, window=None, kind="frequent", session_timeout=20, idle_after="1h"
    )
    workers, subscriber, stopping = deployment.workers, deployment.subscriber, threading.Event()

    def flow():
        random = Random(1)
        while not stopping.wait(0.1):
            now_ms = time.time_ns() // 1_000_000
            for partition in range(4):
                sale = {
                    "items": random.sample("abcde", 2),
                    "till": random.choice("12"),
                    "store": random.choice("XY"),
                }
                deployment.send(sale, sale | {"at": now_ms}, partition, timestamp_ms=now_ms)
            deployment.sender.flush()

    def roll(to):
        for old in workers.running:
            workers.start(config=to).wait_ready().wait_metric("maxset_partitions", 1)
            assert old.stop() == 0
        wait_until(lambda: sum(w.metric("maxset_partitions") for w in workers.running) >= 4, "all partitions")
        wait_until(
            lambda: not any(w.metric("maxset_pending_settings") for w in workers.running), "the rollout", 120
        )
        since = len(subscriber.snapshots)
        for name in ("same", "widened", "fields"):
            subscriber.wait_snapshot(since=since, analysis=name, scope="topic", complete=True)
        return {s.analysis: s for s in subscriber.snapshots[since:] if s.scope != "partition"}

    (traffic := threading.Thread(target=flow)).start()
    try:
        for _ in range(2):
            workers.start()
        workers.wait_balanced(4)
        first = subscriber.wait_snapshot(analysis="same", scope="topic", complete=True)
        plan = deployment.checked(config=after).stdout
        updated = roll(after)
        subscriber.wait_snapshot(analysis="added", complete=True)
        undoing = deployment.checked(config=before).stdout
        restored = roll(before)
    finally:
        stopping.set()
        traffic.join()

    for fate in (
        "same: keep",
        "widened: rebuild for another --window, from offsets 0:0",
        "added: build from",
    ):
        assert fate in plan
    assert "fields: rebuild for another --fields, from the window that was kept" in undoing
    assert "added: drop" in undoing
    assert [
        (each["widened"].window, each["fields"].build == restored["fields"].build)
        for each in (updated, restored)
    ] == [
        ("2 h", False),
        ("4 s", True),
    ]
    assert subscriber.rejected == []
    for snapshot in (snapshot for snapshot in subscriber.snapshots if snapshot.complete):
        read = {p: deployment.sent[p][: span.next] for p, span in snapshot.offsets.items()}
        sales = [sale for p, span in snapshot.offsets.items() for sale in read[p][span.first :]]
        if snapshot.time_bounds:
            sales = [s for own in read.values() for s in own if s["at"] > snapshot.time_bounds.after_ms]
        elif snapshot.group:
            sales = [sale for sale in sales if sale["store"] == snapshot.group]
            assert len(sales) == min(
                30, sum(s["store"] == snapshot.group for own in read.values() for s in own)
            )
        fields = ["till"] + ["store"] * (snapshot.build == updated["fields"].build)
        baskets = [
            [f"{f}={s[f]}" for f in fields] if snapshot.analysis == "fields" else s["items"] for s in sales
        ]
        assert (snapshot.baskets, itemsets(snapshot)) == (len(baskets), brute(baskets, "frequent", 3))
    same = [
        s
        for s in subscriber.snapshots
        if (s.analysis, s.scope) == ("same", "topic") and s.time_ms >= first.time_ms
    ]
    assert all(snapshot.complete for snapshot in same)
    # A clean rebalance is over before the group would give a worker up.
    assert max(later.time_ms - earlier.time_ms for earlier, later in pairwise(same)) < 20_000


def test_a_mistaken_worker_does_no_harm_and_a_narrowed_window_can_be_rolled_back(deploy):
    deployment = deploy(window="7d", idle_after="1h")
    now_ms = time.time_ns() // 1_000_000
    for hours_ago in range(139, -1, -1):
        for partition in (0, 1):
            deployment.send(["a"], ["a"], partition, timestamp_ms=now_ms - hours_ago * HOUR_MS)
    healthy = deployment.workers.start()
    deployment.check(deployment.next_snapshot(), 280)
    for partition in (0, 1):
        delete_input(deployment, partition, 140)

    mistaken = deployment.workers.start(window="1d")
    deployment.workers.wait_balanced(2)
    for partition in (0, 1):
        deployment.check(deployment.next_snapshot(scope="partition", partition=partition), 140)
    assert mistaken.metric("maxset_pending_settings", awaiting="workers") == 1
    assert "keeps its settings until" in mistaken.stderr
    deployment.subscriber.drain()
    assert {s.baskets for s in deployment.subscriber.snapshots if s.scope == "topic" and s.complete} == {280}

    assert healthy.stop() == 0
    deployment.check(deployment.next_snapshot(baskets=48), 48)
    assert mistaken.stop() == 0
    deployment.workers.start()
    deployment.check(deployment.next_snapshot(baskets=280, complete=True), 280)


def test_earlier_state_is_deleted_in_time_and_a_reset_takes_one_analysis(deploy, config):
    deployment = deploy(config=config('analysis.kept = {}\nanalysis.other = { exclude = "a" }'))

    def stores():
        return {task.store for key in deployment.live_state() if (task := TaskId.of_key(key))}

    run_once(deployment)
    damaged = deployment.live_state()[b"build/1/input/0/checkpoint"]
    sender = Sender(deployment.bootstrap, damaged.topic())
    sender.send(b"damaged", damaged.partition(), key=damaged.key())
    sender.flush()
    assert deployment.refusal().endswith("`maxset reset --analysis other` starts afresh")
    assert deployment.reset("--yes", "--analysis", "typo") == (
        1,
        "maxset: the deployment has no analysis typo; it has kept, other",
    )
    assert (deployment.reset("--yes", "--analysis", "other")[0], stores()) == (0, {0})
    delete_input(deployment, 0, 70)
    worker = deployment.workers.start()
    deployment.check(deployment.next_snapshot(analysis="kept", complete=True), 100)
    rebuilt = deployment.next_snapshot(analysis="other")
    assert (rebuilt.build, [(gap.partition, gap.next) for gap in rebuilt.gaps]) == (2, [(0, 70)])
    assert "still has workers" in deployment.reset("--yes", "--analysis", "other")[1]

    assert worker.stop() == 0
    deployment.workers.start(config=config("analysis.kept = {}"), keep_previous=2)
    wait_until(lambda: stores() == {0}, "the dropped analysis's state to go", pause=0.5)


def test_a_pattern_takes_in_a_new_topic_and_goes_on_without_a_deleted_one(deploy, name):
    deployment = deploy(partitions=1, topic=f"{name}*", fields="@topic", min_count=1)
    first, second = deployment.topic, f"{name}-second"
    deployment.sender.send_all([{}] * 3)
    worker, subscriber = deployment.workers.start(), deployment.subscriber
    subscriber.wait_snapshot(scope="topic", baskets=3)
    create_topic(deployment.bootstrap, second, 2)
    (sender := Sender(deployment.bootstrap, second)).send_all([{}] * 4, partitions=2)
    whole = subscriber.wait_snapshot(scope="topic", baskets=7, complete=True)
    assert [*whole.offsets] == [f"{first}/0", f"{second}/0", f"{second}/1"]
    assert itemsets(whole) == {frozenset([f"@topic={first}"]): 3, frozenset([f"@topic={second}"]): 4}
    [reply] = subscriber.ask(partition=f"{second}/1")
    assert (reply.topic, reply.partition, reply.baskets) == (second, f"{second}/1", 2)
    deployment.admin.delete_topics([first])[first].result(60)
    sender.send_all([{}] * 2)
    worker.wait(
        lambda: any(s.baskets == 9 and s.complete for s in subscriber.snapshots), "the topic's window", 90
    )


def test_the_manuals_shop(real_bootstrap, name, config):
    text = (ROOT / "examples" / "shop.toml").read_text()
    assert f"```toml\n{text}```" in (ROOT / "docs" / "analyses.md").read_text()
    shop, sold, random = (
        config(text.replace("web-orders", f"{name}-web").replace("till-sales", f"{name}-till")),
        [],
        Random(2),
    )
    now_ms = time.time_ns() // 1_000_000
    for topic in ("web", "till"):
        create_topic(real_bootstrap, f"{name}-{topic}", 2, {"retention.ms": -1})
        sender = Sender(real_bootstrap, f"{name}-{topic}")
        for step in range(800, -1, -1):
            at, status = (
                now_ms - step * HOUR_MS // 4 - 60_000,
                random.choice(["paid", "new"]) if step else "paid",
            )
            lines = [{"sku": f"sku{n}", "category": f"kind{n // 2}"} for n in random.sample(range(6), 2)]
            sender.send({"status": status, "lines": lines}, step % 2, timestamp_ms=at)
            sold += [(at, lines)] * (topic == "till" or status == "paid")
        sender.flush()
    connect = {"bootstrap": real_bootstrap, "name": name, "config": shop}

    def recount(snapshot, key):
        return brute(
            [[line[key] for line in lines] for at, lines in sold if at > snapshot.time_bounds.after_ms],
            "maximal",
            snapshot.min_count,
        )

    with (
        Workers(real_bootstrap, name, config=shop, every=1) as workers,
        Subscriber(real_bootstrap, name) as subscriber,
    ):
        pair = [workers.start(), workers.start()]
        workers.wait_balanced(4)
        for key in ("sku", "category"):
            for span, hours in (("hour", 1), ("day", 24), ("week", 168)):
                [snapshot] = subscriber.wait(
                    lambda analysis=f"{key}-{span}": [
                        s for s in subscriber.ask(analysis=analysis) if s.complete
                    ],
                    "a reply",
                )
                assert snapshot.time_bounds.clock_ms - snapshot.time_bounds.after_ms == hours * HOUR_MS
                assert itemsets(snapshot) == recount(snapshot, key) != {}
        assert all(worker.metric("maxset_window_baskets", partition="all") for worker in pair)

        asked = maxset(
            "snapshot",
            *flags(connect | {"analysis": "sku-week", "window": "2h", "exclude": "sku0", "json": True}),
        )
        reply = json.loads(asked.stdout)
        assert (reply["analysis"], reply["window"], reply["question"]["exclude"]) == (
            "sku-week",
            "2 h",
            ["sku0"],
        )
        subscriber.wait_snapshot(analysis="sku-day", scope="topic", request_id=None)
        watched = maxset("watch", *flags(connect | {"analysis": "sku-day", "once": True}))
        assert [line.partition(":")[0] for line in watched.stdout.splitlines() if " itemset" in line] == [
            "sku-day"
        ]

    steps = defaultdict(int)
    for line in maxset(
        "replay", *flags(connect | {"analysis": "sku-day,category-day", "every": "1d", "json": True})
    ).stdout.splitlines():
        steps[json.loads(line)["analysis"]] += json.loads(line)["baskets"]
    assert steps == {"sku-day": len(sold), "category-day": len(sold)}


def test_check_refuses_a_session_timeout_that_the_brokers_would(deploy):
    refused = deploy().checked(session_timeout="10ms")
    assert (refused.returncode, "--session-timeout: the brokers allow" in refused.stderr) == (1, True)
