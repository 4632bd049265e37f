"""What the agent knows of the group's consumer.

A consumer serves one thread at a time, and the pump is nearly always inside it. So the agent never calls it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from confluent_kafka import Consumer, TopicPartition


class Standing(NamedTuple):
    """If it is out of date, the broker refuses a commit that names it."""

    member_id: str | None
    group_metadata: Any


class Membership:
    def __init__(self, consumer: Consumer) -> None:
        self.standing = Standing(None, None)
        self.held: Sequence[TopicPartition] = ()  # the agent sets this to pause partitions
        self._paused: Sequence[TopicPartition] = ()
        self._consumer = consumer

    def refresh(self) -> None:
        """Only the pump calls this. It asks the broker nothing."""
        consumer = self._consumer
        # In this order, blank metadata never goes with a member's id.
        metadata = consumer.consumer_group_metadata()
        self.standing = Standing(consumer.memberid(), metadata)
        if (held := self.held) != self._paused:
            consumer.resume([place for place in self._paused if place not in held])
            consumer.pause([place for place in held if place not in self._paused])
            self._paused = held
