"""A deployment's own topics: their names and configuration, and creating and checking them."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType, TopicDescription
from confluent_kafka.cimpl import NewTopic

from maxset.errors import MaxsetError

type Role = Literal["results", "requests", "state", "rejected", "changes", "rekeyed"]

_HOUR_MS = 3_600_000
_WEEK_MS = 7 * 24 * _HOUR_MS
# Compaction spares the newest log segment, so small segments keep a topic close to its live size.
_COMPACT_SOON = {"segment.bytes": str(32 << 20), "segment.ms": "600000", "min.cleanable.dirty.ratio": "0.3"}
CONFIGS: dict[Role, dict[str, str]] = {
    "results": {"cleanup.policy": "compact,delete", "retention.ms": str(_WEEK_MS), **_COMPACT_SOON},
    "requests": {
        "cleanup.policy": "delete",
        "retention.ms": str(_HOUR_MS),
        "message.timestamp.type": "LogAppendTime",
    },
    "state": {"cleanup.policy": "compact", "delete.retention.ms": str(_HOUR_MS), **_COMPACT_SOON},
    "rejected": {"cleanup.policy": "delete", "retention.ms": str(_WEEK_MS)},
    "changes": {"cleanup.policy": "delete", "retention.ms": str(_WEEK_MS)},
    "rekeyed": {"cleanup.policy": "delete", "retention.ms": str(24 * _HOUR_MS)},
}
_STRICT_POLICY: tuple[Role, ...] = ("state", "rekeyed")  # any other policy loses baskets


class TopicError(MaxsetError):
    """A topic is missing, forbidden or wrongly configured."""


@dataclass(frozen=True)
class OwnTopic:
    """A topic that a deployment needs."""

    role: Role
    name: str
    partitions: int

    @property
    def config(self) -> Mapping[str, str]:
        return CONFIGS[self.role]


class TopicFacts(NamedTuple):
    """What the cluster says of a topic. The id changes when the topic is deleted and made again."""

    id: str
    partitions: int

    @classmethod
    def of(cls, topic: TopicDescription) -> TopicFacts:
        return cls(str(topic.topic_id), len(topic.partitions))


def describe(admin: AdminClient, name: str, timeout: float) -> TopicFacts | None:
    """Look a topic up without creating it. None if it does not exist."""
    try:
        topic = admin.describe_topics(TopicCollection([name]), request_timeout=timeout)[name].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return None
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise TopicError(f"not allowed to use topic {name}; `maxset topics` lists the ACLs") from None
        raise
    return TopicFacts.of(topic)


def ensure(admin: AdminClient, topics: Iterable[OwnTopic], timeout: float) -> dict[Role, TopicFacts]:
    """Create the topics that are missing. Those that exist need no admin rights."""
    return {t.role: describe(admin, t.name, timeout) or _create_own(admin, t, timeout) for t in topics}


def _create_own(admin: AdminClient, topic: OwnTopic, timeout: float) -> TopicFacts:
    try:
        return create(admin, topic.name, topic.partitions, topic.config, timeout)
    except TopicError as error:
        raise TopicError(f"{error}; `maxset topics` prints what to create") from None


def create(
    admin: AdminClient, name: str, partitions: int, config: Mapping[str, str], timeout: float
) -> TopicFacts:
    """Create a topic, unless another process just has, and wait until the brokers know it."""
    wanted = NewTopic(name, partitions, config=dict(config))
    try:
        admin.create_topics([wanted], request_timeout=timeout)[name].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            cause = error.args[0].str()
            raise TopicError(f"topic {name} is missing and cannot be created ({cause})") from None
    deadline = time.monotonic() + timeout
    while (facts := describe(admin, name, timeout)) is None:
        if time.monotonic() >= deadline:
            raise TopicError(f"topic {name} was created, but no broker knew of it after {timeout:g} s")
        time.sleep(0.05)  # brokers learn of a new topic a moment after the controller
    return facts


def check_cleanup(admin: AdminClient, topic: OwnTopic, timeout: float) -> None:
    """Refuse a cleanup policy under which Kafka would drop baskets that a window still needs."""
    if topic.role not in _STRICT_POLICY:
        return
    resource = ConfigResource(ResourceType.TOPIC, topic.name)
    try:
        config = admin.describe_configs([resource], request_timeout=timeout)[resource].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise TopicError(f"checking topic {topic.name} needs the DescribeConfigs ACL on it") from None
        raise
    found, needed = config["cleanup.policy"].value, topic.config["cleanup.policy"]
    if found != needed:
        raise TopicError(f"topic {topic.name} has cleanup.policy={found}; set it to {needed}")
