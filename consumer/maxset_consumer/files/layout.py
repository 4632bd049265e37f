"""Works out from a table's first rows where its header is and what its columns mean.

What cannot be told with confidence is an error that names the setting which decides it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import chain, pairwise

from maxset_consumer.files.dates import detect_time_format
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError
from maxset_topics.records import Shape

Row = list[str]

SAMPLE_ROWS = 2000
YES = frozenset({"1", "1.0", "true", "t", "yes", "y", "x"})
YES_OR_NO = YES | {"0", "0.0", "false", "f", "no", "n", "?", ""}
TOTALS = frozenset(
    spell(word) + end
    for word in ("total", "totals", "grand total")
    for spell in (str.title, str.upper)
    for end in ("", ":")
)
TITLE_DOUBT = "the first line may be a title: give --skip-lines 1 if it is, or --skip-lines 0"
_MAX_TITLE_ROWS = 30
# Column names that speak for themselves, best first, as `_plain` spells them.
_ID_NAMES = [
    noun + suffix
    for noun in ("basket", "transaction", "invoice", "order", "receipt", "bill")
    for suffix in ("id", "no", "number", "")
] + ["tid"]
_ITEM_NAMES = [noun + suffix for noun in ("item", "product") for suffix in ("", "name", "id", "code")]
_ITEM_NAMES += ["sku", "stockcode", "itemdescription", "description", "items", "products", "skus"]
_NUMBERED_NAME = re.compile(r"(item|product|column|col)\d+|items?|products?|")


@dataclass(frozen=True)
class Layout:
    """How to read a table. Without `columns`, each row is a basket."""

    shape: Shape
    first_row: int = 0  # the rows above are titles and the header
    header: Row = field(default_factory=list)
    columns: dict[str, list[int]] | None = None  # by path; the cells of several are joined by spaces
    item_separator: str | None = None
    ticked: bool = False  # each column is an item, and a cell says whether the basket has it
    holds_json: bool = False  # a path goes on into a cell, so rows are read as JSON records would be


def detect_layout(sample: list[Row], settings: FileSettings, tell: Callable[[str], None]) -> Layout:
    shape = settings.shape()
    if not any(map(any, sample)):
        return Layout(Shape())
    if shape.unwrap:
        raise FileError(f"--unwrap {shape.unwrap} needs JSON records, and this is a table")
    if layout := _with_json_cells(sample, shape):
        return layout
    names = [path.text for path in shape.paths if shape.items or shape.fields or path.text != "items"]
    rows_are_baskets = Layout(shape, item_separator=settings.item_separator)
    if settings.header is False:
        if not names:
            return rows_are_baskets
        first_row, header = 0, [""] * max(map(len, sample))
    else:
        found = _find_header(sample, names)
        if found is None:
            return _basket_rows(sample, rows_are_baskets, settings)
        first_row, header = found + 1, sample[found]
        if names and not _words(names) and settings.header is None:
            if _may_be_record(header, sample[first_row:]):
                raise FileError(f"row {first_row} may be a header or a record: give --header or --no-header")
            tell(f"Took row {first_row} as the header; give --no-header if it is a record.")
        if first_row < len(sample) and _gives_units(sample[first_row]):
            first_row += 1
    body = [row + [""] * (len(header) - len(row)) for row in sample[first_row:] if is_record(row, header)]
    shape = _complete(shape, header, body, settings, tell)
    columns = {path.text: _places(path.text, header) for path in shape.paths}
    if shape.time is not None and shape.time_format is None:
        times = (" ".join(row[place] for place in columns[shape.time]).strip() for row in body)
        shape = replace(shape, time_format=detect_time_format(set(times) - {""}))
    return Layout(shape, first_row, header, columns, settings.item_separator)


def _with_json_cells(sample: list[Row], shape: Shape) -> Layout | None:
    """If a path is no column's name, but starts with one and goes on, or is `*` for all of them."""
    paths = [shape.each_path] if shape.each_path else [path for path in shape.paths if path.source == "value"]
    for number, row in enumerate(sample[:_MAX_TITLE_ROWS]):
        for path in paths:
            goes_on = (shape.each or not _find(path.text, row)) and not set(path.first_keys).isdisjoint(row)
            if goes_on or (path.text == "*" and _filled(row) >= _usual_width(sample)):
                return Layout(shape, number + 1, row, {}, holds_json=True)
    if shape.each:
        raise FileError(f"there is no column for --each {shape.each}; {_listing(next(filter(any, sample)))}")
    return None


