from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from tests.support.command import maxset, printed_layout
from tests.support.kafka import create_topic, own_config, quiet
from tests.support.workers import Workers, wait_until


def test_it_creates_what_it_prints_and_only_when_asked(real_bootstrap, name):
    create_topic(real_bootstrap, name, 3)
    admin = AdminClient(quiet(real_bootstrap))
    flags = [
        f"--bootstrap={real_bootstrap}",
        f"--topic={name}",
        f"--name={name}",
        "--group-by=store",
        "--changes",
    ]

    def existing():
        topics = admin.list_topics(timeout=30).topics
        return {topic: len(topics[topic].partitions) for topic in topics if topic.startswith(f"{name}.")}

    topics, _ = printed = printed_layout(*flags)
    assert existing() == {}

    assert printed_layout(*flags, "--create") == printed
    assert existing() == {topic: int(partitions) for topic, partitions, *_ in topics}
    assert existing()[f"{name}.state"] == existing()[f"{name}.rekeyed"] == 3
    for topic, _, *properties in topics:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        config = admin.describe_configs([resource])[resource].result(30)
        assert set(properties) <= {f"{key}={entry.value}" for key, entry in config.items()}


def test_it_refuses_a_state_topic_that_would_lose_baskets(real_bootstrap, name):
    create_topic(real_bootstrap, name, 1)
    create_topic(real_bootstrap, f"{name}.state", 1, {"cleanup.policy": "delete"})
    refused = maxset("topics", "--bootstrap", real_bootstrap, "--topic", name, "--name", name, "--create")
    assert refused.returncode == 1
    assert refused.stderr == f"maxset: topic {name}.state has cleanup.policy=delete; set it to compact\n"


def test_it_needs_a_broker_or_the_number_of_partitions():
    refused = maxset("topics", "--topic", "sales")
    assert refused.returncode == 1
    assert refused.stderr == "maxset: --bootstrap: required, unless --partitions is given\n"


def test_a_rekeyed_topic_that_expires_is_reported_by_check_and_updated_by_a_worker(real_bootstrap, name):
    create_topic(real_bootstrap, name, 1)
    create_topic(real_bootstrap, f"{name}.rekeyed", 1, {"retention.ms": 86_400_000, "retention.bytes": 10**9})
    checked = maxset(
        "check", "--bootstrap", real_bootstrap, "--topic", name, "--name", name, "--group-by=store"
    )
    assert f"{name}.rekeyed needs retention.ms=-1 retention.bytes=-1" in checked.stdout
    assert own_config(real_bootstrap, f"{name}.rekeyed")["retention.ms"] == "86400000"
    with Workers(real_bootstrap, name, topic=name, group_by="store") as workers:
        workers.start().wait_ready()
    unlimited = {"retention.ms": "-1", "retention.bytes": "-1"}
    wait_until(lambda: own_config(real_bootstrap, f"{name}.rekeyed") == unlimited, "the new retention")
