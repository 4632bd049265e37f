"""What every owned partition has: a place in its topic and a checkpoint."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np
import structlog
from confluent_kafka import TopicPartition

from maxset_consumer.worker import metrics
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.durability.ledger import Ledger
from maxset_consumer.worker.durability.reading import read_blobs
from maxset_consumer.worker.outbox import Outbox, Outgoing
from maxset_consumer.worker.records import Records
from maxset_consumer.worker.tasks.clock import wall_ms
from maxset_topics.messages import Gap
from maxset_topics.state import Checkpoint, Entry, StateLog, StateWriter, TaskId

log = structlog.get_logger()

_MAX_GAPS = 50


class Task(ABC):
    """Lives for one assignment. `state` is its checkpoint, changed in place and saved at each commit."""

    def __init__(self, task_id: TaskId, state: Checkpoint, cluster: Cluster, outbox: Outbox) -> None:
        self.id = task_id
        self.state = state
        self.cluster = cluster
        self.settings = cluster.settings
        self.outbox = outbox
        self.topic = cluster.topic_of(task_id)
        self.writer = StateWriter(task_id, state)

    @property
    def position(self) -> TopicPartition:
        return TopicPartition(self.topic, self.id.partition, self.state.next_offset)

    def consume(self, records: Records) -> None:
        """Take records in, each offset once."""
        offsets = records.offsets
        fresh = offsets > np.maximum.accumulate(np.append(self.state.next_offset - 1, offsets))[:-1]
        if fresh.any():
            self.ingest(records if fresh.all() else records.take(np.flatnonzero(fresh)))
            self.reach(int(offsets.max()) + 1)

    def reach(self, offset: int) -> None:
        """No record before this is still to come: what else lies there is aborted, or marks a transaction."""
        self.state.next_offset = max(self.state.next_offset, offset)

    def save(self) -> None:
        """Put what changed into the outbox."""
        partition = self.cluster.state_partition(self.id)
        for key, value in self.writer.drain():
            self.outbox.add(Outgoing("state", key, value, partition))

    def skip_to(self, offset: int) -> None:
        """Go on from `offset`, because Kafka has deleted what came before it."""
        self.state.next_offset = offset

    @abstractmethod
    def ingest(self, records: Records) -> None: ...

    def load(self, stored: StateLog) -> None:  # noqa: B027
        """Rebuild what the checkpoint names."""

    def was_caught_up(self, as_of_ms: int) -> None:  # noqa: B027
        """Everything that had been written by this time has been read."""

    def tidy(self) -> None:  # noqa: B027
        """Do the upkeep that needs everything to be committed."""

    def ledger(self, entries: list[Entry]) -> Ledger:
        return Ledger(entries, self.writer, partial(read_blobs, self.cluster, self.id))

    def note_gap(self, partition: int, first: int, end: int) -> None:
        log.error("input was deleted before it was read", partition=partition, first=first, next=end)
        metrics.LOST_OFFSETS.inc(end - first)
        self.state.gaps = [*self.state.gaps[1 - _MAX_GAPS :], Gap(partition, first, end, wall_ms())]
