"""Each way of signing in, and each way of getting it wrong, against Apache Kafka."""

import pytest

from tests.security.secured import PASSWORD, TRUSTED
from tests.support.command import maxset
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, Subscriber, itemsets
from tests.support.workers import Workers, flags

WRONG = "wrong-but-still-secret"


@pytest.fixture(scope="module")
def logins(secured):
    """Settings that work, by name. Between them they give a secret in each of the ways there are."""
    folder = secured.folder
    (folder / "client.properties").write_text(
        f"security.protocol=SASL_SSL\nssl.ca.location={folder / 'ca.crt'}\n"
        f"sasl.mechanism=SCRAM-SHA-256\nsasl.username={TRUSTED}\nsasl.password={PASSWORD}\n"
    )
    with secured.token_endpoint() as token_url:
        yield {
            "scram": {**secured.sasl("SCRAM-SHA-512"), "sasl_password_file": folder / "password"},
            "plain": {**secured.sasl("PLAIN"), "env": {"MAXSET_SASL_PASSWORD": PASSWORD}},
            "properties": {
                "bootstrap": secured.kafka.address("SASL"),
                "kafka_file": folder / "client.properties",
            },
            "oauth": {
                **secured.tls("SASL"),
                "oauth_token_url": token_url,
                "oauth_client_id": TRUSTED,
                "oauth_client_secret": PASSWORD,
            },
            "mutual": {
                **secured.tls("MUTUAL"),
                "tls_cert": folder / "client.crt",
                "tls_key": folder / "client.key",
                "tls_key_password_file": folder / "password",
            },
        }


@pytest.mark.parametrize("login", ["scram", "plain", "properties", "oauth", "mutual"])
def test_a_worker_signs_in_and_logs_no_secret(secured, logins, login, name):
    create_topic(secured.bootstrap, name, 1)
    ends = Sender(secured.bootstrap, name).send_all([["tea", "milk"]] * 3)
    with (
        Workers(secured.bootstrap, name, topic=name, every=0.2, log_level="debug") as workers,
        Subscriber(secured.bootstrap, name) as subscriber,
    ):
        worker = workers.start(**logins[login]).wait_ready()
        assert itemsets(subscriber.wait_snapshot(ends=ends)) == {frozenset(["tea", "milk"]): 3}
        assert worker.stop() == 0
        assert PASSWORD not in worker.stderr
    assert ("Allowed", "READ", "Topic", name) in secured.decisions(TRUSTED)


@pytest.mark.parametrize(
    ("login", "mistake", "cause"),
    [
        ("scram", {"sasl_password_file": None, "sasl_password": WRONG}, "invalid credentials"),
        ("plain", {"env": {"MAXSET_SASL_PASSWORD": WRONG}}, "Invalid username or password"),
        ("oauth", {"oauth_client_secret": WRONG}, "invalid_client"),
        ("mutual", {"tls_key_password_file": None, "tls_key_password": WRONG}, "ssl.key.location"),
        ("mutual", {"tls_cert": None, "tls_key": None}, "certificate"),
        ("scram", {"tls_ca": "other-ca.crt"}, "certificate verify failed"),
    ],
    ids=[
        "scram password",
        "plain password",
        "client secret",
        "key password",
        "no certificate",
        "other authority",
    ],
)
def test_a_refused_worker_names_the_cause_in_one_line(secured, logins, login, mistake, cause, monkeypatch):
    monkeypatch.chdir(secured.folder)
    settings = {**logins[login], **mistake, "topic": "sales", "connect_timeout": 3}
    variables = settings.pop("env", None)
    refused = maxset("run", *flags(settings), env=variables)

    line, *more = (refused.stdout + refused.stderr).splitlines()
    assert more == []
    assert refused.returncode == 1
    assert cause in line
    assert PASSWORD not in line and WRONG not in line
