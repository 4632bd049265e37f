"""A table's rows, turned into the columns that a shape selects from."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from operator import itemgetter

import msgspec
import numpy as np

from maxset_consumer.files.headers import TOTALS, Row, is_record
from maxset_consumer.files.layout import Layout
from maxset_consumer.files.lines import extract_lines
from maxset_topics.records import Column, Extracted, Extractor, RecordColumns, Rejection, Unusable, select

_STRAY_LINE = Unusable("bad_items", "the row has one cell, which is neither an item nor an id")
_NO_LIST = Unusable("bad_items", "the cell is not a list, as those above are")


def select_table(layout: Layout, rows: list[Row], extractor: Extractor) -> Extracted:
    """One outcome for each row, which it may overwrite. The `extractor` is for cells that hold JSON."""
    batch = RecordColumns(len(rows), {}, {})
    skipped = (
        _spread(layout, layout.items_of, rows, batch) if layout.items_of else _evened(layout, rows, batch)
    )
    if layout.holds_json:
        return _select_as_json(layout, rows, {*skipped}, batch.unreadable, extractor)
    for path, places in layout.columns.items():
        cells = [map(str.strip, map(itemgetter(place), rows)) for place in places]
        texts = list(cells[0] if len(cells) == 1 else map(" ".join, zip(*cells, strict=True)))
        if layout.split and path in (layout.shape.items, layout.shape.value):
            lists = list(map(layout.split, texts))
            faulty = {number for number, each in enumerate(lists) if each is None}.difference(skipped)
            batch.unreadable.update(dict.fromkeys(faulty, _NO_LIST))
            batch.columns[path] = Column.of(lists)
        else:
            batch.columns[path] = Column.of(texts)
    return select(layout.shape, replace(batch, skipped=np.array(skipped, np.int64)))


def stripped(cells: Iterable[str]) -> Row:
    return list(map(str.strip, cells))


def odd_starts(layout: Layout) -> set[str]:
    """A row that is as wide as the header and starts otherwise is a record, and needs no closer look."""
    return {"", layout.header[0], *TOTALS}


def _evened(layout: Layout, rows: list[Row], batch: RecordColumns) -> list[int]:
    """Make each row as wide as the header. Returns those that are no records."""
    skipped, width = [], len(layout.header)
    odd = odd_starts(layout)
    for number in [n for n, row in enumerate(rows) if len(row) != width or row[0].rstrip() in odd]:
        row = stripped(rows[number])
        if not is_record(row, layout.header):
            skipped.append(number)
        elif any(row[width:]) or len(row) <= max(chain(*layout.columns.values()), default=0):
            detail = f"the row has {len(row)} cells and the header has {width}"
            batch.unreadable[number] = Unusable("bad_encoding", detail)
        rows[number] = row + [""] * (width - len(row))
    return skipped


def _spread(
    layout: Layout, items_of: Callable[[Row], Row | Unusable], rows: list[Row], batch: RecordColumns
) -> list[int]:
    """Gather each row's items from across it. Returns the rows that are no records."""
    skipped, header = [], layout.header
    totals = TOTALS if any(header) else ()
    baskets: list[Row] = [[]] * len(rows)
    for number, row in enumerate(map(stripped, rows)):
        if layout.columns:
            rows[number] = row + [""] * (len(header) - len(row))
        if not any(row) or row == header or row[0] in totals:
            skipped.append(number)
        elif len(row) == 1 < len(header) and not (items_of(row) or any(map(str.isdecimal, row[0]))):
            batch.unreadable[number] = _STRAY_LINE
        elif isinstance(items := items_of(row), Unusable):
            batch.unreadable[number] = items
        else:
            baskets[number] = items
    batch.columns["items"] = Column.of(baskets)
    return skipped


def _select_as_json(
    layout: Layout, rows: list[Row], skipped: set[int], unreadable: dict[int, Unusable], extractor: Extractor
) -> Extracted:
    """Each row is a record whose keys are the names in the header."""
    lines = [
        b""
        if number in skipped or number in unreadable
        else msgspec.json.encode(dict(zip(layout.header, stripped(row), strict=False)))
        for number, row in enumerate(rows)
    ]
    found = extract_lines(extractor, lines)
    uneven = [Rejection(number, fault.reason, fault.detail) for number, fault in unreadable.items()]
    return replace(found, rejected=sorted(found.rejected + uneven, key=itemgetter(0)))
