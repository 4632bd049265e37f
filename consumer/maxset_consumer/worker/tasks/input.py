"""The tasks of input partitions: each keeps its own window, or passes its baskets on to be re-keyed."""

from abc import abstractmethod
from collections import deque

import numpy as np
from confluent_kafka import TopicPartition

from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.outbox import Outbox, Outgoing
from maxset_consumer.worker.publishing.coverage import Subject, cover
from maxset_consumer.worker.records import Records
from maxset_consumer.worker.tasks import clock
from maxset_consumer.worker.tasks.intake import Intake
from maxset_consumer.worker.tasks.task import Task
from maxset_consumer.worker.tasks.windowed import WindowedTask, advance
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Rejected, Snapshot, Span
from maxset_topics.segments import Parcel, Segment, SourceClock, offsets_of, pack
from maxset_topics.state import Checkpoint, TaskId

_WAITING_ROWS = 65_536


class InputTask(Task):
    def __init__(self, task_id: TaskId, state: Checkpoint, cluster: Cluster, outbox: Outbox) -> None:
        super().__init__(task_id, state, cluster, outbox)
        self._intake = Intake(self.settings, task_id.partition, state.clock, outbox)
        self._quiet_until_ms = 0
        self._waiting: list[Segment] = []

    def ingest(self, records: Records) -> None:
        if segment := self._intake.read(records):
            self._waiting.append(segment)

    def consume(self, records: Records) -> None:
        super().consume(records)
        if sum(map(len, self._waiting)) >= _WAITING_ROWS:
            self._hand_over()

    @abstractmethod
    def _hand_over(self) -> None:
        """Pass the waiting baskets on. All that follows parsing is cheaper in large batches."""

    def was_caught_up(self, as_of_ms: int) -> None:
        if self.settings.needs_clock and self._intake.is_quiet():
            # Records may still be on their way to the broker, so the clock stays `idle_after` behind.
            self._quiet_until_ms = as_of_ms - round(self.settings.idle_after * 1000)
            clock.age(self.state.clock, self._quiet_until_ms)

    def skip_to(self, offset: int) -> None:
        self.note_gap(self.id.partition, self.state.next_offset, offset)
        super().skip_to(offset)


class PartitionTask(WindowedTask, InputTask):
    def subject(self, group: str | None) -> Subject:
        self._hand_over()
        advance(self.window, self.clock_ms, self.settings)
        read = {self.id.partition: Span(self.state.first_offset, self.state.next_offset)}
        header = Snapshot(scope="partition", partition=self.id.partition, offsets=read, gaps=self.state.gaps)
        return cover(self.window.view(), header, self.clock_ms, self.settings)

    def save(self) -> None:
        self._hand_over()
        super().save()

    def _hand_over(self) -> None:
        if self._waiting:
            self.add(Segment.concat(self._waiting))
            self._waiting = []


class ForwardingTask(InputTask):
    """Sends every re-keyed partition its share, and how far this partition has been read even if none."""

    def __init__(self, task_id: TaskId, state: Checkpoint, cluster: Cluster, outbox: Outbox) -> None:
        super().__init__(task_id, state, cluster, outbox)
        self._sent_offset = state.next_offset
        self._sent_clock: SourceClock | None = None
        self._ahead = deque([(state.clock.now_ms, state.lead)])  # the lead, by the clock after each batch

    @property
    def sent_ms(self) -> int:
        """The clock of the last parcels."""
        return self._sent_clock.now_ms if self._sent_clock else 0

    @property
    def position(self) -> TopicPartition:
        return TopicPartition(self.topic, self.id.partition, self.state.next_offset, str(self.sent_ms))

    def ingest(self, records: Records) -> None:
        super().ingest(records)
        if self.cluster.lead_allowed:
            self._ahead.append((self.state.clock.now_ms, len(records)))
            self.state.lead += len(records)

    def all_have_reached(self, time_ms: int) -> None:
        while self._ahead and self._ahead[0][0] <= time_ms:
            self.state.lead -= self._ahead.popleft()[1]

    def skip_to(self, offset: int) -> None:
        super().skip_to(offset)
        self._sent_offset = offset  # receivers see the jump

    def save(self) -> None:
        if self.state.next_offset != self._sent_offset or self._clock != self._sent_clock:
            self._hand_over()
        super().save()

    @property
    def _clock(self) -> SourceClock:
        own_ms = self.state.clock.now_ms
        return SourceClock(own_ms or self._quiet_until_ms, from_records=bool(own_ms))

    def _hand_over(self) -> None:
        shares: list[Segment | None] = [None] * self.cluster.shards
        if self._waiting:
            whole = Segment.concat(self._waiting)
            shards = np.zeros(len(whole), np.int64)
            if whole.groups is not None:
                shards = self.cluster.shards_of(whole.groups.names)[whole.groups.items]
            shares = [whole.where(shards == shard) for shard in range(len(shares))]
        for shard, share in enumerate(shares):
            self._send(shard, share, Span(self._sent_offset, self.state.next_offset), self._clock)
        self._waiting = []
        self._sent_offset, self._sent_clock = self.state.next_offset, self._clock

    def _send(self, shard: int, share: Segment | None, span: Span, reached: SourceClock) -> None:
        data = share.encode() if share else None
        if share and data and len(data) > SAFE_MESSAGE_BYTES:
            half = len(share) // 2
            middle = int(offsets_of(share.origins)[half])
            if half:
                before = self._sent_clock or SourceClock(0, from_records=False)
                self._send(shard, share.take(slice(half)), Span(span.first, middle), before)
                self._send(shard, share.take(slice(half, None)), Span(middle, span.next), reached)
                return
            detail = f"its items take more than {SAFE_MESSAGE_BYTES:,} bytes compressed: too many to re-key"
            self.outbox.reject(
                Rejected(
                    reason="too_large",
                    detail=detail,
                    topic=self.topic,
                    partition=self.id.partition,
                    offset=middle,
                )
            )
            data = None
        sources = self.cluster.input.partitions
        parcel = Parcel(
            self.id.partition, sources, self.state.first_offset, span.first, span.next, reached, data
        )
        self.outbox.add(Outgoing("rekeyed", None, pack(parcel), shard))
