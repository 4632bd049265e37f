"""A task is the work on one owned partition: a place in its topic, and a checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import structlog

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.intake import Intake
from maxset_consumer.pipeline.outbox import Outgoing
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.reporter import Labels
from maxset_consumer.pipeline.segment_log import SegmentLog
from maxset_topics import segments
from maxset_topics.batch import Batch
from maxset_topics.messages import Gap
from maxset_topics.state import Checkpoint, Entry, StateLog, StateWriter, TaskId

log = structlog.get_logger()

_MAX_GAPS = 50
_WAITING_ROWS = 65_536


class Task(ABC):
    """Lives for one assignment. `state` is its checkpoint, changed in place and saved at each commit."""

    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        self.id = task_id
        self.state = state
        self.context = context
        self.place = context.place_of(task_id)
        self.writer = StateWriter(task_id, state)

    @property
    def labels(self) -> Labels:
        return self.context.reporter.labels(self.place)

    def reach(self, offset: int) -> None:
        """No record before this is still to come: what else lies there is aborted, or marks a transaction."""
        self.state.next_offset = max(self.state.next_offset, offset)

    def save(self) -> None:
        """Put what changed into the outbox."""
        for key, value in self.writer.drain():
            self.context.outbox.add(Outgoing("state", key, value, self.id.number))

    @abstractmethod
    def skip_to(self, offset: int) -> None:
        """Go on from `offset`, because Kafka has deleted what came before it."""

    def segment_log(self, entries: list[Entry]) -> SegmentLog:
        return SegmentLog(entries, self.writer, partial(self.context.shared.read_blobs, self.id))

    def stored_batches(self, stored: StateLog, entries: Iterable[Entry]) -> Iterator[Batch]:
        return (segments.decode(stored.take(self.id, entry.blob)) for entry in entries)

    def note_gap(self, gap: Gap) -> None:
        self.state.gaps = [*self.state.gaps[1 - _MAX_GAPS :], gap]


class InputTask(Task):
    """Gathers what it decodes, since all that follows is cheaper in large batches."""

    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        self._intake = Intake(context.plan.input, task_id.number, self.place, state.clock, context.reporter)
        self._waiting: list[Batch] = []

    def ingest(self, records: Records) -> None:
        if batch := self._intake.read(records, self.context.now_ms):
            self.gather(batch)

    def gather(self, batch: Batch) -> None:
        self._waiting.append(batch)

    def consume(self, records: Records) -> None:
        """Take records in, each offset once."""
        offsets = records.offsets
        fresh = offsets > np.maximum.accumulate(np.append(self.state.next_offset - 1, offsets))[:-1]
        if fresh.any():
            self.ingest(records if fresh.all() else records.take(np.flatnonzero(fresh)))
            self.reach(int(offsets.max()) + 1)
        if sum(map(len, self._waiting)) >= _WAITING_ROWS:
            self.flush()

    def skip_to(self, offset: int) -> None:
        first = self.state.next_offset
        log.error("input was deleted before it was read", **self.place._asdict(), first=first, next=offset)
        metrics.LOST_OFFSETS.inc(offset - first)
        self.pass_over(offset, self.context.now_ms)

    def pass_over(self, offset: int, written_ms: int) -> None:
        """Go on from `offset`. What is not read had been written by that time."""
        self.note_gap(Gap(self.id.number, self.state.next_offset, offset, written_ms))
        self.reach(offset)

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        self.pass_on(Batch.concat(waiting) if waiting else None)

    def save(self) -> None:
        self.flush()
        super().save()

    @abstractmethod
    def pass_on(self, batch: Batch | None) -> None:
        """Take all that has been read since the last call."""
