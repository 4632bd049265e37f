"""Reads a lookup file, which gives the categories of items. Importing it loads no kernel."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from maxset_topics.records.delimited import split_off_separator
from maxset_topics.records.errors import ShapeError
from maxset_topics.records.formats import MAX_LABEL_LENGTH

MAX_LOOKUP_CHARACTERS = 8_000_000
_MOST_TITLE_ROWS = 30
_ITEM = re.compile(r"(item|product|sku|stock)[ _-]?(id|code|name)?", re.IGNORECASE)
_CATEGORY = re.compile(r"((item|product)[ _-]?)?category([ _-]?name)?", re.IGNORECASE)


def read_lookup(*paths: Path) -> dict[str, list[str]]:
    """From tables or JSON objects. It is sorted, so that the order of their rows means nothing."""
    categories: dict[str, set[str]] = {}
    for path in paths:
        text = _read(path)
        pairs = list(_from_json(path, text) if text.lstrip().startswith("{") else _from_table(path, text))
        if not pairs:
            raise ShapeError(f"{path} has no row with an item and its category")
        if any(len(category) > MAX_LABEL_LENGTH for _, category in pairs):
            raise ShapeError(f"{path} has a category of over {MAX_LABEL_LENGTH:,} characters")
        for item, category in pairs:
            categories.setdefault(item, set()).add(category)
    return {item: sorted(categories[item]) for item in sorted(categories)}


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_LOOKUP_CHARACTERS + 1)
    except OSError as error:
        raise ShapeError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ShapeError(f"{path} is not UTF-8 text: save it as CSV in UTF-8")
    if len(text) > MAX_LOOKUP_CHARACTERS:
        raise ShapeError(f"{path} has more than {MAX_LOOKUP_CHARACTERS:,} characters")
    return text


def _from_json(path: Path, text: str) -> Iterator[tuple[str, str]]:
    try:
        table = msgspec.json.decode(text, type=dict[str, str | list[str] | None])
    except msgspec.DecodeError as error:
        raise ShapeError(f"{path} is not a JSON object of items and their categories: {error}") from None
    for item, given in table.items():
        yield from ((item, each) for each in ([given] if isinstance(given, str) else given or ()) if each)


def _from_table(path: Path, text: str) -> Iterator[tuple[str, str]]:
    separator, text = split_off_separator(text.replace("\xa0", " "))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, list(map(str.strip, row))) for row in reader]
    except csv.Error:
        raise ShapeError(
            f"{path}, line {reader.line_num} or above: a quote is unclosed or out of place"
        ) from None
    for number, (_, header) in enumerate(rows[:_MOST_TITLE_ROWS]):
        if places := _named_columns(header):
            rows = [(line, [row[at] for at in places if at < len(row)]) for line, row in rows[number + 1 :]]
            break
    # Any other header needs no telling apart: it gives a category to an item that no record has.
    for line, row in rows:
        cells = list(filter(None, row))
        if len(cells) > 2:
            cure = "keep two columns, or call one item and one category"
            raise ShapeError(f"{path}, line {line} has {len(cells)} cells: {cure}")
        if len(cells) == 2:  # the others are titles, and items that have no category
            yield cells[0], cells[1]


def _named_columns(header: list[str]) -> list[int] | None:
    """Those of the item and the category, if the row names them beyond doubt."""
    categories = [place for place, cell in enumerate(header) if _CATEGORY.fullmatch(cell)]
    items = [place for place, cell in enumerate(header) if cell and place not in categories]
    if len(items) > 1:
        named = [place for place in items if _ITEM.fullmatch(header[place])]
        items = [place for place in named if header[place].casefold() == "item"] or named
    return [*items, *categories] if len(items) == len(categories) == 1 else None
