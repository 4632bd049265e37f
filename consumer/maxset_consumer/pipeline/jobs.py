"""Mining jobs. They read only frozen views, so a driver may run them on another thread."""

from dataclasses import dataclass, field

import msgspec

from maxset import changes
from maxset.changes import Baseline
from maxset.errors import MaxsetError
from maxset.query import Cancel, Cancelled
from maxset_consumer.pipeline.answering import answer
from maxset_consumer.pipeline.retained import Subject
from maxset_consumer.settings import WorkerSettings
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Change, Question, Snapshot


@dataclass
class Job:
    subject: Subject
    question: Question
    change_margin: float | None = None  # if the change feed follows this window
    baseline: Baseline | None = None
    # The outcome:
    header: Snapshot | None = None
    parts: list[bytes] = field(default_factory=list)
    changes: list[bytes] = field(default_factory=list)
    error: str | None = None

    def run(self, worker: WorkerSettings, seconds_left: float, cancel: Cancel | None = None) -> None:
        try:
            self._mine(worker, seconds_left, cancel)
        except Cancelled:
            raise
        except Exception as error:
            if self.subject.cover.request_id is None:
                raise
            # The next owner would get the same request, so none may end a worker.
            self.error = str(error) if isinstance(error, MaxsetError) else f"internal: {type(error).__name__}"

    def _mine(self, worker: WorkerSettings, seconds_left: float, cancel: Cancel | None) -> None:
        view, cover = self.subject
        found = answer(view, self.question, cover, worker.threads, cancel, seconds_left)
        self.header, self.parts = found.header, found.parts(worker.max_message_bytes)
        if self.change_margin is None:
            return
        moves, self.baseline = changes.compare(found.result, self.baseline, self.change_margin)
        encoded = (
            msgspec.json.encode(
                Change(
                    time_ms=found.header.time_ms,
                    analysis=cover.analysis,
                    scope=cover.scope,
                    partition=cover.partition,
                    group=cover.group,
                    snapshot_id=found.header.id,
                    change=move.change,
                    items=move.items,
                    old_count=move.old_count,
                    new_count=move.new_count,
                    old_baskets=move.old_baskets,
                    new_baskets=move.new_baskets,
                )
            )
            for move in moves
        )
        self.changes = [change for change in encoded if len(change) <= SAFE_MESSAGE_BYTES]