def is_record(row: Row, header: Row) -> bool:
    """False for a blank row, a row of totals, and the header again where files were joined."""
    return any(row) and row != header and not (row[0] in TOTALS and not all(row))


def _gives_units(row: Row) -> bool:
    return not all(row) and all(re.fullmatch(r"\W*|[(\[].*[)\]]", cell) for cell in row)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _find(name: str, header: Row) -> list[int]:
    """The columns that `name` may mean: by exact name, else ignoring case and punctuation, else by number."""
    return (
        [place for place, cell in enumerate(header) if cell == name]
        or [place for place, cell in enumerate(header) if _plain(cell) == _plain(name) != ""]
        or ([int(name) - 1] if name.isdecimal() and 0 < int(name) <= len(header) else [])
    )


def _places(path: str, header: Row) -> list[int]:
    places = []
    for name in [path] if _find(path, header) else path.split("+"):
        found = _find(name, header)
        if not found:
            guess = "".join(f" (did you mean {cell!r}?)" for cell in get_close_matches(name, header, 1))
            raise FileError(f"there is no column {name!r}{guess}; {_listing(header)}")
        if len(found) > 1:
            raise FileError(f"{len(found)} columns are named {name!r}: give the number of one")
        places += found
    return places


def _listing(header: Row) -> str:
    if not any(header):
        return f"the columns are numbered 1 to {len(header)}"
    return "the columns are " + ", ".join(cell[:30] for cell in header[:20] if cell)


def _known(names: Iterable[str], header: Row) -> str | None:
    plain = [_plain(cell) for cell in header]
    return next((re.sub(r"[^\w ]", "", header[plain.index(name)]) for name in names if name in plain), None)


def _find_header(sample: list[Row], names: list[str]) -> int | None:
    """The row that names the columns, if settings or well-known names show that one does."""
    top = list(enumerate(sample[:_MAX_TITLE_ROWS]))
    if not names:
        return next((n for n, row in top if _known(_ID_NAMES, row) and _known(_ITEM_NAMES, row)), None)
    words, usual = _words(names), _usual_width(sample)
    # Titles are narrower than the table, and lack its names.
    return max(
        top, key=lambda each: (sum(bool(_find(w, each[1])) for w in words), _filled(each[1]) >= usual)
    )[0]


def _words(names: list[str]) -> list[str]:
    """The columns that are given by name, and not by number."""
    return [word for name in names for word in name.split("+") if not word.isdecimal()]


def _may_be_record(header: Row, below: list[Row]) -> bool:
    """Whether a supposed header has a number, or a cell that comes again in its column."""
    pairs = chain.from_iterable(zip(header, row, strict=False) for row in below if row != header)
    return any(map(str.isdecimal, header)) or any(name == cell != "" for name, cell in pairs)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _usual_width(sample: list[Row]) -> int:
    return Counter(_filled(row) for row in reversed(sample) if any(row)).most_common(1)[0][0]


