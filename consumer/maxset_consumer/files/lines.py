"""Files of records: JSON Lines, one JSON array, and lines of items separated by spaces."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import batched

import msgspec
import numpy as np

from maxset_consumer.files.source import FileError
from maxset_topics.records import Column, Extracted, Extractor, RecordColumns, Shape, Unusable, select

_SPREAD_OVER_LINES = re.compile(r"\s*([\[{]\s*\n|\[\s*[\[{].*[^\]\s] *\n)")
_ONE_LINE_OF_RECORDS = re.compile(r"\s*\[\s*[\[{].*\n\s*")
_RECORDS_AT_ONCE = 5000


def is_one_document(start: str, path: str) -> bool:
    """A `path` that starts with a bracket takes an array on one line for one record."""
    is_array = not path.startswith("[") and _ONE_LINE_OF_RECORDS.fullmatch(start)
    return bool(is_array or _SPREAD_OVER_LINES.match(start))


def read_document(text: str, extractor: Extractor) -> Iterator[Extracted]:
    """An array of records, or a single one."""
    is_array = re.match(r"\s*\[\s*[\[{\]]|\s*\[\s*\"[\[{]", text)
    try:
        records = msgspec.json.decode(text if is_array else f"[{text}]", type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        advice = "jq -c . puts each value on a line"
        raise FileError(f"it is neither one JSON record a line nor one array ({error}); {advice}") from None
    for some in batched(records, _RECORDS_AT_ONCE, strict=False):
        yield extractor.extract([_unquoted(bytes(record)) for record in some])


def read_json_lines(blocks: Iterable[str], extractor: Extractor) -> Iterator[Extracted]:
    for block in blocks:
        lines = [line.strip() for line in block.encode().split(b"\n")[:-1]]
        yield extract_lines(extractor, [*map(_unquoted, lines)] if '\n"' in "\n" + block else lines)


def _unquoted(record: bytes) -> bytes:
    """A record that was encoded twice is a JSON string."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(record, type=str).encode() or record
    return record


def extract_lines(extractor: Extractor, lines: list[bytes]) -> Extracted:
    """An empty line is no record, and above all no tombstone."""
    if all(lines):
        return extractor.extract(lines)
    numbers = np.flatnonzero(list(map(bool, lines)))
    found = extractor.extract(list(filter(None, lines)))
    return replace(
        found,
        origins=numbers.take(found.origins),
        rejected=[each._replace(row=int(numbers[each.row])) for each in found.rejected],
        record_count=len(lines),
    )


def read_spaced(blocks: Iterable[str], shape: Shape) -> Iterator[Extracted]:
    for block in blocks:
        yield select_rows(shape, list(map(str.split, block.split("\n")[:-1])))


def select_rows(
    shape: Shape, rows: list[list[str]], unreadable: dict[int, Unusable] | None = None
) -> Extracted:
    """Each row is a basket. An empty row is none."""
    if shape.items or len(shape.paths) > 1 or shape.fields or shape.each or shape.unwrap:
        raise FileError(
            "the file has no named columns or keys, so only --exclude and --lookup apply to its records"
        )
    empty = np.flatnonzero([] if all(rows) else [not row for row in rows])
    return select(
        shape, RecordColumns(len(rows), {"items": Column.of(rows)}, unreadable or {}, skipped=empty)
    )
