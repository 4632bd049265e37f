"""How to read a table, once the settings leave no doubt: where its header is, and what its columns mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

from maxset_consumer.files import headers
from maxset_consumer.files.cells import as_list, as_quantity, as_tick
from maxset_consumer.files.dates import detect_time_format
from maxset_consumer.files.headers import MAX_TITLE_ROWS, Row, places_of
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError
from maxset_topics.records import Shape, Unusable

SAMPLE_ROWS = 2000
_NO_TICKS = Unusable("bad_items", "the row is not a yes or no for each column")


@dataclass(frozen=True)
class Layout:
    shape: Shape
    first_row: int = 0  # the rows above are titles and the header
    header: Row = field(default_factory=list)
    columns: dict[str, list[int]] = field(default_factory=dict)  # by path; several are joined by spaces
    split: Callable[[str], list[Any] | None] | None = None  # for the cell of the items, if it has several
    items_of: Callable[[Row], Row | Unusable] | None = None  # if they are spread over the row
    holds_json: bool = False  # a path goes on into a cell, so rows are read as JSON records would be


def named_columns(shape: Shape) -> list[str]:
    return [path.text for path in shape.paths if shape.items or shape.fields or path.text != "items"]


def holds_lists(cells: Sequence[str]) -> bool:
    """Most, so that a damaged cell is a bad record and does not make items of the others."""
    lists = [as_list(cell) for cell in cells[:200]]
    return any(lists) and 2 * lists.count(None) < len(lists) - lists.count([])


def layout_of(sample: list[Row], settings: FileSettings) -> Layout:
    shape = settings.shape()
    if shape.unwrap:
        raise FileError(f"--unwrap {shape.unwrap} needs JSON records, and this is a table")
    if not settings.layout and (layout := with_json_cells(sample, shape)):
        return layout
    names = named_columns(shape)
    first_row, header = 0, [""] * max(map(len, sample))
    if settings.header or (settings.header is None and settings.layout != "rows"):
        number = headers.likely_header(sample) if settings.layout else headers.header_with(names, sample)
        first_row, header = number + 1, headers.spanning(sample[number], headers.rows_below(number, sample))
        below = next((n for n in range(first_row, len(sample)) if any(sample[n])), None)
        if below is not None and headers.gives_units(sample[below]):
            first_row = below + 1
    body = [
        row + [""] * (len(header) - len(row)) for row in sample[first_row:] if headers.is_record(row, header)
    ]
    columns = {name: places_of(name, header) for name in names}
    if shape.time is not None and shape.time_format is None:
        times = (" ".join(row[place] for place in columns[shape.time]).strip() for row in body)
        shape = replace(shape, time_format=detect_time_format(set(times) - {""}))
    layout = Layout(shape, first_row, header, columns)
    if settings.layout:
        return replace(layout, items_of=_spread_items(layout, settings))
    if shape.items and holds_lists([row[columns[shape.items][0]] for row in body]):
        return replace(layout, split=as_list)
    return replace(
        layout, split=partial(_parted, separator) if (separator := settings.item_separator) else None
    )


def with_json_cells(sample: list[Row], shape: Shape) -> Layout | None:
    """If a path is no column's name, but starts with one and goes on, or is `*` for all of them."""
    paths = [shape.each_path] if shape.each_path else [path for path in shape.paths if path.source == "value"]
    for number, row in enumerate(sample[:MAX_TITLE_ROWS]):
        for path in paths:
            is_path = shape.each or not headers.find(path.text, row)
            goes_on = is_path and not set(path.first_keys).isdisjoint(row)
            if goes_on or (path.text == "*" and headers.filled(row) >= headers.usual_width(sample)):
                return Layout(shape, number + 1, row, holds_json=True)
    if shape.each:
        columns = headers.listing(next(filter(any, sample)))
        raise FileError(f"there is no column for --each {shape.each}; {columns}")
    return None


def _parted(separator: str, cell: str) -> Row:
    return list(map(str.strip, cell.split(separator)))


def _spread_items(layout: Layout, settings: FileSettings) -> Callable[[Row], Row | Unusable]:
    """Every column gives items, except those that are ignored or have another use."""
    header, separator = layout.header, settings.item_separator
    others = {place for name in settings.ignore_columns for place in places_of(name, header)}
    others.update(*layout.columns.values())
    is_item = [place not in others for place in range(len(header))]
    names = [*compress(header if any(header) else map(str, range(1, len(header) + 1)), is_item)]
    says = as_tick if settings.layout == "ticks" else as_quantity

    def listed(row: Row) -> Row:
        cells = [*compress(row, is_item), *row[len(is_item) :]] if others else row
        return _parted(separator, separator.join(cells)) if separator else cells

    def ticked(row: Row) -> Row | Unusable:
        ticks = [*map(says, compress(row, is_item))]
        return _NO_TICKS if None in ticks or any(row[len(is_item) :]) else [*compress(names, ticks)]

    return listed if settings.layout == "rows" else ticked
