"""Restarts into a world that has changed. None may give a silently wrong snapshot."""

import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from maxset_topics.layout import describe
from maxset_topics.messages import Request
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender
from tests.support.workers import wait_until


def run_once(deployment, each=80, **changes):
    deployment.send_baskets(each)
    worker = deployment.workers.start(**changes)
    snapshot = deployment.next_snapshot()
    assert worker.stop() == 0
    deployment.subscriber.drain()
    return snapshot


def delete_input(deployment, partition, before):
    place = TopicPartition(deployment.topic, partition, before)
    deployment.admin.delete_records([place])[place].result(60)


def make_again(deployment, topic):
    deployment.admin.delete_topics([topic])[topic].result(60)
    wait_until(lambda: describe(deployment.admin, topic, 30) is None, "the topic to go")
    create_topic(deployment.bootstrap, topic, 1)


def add_partition(deployment, topic):
    count = describe(deployment.admin, topic, 30).partitions + 1
    deployment.admin.create_partitions([NewPartitions(topic, count)])[topic].result(60)
    wait_until(lambda: describe(deployment.admin, topic, 30).partitions == count, "the new partition")


def write_state(deployment, message, value):
    sender = Sender(deployment.bootstrap, message.topic())
    sender.send(value, message.partition(), key=message.key())
    sender.flush()


def test_a_landmark_window_outlives_its_input_and_may_then_shrink_and_grow_back(deploy):
    deployment = deploy(window="landmark")
    run_once(deployment)
    delete_input(deployment, 0, 80)
    snapshot = run_once(deployment, each=5)
    deployment.check(snapshot, 170)
    assert snapshot.complete
    deployment.check(run_once(deployment, each=5, window=30), 60)
    deployment.check(run_once(deployment, each=5), 190)


def test_state_that_lies_behind_an_open_transaction_is_waited_for(deploy):
    deployment = deploy(partitions=1)
    run_once(deployment)
    worker = deployment.workers.start().wait_ready()
    # As a worker leaves it that has died while writing to the same state partition.
    other = Sender(deployment.bootstrap, f"{deployment.name}.state", **{"transactional.id": deployment.name})
    other.producer.init_transactions(60)
    other.producer.begin_transaction()
    other.send(b"", key=b"rekeyed/0/checkpoint")
    other.flush()
    deployment.send_baskets(7)
    deployment.next_snapshot(scope="partition", partition=0)
    assert worker.stop() == 0

    worker = deployment.workers.start()
    worker.wait(lambda: "serving probes" in worker.stderr, "the worker to start")
    time.sleep(6)  # for it to join and find the state blocked
    other.producer.abort_transaction(60)
    worker.wait_ready()
    deployment.send_baskets(1)
    deployment.check(deployment.next_snapshot(), 50)


def test_a_reset_needs_a_yes_and_stopped_workers(deploy):
    deployment = deploy()
    run_once(deployment)
    assert deployment.reset() == (
        1,
        f"maxset: this deletes the stored windows of {deployment.name}; add --yes to go on",
    )
    assert deployment.reset("--yes")[0] == 0
    assert not deployment.live_state()
    deployment.workers.start(items="items[*]", window=70)
    deployment.check(deployment.next_snapshot(), 140)
    assert deployment.reset("--yes") == (
        1,
        f"maxset: group {deployment.name} still has workers; stop them first",
    )


def test_damaged_and_missing_state_are_named(deploy):
    deployment = deploy(partitions=1)
    run_once(deployment)
    state = {key: each for key, each in deployment.live_state().items() if key.startswith(b"input/")}
    checkpoint = state.pop(b"input/0/checkpoint")
    segment = next(iter(state.values()))
    write_state(deployment, segment, segment.value()[:-9] + bytes(9))
    assert "it is damaged" in deployment.refusal()
    write_state(deployment, segment, None)
    assert "a part of it is missing" in deployment.refusal()
    write_state(deployment, checkpoint, None)
    assert "it is missing, though the group" in deployment.refusal()


def test_a_state_topic_that_would_expire_is_refused(deploy):
    deployment = deploy()
    create_topic(deployment.bootstrap, f"{deployment.name}.state", 1, {"cleanup.policy": "compact,delete"})
    assert deployment.refusal().endswith("has cleanup.policy=compact,delete; set it to compact")


