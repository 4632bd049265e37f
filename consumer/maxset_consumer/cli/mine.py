"""`maxset mine`: the worker's pipeline on a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Self

import typer
from pydantic import model_validator

from maxset_consumer.cli.answers import print_answers
from maxset_consumer.cli.render import Printer, compile_kernels, notice
from maxset_consumer.cli.saving import SavingSettings, output
from maxset_consumer.files import BasketFile, FileSettings, collect_garbage_rarely
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.history.subjects import at_each_step, at_the_end
from maxset_consumer.history.versions import basket_versions
from maxset_consumer.settings import SettingsError
from maxset_consumer.settings.questions import check_values
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.batch import Batch
from maxset_topics.messages import Snapshot

_FUTURE_MS = 86_400_000  # more than any time zone explains


class MineSettings(SavingSettings, HistorySettings, FileSettings):
    """Mining a file"""

    flags_only: ClassVar = {"every"}  # in a file or a variable that is shared with a worker, it is the timer

    @property
    def is_timed(self) -> bool:
        return bool(self.reach.duration_ms or self.every)

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.is_timed and not self.time:
            raise ValueError(f"{'--every' if self.every else 'a time window'} on a file needs --time")
        if self.time and not (self.is_timed or self.basket_by):
            raise ValueError("--time needs a time window, --every or --basket-by")
        if self.until and not self.is_timed:
            raise ValueError("--until needs a time window or --every")
        check_values(self.question(), bool(self.value))
        return self


def mine(
    analyses: list[MineSettings],
    file: Annotated[Path, typer.Argument(help="JSON Lines, .dat, CSV or TSV, or - for standard input.")],
) -> None:
    """Find the itemsets in a file, with no Kafka. Unless a window is set, every basket counts."""
    if len(analyses) > 1 and not file.is_file():
        raise SettingsError(
            f"{file} is no file that can be read for each analysis; choose one with --analysis"
        )
    if (saved := analyses[0].parquet) and saved.resolve() == file.resolve():
        raise SettingsError(f"--parquet would replace {file}, which is the input")
    with output(analyses[0]) as printer:
        for settings in analyses:
            _mine(settings, file, printer)


def _mine(settings: MineSettings, file: Path, printer: Printer) -> None:
    progress = Progress()
    batches = _batches(BasketFile(file, settings, notice, progress.reading), settings)
    if settings.is_revised:
        batches = basket_versions(batches, settings.steps(), settings.until_ms)
    compile_kernels(basics_only=not settings.timeout)  # which compiling on the way would use up
    collect_garbage_rarely()
    cover = Snapshot(scope="topic", time_ms=wall_ms())
    with progress:
        if settings.every:
            subjects = at_each_step(batches, settings, cover, progress.reading)
        else:
            subjects = at_the_end(batches, settings, cover)
        print_answers(subjects, settings, printer, progress)


def _batches(file: BasketFile, settings: MineSettings) -> Iterator[Batch]:
    for batch in file:
        # One wrong date would otherwise move the clock, and push every other basket out.
        if settings.is_timed and not settings.until and batch.times is not None:
            cause = "the time is in the future; --until sets where the window ends"
            batch = file.without_times(batch, batch.times > wall_ms() + _FUTURE_MS, cause)
        yield batch
