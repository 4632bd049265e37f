import json

import pytest

from maxset_topics.messages import Failure
from tests.support.brute import brute
from tests.support.kafka import free_port
from tests.support.subscriber import Sender, committed_offsets, itemsets, read_topic
from tests.support.workers import wait_until
from tests.worker.deployment import Deployment, command


@pytest.fixture(scope="module")
def running(real_bootstrap):
    name = f"publishing-{free_port()}"
    with Deployment(real_bootstrap, name, max_message_bytes=2048, max_itemsets=500) as deployment:
        deployment.worker = deployment.workers.start().wait_ready()
        deployment.empty = deployment.next_snapshot()
        deployment.send_baskets(80, items="abcdefgh")
        deployment.next_snapshot()
        yield deployment


def ask_raw(deployment, value, request_id, key=None):
    sender = Sender(deployment.bootstrap, f"{deployment.name}.requests")
    sender.send(value, key=key)
    sender.flush()
    return deployment.subscriber.wait(lambda: deployment.subscriber.answers.get(request_id), "an answer")


def test_an_empty_window_is_published(running):
    assert (running.empty.baskets, running.empty.itemsets, running.empty.complete) == (0, [], True)


def test_the_timer_publishes_each_partition_and_the_topic(running):
    running.check(running.next_snapshot(), 100)
    for partition in (0, 1):
        running.check(running.next_snapshot(scope="partition", partition=partition), 50)


def test_a_request_sets_its_own_question_and_may_be_answered_in_parts(running):
    [reply] = running.subscriber.ask(kind="frequent", min_count=1)
    running.check(reply, 100)
    assert (reply.scope, reply.kind, reply.min_count) == ("topic", "frequent", 1)
    messages = read_topic(running.bootstrap, f"{running.name}.results")
    parts = [message for message in messages if reply.id.encode() in message.value()]
    assert len({part.key() for part in parts}) == len(parts) > 2
    assert max(len(part.value()) for part in parts) <= 2048


def test_a_request_may_ask_for_all_partitions_or_one(running):
    assert [reply.partition for reply in running.subscriber.ask(scope="partition")] == [0, 1]
    [reply] = running.subscriber.ask(partition=1, kind="minimal_infrequent")
    running.check(reply, 50)


def test_a_request_may_ask_for_top_sets_rules_counts_and_validity(running):
    [reply] = running.subscriber.ask(
        partition=0,
        top=3,
        min_size=2,
        containing=("a",),
        min_confidence=0.1,
        count=(("b", "a"),),
        validity=True,
    )
    closed = brute(running.covered(reply), "closed", 1)
    best = sorted((count for items, count in closed.items() if "a" in items and len(items) > 1), reverse=True)
    assert [itemset.count for itemset in reply.itemsets] == best[:3]
    assert all(itemset.valid_for is not None for itemset in reply.itemsets)
    everything = brute(running.covered(reply), "frequent", 1)
    assert reply.counts[0].count == everything[frozenset("ab")]
    assert reply.rules
    for rule in reply.rules:
        assert rule.confidence == pytest.approx(rule.count / everything[frozenset(rule.antecedent)])


def test_a_cut_result_says_so_and_a_request_cannot_raise_the_limit(running):
    [cut] = running.subscriber.ask(kind="frequent", max_itemsets=4)
    assert (cut.complete, cut.limit, len(cut.itemsets)) == (False, "max_itemsets", 4)
    assert itemsets(cut).items() <= brute(running.covered(cut), "frequent", 3).items()
    [capped] = running.subscriber.ask(max_itemsets=10**9, timeout=10**6)
    assert (capped.question.max_itemsets, capped.question.timeout) == (500, 10)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"min_support": 7}, "min_support must be"),
        ({"kind": "biggest"}, "Invalid enum value"),
        ({"min_suport": 0.1}, "unknown field `min_suport`"),
        ({"partition": 2}, "no partition 2"),
        ({"scope": "group"}, "no group scope"),
        ({"min_confidence": 3}, "min_confidence"),
        ({"group": "x" * 5000}, "length <= 1024"),
        ({"count": [["x" * 5000]]}, "4,096 bytes"),
        ({"version": 2}, "version"),
    ],
)
def test_a_bad_request_gets_an_error_under_its_id(running, fields, cause):
    failure = ask_raw(running, {"request_id": cause, **fields}, cause)
    assert isinstance(failure, Failure)
    assert cause in failure.error


def test_an_unreadable_request_gets_an_error_under_its_key(running):
    failure = ask_raw(running, b"[" * 100_000, "mine", key=b"mine")
    assert "not a valid request" in failure.error


def test_the_port_serves_probes_and_metrics_only(running):
    codes = [running.worker.get(path)[0] for path in ("/healthz", "/readyz", "/metrics", "/", "/table/")]
    assert codes == [200, 200, 200, 404, 404]
    assert running.worker.metric("maxset_window_baskets", partition="all") == 100
    assert running.worker.metric("maxset_records_total", outcome="accepted") == 160


def test_bad_records_are_rejected_loudly_and_stay_out_of_the_log(deploy):
    deployment = deploy(partitions=1)
    worker = deployment.workers.start().wait_ready()
    deployment.send(b"card 4111 declined", None, key=b"till-4")
    deployment.send(None, None)
    [rejected] = deployment.subscriber.wait_rejected(1)
    assert (rejected.offset, rejected.key, rejected.value) == (0, b"till-4", b"card 4111 declined")
    deployment.send_baskets(10)
    deployment.check(deployment.next_snapshot(), 10)
    assert worker.metric("maxset_rejected_total", reason=rejected.reason) == 1
    assert worker.stop() == 0
    assert "every record is being rejected" in str([json.loads(line) for line in worker.stderr.splitlines()])
    assert "declined" not in worker.stderr


def test_committed_offsets_pass_transaction_markers_so_lag_is_zero(deploy):
    deployment = deploy(partitions=1, engine="clostream", kind="closed")
    deployment.workers.start().wait_ready()
    sender = Sender(deployment.bootstrap, deployment.topic, **{"transactional.id": deployment.topic})
    sender.producer.init_transactions(60)
    for finish in (sender.producer.commit_transaction, sender.producer.abort_transaction):
        sender.producer.begin_transaction()
        sender.send_all([["a", "b"]] * 3)
        finish(60)
    end = {0: 8}
    wait_until(
        lambda: committed_offsets(deployment.bootstrap, deployment.name, deployment.topic) == end, "no lag"
    )
    assert itemsets(deployment.subscriber.wait_snapshot(ends=end, scope="topic")) == {frozenset("ab"): 3}


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_spare_worker_is_ready(deploy, protocol):
    deployment = deploy(partitions=1, group_protocol=protocol)
    workers = [deployment.workers.start(), deployment.workers.start()]
    for worker in workers:
        worker.wait_ready(60)
    wait_until(lambda: sum(worker.metric("maxset_partitions") for worker in workers) == 1, "one owner")


def test_a_missing_topic_is_one_line_and_creates_nothing(real_bootstrap, name):
    outcome = command("run", "--bootstrap", real_bootstrap, "--name", name, "--topic", name, "--http-port", 0)
    assert outcome == (1, f"maxset: topic {name} does not exist")


def test_an_unreachable_broker_is_one_line():
    address = f"127.0.0.1:{free_port()}"
    code, line = command("run", "--bootstrap", address, "--topic", "orders", "--connect-timeout", "1s")
    assert code == 1
    assert line.startswith(f"maxset: cannot connect to {address}")
    assert "Connection refused" in line
