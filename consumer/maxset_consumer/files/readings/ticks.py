"""Readings with one column an item."""

from maxset_consumer.files import headers, side_columns
from maxset_consumer.files.cells import as_quantity, as_tick, is_number
from maxset_consumer.files.headers import Row
from maxset_consumer.files.readings.named import as_attributes, as_pairs
from maxset_consumer.files.readings.rows import as_rows
from maxset_consumer.files.readings.sample import Reading, Table, has_usual_names
from maxset_consumer.files.side_columns import column, is_label

_SURELY_SERIAL = 5  # rows


def as_ticks(table: Table, bare: Table, is_sure: bool) -> list[Reading]:
    header, body = table.header, table.body
    if any(any(row[len(header) :]) for row in body):
        return []
    cells = {at: column(at, body) for at in table.free}
    labels = [at for at in cells if is_label(header[at], cells[at]) or (at < 2 and _is_surely_id(cells[at]))]
    labels += [at for at in cells if at not in labels and side_columns.counts_ticks(at, header, body, labels)]
    rest = [at for at in cells if at not in labels]
    amounts = [at for at in rest if None not in map(as_quantity, cells[at])]
    ticks = [at for at in amounts if None not in map(as_tick, cells[at])]
    says = {as_quantity(cell) for at in amounts for cell in cells[at]}
    if len(amounts) < min(len(rest), 2) or len(header) < 2 or True not in says or has_usual_names(header):
        return []

    if says == {True} and len(amounts) == 1:  # a quantity of 1 on each line
        return []

    def reading(layout: str, places: list[int]) -> Reading:
        return table.reading(f"one column an item, with {layout}", [*cells.keys() - places], layout=layout)

    has_names = is_sure or not all(is_number(header[at]) or as_tick(header[at]) is not None for at in amounts)
    unnamed = [] if has_names else [bare.reading("one column an item, with ticks", layout="ticks")]
    if ticks == rest:
        is_coded = has_names or not all(as_tick(header[at]) is not None for at in rest)
        return [reading("ticks", ticks), *([] if is_coded else unnamed)]
    has_zeros = any(cell.startswith("0") and not as_quantity(cell) for at in amounts for cell in cells[at])
    is_listing = bool(headers.numbered_columns(header)) or not has_names
    if is_listing and not any(sum(cell in ("0", "0.0") for cell in row[bool(labels) :]) > 1 for row in body):
        return []
    if not (has_zeros or is_sure or headers.names_only(header, body)) or 2 * len(amounts) <= len(rest):
        return []
    found = [reading("ticks", ticks)] * (len(ticks) > 1) + [reading("quantities", amounts)] * (
        amounts != ticks
    )
    return [
        *found,
        *as_pairs(table),
        as_attributes(table, rest),
        *as_rows(table)[:1],
        *([] if has_names else as_rows(bare)[-1:]),
    ]


def _is_surely_id(cells: Row) -> bool:
    is_odd = side_columns.is_serial(cells) or not any(as_quantity(cell) is not None for cell in cells)
    return len(cells) >= _SURELY_SERIAL and side_columns.are_distinct(cells) and is_odd
