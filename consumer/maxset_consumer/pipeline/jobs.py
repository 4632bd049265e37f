"""Mining jobs. They read only frozen views, so a driver may run them on another thread."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from maxset import changes
from maxset.answers.incidents import IncidentState
from maxset.changes import Baseline
from maxset.errors import MaxsetError
from maxset.query import Cancel, Cancelled
from maxset_consumer.pipeline.answering import Answer, add_companions, answer
from maxset_consumer.pipeline.companion_updates import CompanionUpdate
from maxset_consumer.pipeline.comparing import WindowFacts
from maxset_consumer.pipeline.retained import Subject
from maxset_consumer.settings import WorkerSettings
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Change, Incident, Itemset, Question, Snapshot


@dataclass
class Job:
    subject: Subject
    question: Question
    facts: WindowFacts
    change_margin: float | None = None  # if the change feed follows this window
    baseline: Baseline | None = None
    companions: CompanionUpdate | None = None  # if the companions topic follows this window
    # The outcome:
    header: Snapshot | None = None
    parts: list[bytes] = field(default_factory=list)
    changes: list[bytes] = field(default_factory=list)
    counts: list[Itemset] = field(default_factory=list)
    incident: IncidentState | None = None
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
        to_topic = self.companions.work_out if self.companions else None
        listing = add_companions if cover.request_id else to_topic
        found = answer(view, self.question, cover, worker.threads, cancel, seconds_left, self.facts, listing)
        self.header, self.parts = found.header, found.parts(worker.max_message_bytes)
        self.counts, self.incident, self.changes = found.counts, found.incident, _incident_messages(found)
        if self.change_margin is None or found.result is None:
            return
        moves, self.baseline = changes.compare(found.result, self.baseline, self.change_margin)
        about = _about(found.header)
        encoded = (
            msgspec.json.encode(
                Change(
                    **about,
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
        self.changes += [change for change in encoded if len(change) <= SAFE_MESSAGE_BYTES]


def _incident_messages(found: Answer) -> list[bytes]:
    header = found.header
    if not (header.incident and header.incident.change):
        return []
    incident = Incident(
        **_about(header),
        explanations=[each for each in found.explanations if each.primary],
        **msgspec.structs.asdict(header.incident),
    )
    return [msgspec.json.encode(incident)]


def _about(header: Snapshot) -> dict[str, Any]:
    """The fields by which a change or an incident names its snapshot."""
    shared = ("time_ms", "analysis", "scope", "partition", "group")
    return {name: getattr(header, name) for name in shared} | {"snapshot_id": header.id}
