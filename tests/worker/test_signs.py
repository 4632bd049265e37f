"""What a worker leaves out, waits for or deletes can be seen from outside."""

import msgspec
from confluent_kafka import TopicPartition

from maxset_topics.messages import Status
from tests.support.registry import LocalRegistry, avro_body, framed
from tests.support.subscriber import Sender, committed_offsets, read_topic, reader

SCHEMA = {
    "type": "record",
    "name": "Sale",
    "fields": [{"name": "items", "type": {"type": "array", "items": "string"}}],
}


def test_a_registry_that_is_down_at_the_first_start_is_waited_for(deploy):
    with LocalRegistry() as registry:
        registry.add(1, SCHEMA)
        registry.outage = 503
        deployment = deploy(partitions=1, registry_url=registry.url)
        for _ in range(200):  # more than the window, so that the start has to be found by reading
            deployment.send(framed(1, avro_body(SCHEMA, {"items": ["tea"]})), ["tea"])
        deployment.sender.flush()
        worker = deployment.workers.start().wait_metric("maxset_registry_waits_total", 2)
        registry.outage = None
        deployment.check(deployment.next_snapshot(complete=True), 50)
        assert worker.metric("maxset_rejoins_total") == worker.metric("maxset_rejected_total") == 0


def test_a_misspelt_path_is_logged_and_counted(deploy):
    deployment = deploy(partitions=1, fields="status,regoin")
    deployment.sender.send_all([{"status": 200, "region": "eu"}] * 2000)
    worker = deployment.workers.start(start="beginning").wait_metric("maxset_unmatched_paths", 1, timeout=60)
    [line] = [line for line in worker.stderr.splitlines() if "regoin" in line]
    assert "region" in line


def test_the_default_cut_of_rules_says_of_how_many_and_each_shard_sends_a_status(deploy):
    deployment = deploy(partitions=3, kind="frequent", rules=True)
    deployment.sender.send_all([list("abcdefghij")] * 9, 3)
    deployment.workers.start()
    snapshot = deployment.next_snapshot(baskets=9)
    assert (snapshot.complete, snapshot.limit, len(snapshot.rules)) == (False, "max_rules", 1000)
    [whole] = deployment.subscriber.ask(max_size=2)
    assert (whole.complete, whole.rules_found, len(whole.rules)) == (True, None, 90)
    assert snapshot.rules_found == 3**10 - 2 * 2**10 + 1  # each item is on one side or on neither

    def statuses():
        latest = {m.key(): m.value() for m in read_topic(deployment.bootstrap, f"{deployment.name}.status")}
        found = [msgspec.json.decode(value, type=Status) for value in latest.values()]
        return sorted((each.shard, each.shards, each.baskets, each.lag) for each in found)

    deployment.subscriber.wait(lambda: statuses() == [(n, 3, 3, 0) for n in range(3)], "each status", 60)


def test_rekeyed_records_are_deleted_once_they_are_read_and_no_earlier(deploy):
    deployment = deploy(partitions=1, group_by="store")
    bootstrap, name, rekeyed = deployment.bootstrap, deployment.name, f"{deployment.name}.rekeyed"
    worker = deployment.workers.start().wait_ready()

    def send():
        return deployment.sender.send_all([{"store": "Leeds", "items": ["tea"]}] * 5)

    def wait_deleted(least):
        with reader(bootstrap) as consumer:
            place = TopicPartition(rekeyed, 0)
            worker.wait(lambda: consumer.get_watermark_offsets(place, 30)[0] >= least, "a deletion", 60)
            return consumer.get_watermark_offsets(place, 30)[0]

    send()
    wait_deleted(1)
    send()
    deployment.next_snapshot(scope="group", baskets=10)
    # An open transaction keeps the worker from reading what it sends on next.
    blocker = Sender(bootstrap, rekeyed, **{"transactional.id": f"blocker-{name}"})
    blocker.producer.init_transactions(60)
    blocker.producer.begin_transaction()
    blocked = blocker.send_all([b"never committed"])[0] - 1
    ends = send()
    worker.wait(lambda: committed_offsets(bootstrap, name, deployment.topic) == ends, "the input to be read")
    assert wait_deleted(committed_offsets(bootstrap, name, rekeyed)[0]) <= blocked
    blocker.producer.abort_transaction(60)
    deployment.subscriber.wait_snapshot(baskets=15, complete=True, timeout=60)
    wait_deleted(blocked + 2)
