"""Files with one record a line: JSON Lines, and items separated by spaces."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from maxset_consumer.files.source import FileError
from maxset_topics.records import Column, Extracted, Extractor, RecordColumns, Shape, Unusable, select


def read_json_lines(blocks: Iterable[str], extractor: Extractor) -> Iterator[Extracted]:
    for block in blocks:
        yield extract_lines(extractor, [line.strip() for line in block.encode().split(b"\n")[:-1]])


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
