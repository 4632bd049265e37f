"""Mines and prints the windows of `mine` and `replay`."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import UTC, datetime

import msgspec

from maxset_consumer.cli.render import OutputSettings, Printer, notice, print_json
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.pipeline.analysis import Subject
from maxset_consumer.pipeline.answering import answer
from maxset_topics.messages import Snapshot


def print_answers(
    subjects: Iterable[Subject], settings: HistorySettings, output: OutputSettings, progress: Progress
) -> None:
    printer, question, printed_ms = Printer(output), settings.full_question(), None
    # A pipe may end on the terminal too.
    making_room = nullcontext if sys.stdout.seekable() else progress.hidden
    for view, cover in subjects:
        if not settings.every:
            progress.status = f"Mining {view.baskets:,} baskets"
        [encoded] = answer(view, question, cover, settings.threads).parts(sys.maxsize // 2)
        with making_room():
            if output.json:
                print_json(encoded)
            else:
                if settings.every and cover.time_ms != printed_ms:
                    end = datetime.fromtimestamp(cover.time_ms / 1000, settings.zone or UTC)
                    printer.heading(f"Step to {end.isoformat()}")
                printer.snapshot(msgspec.json.decode(encoded, type=Snapshot))
        printed_ms = cover.time_ms
    if printed_ms is None:
        notice("There is no basket in that stretch of time, so there are no steps.")
