"""Tells the columns that stand beside a table's items: indexes, ids, dates and counts."""

import re
from itertools import pairwise

from maxset_consumer.files.cells import MISSING, as_quantity, is_number
from maxset_consumer.files.headers import ID_NAMES, Row, plain

_LABEL = re.compile(
    rf"|unnamed\d+|index(level\d+)?|row|id|date|time|timestamp|(customer|user)id|{'|'.join(ID_NAMES)}"
)
_COUNT = re.compile(r"(n|num|number|noof|numberof|total)?(items?|products?)?(count|size|length)?|basketsize")
_FIGURES = re.compile(r"\W*\d[\d\WTZ]*")  # a number, a date or a time
_TOO_MANY_FOR_CHANCE = 20


def column(place: int, body: list[Row]) -> Row:
    return [row[place] if place < len(row) else "" for row in body]


def is_label(name: str, cells: Row) -> bool:
    """Whether a column surely holds no items, going by its name. One without a name must tell rows apart."""
    return bool(_LABEL.fullmatch(plain(name))) and (bool(plain(name)) or are_distinct(cells))


def is_serial(cells: Row) -> bool:
    return all(map(str.isdecimal, cells)) and all(int(b) == int(a) + 1 for a, b in pairwise(cells))


def are_distinct(cells: Row) -> bool:
    return all(cells) and len(set(cells)) == len(cells)


def counts_items(place: int, body: list[Row], others: list[int]) -> bool:
    """Whether each row has as many items as this column says. `others` hold none."""
    rests = ([cell for at, cell in enumerate(row) if at != place and at not in others] for row in body)
    sizes = [str(sum(cell not in MISSING for cell in rest if cell)) for rest in rests]
    return column(place, body) == sizes


def counts_ticks(place: int, header: Row, body: list[Row], others: list[int]) -> bool:
    rests = ([cell for at, cell in enumerate(row) if at != place and at not in others] for row in body)
    sizes = (str(sum(bool(as_quantity(cell)) for cell in rest)) for rest in rests)
    return bool(_COUNT.fullmatch(plain(header[place]))) and column(place, body) == [*sizes]


def suspects(body: list[Row]) -> list[int]:
    """The columns that may hold no items, going by their cells alone."""
    places: list[int] = []
    if len(body) > 1 and max(map(len, body)) > 1:
        full = [
            place for place in range(min(*map(len, body), _TOO_MANY_FOR_CHANCE)) if all(column(place, body))
        ]
        places += [place for place in full if _may_be_ids(place, body)]
        places += [place for place in full if place not in places and counts_items(place, body, places)]
    return sorted(places)


def _may_be_ids(place: int, body: list[Row]) -> bool:
    cells = column(place, body)
    rest = [cell for row in body for at, cell in enumerate(row) if at != place and cell]
    is_apart = set(cells).isdisjoint(rest)
    if is_apart and all(map(_FIGURES.fullmatch, cells)) and not all(map(is_number, rest)):
        return True
    if not are_distinct(cells):
        return False
    has_digits = all(any(map(str.isdecimal, cell)) for cell in cells)
    is_rising = all(map(str.isdecimal, cells)) and all(int(a) < int(b) for a, b in pairwise(cells))
    if place == 0 and (is_serial(cells) or (has_digits and is_apart and len(body) > 2)):
        return True
    return len(body) >= _TOO_MANY_FOR_CHANCE and (is_apart or is_rising)