def test_a_recreated_input_topic_stops_a_worker_and_the_next(deploy):
    deployment = deploy(partitions=1)
    deployment.send_baskets(10)
    worker = deployment.workers.start()
    deployment.next_snapshot()
    worker.stall()
    make_again(deployment, deployment.topic)
    Sender(deployment.bootstrap, deployment.topic).send_all([["new"]] * 30)
    worker.resume()
    code, line = worker.wait_exit()
    assert code == 1
    assert "deleted and made again" in line
    assert "deleted and made again" in deployment.refusal()
    deployment.subscriber.drain()
    assert max(snapshot.baskets for snapshot in deployment.subscriber.snapshots) == 10


def test_requests_are_answered_from_a_recreated_topic_and_from_an_added_partition(deploy):
    deployment = deploy(partitions=1)
    deployment.send_baskets(10)
    worker = deployment.workers.start()
    deployment.next_snapshot()
    topic, subscriber = f"{deployment.name}.requests", deployment.subscriber

    def ask(request_id, partition):
        sender = Sender(deployment.bootstrap, topic)
        sender.send(Request(request_id=request_id), partition)
        sender.flush()
        [reply] = subscriber.wait(lambda: subscriber.answers.get(request_id), request_id, timeout=30)
        deployment.check(reply, 10)

    ask("from the first topic", 0)
    worker.stall()  # so that it cannot see the topic missing, and make it again itself
    make_again(deployment, topic)
    worker.resume()
    ask("at an offset that was answered before", 0)
    add_partition(deployment, topic)
    ask("from the new partition", 1)


def test_a_partition_with_unreadable_state_is_missing_from_the_topic_until_its_next_commit(deploy):
    deployment = deploy()
    deployment.send_baskets(10)
    deployment.workers.start()
    deployment.next_snapshot()
    write_state(deployment, deployment.live_state()[b"input/1/checkpoint"], b"damaged")
    assert not deployment.next_snapshot(missing_partitions=[1]).complete
    deployment.send_baskets(5)
    healed = deployment.next_snapshot()
    deployment.check(healed, 30)
    assert (healed.complete, healed.missing_partitions) == (True, [])


def test_an_added_partition_is_read(deploy):
    deployment = deploy()
    deployment.send_baskets(60)
    deployment.workers.start()
    deployment.next_snapshot()
    add_partition(deployment, deployment.topic)
    deployment.sender = Sender(deployment.bootstrap, deployment.topic)
    deployment.send_baskets(20, partitions=[2])
    whole = deployment.next_snapshot()
    deployment.check(whole, 120)
    assert whole.complete


def test_input_deleted_before_it_was_read_is_a_gap_until_it_leaves_the_window(deploy):
    deployment = deploy(partitions=1)
    run_once(deployment)
    deployment.send_baskets(30)
    delete_input(deployment, 0, 100)
    deployment.sent[0][80:100] = [None] * 20
    deployment.workers.start()
    holed = deployment.next_snapshot()
    deployment.check(holed, 50)
    assert (holed.complete, [(gap.partition, gap.first, gap.next) for gap in holed.gaps]) == (
        False,
        [(0, 80, 100)],
    )
    deployment.send_baskets(40)
    healed = deployment.next_snapshot()
    deployment.check(healed, 50)
    assert (healed.complete, healed.gaps) == (True, [])


def test_a_new_deployment_starts_one_full_window_back(deploy):
    deployment = deploy(partitions=1, window=100)
    for _ in range(3000):
        deployment.send({"items": ["a"]}, ["a"])
        deployment.send(None, None)
    deployment.sender.flush()
    worker = deployment.workers.start()
    deployment.check(deployment.next_snapshot(), 100)
    assert worker.metric("maxset_records_total") < 1000


def test_a_new_time_window_starts_one_window_back(deploy):
    deployment = deploy(partitions=1, window="1h", idle_after="1h")
    now_ms = round(time.time() * 1000)
    for minutes_ago in range(600, -1, -1):
        deployment.send(["a"], ["a"], timestamp_ms=now_ms - minutes_ago * 60_000)
    deployment.sender.flush()
    worker = deployment.workers.start()
    snapshot = deployment.next_snapshot()
    deployment.check(snapshot, 60)
    assert snapshot.time_bounds.after_ms == now_ms - 3_600_000
    assert worker.metric("maxset_records_total") < 100


def test_stored_state_follows_the_window_and_not_the_stream(deploy):
    deployment = deploy(window=200)
    deployment.workers.start()
    sizes = []
    for _ in range(8):
        deployment.send_baskets(200)
        deployment.next_snapshot()
        sizes.append(sum(len(message.value()) for message in deployment.live_state().values()))
    assert max(sizes) < 3 * sizes[0]
