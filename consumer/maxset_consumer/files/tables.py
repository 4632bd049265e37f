"""CSV and TSV rows, turned into the columns that a shape selects from."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, islice
from operator import itemgetter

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
from maxset_consumer.files.lines import select_rows
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError
from maxset_topics.records import MAX_RECORD_BYTES, Column, Extracted, RecordColumns, Unusable, select

_SEPARATORS = ",;\t|"
_BATCH_CELLS = 40_000


def read_table(
    name: str, blocks: Iterator[str], settings: FileSettings, tabs: bool, tell: Callable[[str], None]
) -> Iterator[Extracted]:
    """One outcome for each row, including titles and the header, so that callers can number them."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    blocks = (block.replace("\xa0", " ") for block in blocks)  # a no-break space looks like any other
    first = next(blocks)
    declared = None
    if first[:4].lower() == "sep=" and first[5:6] == "\n":  # Excel's way to name the separator
        declared, first = first[4], first[5:]
    separator = settings.separator or declared or _detect_separator(first, tabs)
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
            yield _select(layout, rows)
            rows = list(islice(reader, batch_rows))
    except csv.Error as error:
        line = reader.line_num + (settings.skip_lines or 0)
        raise FileError(
            f"{name}, line {line} or above: a quote is unclosed or out of place ({error})"
        ) from None


def _detect_separator(start: str, tabs: bool) -> str:
    """The one that parts the most rows; of equals, the one that gives them the most even width."""
    lines = start.split("\n", 200)[:200]

    def merit(separator: str) -> tuple[int, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in rows if len(row) > 1]
        return len(widths), max(map(widths.count, widths), default=0)

    if tabs and "\t" in start:
        return "\t"
    return max(_SEPARATORS, key=merit)


def _select(layout: Layout, rows: list[Row]) -> Extracted:
    if layout.ticked:
        return _select_ticked(layout, rows)
    if layout.columns is None:
        return select_rows(layout.shape, [_items(layout, row) for row in rows])
    batch = RecordColumns(len(rows))
    width = len(layout.header)
    # Nearly every row is as wide as the header and starts with a value, and needs no closer look.
    odd_starts = {"", layout.header[0], *TOTALS}
    for number in [n for n, row in enumerate(rows) if len(row) != width or row[0].rstrip() in odd_starts]:
        row = _stripped(rows[number])
        if not is_record(row, layout.header):
            batch.tombstones.append(number)
        elif any(row[width:]) or len(row) <= max(chain(*layout.columns.values())):
            detail = f"the row has {len(row)} cells and the header has {width}"
            batch.unreadable[number] = Unusable("bad_encoding", detail)
        rows[number] = row + [""] * (width - len(row))
    for path, places in layout.columns.items():
        cells = [map(str.strip, map(itemgetter(place), rows)) for place in places]
        texts = list(cells[0] if len(cells) == 1 else map(" ".join, zip(*cells, strict=True)))
        if layout.item_separator and path == layout.shape.items:
            batch.columns[path] = Column.of([_stripped(text.split(layout.item_separator)) for text in texts])
        else:
            batch.columns[path] = Column.of(texts)
    return select(layout.shape, batch)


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
