"""Tells a file's format, and gives its records to the reader of that."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from maxset_consumer.files import field_formats
from maxset_consumer.files.cells import as_tick
from maxset_consumer.files.choosing import choose_layout
from maxset_consumer.files.headers import Row
from maxset_consumer.files.layout import SAMPLE_ROWS, Layout
from maxset_consumer.files.lines import is_one_document, read_document, read_json_lines, read_spaced
from maxset_consumer.files.parquet import read_parquet
from maxset_consumer.files.rows import delimited_rows, sheet_rows
from maxset_consumer.files.settings import FileFormat, FileSettings
from maxset_consumer.files.source import FileError, Source
from maxset_consumer.files.tables import select_table, stripped
from maxset_topics.records import Extracted, Extractor

_FORMATS: dict[str, FileFormat] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".csv", ".basket", ".bsk"), "csv"),
    ".dat": "dat",
}
_COMMENTS = re.compile(r"(\n*(#+ |#+(?=\n)|// |% ).*\n)+")
_TITLE_OVER_NUMBERS = re.compile(r"\n*+(?=.*[^\d\s]).*+\n(\s*+\d[\d \t]*+\n){5}[\d\s]*+")
_BATCH_CELLS = 40_000


class Records:
    """One outcome for each line or row, titles and the header too, so that callers can number them."""

    def __init__(
        self, source: Source, settings: FileSettings, extractor: Extractor, tell: Callable[[str], None]
    ) -> None:
        self.unit = "line"
        self._source = source
        self._settings = settings
        self._extractor = extractor  # for JSON; a table's columns are checked by its header
        self._tell = tell

    def __iter__(self) -> Iterator[Extracted]:
        settings = self._settings
        with self._source.opened() as (kind, file):
            if "parquet" in (kind, settings.file_format):
                named = settings.model_copy(update={"header": True, "file_format": "parquet"})
                self.unit = "row"
                yield from read_parquet(file, partial(self._layout, named), self._extractor)
            elif kind == "spreadsheet":
                yield from self._table(
                    islice(sheet_rows(file, settings.sheet), settings.skip_lines, None), settings
                )
            else:
                yield from self._text(_skip_lines(self._source.blocks(file), settings.skip_lines or 0))

    def _text(self, blocks: Iterator[str]) -> Iterator[Extracted]:
        settings, first = self._settings, next(blocks, "\n")
        if not settings.file_format:
            field_formats.refuse_others(first, self._source.suffixes)
        if field_formats.is_spmf(first):
            self._tell("Reading SPMF's baskets, with the names of its @ITEM lines.")
            return field_formats.read_spmf(chain([first], blocks), settings.shape())
        if settings.skip_lines is None and (comments := _COMMENTS.match(first)):
            lines = comments[0].count("\n")
            first = "\n" * lines + first[comments.end() :]
            self._tell(f"Skipped the comments down to line {lines}.")
        blocks, file_format = chain([first], blocks), self._format(first)
        if file_format == "jsonl" and is_one_document(first, settings.each or settings.items or ""):
            self.unit = "record"
            return read_document("".join(blocks), self._extractor)
        if file_format == "jsonl":
            return read_json_lines(blocks, self._extractor)
        if file_format == "dat":
            self._require_baskets(first)
            return read_spaced(blocks, settings.shape())
        return self._table(delimited_rows(blocks, settings, tabs=file_format == "tsv"), settings)

    def _table(self, coming: Iterator[Row], settings: FileSettings) -> Iterator[Extracted]:
        self.unit = "row"  # a quoted cell may span lines
        rows = list(islice(coming, SAMPLE_ROWS))
        while rows and not any(map(any, map(stripped, rows[-SAMPLE_ROWS:]))):
            if not (more := list(islice(coming, SAMPLE_ROWS))):
                return
            rows += more
        if not rows:
            return
        layout = self._layout(settings, rows)
        rows[: layout.first_row] = [[]] * layout.first_row
        batch_rows = _BATCH_CELLS // max(1, *map(len, rows)) + 100
        while rows:
            yield select_table(layout, rows, self._extractor)
            rows = list(islice(coming, batch_rows))

    def _layout(self, settings: FileSettings, sample: list[Row]) -> Layout:
        return choose_layout(list(map(stripped, sample)), settings, self._tell)

    def _require_baskets(self, start: str) -> None:
        """Cells parted by spaces may also be a table."""
        rows = [line.split() for line in start.split("\n", 200)[:-1] if line.strip()]
        cells = [cell for row in rows[1:] for cell in row[1:]]
        has_repeats = any(len(set(row)) < len(row) for row in rows)
        if not self._settings.file_format and has_repeats and None not in map(as_tick, cells):
            raise FileError("it may be a table of ticks: give --separator space, or else --file-format dat")
        if self._settings.skip_lines is None and _TITLE_OVER_NUMBERS.fullmatch(start):
            raise FileError("the first line may be a title: give --skip-lines 1 if it is, or --skip-lines 0")

    def _format(self, start: str) -> FileFormat:
        settings = self._settings
        if settings.file_format:
            return settings.file_format
        named = next(
            (_FORMATS[suffix] for suffix in reversed(self._source.suffixes) if suffix in _FORMATS), None
        )
        if settings.separator or (settings.layout and named != "tsv"):
            return "csv"
        if named not in (None, "dat"):
            return named
        # People give the name .dat to anything, so it settles only what tabs and a few commas mean.
        lines = [line.strip() for line in start.split("\n", 200)[:-1] if line.strip()]
        if 2 * sum(line[0] in "[{" for line in lines) > len(lines) or lines[:1] in (["["], ["{"]):
            return "jsonl"
        parted = sum(bool(re.search("[,;]" if named else "[,;\t|]", line)) for line in lines)
        if named and 2 * parted > len(lines):
            raise FileError("it may be parted by spaces or by commas: give --file-format dat or csv")
        return "csv" if parted and not named else "dat"


def _skip_lines(blocks: Iterator[str], count: int) -> Iterator[str]:
    for block in blocks:
        *skipped, rest = block.split("\n", count)
        count -= len(skipped)
        if rest:
            yield rest
