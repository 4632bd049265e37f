"""Kafka clients, configured from the settings."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from maxset.errors import MaxsetError
from maxset_consumer import msk
from maxset_consumer.clients import AdminClient, Consumer, Producer, free_dropped
from maxset_consumer.settings import ConnectionSettings, SettingsError
from maxset_consumer.settings.base import reveal, reveal_all
from maxset_topics import layout
from maxset_topics.layout import TopicError, TopicFacts

Config = Mapping[str, Any]

# librdkafka decompresses a whole fetch at once, and repetitive records swell 5,000 times. A producer's
# batch that is larger than this still comes, on its own.
_FETCH_BYTES = 64 << 10
_SIGN_IN_ERRORS = (KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED)

# librdkafka would otherwise write to standard error itself. Only the worker shows this log.
_library_log = logging.getLogger("kafka")
_library_log.addHandler(logging.NullHandler())


class ConnectionFailed(MaxsetError):
    """No broker could be reached, or it refused us."""


class Connection:
    """A cluster that has answered, and the clients for it. Raises `ConnectionFailed` if it does not."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self.settings = settings
        self.timeout = settings.connect_timeout
        self._security = _security(settings)
        self._passed = reveal_all(settings.kafka_file) | reveal_all(settings.kafka)
        self._last_error: KafkaError | None = None
        self.admin = self._client(AdminClient, {"error_cb": self._note_error}, {})
        # librdkafka's built-in cluster has no admin calls and no lookup by time.
        self.embedded = self._cluster_id().startswith("mockCluster")

    def describe(self, topic: str) -> TopicFacts | None:
        """None if the topic does not exist. The embedded broker creates any topic that it is asked about."""
        return self.describe_all([topic]).get(topic)

    def describe_all(self, topics: Collection[str]) -> dict[str, TopicFacts]:
        self.admin.poll(0)  # hands the client's queued log lines over
        if not self.embedded:
            return layout.describe_all(self.admin, topics, self.timeout)
        listed = (self.admin.list_topics(topic, self.timeout).topics[topic] for topic in topics)
        return {str(topic.topic): TopicFacts("", len(topic.partitions)) for topic in listed}

    def require(self, topic: str) -> TopicFacts:
        facts = self.describe(topic)
        if facts is None:
            raise TopicError(f"topic {topic} does not exist")
        return facts

    def ask_ends(self, places: Iterable[TopicPartition], timeout: float) -> dict[TopicPartition, Future[Any]]:
        """Where partitions end, open transactions included. A consumer's watermarks stop short of those."""
        answers: dict[TopicPartition, Future[Any]] = self.admin.list_offsets(
            dict.fromkeys(places, OffsetSpec.latest()),
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=timeout,
        )
        return answers

    def consumer(self, required: Config | None = None) -> Consumer:
        """A `read_committed` consumer that commits nothing. It joins the group only if it subscribes."""
        tuning = {
            "fetch.max.bytes": _FETCH_BYTES,
            "queued.min.messages": 50_000,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
        safety = {
            "group.id": self.settings.name,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "message.max.bytes": 1000,  # it limits nothing in a consumer, but may not exceed a fetch
        }
        return self._client(Consumer, tuning, {**safety, **(required or {})})

    def producer(self, required: Config | None = None) -> Producer:
        """An idempotent producer that partitions keys as Java producers do."""
        tuning = {"partitioner": "murmur2_random", "compression.type": "lz4"}
        return self._client(Producer, tuning, {"enable.idempotence": True, **(required or {})})

    def _client[Client](
        self, kind: Callable[[dict[str, Any]], Client], tuning: Config, required: Config
    ) -> Client:
        """Users' properties override our tuning, but not what the guarantees rest on."""
        free_dropped()
        config = {"client.id": self.settings.name, "logger": _library_log, **tuning}
        try:
            return kind({**config, **self._security, **self._passed, **required})
        except KafkaException as error:
            raise SettingsError(f"Kafka client: {error.args[0].str()}") from None

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # that one follows the real cause
            self._last_error = error

    def _cluster_id(self) -> str:
        deadline = time.monotonic() + self.timeout
        attempt = 1.0
        while True:
            try:
                return self.admin.list_topics(timeout=min(attempt, self.timeout)).cluster_id or ""
            except KafkaException as failure:
                self.admin.poll(0)
                error = self._last_error or failure.args[0]
                if error.code() in _SIGN_IN_ERRORS or time.monotonic() >= deadline:
                    cause = " ".join(error.str().split())
                    if self._last_error is None:  # a listener that expects TLS or SASL just hangs up
                        cause += "; if the broker is up, check --security-protocol against its listener"
                    raise ConnectionFailed(f"cannot connect to {self.settings.bootstrap}: {cause}") from None
                attempt = max(min(2 * attempt, deadline - time.monotonic()), 0.5)


def _security(settings: ConnectionSettings) -> Config:
    mechanism = settings.sasl_mechanism or ("OAUTHBEARER" if settings.oauth_token_url else None)
    if settings.sasl_username and not mechanism:
        raise SettingsError("--sasl-username needs --sasl-mechanism")
    signer = {}
    if mechanism == "AWS_MSK_IAM":
        mechanism, signer = "OAUTHBEARER", {"oauth_cb": msk.token_source(settings)}
    implied = "SASL_SSL" if mechanism else "SSL" if settings.tls_ca or settings.tls_cert else None
    client_secret = settings.oauth_client_secret or settings.oauth_client_secret_file
    config = {
        "bootstrap.servers": settings.bootstrap,
        "security.protocol": settings.security_protocol or implied,
        "sasl.mechanism": mechanism,
        "sasl.username": settings.sasl_username,
        "sasl.password": reveal(settings.sasl_password or settings.sasl_password_file),
        "sasl.oauthbearer.method": "oidc" if settings.oauth_token_url else None,
        "sasl.oauthbearer.token.endpoint.url": settings.oauth_token_url,
        "sasl.oauthbearer.client.id": settings.oauth_client_id,
        "sasl.oauthbearer.client.secret": reveal(client_secret),
        "sasl.oauthbearer.scope": settings.oauth_scope,
        "ssl.ca.location": settings.tls_ca,
        "ssl.certificate.location": settings.tls_cert,
        "ssl.key.location": settings.tls_key,
        "ssl.key.password": reveal(settings.tls_key_password or settings.tls_key_password_file),
    }
    return {name: str(value) for name, value in config.items() if value} | signer
