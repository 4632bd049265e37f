"""Finds a table's header among its first rows, and columns in a header."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import chain

from maxset_consumer.files.cells import as_quantity
from maxset_consumer.files.source import FileError

Row = list[str]

MAX_TITLE_ROWS = 30
TOTALS = frozenset(
    spell(word) + end
    for word in ("total", "totals", "grand total")
    for spell in (str.title, str.upper)
    for end in ("", ":")
)
# Column names that speak for themselves, best first, as `plain` spells them.
ID_NAMES = [
    noun + suffix
    for noun in ("basket", "transaction", "invoice", "order", "receipt", "bill")
    for suffix in ("id", "no", "number", "")
] + ["tid"]
ITEM_NAMES = [noun + suffix for noun in ("item", "product") for suffix in ("", "name", "id", "code")]
ITEM_NAMES += ["sku", "stockcode", "itemdescription", "description", "items", "products", "skus"]
_NUMBERED_NAME = re.compile(r"(item|product|sku|column|col|field|v|x)(\d{1,6})")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def filled(row: Row) -> int:
    return sum(map(bool, row))


def usual_width(sample: list[Row]) -> int:
    return Counter(filled(row) for row in reversed(sample) if any(row)).most_common(1)[0][0]


def is_record(row: Row, header: Row) -> bool:
    """False for a blank row, a row of totals, and the header again where files were joined."""
    return any(row) and row != header and not (row[0] in TOTALS and not all(row))


def gives_units(row: Row) -> bool:
    return (
        not all(row) and "?" not in row and all(re.fullmatch(r"\W*|[(\[][^'\",]*[)\]]", cell) for cell in row)
    )


def find(name: str, header: Row) -> list[int]:
    """The columns that `name` may mean: by exact name, else ignoring case and punctuation, else by number."""
    if number := re.fullmatch(r"#(\d+)", name):
        return [int(number[1]) - 1] if 0 < int(number[1]) <= len(header) else []
    return (
        [place for place, cell in enumerate(header) if cell == name]
        or [place for place, cell in enumerate(header) if plain(cell) == plain(name) != ""]
        or (find(f"#{name}", header) if name.isdecimal() else [])
    )


def places_of(path: str, header: Row) -> list[int]:
    places = []
    for name in [path] if find(path, header) else path.split("+"):
        found = find(name, header)
        if not found:
            guess = "".join(f" (did you mean {cell!r}?)" for cell in get_close_matches(name, header, 1))
            raise FileError(f"there is no column {name!r}{guess}; {listing(header)}")
        if len(found) > 1:
            raise FileError(f"{len(found)} columns are named {name!r}: give the number of one")
        places += found
    return places


def name_of(place: int, header: Row) -> str:
    """How a setting can name this column."""
    name = re.sub(r"[^\w ]", "", header[place]) if place < len(header) else ""
    number = str(place + 1)
    fitting = (each for each in (name, number) if each and find(each, header) == [place])
    return next(fitting, f"#{number}" if header else number)


def listing(header: Row) -> str:
    if not any(header):
        return f"the columns are numbered 1 to {len(header)}"
    return "the columns are " + ", ".join(cell[:30] for cell in header[:20] if cell)


def known(names: Iterable[str], header: Row) -> int | None:
    spellings = [plain(cell) for cell in header]
    return next((spellings.index(name) for name in names if name in spellings), None)


def numbered_columns(header: Row) -> list[int]:
    """Those called Item 1, Item 2 and so on, or just counted from 0 or 1."""
    named = {
        at: found[2] for at, cell in enumerate(header) if (found := _NUMBERED_NAME.fullmatch(plain(cell)))
    }
    digits = {at: cell for at, cell in enumerate(header) if cell.isdecimal()}
    # Items are called sku17 too, but hardly count up.
    return next(([*found] for found in (named, digits) if found and _count_up([*found.values()])), [])


def _count_up(numbers: list[str]) -> bool:
    spelt = [number.lstrip("0") or "0" for number in numbers]
    return any(spelt == [str(first + step) for step in range(len(spelt))] for first in (0, 1))


def words_among(names: list[str]) -> list[str]:
    """The columns that are given by name, and not by number."""
    return [word for name in names for word in name.split("+") if not word.lstrip("#").isdecimal()]


def header_with(names: list[str], sample: list[Row]) -> int:
    """The row that has most of these names. Titles are narrower than the table, and lack them."""
    words, usual = words_among(names), usual_width(sample)
    return max(
        range(min(len(sample), MAX_TITLE_ROWS)),
        key=lambda n: (sum(bool(find(word, sample[n])) for word in words), filled(sample[n]) >= usual),
    )


def likely_header(sample: list[Row]) -> int:
    """The first row that is not blank, unless there are titles above one that is plainly a header."""
    numbers = [number for number, row in enumerate(sample) if any(row)]
    span = max(map(filled, sample))
    # The column of a data frame's index has no name.
    number = next(n for n in numbers if filled(sample[n]) + (not sample[n][0]) >= span)
    header, body = sample[number], rows_below(number, sample)
    has_titles = number < MAX_TITLE_ROWS and all(filled(sample[n]) <= 2 for n in numbers if n < number)
    is_table = all(len(row) == len(header) for row in body) and any(row[-1] for row in body)
    is_plain = (
        any(not header[place].isdecimal() for place in numbered_columns(header))
        or all(as_quantity(row[-1]) is not None for row in body if len(row) > 1)
        or (is_table and len(body) > 2)
    )
    return number if has_titles and is_plain and names_only(header, body) else numbers[0]


def rows_below(number: int, sample: list[Row]) -> list[Row]:
    header = sample[number]
    below = [row for row in sample[number + 1 :] if any(row) and row != header and row[0] not in TOTALS]
    return below[1:] if below and gives_units(below[0]) else below


def names_only(header: Row, body: list[Row]) -> bool:
    """Whether none of the header's cells comes again below it."""
    return bool(body) and set(chain.from_iterable(body)).isdisjoint(filter(None, header))


def may_be_record(header: Row, below: list[Row]) -> bool:
    """Whether a supposed header has a number, or a cell that comes again in its column."""
    pairs = chain.from_iterable(zip(header, row, strict=False) for row in below if row != header)
    return any(map(str.isdecimal, header)) or any(name == cell != "" for name, cell in pairs)


def spanning(header: Row, body: list[Row]) -> Row:
    """R writes no cell above the names of rows."""
    firsts = {row[0] for row in body}
    has_row_names = all(len(row) == len(header) + 1 for row in body) and len(firsts) == len(body) > 1
    return ["", *header] if has_row_names and all(map(str.isdecimal, firsts)) else header
