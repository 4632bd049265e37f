"""The topics of a running deployment."""

import zlib
from collections.abc import Iterable

import numpy as np
import structlog

from maxset.columns import Int64s
from maxset_consumer.connection import Connection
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
            self.own = layout.ensure(connection.admin, topics, self.timeout)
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
    def lead_allowed(self) -> int | None:
        """How many records an input partition may read ahead of the slowest. None if there is no limit.

        It can borrow as many, and have as many again in the batch that passes the mark. So half of
        `--max-open-lines` is left for the baskets that really are open.
        """
        # The embedded broker forgets committed offsets, and holds too little to matter.
        if not self.settings.basket_by or self.connection.embedded:
            return None
        return max(self.settings.max_open_lines // (6 * self.input.partitions), 1)

    def shards_of(self, groups: Iterable[str]) -> Int64s:
        return np.fromiter(map(zlib.crc32, map(str.encode, groups)), np.int64) % self.shards

    def partition_of(self, role: Role, key: str) -> int:
        return zlib.crc32(key.encode()) % self.own[role].partitions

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
