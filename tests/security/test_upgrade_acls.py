"""A worker still runs with just the topics and ACLs that release 0.1.0 listed."""

from confluent_kafka.admin import AdminClient

from tests.security.test_acls import user_with
from tests.support.kafka import create_topic, quiet
from tests.support.subscriber import Sender, Subscriber
from tests.support.workers import Workers

# Each topic's cleanup policy, and the worker's rights to it.
TOPICS = {
    "results": ("compact,delete", "Write"),
    "requests": ("delete", "Read"),
    "state": ("compact", "Read,Write,DescribeConfigs"),
    "rejected": ("delete", "Write"),
    "changes": ("delete", "Write"),
    "rekeyed": ("delete", "Read,Write,DescribeConfigs"),
}


def test_no_status_topic_and_no_right_to_delete(secured, name):
    bootstrap = secured.bootstrap
    create_topic(bootstrap, name, 1)
    acls = [
        ["worker", "topic", name, "literal", "Read"],
        ["worker", "group", name, "literal", "Read"],
        ["worker", "transactionalId", f"{name}.", "prefix", "Write"],
    ]
    for role, (policy, operations) in TOPICS.items():
        create_topic(bootstrap, f"{name}.{role}", 1, {"cleanup.policy": policy, "retention.ms": 86_400_000})
        acls.append(["worker", "topic", f"{name}.{role}", "literal", operations])
    sender, sales = Sender(bootstrap, name), [{"store": "Leeds", "items": ["tea"]}] * 10
    with (
        Workers(bootstrap, name, topic=name, group_by="store", changes=True, every=0.2) as workers,
        Subscriber(bootstrap, name) as subscriber,
    ):
        sender.send_all([*sales, b"not JSON"])
        worker = workers.start(**user_with(secured, name, acls))
        worker.wait(lambda: "cannot delete re-keyed records" in worker.stderr, "a refused deletion")
        subscriber.wait_snapshot(ends=sender.send_all(sales), baskets=20, complete=True)
        assert [reply.baskets for reply in subscriber.ask(group="Leeds")] == [20]
        subscriber.wait_rejected(1)
        assert worker.metric("maxset_rejoins_total") == 0
        assert worker.stop() == 0
        assert "publishing no status" in worker.stderr
    assert f"{name}.status" not in AdminClient(quiet(bootstrap)).list_topics(timeout=30).topics
