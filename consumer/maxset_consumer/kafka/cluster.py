"""The topics of a running deployment."""

from collections.abc import Callable, Collection

import structlog
from confluent_kafka import OFFSET_INVALID, TopicPartition

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.inputs import find_inputs
from maxset_consumer.rollout.facts import Topics, all_deployed, settings_of
from maxset_consumer.settings.worker import Proposal, roles_of
from maxset_topics import layout
from maxset_topics.catalogue import Catalogue
from maxset_topics.companions import AVRO_SCHEMA, avro_record
from maxset_topics.layout import Role, TopicError, TopicFacts
from maxset_topics.state import Place, TaskId

log = structlog.get_logger()


def to_kafka(place: Place, offset: int = OFFSET_INVALID, metadata: str = "") -> TopicPartition:
    return TopicPartition(*place, offset, metadata) if metadata else TopicPartition(*place, offset)


def to_place(partition: TopicPartition) -> Place:
    return Place(partition.topic, partition.partition)


class Cluster:
    """Knows the deployment's own topics. `prepare` creates them."""

    def __init__(self, connection: Connection, proposal: Proposal) -> None:
        self.connection = connection
        self.proposal = proposal
        self.settings = settings = proposal.worker
        self.timeout = max(settings.session_timeout, settings.connect_timeout)
        self.own: dict[Role, TopicFacts] = {}
        self.encoders: dict[Role, Callable[[bytes], bytes]] = {}  # for values that do not stay JSON

    def prepare(self) -> None:
        """Check that the input exists, and create and check what the worker's settings need."""
        connection = self.connection
        inputs = find_inputs(connection, self.proposal)
        topics = self.proposal.own_topics(sum(facts.partitions for facts in inputs.values()))
        if self.settings.companions_format == "avro" and (registry := self.settings.open_registry()):
            self.encoders["companions"] = registry.writer(
                self.settings.topic_name("companions"), AVRO_SCHEMA, avro_record
            )
        if connection.embedded:
            self.own = {topic.role: connection.require(topic.name) for topic in topics}
            return
        self.own = layout.ensure(connection.admin, [t for t in topics if t.role != "status"], self.timeout)
        try:
            self.own |= layout.ensure(
                connection.admin, [t for t in topics if t.role == "status"], self.timeout
            )
        except TopicError as error:  # no answer depends on it
            log.warning("publishing no status", cause=str(error))
        for topic in topics:
            if problem := layout.update_config(connection.admin, topic, self.timeout):
                log.warning("cannot update a topic", cause=problem)

    def topics_for(self, catalogue: Catalogue, known: Collection[str] | None = None) -> Topics:
        """With `known`, it looks only at those inputs, and for no new ones that match a pattern."""
        for role in {*roles_of(settings_of(all_deployed(catalogue)))} - {
            *roles_of(self.proposal.analyses),
            *self.own,
        }:
            self.own[role] = self.connection.require(self.settings.topic_name(role))
        return Topics(find_inputs(self.connection, self.proposal, catalogue, known), self.own.get("rekeyed"))

    def state_partition(self, task: TaskId) -> int:
        return task.number % self.own["state"].partitions
