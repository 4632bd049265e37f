"""Reads a lookup file, which gives the categories of items. Importing it loads no kernel."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import msgspec

from maxset_topics.records.delimited import split_off_separator
from maxset_topics.records.errors import ShapeError
from maxset_topics.records.formats import MAX_LABEL_LENGTH

MAX_LOOKUP_CHARACTERS = 8_000_000


def read_lookup(*paths: Path) -> dict[str, list[str]]:
    """From tables of two columns, or JSON objects. It is sorted, so the order of their rows means nothing.

    A header needs no telling apart: it gives a category to an item that no record has.
    """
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
        for row in reader:
            cells = [cell for cell in map(str.strip, row) if cell]
            if len(cells) > 2:
                problem = f"expected an item and its category, not {len(cells)} cells"
                raise ShapeError(f"{path}, line {reader.line_num}: {problem}")
            if len(cells) == 2:  # the others are titles, and items that have no category
                yield cells[0], cells[1]
    except csv.Error:
        raise ShapeError(
            f"{path}, line {reader.line_num} or above: a quote is unclosed or out of place"
        ) from None
