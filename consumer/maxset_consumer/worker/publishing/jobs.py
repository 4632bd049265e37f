"""Mining jobs. They read only frozen views, so they run on a thread of their own while ingest goes on."""

import time
from collections import deque
from dataclasses import dataclass, field

import msgspec

from maxset import changes
from maxset.changes import Baseline
from maxset.errors import MaxsetError
from maxset.query import Cancel, Cancelled
from maxset_consumer.settings import WorkerSettings
from maxset_consumer.worker import metrics
from maxset_consumer.worker.publishing.coverage import Subject
from maxset_consumer.worker.publishing.requests import Order
from maxset_consumer.worker.tasks.windowed import WindowedTask
from maxset_topics.answering import answer
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Change, Question, Snapshot

# A turn ends after the job that passes either, so that timers and requests alternate and output is bounded.
_TURN_SECONDS = 0.5
_TURN_BYTES = 16 << 20


@dataclass
class Job:
    task: WindowedTask
    subject: Subject
    question: Question
    order: Order | None = None
    watched: bool = False  # whether the change feed follows this window
    baseline: Baseline | None = None
    # The outcome:
    header: Snapshot | None = None
    parts: list[bytes] = field(default_factory=list)
    changes: list[bytes] = field(default_factory=list)
    error: str | None = None
    cpu_seconds: float = 0.0


def take_turn(jobs: deque[Job], settings: WorkerSettings, cancel: Cancel) -> list[Job]:
    """Run jobs from the front of the queue, and return those that are done."""
    done: list[Job] = []
    deadline, output = time.monotonic() + _TURN_SECONDS, 0
    while jobs and time.monotonic() < deadline and output < _TURN_BYTES:
        job, began = jobs.popleft(), time.thread_time()
        try:
            with metrics.MINING_SECONDS.labels(job.subject.cover.scope).time():
                _run(job, settings, cancel)
        except Cancelled:
            break
        except Exception as error:
            if job.order is None:
                raise
            # The next owner would get the same request, so none may end a worker.
            job.error = str(error) if isinstance(error, MaxsetError) else f"internal: {type(error).__name__}"
        job.cpu_seconds = time.thread_time() - began
        done.append(job)
        output += sum(map(len, job.parts))
    return done


def _run(job: Job, settings: WorkerSettings, cancel: Cancel) -> None:
    view, cover = job.subject
    found = answer(view, job.question, cover, settings.threads, cancel)
    job.header, job.parts = found.header, found.parts(settings.max_message_bytes)
    if not job.watched:
        return
    moves, job.baseline = changes.compare(found.result, job.baseline, settings.change_margin)
    job.changes = [
        msgspec.json.encode(
            Change(
                time_ms=found.header.time_ms,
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
    ]
    job.changes = [change for change in job.changes if len(change) <= SAFE_MESSAGE_BYTES]