def _complete(
    shape: Shape, header: Row, body: list[Row], settings: FileSettings, tell: Callable[[str], None]
) -> Shape:
    """Fill in the item and id columns that the settings leave open."""
    if shape.fields and not shape.items:
        return shape
    items = shape.items or _known(_ITEM_NAMES, header)
    if items is None:
        raise FileError(f"give --items or --fields to say where the items are; {_listing(header)}")
    _places(items, header)
    id_paths = shape.id_paths
    if not id_paths and not settings.item_separator:
        known = _known(_ID_NAMES, header)
        ids = [] if known is None else [row[_places(known, header)[0]] for row in body]
        # A row's own id repeats where the row is revised, and joins nothing.
        own = [_places(path, header) for path in shape.row_id_paths]
        if known is None or len(set(ids)) == len(ids) > 0 or own == [_places(known, header)]:
            raise FileError(
                f"give --basket-by if a row has one item, or --item-separator if {items} holds a list; "
                + _listing(header)
            )
        id_paths = (known,)
    if (items, id_paths) != (shape.items, shape.id_paths):
        tell(f"Reading with --items {' --basket-by '.join([items, *id_paths])}.")
    return replace(shape, items=items, basket_by=id_paths or None)


def _basket_rows(sample: list[Row], plain: Layout, settings: FileSettings) -> Layout:
    """No setting names a column, so rows are baskets, unless the top of the file suggests otherwise."""
    numbers = [number for number, row in enumerate(sample) if any(row)]
    widest = max(map(len, sample))
    # The first row to span the table is its header, if it has one.
    span = max(_filled(sample[number]) for number in numbers)
    number = next(number for number in numbers if _filled(sample[number]) >= span)
    header, body = sample[number], [sample[n] for n in numbers if n > number and sample[n] != sample[number]]
    cells = set(chain.from_iterable(body))
    only_titles_above = (
        all(_filled(sample[n]) <= 2 for n in numbers if n < number) and number < _MAX_TITLE_ROWS
    )
    unique = bool(body) and only_titles_above and cells.isdisjoint(filter(None, header))
    if unique and span > 1 and {cell.lower() for cell in cells} <= YES_OR_NO:
        return replace(plain, first_row=number + 1, header=header, ticked=True)
    if unique and all(_NUMBERED_NAME.fullmatch(_plain(cell)) for cell in header):
        return replace(plain, first_row=number + 1, header=header)
    if settings.header:
        return replace(plain, first_row=numbers[0] + 1, header=sample[numbers[0]])
    if unique and span > 1 and len(body) > 2 and all(len(row) == widest for row in body):
        raise FileError(
            f"row {number + 1} looks like a header ({_listing(header)}): give --items and --basket-by, or "
            "--fields; if each row is a basket, give --header or --no-header"
        )
    if settings.skip_lines is None and _may_be_title(sample[numbers[0] :]):
        raise FileError(TITLE_DOUBT)
    rows = [sample[number] for number in numbers]
    if span == 1 and not plain.item_separator and 2 * sum("," in row[0] for row in rows) > len(rows):
        raise FileError(
            "each row has one cell: give --item-separator , if it holds a list, or else --no-header"
        )
    if _may_be_ids_and_items(rows):
        raise FileError(
            "the first column may be an id: give --no-header --basket-by 1 --items 2, or if each row is a "
            "basket, only --no-header"
        )
    return plain


def _may_be_ids_and_items(rows: list[Row]) -> bool:
    """Whether each row is a number and a name, and runs of rows share the number."""
    pairs = all(len(row) == 2 and row[0].isdecimal() and not row[1].isdecimal() for row in rows)
    return pairs and any(row[0] == below[0] and row[1] != below[1] for row, below in pairwise(rows))


def _may_be_title(rows: list[Row]) -> bool:
    """Whether the first row is one item that no other has, and stands out in that, by a gap or by padding."""
    counts = Counter(cell for row in rows for cell in set(row) if cell)
    alone = [all(counts[cell] <= 1 for cell in row) for row in rows if any(row)]
    gap_below = len(rows) > 3 and not any(rows[1]) and all(map(any, rows[2:4]))
    padded = len(rows) > 3 and not rows[0][-1] and all(row[-1] for row in rows[1:] if row)
    return alone[0] and _filled(rows[0]) == 1 and (gap_below or padded or sum(alone) <= len(alone) / 50)
