"""Mines and prints the windows of `mine` and `replay`."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from maxset_consumer.cli.render import OutputSettings, Printer, notice, print_json
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.pipeline.analysis import Subject
from maxset_consumer.pipeline.answering import answer
from maxset_topics.messages import Snapshot


def print_answers(subjects: Iterable[Subject], settings: HistorySettings, output: OutputSettings) -> None:
    printer, question, view = Printer(output), settings.full_question(), None
    for view, cover in subjects:
        with Progress() as progress:
            progress.status = f"Mining {view.baskets:,} baskets"
            [encoded] = answer(view, question, cover, settings.threads).parts(sys.maxsize // 2)
        if output.json:
            print_json(encoded)
        else:
            if settings.every:
                end = datetime.fromtimestamp(cover.time_ms / 1000, settings.zone or UTC)
                printer.heading(f"Step to {end.isoformat()}")
            printer.snapshot(msgspec.json.decode(encoded, type=Snapshot))
    if view is None:
        notice("There is no basket in that stretch of time, so there are no steps.")
