"""What managed services impose, on Apache Kafka: a policy on new topics, and MSK's IAM sign-in."""

import base64
import os
import time

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.httpsession import URLLib3Session
from confluent_kafka.admin import AdminClient

from maxset_consumer import msk
from maxset_consumer.connection import Connection, ConnectionFailed
from maxset_consumer.settings import ConnectionSettings, SettingsError
from tests.support.command import maxset, printed_layout
from tests.support.kafka import LocalKafka, create_topic, own_config, quiet
from tests.support.subscriber import Sender, Subscriber, itemsets
from tests.support.workers import Workers, flags, wait_until

SECRET = "made-up-secret"
OAUTH = "listener.name.iam.oauthbearer"


@pytest.fixture(scope="module")
def cluster():
    """Two brokers whose default is Kafka's own, of one replica."""
    properties = {
        "create.topic.policy.class.name": "FewSettingsPolicy",
        "listener.name.iam.sasl.enabled.mechanisms": "OAUTHBEARER",
        f"{OAUTH}.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;"
        ),
        f"{OAUTH}.sasl.server.callback.handler.class": "SignedUrlValidator",
        f"{OAUTH}.connections.max.reauth.ms": 3_600_000,  # so that a session ends with its token
    }
    first = LocalKafka(properties=properties, listeners={"IAM": "SASL_PLAINTEXT"}, plugins=True)
    with first, first.second_broker():
        admin = AdminClient(quiet(first.bootstrap))
        wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == 2, "the second broker")
        yield first


@pytest.fixture
def iam(cluster, aws):
    return {
        "bootstrap": cluster.address("IAM"),
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_mechanism": "aws_msk_iam",
        "aws_region": "eu-west-1",
    }


@pytest.fixture
def aws(monkeypatch):
    """Made-up credentials, and no other source of any, here and in child processes."""
    for variable in [each for each in os.environ if each.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(variable, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "KNOWNKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setattr(URLLib3Session, "send", lambda *_: pytest.fail("signing must need no network"))


def deployment(cluster, name):
    create_topic(cluster.bootstrap, name, 1)
    return {"bootstrap": cluster.bootstrap, "topic": name, "name": name, "group_by": "store", "changes": True}


def replicas(cluster, topic):
    described = AdminClient(quiet(cluster.bootstrap)).list_topics(topic, timeout=30).topics[topic]
    return len(described.partitions[0].replicas)


@pytest.mark.parametrize(
    ("service", "refused", "copies"),
    [
        ("stock", set(), 2),
        ("single", set(), 1),
        ("confluent", {"min.cleanable.dirty.ratio"}, 2),
        (
            "serverless",
            {"min.cleanable.dirty.ratio", "segment.bytes", "segment.ms", "delete.retention.ms"},
            2,
        ),
    ],
)
def test_topics_get_all_the_tuning_and_replicas_that_are_allowed(cluster, name, service, refused, copies):
    topics, _ = printed_layout("--create", *flags(deployment(cluster, f"{name}-{service}")))
    assert len(topics) == 7
    for topic, _, *config in topics:
        wanted = dict(each.split("=") for each in config)
        assert own_config(cluster.bootstrap, topic) == {key: wanted[key] for key in wanted.keys() - refused}
        assert replicas(cluster, topic) == copies


def test_what_correctness_needs_is_never_left_out(cluster, name):
    refused = maxset("topics", "--create", *flags(deployment(cluster, f"{name}-uncompacted")))
    assert refused.returncode == 1
    assert ".state is missing and cannot be created (cleanup.policy=compact is not allowed)" in refused.stderr


def test_a_worker_signs_in_with_iam_and_creates_its_topics_under_a_policy(cluster, iam, name):
    name = f"{name}-serverless"
    create_topic(cluster.bootstrap, name, 1)
    ends = Sender(cluster.bootstrap, name).send_all([["tea", "milk"]] * 3)
    with Workers(cluster.bootstrap, name, topic=name, every=0.2, log_level="debug") as workers:
        worker = workers.start(**iam).wait_ready()
        with Subscriber(cluster.bootstrap, name) as subscriber:
            assert itemsets(subscriber.wait_snapshot(ends=ends)) == {frozenset(["tea", "milk"]): 3}
        assert worker.stop() == 0
        assert SECRET not in worker.stderr and "KNOWNKEY" not in worker.stderr


def test_a_client_that_is_never_polled_outlives_its_token(iam, monkeypatch):
    monkeypatch.setattr(MSKAuthTokenProvider, "DEFAULT_TOKEN_EXPIRY_SECONDS", 4)
    connection = Connection(ConnectionSettings(**iam))
    time.sleep(5)
    assert len(connection.admin.list_topics(timeout=30).brokers) == 2


@pytest.mark.parametrize(("key", "region"), [("OTHERKEY", "eu-west-1"), ("KNOWNKEY", "us-east-1")])
def test_a_refused_token_is_reported(iam, monkeypatch, key, region):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    with pytest.raises(ConnectionFailed, match="invalid_token"):
        Connection(ConnectionSettings(**iam | {"aws_region": region}))


def test_missing_credentials_or_region_are_named(iam, monkeypatch):
    with pytest.raises(SettingsError, match="needs --aws-region"):
        Connection(ConnectionSettings(**iam | {"aws_region": None}))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(SettingsError, match="credentials: none were found"):
        Connection(ConnectionSettings(**iam))


@pytest.mark.parametrize("host", ["b-1.shop.x1.c2.kafka", "boot-x1.c2.kafka-serverless"])
def test_the_region_is_taken_from_the_brokers_name(aws, monkeypatch, host):
    """It only signs: no client is made, so the name is never looked up."""
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    token, _ = msk.token_source(ConnectionSettings(bootstrap=f"{host}.eu-north-1.amazonaws.com:9098"))("")
    assert b"%2Feu-north-1%2Fkafka-cluster" in base64.urlsafe_b64decode(token + "==")
