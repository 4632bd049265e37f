"""The least ACLs that a deployment's workers and clients need once its topics exist."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from maxset_topics.layout import OwnTopic, Role

# Describe is never listed: Kafka grants it with Read and with Write.
type Operation = Literal["Read", "Write", "Delete", "DescribeConfigs"]
type Pattern = Literal["literal", "prefix"]
type _Needs = Mapping[Role, tuple[Operation, ...]]

_WORKER: _Needs = {
    "results": ("Write",),
    "status": ("Write",),
    "requests": ("Read",),
    "state": ("Read", "Write", "DescribeConfigs"),
    "rejected": ("Write",),
    "changes": ("Write",),
    "companions": ("Read", "Write", "DescribeConfigs"),
    "rekeyed": ("Read", "Write", "Delete", "DescribeConfigs"),  # Delete is also the right to delete records
}
_CLIENT: _Needs = {
    "results": ("Read",),
    "status": ("Read",),
    "requests": ("Write",),
    "changes": ("Read",),
    "companions": ("Read",),
}


@dataclass(frozen=True)
class Acl:
    """Operations to allow on a resource, or on all whose names start with `name`."""

    resource: Literal["topic", "group", "transactionalId"]
    name: str
    operations: tuple[Operation, ...]
    pattern: Pattern = "literal"


def worker_acls(name: str, inputs: Iterable[tuple[str, Pattern]], topics: Sequence[OwnTopic]) -> list[Acl]:
    return [
        *(Acl("topic", topic, ("Read",), pattern) for topic, pattern in inputs),
        *_on_topics(_WORKER, topics),
        Acl("group", name, ("Read",)),
        Acl("transactionalId", f"{name}.", ("Write",), "prefix"),
    ]


def client_acls(topics: Sequence[OwnTopic]) -> list[Acl]:
    return _on_topics(_CLIENT, topics)


def _on_topics(needs: _Needs, topics: Sequence[OwnTopic]) -> list[Acl]:
    return [Acl("topic", topic.name, needs[topic.role]) for topic in topics if topic.role in needs]
