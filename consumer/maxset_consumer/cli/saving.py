"""`--parquet`, for the commands that come to an end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from maxset_consumer.cli.parquet import ParquetFile
from maxset_consumer.cli.render import OutputSettings, Printer, notice, notice_caveats, snapshot_rows
from maxset_topics.messages import Snapshot


class SavingSettings(OutputSettings):
    """Output"""

    parquet: Path | None = Field(
        None, description="Write everything to this Parquet file, and print nothing."
    )

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.parquet and (self.json or self.csv):
            raise ValueError(f"choose --parquet or {'--json' if self.json else '--csv'}, not both")
        return self


class _Saver(Printer):
    def __init__(self, settings: OutputSettings, file: ParquetFile) -> None:
        super().__init__(settings)
        self._file = file

    def snapshot(self, snapshot: Snapshot) -> None:
        self._file.write(snapshot, snapshot_rows(snapshot, tuple))
        notice_caveats(snapshot)

    def heading(self, text: str) -> None:
        """The rows say which step they are of."""


@contextmanager
def output(settings: SavingSettings) -> Iterator[Printer]:
    """Where a command's snapshots go. A file is kept only if the command ends well."""
    if not settings.parquet:
        yield Printer(settings)
        return
    file = ParquetFile(settings.parquet)
    try:
        yield _Saver(settings, file)
        file.finish()
    finally:
        file.discard()
    notice(f"Wrote {file.rows:,} row{'s' * (file.rows != 1)} to {file.path}.")
