"""`maxset topics`: what a Kafka administrator sets up for a deployment."""

import re
from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.inputs import find_inputs
from maxset_consumer.settings.inputs import is_pattern
from maxset_consumer.settings.worker import Proposal, WorkerSettings
from maxset_topics import layout
from maxset_topics.acls import Acl, Pattern, client_acls, worker_acls
from maxset_topics.layout import OwnTopic, TopicError, spelt


class TopicsSettings(WorkerSettings):
    """Topics"""

    bootstrap: str = Field("", description="Kafka brokers. Required unless --partitions is given.")
    create: bool = Field(False, description="Create the topics that are missing, and update the rest.")
    partitions: PositiveInt | None = Field(
        None, description="The input's partitions in all, to print the list without asking a broker."
    )

    @model_validator(mode="after")
    def _partitions_have_one_source(self) -> Self:
        if self.create and self.partitions:
            raise ValueError("--create counts the input topic's partitions itself; leave out --partitions")
        if not self.bootstrap and not self.partitions:
            raise ValueError("--bootstrap: required, unless --partitions is given")
        return self


def topics(analyses: list[TopicsSettings]) -> None:
    """Print or create the topics that these worker settings need, and list the least ACLs."""
    settings, proposal = analyses[0], Proposal(analyses)
    own = proposal.own_topics(settings.partitions) if settings.partitions else _on_cluster(settings, proposal)
    acls = {
        "worker": worker_acls(settings.name, map(acl_name, proposal.topics), own),
        "client": client_acls(own),
    }
    print(_as_text(own, acls))


def _on_cluster(settings: TopicsSettings, proposal: Proposal) -> list[OwnTopic]:
    connection = Connection(settings)
    admin, timeout = connection.admin, connection.timeout
    own = proposal.own_topics(sum(facts.partitions for facts in find_inputs(connection, proposal).values()))
    if settings.create:
        layout.ensure(admin, own, timeout)
        for topic in own:
            if problem := layout.update_config(admin, topic, timeout):
                raise TopicError(problem)
    return own


def acl_name(topic: str) -> tuple[str, Pattern]:
    """For a pattern, the text that all its topics start with."""
    if not is_pattern(topic):
        return topic, "literal"
    start = r"\^((?:[\w-]|\\\.)*)(?![?*{])" if topic.startswith("^") else r"([^*]*)"
    found = None if "|" in re.sub(r"\(.*\)", "", topic) else re.match(start, topic)
    return (found[1].replace("\\", ""), "prefix") if found and found[1] else ("*", "literal")


def _as_text(own: Sequence[OwnTopic], acls: Mapping[str, list[Acl]]) -> str:
    topic_rows = [(t.name, str(t.partitions), spelt(t.required), spelt(t.tuning)) for t in own]
    acl_rows = [
        (principal, acl.resource, acl.name, acl.pattern, ",".join(acl.operations))
        for principal, needed in acls.items()
        for acl in needed
    ]
    return "\n\n".join(
        [
            _columns([("TOPIC", "PARTITIONS", "REQUIRED", "WHERE ALLOWED"), *topic_rows]),
            _columns([("PRINCIPAL", "RESOURCE", "NAME", "PATTERN", "OPERATIONS"), *acl_rows]),
        ]
    )


def _columns(rows: Sequence[Sequence[str]]) -> str:
    """Aligned and never wrapped or cut, because these lines get pasted into other tools."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
