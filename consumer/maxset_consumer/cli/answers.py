"""Mines and prints the windows of `mine` and `replay`."""

import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from datetime import UTC, datetime

import msgspec

from maxset.answers.incidents import IncidentState
from maxset_consumer.cli.render import Printer, notice, notice_caveats, print_json
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.pipeline.answering import Answer, answer
from maxset_consumer.pipeline.comparing import WindowFacts
from maxset_consumer.pipeline.retained import Subject
from maxset_consumer.settings.questions import explains, mines_itemsets
from maxset_topics.messages import Partition, Question, Snapshot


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
        with making_room():
            if printer.settings.json:
                _print_json_lines(found, question, is_step=bool(settings.every))
            else:
                if settings.every and cover.time_ms != printed_ms:
                    end = datetime.fromtimestamp(cover.time_ms / 1000, settings.zone or UTC)
                    printer.heading(f"Step to {end.isoformat()}")
                printer.snapshot(msgspec.json.decode(_whole(found), type=Snapshot))
        printed_ms = cover.time_ms
    if printed_ms is None:
        notice("There is no basket in that stretch of time, so there are no steps.")


def _whole(found: Answer) -> bytes:
    [encoded] = found.parts(sys.maxsize // 2)
    return encoded


def _print_json_lines(found: Answer, question: Question, *, is_step: bool) -> None:
    """Companions get a line for each item, as they get a record on their topic. Any rest is a snapshot."""
    header, lists = found.header, found.companions
    only_lists = header.companions == [] and not (
        mines_itemsets(question) or explains(question) or question.count
    )
    if only_lists:
        notice_caveats(header)
    else:
        found.companions, header.companions = [], msgspec.UNSET
        print_json(_whole(found))
    labels = {
        "analysis": header.analysis or None,
        "group": header.group,
        "time_ms": header.time_ms if is_step else None,
    }
    given = msgspec.json.encode({name: label for name, label in labels.items() if label is not None})[1:-1]
    if lists:
        print_json(b"\n".join(b"{" + given + b"," * bool(given) + row[1:] for row in lists))
