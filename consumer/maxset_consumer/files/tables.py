"""CSV and TSV rows, turned into the columns that a shape selects from."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress, islice
from operator import itemgetter

import msgspec
import numpy as np

from maxset_consumer.files.layout import (
    SAMPLE_ROWS,
    TOTALS,
    YES,
    YES_OR_NO,
    Layout,
    Row,
    detect_layout,
    is_record,
)
from maxset_consumer.files.lines import extract_lines, select_rows
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError
from maxset_topics.records import (
    MAX_RECORD_BYTES,
    Column,
    Extracted,
    Extractor,
    RecordColumns,
    Rejection,
    Unusable,
    select,
)
from maxset_topics.records.delimited import split_off_separator

_BATCH_CELLS = 40_000


def read_table(
    name: str,
    blocks: Iterator[str],
    settings: FileSettings,
    tabs: bool,
    tell: Callable[[str], None],
    extractor: Extractor,
) -> Iterator[Extracted]:
    """One outcome for each row, including titles and the header, so that callers can number them.

    The `extractor` is for a table whose cells hold JSON.
    """
    csv.field_size_limit(MAX_RECORD_BYTES)
    blocks = (block.replace("\xa0", " ") for block in blocks)  # a no-break space looks like any other
    detected, first = split_off_separator(next(blocks), tabs=tabs)
    separator = settings.separator or detected
    lines = chain.from_iterable(map(io.StringIO, chain([first], blocks)))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = list(islice(reader, SAMPLE_ROWS))
        try:
            layout = detect_layout(list(map(_stripped, rows)), settings, tell)
        except FileError as error:
            raise FileError(f"{name}: {error}") from None
        rows[: layout.first_row] = [[]] * layout.first_row
        batch_rows = _BATCH_CELLS // max(1, *map(len, rows)) + 100
        while rows:
            yield _select(layout, rows, extractor)
            rows = list(islice(reader, batch_rows))
    except csv.Error as error:
        line = reader.line_num + (settings.skip_lines or 0)
        raise FileError(
            f"{name}, line {line} or above: a quote is unclosed or out of place ({error})"
        ) from None


def _select(layout: Layout, rows: list[Row], extractor: Extractor) -> Extracted:
    if layout.ticked:
        return _select_ticked(layout, rows)
    if layout.columns is None:
        return select_rows(layout.shape, [_items(layout, row) for row in rows])
    skipped, unreadable = [], {}
    width = len(layout.header)
    # Nearly every row is as wide as the header and starts with a value, and needs no closer look.
    odd_starts = {"", layout.header[0], *TOTALS}
    for number in [n for n, row in enumerate(rows) if len(row) != width or row[0].rstrip() in odd_starts]:
        row = _stripped(rows[number])
        if not is_record(row, layout.header):
            skipped.append(number)
        elif any(row[width:]) or len(row) <= max(chain(*layout.columns.values()), default=0):
            detail = f"the row has {len(row)} cells and the header has {width}"
            unreadable[number] = Unusable("bad_encoding", detail)
        rows[number] = row + [""] * (width - len(row))
    if layout.holds_json:
        return _select_as_json(layout, rows, {*skipped}, unreadable, extractor)
    batch = RecordColumns(len(rows), {}, unreadable, skipped=np.array(skipped, np.int64))
    for path, places in layout.columns.items():
        cells = [map(str.strip, map(itemgetter(place), rows)) for place in places]
        texts = list(cells[0] if len(cells) == 1 else map(" ".join, zip(*cells, strict=True)))
        if layout.item_separator and path in (layout.shape.items, layout.shape.value):
            batch.columns[path] = Column.of([_stripped(text.split(layout.item_separator)) for text in texts])
        else:
            batch.columns[path] = Column.of(texts)
    return select(layout.shape, batch)


def _select_as_json(
    layout: Layout, rows: list[Row], skipped: set[int], unreadable: dict[int, Unusable], extractor: Extractor
) -> Extracted:
    """Each row is a record whose keys are the names in the header."""
    lines = [
        b""
        if number in skipped or number in unreadable
        else msgspec.json.encode(dict(zip(layout.header, _stripped(row), strict=False)))
        for number, row in enumerate(rows)
    ]
    found = extract_lines(extractor, lines)
    uneven = [Rejection(number, fault.reason, fault.detail) for number, fault in unreadable.items()]
    return replace(found, rejected=sorted(found.rejected + uneven, key=itemgetter(0)))


def _select_ticked(layout: Layout, rows: list[Row]) -> Extracted:
    baskets: list[Row] = [[]] * len(rows)
    unreadable = {}
    for number, cells in enumerate(map(_stripped, rows)):
        if any(cells) and cells != layout.header:
            ticks = list(map(str.lower, cells))
            # The blank item makes a row with no ticks an empty basket, and not an empty row.
            baskets[number] = [*compress(layout.header, map(YES.__contains__, ticks)), ""]
            if not YES_OR_NO.issuperset(ticks) or any(ticks[len(layout.header) :]):
                unreadable[number] = Unusable("bad_items", "the row is not a yes or no for each column")
    return select_rows(layout.shape, baskets, unreadable)


def _items(layout: Layout, row: Row) -> Row:
    cells = _stripped(row)
    if not any(cells) or cells == layout.header:
        return []
    if layout.item_separator:
        return _stripped(layout.item_separator.join(cells).split(layout.item_separator))
    return cells


def _stripped(cells: Iterable[str]) -> Row:
    return list(map(str.strip, cells))
