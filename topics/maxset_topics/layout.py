"""A deployment's own topics: their names and configuration, and creating and checking them."""

import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
    TopicDescription,
)
from confluent_kafka.cimpl import NewTopic

from maxset.errors import MaxsetError
from maxset_topics.durations import duration_text

type Role = Literal["results", "status", "requests", "state", "rejected", "changes", "companions", "rekeyed"]

_HOUR_MS = 3_600_000
_WEEK_MS = 7 * 24 * _HOUR_MS
_SAFE_REPLICAS = 3
_CLUSTER_DEFAULT = -1
_ADVICE = "`maxset topics` prints what to create"
# Under any other values, Kafka would drop baskets that a window still needs, or lists that still hold.
_REQUIRED: dict[Role, dict[str, str]] = {
    "companions": {"cleanup.policy": "compact"},
    "state": {"cleanup.policy": "compact"},
    "rekeyed": {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
}
# Kafka never cleans the newest log segment, so small ones keep a topic close to its live size.
_SMALL_SEGMENTS = {"segment.bytes": str(50 << 20), "segment.ms": "600000"}
_COMPACT_SOON = {**_SMALL_SEGMENTS, "min.cleanable.dirty.ratio": "0.3"}
_TUNING: dict[Role, dict[str, str]] = {
    "results": {"cleanup.policy": "compact,delete", "retention.ms": str(_WEEK_MS), **_COMPACT_SOON},
    "status": {"cleanup.policy": "compact,delete", "retention.ms": str(_HOUR_MS), **_COMPACT_SOON},
    "requests": {
        "cleanup.policy": "delete",
        "retention.ms": str(_HOUR_MS),
        "message.timestamp.type": "LogAppendTime",
    },
    "state": {"delete.retention.ms": str(_HOUR_MS), **_COMPACT_SOON},
    "rejected": {"cleanup.policy": "delete", "retention.ms": str(_WEEK_MS)},
    "changes": {"cleanup.policy": "delete", "retention.ms": str(_WEEK_MS)},
    "companions": {"delete.retention.ms": str(_WEEK_MS), **_COMPACT_SOON},  # a sink may be down that long
    "rekeyed": _SMALL_SEGMENTS,
}
CONFIGS = {role: _REQUIRED.get(role, {}) | tuning for role, tuning in _TUNING.items()}


class TopicError(MaxsetError):
    """A topic is missing, forbidden or wrongly configured."""


@dataclass(frozen=True)
class OwnTopic:
    """A topic that a deployment needs."""

    role: Role
    name: str
    partitions: int

    @property
    def required(self) -> Mapping[str, str]:
        return _REQUIRED.get(self.role, {})

    @property
    def tuning(self) -> Mapping[str, str]:
        """What the topic can do without, where a broker refuses it."""
        return _TUNING[self.role]


class TopicFacts(NamedTuple):
    """What the cluster says of a topic. The id changes when the topic is deleted and made again."""

    id: str
    partitions: int

    @classmethod
    def of(cls, topic: TopicDescription) -> TopicFacts:
        return cls(str(topic.topic_id), len(topic.partitions))


def describe(admin: AdminClient, name: str, timeout: float) -> TopicFacts | None:
    """Look a topic up without creating it. None if it does not exist."""
    return describe_all(admin, [name], timeout).get(name)


def describe_all(admin: AdminClient, names: Collection[str], timeout: float) -> dict[str, TopicFacts]:
    """Those of the topics that exist."""
    found = {}
    answers = admin.describe_topics(TopicCollection([*names]), request_timeout=timeout) if names else {}
    for name, answer in answers.items():
        try:
            found[name] = TopicFacts.of(answer.result())
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise TopicError(f"not allowed to use topic {name}; `maxset topics` lists the ACLs") from None
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
    return found


def ensure(admin: AdminClient, topics: Iterable[OwnTopic], timeout: float) -> dict[Role, TopicFacts]:
    """Create the topics that are missing. Those that exist need no admin rights."""
    return {t.role: describe(admin, t.name, timeout) or _create_own(admin, t, timeout) for t in topics}


def _create_own(admin: AdminClient, topic: OwnTopic, timeout: float) -> TopicFacts:
    try:
        return create(admin, topic.name, topic.partitions, topic.required, timeout, topic.tuning)
    except TopicError as error:
        raise TopicError(f"{error}; {_ADVICE}") from None


def create(
    admin: AdminClient,
    name: str,
    partitions: int,
    config: Mapping[str, str],
    timeout: float,
    tuning: Mapping[str, str] | None = None,
) -> TopicFacts:
    """Create a topic with `config` and as much `tuning` as is allowed, and wait until the brokers know it."""

    def refusal(replicas: int, extra: Mapping[str, str], *, trial: bool = False) -> str | None:
        return _refusal(
            admin, NewTopic(name, partitions, replicas, config={**config, **extra}), timeout, trial=trial
        )

    replicas, tuning = _replicas(admin, timeout), tuning or {}
    if refusal(replicas, tuning):
        # Each service words a refusal in its own way, so ask about one thing at a time.
        if refusal(replicas, {}, trial=True) and not refusal(_CLUSTER_DEFAULT, {}, trial=True):
            replicas = _CLUSTER_DEFAULT
        allowed = {
            key: value for key, value in tuning.items() if not refusal(replicas, {key: value}, trial=True)
        }
        if refusal(replicas, allowed) and (cause := refusal(replicas, {})):
            raise TopicError(f"topic {name} is missing and cannot be created ({cause})")
    deadline = time.monotonic() + timeout
    while (facts := describe(admin, name, timeout)) is None:
        if time.monotonic() >= deadline:
            raise TopicError(
                f"topic {name} was created, but no broker knew of it after {duration_text(timeout)}"
            )
        time.sleep(0.05)  # brokers learn of a new topic a moment after the controller
    return facts


def require_creatable(admin: AdminClient, topic: OwnTopic, timeout: float) -> None:
    causes = [
        _refusal(
            admin,
            NewTopic(topic.name, topic.partitions, replicas, config={**topic.required}),
            timeout,
            trial=True,
        )
        for replicas in (_replicas(admin, timeout), _CLUSTER_DEFAULT)
    ]
    if all(causes):
        raise TopicError(f"topic {topic.name} is missing and cannot be created ({causes[0]}); {_ADVICE}")


def _refusal(admin: AdminClient, wanted: NewTopic, timeout: float, *, trial: bool) -> str | None:
    try:
        admin.create_topics([wanted], request_timeout=timeout, validate_only=trial)[wanted.topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # another process was first
            return str(error.args[0].str())
    return None


def _replicas(admin: AdminClient, timeout: float) -> int:
    """Kafka's own default is one replica, however large the cluster. Any other is somebody's choice."""
    if broker_config(admin, timeout).get("default.replication.factor", "1") != "1":
        return _CLUSTER_DEFAULT
    brokers = len(admin.list_topics(timeout=timeout).brokers)
    return min(brokers, _SAFE_REPLICAS) if brokers > 1 else _CLUSTER_DEFAULT


def broker_config(admin: AdminClient, timeout: float) -> dict[str, str]:
    """Empty for the many principals that may not read it."""
    broker = ConfigResource(ResourceType.BROKER, str(min(admin.list_topics(timeout=timeout).brokers)))
    with suppress(KafkaException):
        return _config_of(admin, broker, timeout)
    return {}


def _config_of(admin: AdminClient, resource: ConfigResource, timeout: float) -> dict[str, str]:
    entries = admin.describe_configs([resource], request_timeout=timeout)[resource].result()
    return {key: entry.value for key, entry in entries.items()}


def check_config(admin: AdminClient, topic: OwnTopic, timeout: float) -> dict[str, str]:
    """The required values that an existing topic lacks. A wrong cleanup policy is an error."""
    if not topic.required:
        return {}
    try:
        found = _config_of(admin, ConfigResource(ResourceType.TOPIC, topic.name), timeout)
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise TopicError(f"checking topic {topic.name} needs the DescribeConfigs ACL on it") from None
        raise
    lacking = {key: value for key, value in topic.required.items() if found.get(key) != value}
    # Another policy suggests another use for the topic, so it is not ours to change.
    if needed := lacking.get("cleanup.policy"):
        raise TopicError(
            f"topic {topic.name} has cleanup.policy={found['cleanup.policy']}; set it to {needed}"
        )
    return lacking


def update_config(admin: AdminClient, topic: OwnTopic, timeout: float) -> str | None:
    """Give an existing topic the values that it lacks. If that is refused, returns what to tell the user."""
    if not (lacking := check_config(admin, topic, timeout)):
        return None
    changes = [ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in lacking.items()]
    resource = ConfigResource(ResourceType.TOPIC, topic.name, incremental_configs=changes)
    try:
        admin.incremental_alter_configs([resource], request_timeout=timeout)[resource].result()
    except KafkaException as error:
        return (
            f"unread baskets may expire until topic {topic.name} has {spelt(lacking)} ({error.args[0].str()})"
        )
    return None


def spelt(config: Mapping[str, str]) -> str:
    return " ".join(map("=".join, config.items()))
