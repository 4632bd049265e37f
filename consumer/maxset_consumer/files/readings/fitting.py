"""The known layouts that a table's first rows fit."""

from collections import Counter
from itertools import pairwise, starmap
from operator import eq

from maxset_consumer.files import headers, side_columns
from maxset_consumer.files.cells import MISSING, as_list, as_tick, is_number
from maxset_consumer.files.headers import ID_NAMES, ITEM_NAMES, MAX_TITLE_ROWS, Row, known, places_of
from maxset_consumer.files.layout import holds_lists, named_columns, with_json_cells
from maxset_consumer.files.readings.named import MOST_RIVALS, as_attributes, as_pairs, in_one_column
from maxset_consumer.files.readings.rows import as_rows, under_numbered_header
from maxset_consumer.files.readings.sample import AS_IT_IS, Reading, Table, has_usual_names, separators_in
from maxset_consumer.files.readings.ticks import as_ticks
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.side_columns import column, is_label


def readings(sample: list[Row], settings: FileSettings) -> list[Reading]:
    shape = settings.shape()
    if settings.layout or shape.unwrap or with_json_cells(sample, shape):
        return [AS_IT_IS]
    names, first = named_columns(shape), next(n for n, row in enumerate(sample) if any(row))
    bare = Table([], [*filter(any, sample)], settings)
    if settings.header is False:
        return _without_header(bare) if not (shape.items or shape.fields) else _named(bare)
    usual = (n for n, row in enumerate(sample[:MAX_TITLE_ROWS]) if has_usual_names(row))
    number = headers.header_with(names, sample) if names else next(usual, headers.likely_header(sample))
    body = headers.rows_below(number, sample)
    table = Table(headers.spanning(sample[number], body), body, settings)
    if shape.items or shape.fields:
        if settings.header or headers.words_among(names):
            return _named(table)
        found = [Reading(f"row {number + 1} as the header", {"header": True}).then(r) for r in _named(table)]
        return found + _named(bare) * headers.may_be_record(table.header, body)
    if not body:
        is_header = settings.header or names or has_usual_names(table.header)
        is_header = is_header or _names_columns(table.header)
        return [table.reading("a header", layout="rows")] if is_header else _without_header(bare)
    if found := _with_header(table, bare, is_sure=bool(settings.header or headers.words_among(names))):
        return found
    if settings.skip_lines is None and _may_be_title(sample[first:]):
        return [
            Reading(words, {"skip_lines": skipped}).then(each)
            for words, skipped in ((f"line {first + 1} as a title", first + 1), ("no title", first))
            for each in readings(sample[skipped:], settings.model_copy(update={"skip_lines": skipped}))
        ]
    return _without_header(bare)


def _names_columns(row: Row) -> bool:
    numbered = [at for at in headers.numbered_columns(row) if not row[at].isdecimal()]
    return known(ID_NAMES, row[:1]) is not None or (
        len(numbered) > 1 and row[numbered[0]].endswith(("0", "1"))
    )


def _named(table: Table) -> list[Reading]:
    """The settings name the items' column, or the fields."""
    shape = table.settings.shape()
    if not shape.items:
        return [AS_IT_IS] if table.header else [table.reading("attributes")]
    place = places_of(shape.items, table.header or [""] * max(map(len, table.body)))[0]
    return [*in_one_column(table, place)]


def _with_header(table: Table, bare: Table, *, is_sure: bool) -> list[Reading]:
    """Nothing, if the first row does not look like a header."""
    header, body, free = table.header, table.body, table.free
    lists = [at for at in free if holds_lists(column(at, body))]
    if lists and (is_sure or not any(as_list(header[at]) is not None for at in lists)):
        return [table.reading("a list in one cell", items=table.name(at)) for at in lists]
    if lists:
        return []
    numbered, items = headers.numbered_columns(header), known(ITEM_NAMES, header)
    if found := as_ticks(table, bare, is_sure):
        return found
    is_apart = headers.names_only(header, body)
    has_label = is_label(header[0], column(0, body))
    if numbered and not all(header[at].isdecimal() for at in numbered) and (is_apart or is_sure):
        return under_numbered_header(table, numbered)
    if numbered and all(is_label(header[at], column(at, body)) or at in numbered for at in free[:1]):
        has_words = not all(is_number(cell) for row in body for cell in row if cell and cell not in MISSING)
        is_sure |= has_label or (has_words and is_apart)
        return under_numbered_header(table, numbered) + ([] if is_sure else _without_header(bare))
    is_ragged = any(any(row[len(header) :]) for row in body) or not all(header[1:])
    if items is not None and (is_apart or is_sure or has_usual_names(header)):
        if is_ragged and not has_usual_names(header):
            return under_numbered_header(table, [at for at in free if at == items or not header[at]])
        if len(header) > 1 or separators_in(column(items, body)):
            return [*in_one_column(table, items)]
        return as_rows(table)
    if table.settings.header and table.settings.file_format != "parquet" and not has_label:
        return as_rows(table)
    is_table = all(len(row) == len(header) for row in body)
    is_spelt_out = is_table and all(
        cell in ("", name) for row in body for name, cell in zip(header, row, strict=True)
    )
    looks_so = len(header) > 1 and (has_label or (is_table and len(body) > 2 and (is_apart or is_spelt_out)))
    if not (is_sure or looks_so):
        return []
    pairs = [*as_pairs(table)] if is_table else []
    return [*pairs, as_attributes(table, free), *as_rows(table), *([] if is_sure else _without_header(bare))]


def _without_header(table: Table) -> list[Reading]:
    body, free = table.body, table.free
    if lists := [at for at in free if holds_lists(column(at, body))]:
        return [table.reading("a list in one cell", items=table.name(at)) for at in lists]
    if table.settings.basket_by and len(free) > 1:
        return [table.reading("one item a row", items=table.name(at)) for at in free[:MOST_RIVALS]]
    is_table = len(body) > 1 and all(len(row) == len(body[0]) > 1 for row in body)
    if is_table and all(as_tick(row[at]) is not None for row in body for at in free):
        return [table.reading("one column an item, with ticks", layout="ticks"), *as_rows(table)[-1:]]
    ids = column(0, body)
    has_ids = is_table and all(map(all, body)) and all(any(map(str.isdecimal, cell)) for cell in ids)
    is_sorted = len(body) > 2 and 2 * sum(starmap(eq, pairwise(ids))) >= len(ids) - len(set(ids)) > 0
    is_long = has_ids and (is_sorted or 0 in side_columns.suspects(body)) and len(free) > 1
    return [*(as_pairs(table) if is_long else ()), *as_rows(table)]


def _may_be_title(rows: list[Row]) -> bool:
    """Whether the first row is one item that no other has, and stands out in that, by a gap or by padding."""
    counts = Counter(cell for row in rows for cell in set(row) if cell)
    alone = [all(counts[cell] <= 1 for cell in row) for row in rows if any(row)]
    gap_below = len(rows) > 3 and not any(rows[1]) and all(map(any, rows[2:4]))
    padded = len(rows) > 3 and not rows[0][-1] and all(row[-1] for row in rows[1:] if row)
    return (
        alone[0] and headers.filled(rows[0]) == 1 and (gap_below or padded or sum(alone) <= len(alone) / 50)
    )
