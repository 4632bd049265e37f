"""Mines and prints the windows of `mine` and `replay`."""

import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from datetime import UTC, datetime

import msgspec

from maxset.answers.incidents import IncidentState
from maxset_consumer.cli.render import Printer, notice, print_json
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.pipeline.answering import answer
from maxset_consumer.pipeline.comparing import WindowFacts
from maxset_consumer.pipeline.retained import Subject
from maxset_topics.messages import Partition, Snapshot


def print_answers(
    subjects: Iterable[Subject],
    settings: HistorySettings,
    printer: Printer,
    progress: Progress,
    name_source: Callable[[int], Partition] = int,
) -> None:
    question, printed_ms = settings.full_question(), None
    incidents: dict[str | None, IncidentState] = {}
    # A pipe may end on the terminal too.
    making_room = nullcontext if sys.stdout.seekable() else progress.hidden
    for view, cover in subjects:
        if settings.analysis_name:
            cover.analysis, cover.window = settings.analysis_name, str(settings.shown_window)
        if not settings.every:
            progress.status = f"Mining {view.baskets:,} baskets"
        # As in a worker, an open incident does not become the baseline of later steps.
        incident = incidents.get(cover.group, IncidentState()) if settings.every else None
        facts = WindowFacts(settings.explain, name_source, incident, follows_incident=True)
        found = answer(view, question, cover, settings.threads, facts=facts)
        incidents[cover.group] = found.incident or IncidentState()
        [encoded] = found.parts(sys.maxsize // 2)
        with making_room():
            if printer.settings.json:
                print_json(encoded)
            else:
                if settings.every and cover.time_ms != printed_ms:
                    end = datetime.fromtimestamp(cover.time_ms / 1000, settings.zone or UTC)
                    printer.heading(f"Step to {end.isoformat()}")
                printer.snapshot(msgspec.json.decode(encoded, type=Snapshot))
        printed_ms = cover.time_ms
    if printed_ms is None:
        notice("There is no basket in that stretch of time, so there are no steps.")
