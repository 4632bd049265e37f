"""Rows of text cells out of delimited text and spreadsheets."""

import csv
import io
from collections.abc import Iterator
from datetime import date, time
from itertools import chain
from typing import IO

from maxset_consumer.files.headers import Row
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError
from maxset_topics.records import MAX_RECORD_BYTES
from maxset_topics.records.delimited import split_off_separator


def delimited_rows(blocks: Iterator[str], settings: FileSettings, *, tabs: bool) -> Iterator[Row]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    blocks = (block.replace("\xa0", " ") for block in blocks)  # a no-break space looks like any other
    detected, first = split_off_separator(next(blocks), tabs=tabs)
    lines = chain.from_iterable(map(io.StringIO, chain([first], blocks)))
    reader = csv.reader(lines, delimiter=settings.separator or detected, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        line = reader.line_num + (settings.skip_lines or 0)
        raise FileError(f"line {line} or above: a quote is unclosed or out of place ({error})") from None


def sheet_rows(file: IO[bytes], sheet: str | None) -> Iterator[Row]:
    """Of Excel's or OpenDocument's formats."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise FileError("reading a spreadsheet needs an extra: pip install 'maxset[tables]'") from None
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in book.sheet_names
            if sheet in (None, name)
        }
    except CalamineError as error:
        raise FileError(
            f"it is no spreadsheet that can be read ({error}); if it is an archive, unpack it"
        ) from None
    filled = [each for each in sheets.values() if each.height]
    if len(filled) > 1 or not sheets:
        raise FileError(f"give --sheet with one of its sheets: {', '.join(book.sheet_names)}")
    for each in filled:
        yield from ([*map(cell_text, row)] for row in each.iter_rows())


def cell_text(value: object) -> str:
    """A whole number may have become a float, beside blanks or in a spreadsheet."""
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else str(value).replace("\xa0", " ")
