"""`maxset mine`: the worker's engine on a file."""

import sys
import time
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np
import typer
from pydantic import Field, PositiveInt, model_validator

import maxset
from maxset_consumer.cli.render import OutputSettings, Printer, compile_kernels, notice, print_json
from maxset_consumer.files import BasketFile, FileSettings, collect_garbage_rarely
from maxset_consumer.files.progress import Progress
from maxset_consumer.settings import QuestionSettings, SettingsError, WindowSettings
from maxset_topics.answering import answer
from maxset_topics.messages import Snapshot, TimeBounds
from maxset_topics.records import TimeReader, Unusable

_FUTURE_MS = 86_400_000  # more than any time zone explains


class MineSettings(OutputSettings, QuestionSettings, WindowSettings, FileSettings):
    """Mining a file"""

    until: str | None = Field(None, description="End a time window here, and not at the file's latest time.")
    threads: PositiveInt | None = Field(None, description="Threads for a search. Unless set, all cores.")

    def until_ms(self) -> int | None:
        try:
            return TimeReader("--until", None).read(self.until) if self.until else None
        except Unusable:
            raise SettingsError("--until: expected a time such as 2026-03-14T09:30:00Z") from None

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        timed = self.window.duration_ms is not None
        if timed and not self.time:
            raise ValueError("a time window on a file needs --time")
        if self.time and not (timed or self.basket_by):
            raise ValueError("--time needs a time window or --basket-by")
        if self.until_ms() is not None and not timed:
            raise ValueError("--until needs a time window")
        if self.engine == "clostream" and self.group_by:
            raise ValueError("--engine clostream cannot be used with --group-by")
        return self


def mine(
    settings: MineSettings,
    file: Annotated[Path, typer.Argument(help="JSON Lines, .dat, CSV or TSV, or - for standard input.")],
) -> None:
    """Find the itemsets in a file, with no Kafka. Unless a window is set, every basket counts."""
    progress = Progress()
    baskets = BasketFile(file, settings, notice, progress.reading)
    compile_kernels()
    collect_garbage_rarely()
    window = settings.new_window()
    with progress:
        _fill(window, baskets, settings.until_ms())
    printer, question = Printer(settings), settings.full_question()
    for cover in _covers(window, settings.group_by is not None):
        view = window.view(cover.group)
        with Progress() as progress:
            progress.status = f"Mining {view.baskets:,} baskets"
            [encoded] = answer(view, question, cover, settings.threads).parts(sys.maxsize // 2)
        if settings.json:
            print_json(encoded)
        else:
            printer.snapshot(msgspec.json.decode(encoded, type=Snapshot))


def _fill(window: maxset.Window, file: BasketFile, until_ms: int | None) -> None:
    horizon = until_ms if until_ms is not None else time.time_ns() // 10**6 + _FUTURE_MS
    now = None if until_ms is None else np.datetime64(until_ms, "ms")
    for chunk in file:
        times = None
        if window.duration_ms is not None and chunk.times is not None:
            beyond = chunk.times > horizon
            if beyond.any():
                # One wrong date would otherwise move the clock, and push every other basket out.
                for line in chunk.lines[beyond].tolist() if until_ms is None else ():
                    file.refuse(line, "the time is in the future; --until sets where the window ends")
                chunk = chunk.take(np.flatnonzero(~beyond))
            times = np.asarray(chunk.times, "datetime64[ms]")
        window.extend(chunk.baskets, times, now=now, groups=chunk.groups)


def _covers(window: maxset.Window, grouped: bool) -> list[Snapshot]:
    bounds = None
    if window.duration_ms is not None and window.clock_ms is not None:
        bounds = TimeBounds(window.clock_ms - window.duration_ms, window.clock_ms)
    if not grouped or not len(window):
        return [Snapshot(scope="topic", time_bounds=bounds)]
    return [
        Snapshot(scope="group", group=group, time_bounds=bounds) for group in sorted(window.group_sizes())
    ]
