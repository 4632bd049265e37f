"""Files with one record a line: JSON Lines, and items separated by spaces."""

from collections.abc import Iterable, Iterator

from maxset_consumer.files.source import FileError
from maxset_topics.records import Column, Extracted, Extractor, RecordColumns, Shape, Unusable, select


def read_json_lines(blocks: Iterable[str], extractor: Extractor) -> Iterator[Extracted]:
    for block in blocks:
        yield extractor.extract([line.strip() or None for line in block.encode().split(b"\n")[:-1]])


def read_spaced(blocks: Iterable[str], shape: Shape) -> Iterator[Extracted]:
    for block in blocks:
        yield select_rows(shape, list(map(str.split, block.split("\n")[:-1])))


def select_rows(
    shape: Shape, rows: list[list[str]], unreadable: dict[int, Unusable] | None = None
) -> Extracted:
    """Each row is a basket. An empty row is none."""
    if shape.items or len(shape.paths) > 1 or shape.fields:
        raise FileError("the file has no named columns or keys, so only --exclude applies to its records")
    empty = [] if all(rows) else [number for number, row in enumerate(rows) if not row]
    return select(shape, RecordColumns(len(rows), {"items": Column.of(rows)}, unreadable or {}, empty))
