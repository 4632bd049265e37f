"""Readings with one basket a row."""

from itertools import chain, product

from maxset_consumer.files import headers, side_columns
from maxset_consumer.files.cells import MISSING
from maxset_consumer.files.headers import Row
from maxset_consumer.files.readings.sample import AS_IT_IS, Reading, Table, separators_in
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.side_columns import column, is_label


def as_rows(
    table: Table, ignored: list[int] | None = None, choices: list[list[int]] | None = None
) -> list[Reading]:
    """One basket a row, in each way that its doubts can fall. `choices` are further columns to leave out."""
    ignored, taken, settings = ignored or [], table.taken, table.settings
    if choices is None:
        labels = [at for at, name in enumerate(table.header) if is_label(name, column(at, table.body))]
        suspects = [at for at in sorted({*labels, *side_columns.suspects(table.body)}) if at not in taken]
        choices = (
            [suspects, *([[at] for at in suspects[:2]] if len(suspects) > 1 else ()), []]
            if suspects
            else [[]]
        )
    found = []
    for more in choices:
        left_out = {*ignored, *more, *taken}
        rows = [[cell for at, cell in enumerate(row) if at not in left_out] for row in table.body]
        base = table.reading("one basket a row", [*ignored, *more], layout="rows")
        for parting, padding in product(_partings(rows, settings), _paddings(rows, settings)):
            found.append(base.then(parting).then(padding))
    return found


def under_numbered_header(table: Table, numbered: list[int]) -> list[Reading]:
    """The header tells which columns hold the items."""
    header, body = table.header, table.body
    others = [at for at in table.free if at not in numbered and (header[at] or at < min(numbered))]
    rest = [[cell for at, cell in enumerate(row) if at not in others] for row in body]
    if len(numbered) > 1 or all(is_label(header[at], column(at, body)) for at in others):
        suspects = side_columns.suspects(rest)[:1] if not others and not header[0][-1:].isdecimal() else []
        return as_rows(table, others, [[0], []] if suspects == [0] else [[]])
    return as_rows(table, [], [others, []])


def _partings(rows: list[Row], settings: FileSettings) -> list[Reading]:
    if settings.item_separator or len(rows) < 2 or max(map(headers.filled, rows)) > 1:
        return [AS_IT_IS]
    marks = separators_in(["".join(row) for row in rows])
    return [*(Reading("with a list in one cell", {"item_separator": mark}) for mark in marks), AS_IT_IS]


def _paddings(rows: list[Row], settings: FileSettings) -> list[Reading]:
    """NA may be an item too, but hardly twice in one basket."""
    words = sorted(MISSING.intersection(chain.from_iterable(rows)).difference(settings.exclude))
    if not words:
        return [AS_IT_IS]
    padded = Reading(f"where {' or '.join(words)} is nothing", {"exclude": (*settings.exclude, *words)})
    is_sure = all(any(row.count(word) > 1 for row in rows) for word in words)
    return [padded] if is_sure else [padded, AS_IT_IS]
