"""Notices that a deployment's results have been deleted, for which no message is sent."""

from confluent_kafka import TopicPartition

from maxset_consumer.connection import Connection


class ResetWatch:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._topic = connection.settings.topic_name("results")
        self._consumer = connection.consumer()
        self._topic_id: str | None = None
        self._bounds: list[tuple[int, int]] = []

    def close(self) -> None:
        self._consumer.close()

    def has_lost_all(self) -> bool:
        """Whether all that the topic held at the last look is gone. Raises if Kafka does not answer."""
        facts = self._connection.describe(self._topic)
        topic_id, partitions = facts or (None, 0)
        bounds = [
            self._consumer.get_watermark_offsets(
                TopicPartition(self._topic, number), self._connection.timeout
            )
            for number in range(partitions)
        ]
        pairs = list(zip(self._bounds, bounds, strict=False))
        has_deleted = any(first > old_first for (old_first, _), (first, _) in pairs)
        keeps_some = any(first < old_end for (_, old_end), (first, _) in pairs)
        is_another = self._topic_id not in (None, topic_id)
        self._topic_id, self._bounds = topic_id, bounds
        return is_another or (has_deleted and not keeps_some)
