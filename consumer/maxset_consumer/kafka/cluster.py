"""The topics of a running deployment."""

import structlog
from confluent_kafka import OFFSET_INVALID, TopicPartition

from maxset_consumer.connection import Connection
from maxset_consumer.pipeline.stored_settings import INPUT_ID, REKEYED_ID
from maxset_consumer.settings import WorkerSettings
from maxset_topics import layout
from maxset_topics.layout import Role, TopicError, TopicFacts
from maxset_topics.state import TaskId

log = structlog.get_logger()


class Cluster:
    """Checks the input topic, creates and checks our own, and knows what goes to which partition."""

    def __init__(self, connection: Connection, settings: WorkerSettings) -> None:
        self.connection = connection
        self.settings = settings
        self.timeout = max(settings.session_timeout, settings.connect_timeout)
        self.input = connection.require(settings.topic)
        topics = settings.own_topics(self.input.partitions)
        self.own: dict[Role, TopicFacts]
        if connection.embedded:
            self.own = {topic.role: connection.require(topic.name) for topic in topics}
        else:
            self.own = layout.ensure(
                connection.admin, [t for t in topics if t.role != "status"], self.timeout
            )
            try:
                self.own |= layout.ensure(
                    connection.admin, [t for t in topics if t.role == "status"], self.timeout
                )
            except TopicError as error:  # no answer depends on it
                log.warning("publishing no status", cause=str(error))
            for topic in topics:
                if problem := layout.update_config(connection.admin, topic, self.timeout):
                    log.warning("cannot update a topic", cause=problem)

    @property
    def subscription(self) -> list[str]:
        return [self.settings.topic] + [self.settings.topic_name("rekeyed")] * self.settings.rekeys

    @property
    def shards(self) -> int:
        """How many tasks hold windows."""
        if not self.settings.rekeys:
            return self.input.partitions
        return self.own["rekeyed"].partitions if self.settings.group_by else 1

    @property
    def topic_ids(self) -> dict[str, str]:
        rekeyed = self.own.get("rekeyed")
        ids = {INPUT_ID: self.input.id, REKEYED_ID: rekeyed and f"{self.shards} of {rekeyed.id}"}
        return {name: text for name, text in ids.items() if text}

    def place(
        self, task: TaskId, offset: int = OFFSET_INVALID, clock_ms: int | None = None
    ) -> TopicPartition:
        metadata = () if clock_ms is None else (str(clock_ms),)
        return TopicPartition(self.topic_of(task), task.partition, offset, *metadata)

    def state_partition(self, task: TaskId) -> int:
        return task.partition % self.own["state"].partitions

    def task_id(self, topic: str, partition: int) -> TaskId:
        return TaskId("input" if topic == self.settings.topic else "rekeyed", partition)

    def topic_of(self, task: TaskId) -> str:
        return self.settings.topic if task.stage == "input" else self.settings.topic_name("rekeyed")

    def check_input(self) -> None:
        """Notice added partitions, and refuse to mix a recreated topic's records into the windows."""
        facts = self.connection.require(self.settings.topic)
        if facts.id != self.input.id:
            raise TopicError(
                f"topic {self.settings.topic} was deleted and made again; `maxset reset` starts afresh"
            )
        self.input = facts
