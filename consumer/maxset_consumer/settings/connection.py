"""Settings that say where Kafka is, how to sign in, and what the deployment's topics are called."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, FilePath, SecretStr

from maxset_consumer.settings.base import Properties, PropertiesFile, Seconds, SecretFile, Settings
from maxset_topics.layout import Role

type TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=249)]
_Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
type _Protocol = Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], _Upper]
type _Mechanism = Annotated[
    Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"], _Upper
]


class ConnectionSettings(Settings):
    """Connection"""

    bootstrap: str = Field(description="Kafka brokers, as host:port,host:port.")
    name: TopicName = Field("maxset", description="The consumer group, and the prefix of our topics' names.")
    results_topic: TopicName | None = Field(None, description="Instead of NAME.results.")
    status_topic: TopicName | None = Field(None, description="Instead of NAME.status.")
    requests_topic: TopicName | None = Field(None, description="Instead of NAME.requests.")
    state_topic: TopicName | None = Field(None, description="Instead of NAME.state.")
    rejected_topic: TopicName | None = Field(None, description="Instead of NAME.rejected.")
    changes_topic: TopicName | None = Field(None, description="Instead of NAME.changes.")
    companions_topic: TopicName | None = Field(None, description="Instead of NAME.companions.")
    rekeyed_topic: TopicName | None = Field(None, description="Instead of NAME.rekeyed.")
    connect_timeout: Seconds = Field(10, description="How long to wait for a broker at the start.")
    security_protocol: _Protocol | None = Field(
        None, description="Unless set: SASL_SSL with a SASL setting, SSL with a TLS file, else PLAINTEXT."
    )
    sasl_mechanism: _Mechanism | None = Field(None, description="How to sign in.")
    sasl_username: str | None = Field(None, description="User for PLAIN and SCRAM.")
    sasl_password: SecretStr | None = Field(None, description="Password for PLAIN and SCRAM.")
    sasl_password_file: SecretFile = Field(None, description="A file that holds that password.")
    oauth_token_url: str | None = Field(None, description="The OIDC token endpoint for OAUTHBEARER.")
    oauth_client_id: str | None = Field(None, description="The OIDC client id.")
    oauth_client_secret: SecretStr | None = Field(None, description="The OIDC client secret.")
    oauth_client_secret_file: SecretFile = Field(None, description="A file that holds that secret.")
    oauth_scope: str | None = Field(None, description="The OIDC scope to ask for.")
    aws_region: str | None = Field(
        None, description="For AWS_MSK_IAM. Unless set, that in --bootstrap, or AWS_REGION."
    )
    tls_ca: FilePath | None = Field(None, description="PEM file of the authority that signed the brokers.")
    tls_cert: FilePath | None = Field(None, description="PEM certificate for mutual TLS.")
    tls_key: FilePath | None = Field(None, description="PEM private key for mutual TLS.")
    tls_key_password: SecretStr | None = Field(None, description="Password of that key.")
    tls_key_password_file: SecretFile = Field(None, description="A file that holds that password.")
    kafka: Properties = Field({}, description="Any librdkafka property, as NAME=VALUE. Repeatable.")
    kafka_file: PropertiesFile = Field(None, description="A file of librdkafka properties, one a line.")

    def topic_name(self, role: Role) -> str:
        chosen: str | None = getattr(self, f"{role}_topic")
        return chosen or f"{self.name}.{role}"
