"""Readings that name their columns: one item a row, a list in one cell, or attributes."""

from collections.abc import Iterator

from maxset_consumer.files import side_columns
from maxset_consumer.files.cells import is_number
from maxset_consumer.files.headers import ID_NAMES, known, places_of
from maxset_consumer.files.layout import holds_lists
from maxset_consumer.files.readings.sample import Reading, Table, separators_in
from maxset_consumer.files.side_columns import column

MOST_RIVALS = 3  # of one kind


def in_one_column(table: Table, place: int) -> Iterator[Reading]:
    settings, cells = table.settings, column(place, table.body)
    shape, items = settings.shape(), settings.items or table.name(place)
    if holds_lists(cells) or settings.item_separator:
        yield table.reading("a list in one cell", items=items)
        return
    if shape.id_paths or not cells:
        yield table.reading("one item a row", items=items)
        return
    # A row's own id repeats where the row is revised, and joins nothing.
    own = [at for path in shape.row_id_paths for at in places_of(path, table.header)] if table.header else []
    usual, separators = known(ID_NAMES, table.header), separators_in(cells)
    if usual is not None and [usual] != own and not side_columns.are_distinct(column(usual, table.body)):
        yield table.reading("one item a row", items=items, basket_by=(table.name(usual),))
        return
    for separator in separators:
        yield table.reading("a list in one cell", items=items, item_separator=separator)
    repeating = (
        at for at in table.free if at != place and not side_columns.are_distinct(column(at, table.body))
    )
    for at in [*repeating][:MOST_RIVALS]:
        yield table.reading("one item a row", items=items, basket_by=(table.name(at),))
    yield table.reading("each row as a basket of one item", items=items, item_separator="\\")


def as_pairs(table: Table) -> Iterator[Reading]:
    """An id that repeats, and an item in another column."""
    body, free = table.body, table.free
    repeating = [at for at in free if not side_columns.are_distinct(column(at, body))]
    if not repeating or table.settings.basket_by or not all(ids := column(repeating[0], body)):
        return
    others = [at for at in free if at > repeating[0] and all(column(at, body))]
    if len(others) > MOST_RIVALS:
        others = [at for at in others if not all(map(is_number, column(at, body)))]
    others.sort(key=lambda at: not set(ids).isdisjoint(column(at, body)))
    for at in others[:MOST_RIVALS]:
        yield table.reading("one item a row", items=table.name(at), basket_by=(table.name(repeating[0]),))


def as_attributes(table: Table, places: list[int]) -> Reading:
    return table.reading("attributes", fields=tuple(map(table.name, places)))
