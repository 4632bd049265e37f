"""A Parquet file as a table: by its columns where the layout allows, and otherwise as rows of text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import msgspec
import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import parquet

from maxset.columns import ragged
from maxset.encoding import arrow
from maxset.extras import require_arrow
from maxset_consumer.files.cells import as_list
from maxset_consumer.files.headers import Row
from maxset_consumer.files.layout import SAMPLE_ROWS, Layout
from maxset_consumer.files.rows import cell_text
from maxset_consumer.files.source import FileError
from maxset_consumer.files.tables import odd_starts, select_table
from maxset_topics.records import Column, Extracted, Extractor, RecordColumns, select
from maxset_topics.records.column import Kind

_ROWS_AT_ONCE = 20_000
_json = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


def read_parquet(
    file: IO[bytes], choose_layout: Callable[[list[Row]], Layout], extractor: Extractor
) -> Iterator[Extracted]:
    """The names count as the first row."""
    require_arrow("reading Parquet")
    with _as_file_errors():
        table = parquet.ParquetFile(file)
        batches, top = table.iter_batches(_ROWS_AT_ONCE), table.schema_arrow.empty_table()
        while len(top) < SAMPLE_ROWS and (batch := next(batches, None)) is not None:
            top = pa.Table.from_batches([*top.to_batches(), batch])
        sample = [top.column_names, *chain(*map(_rows, top.slice(0, SAMPLE_ROWS - 1).to_batches()))]
        layout = choose_layout(sample)
        yield select_table(layout, [[]] * layout.first_row + sample[layout.first_row :], extractor)
        for batch in filter(len, chain(top.slice(SAMPLE_ROWS - 1).to_batches(), batches)):
            if _is_plain(layout, batch):
                columns = {path: _column(batch[place]) for path, [place] in layout.columns.items()}
                yield select(layout.shape, RecordColumns(len(batch), columns))
            else:
                yield select_table(layout, _rows(batch), extractor)


@contextmanager
def _as_file_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise FileError(f"the Parquet cannot be read: {error}") from None


def _is_plain(layout: Layout, batch: pa.RecordBatch) -> bool:
    """Whether each path is one column, to be taken as it is, and every row is sure to be a record."""
    if layout.items_of or layout.holds_json or layout.split not in (None, as_list):
        return False
    for path, (place, *others) in layout.columns.items():
        kind, wants_lists = (
            batch[place].type,
            layout.split and path in (layout.shape.items, layout.shape.value),
        )
        if others or not (_lists_items(kind) if wants_lists else not pa.types.is_nested(kind)):
            return False
    if pa.types.is_nested((starts := batch[0]).type):
        return not starts.null_count
    texts = pc.utf8_trim_whitespace(_texts(starts))
    return not pc.any(pc.is_in(texts, pa.array(odd_starts(layout), texts.type))).as_py()


def _lists_items(kind: pa.DataType) -> bool:
    return arrow.is_list(kind) and (arrow.is_text(kind.value_type) or pa.types.is_integer(kind.value_type))


def _column(cells: pa.Array) -> Column:
    if arrow.is_list(cells.type):
        lengths, codes, values = arrow.cells_of(pa.chunked_array([cells]))
        return Column(np.full(len(cells), Kind.LIST, np.uint8), ragged.starts_of(lengths), codes, values)
    _, codes, values = arrow.cells_of(pa.chunked_array([_texts(cells)]))
    return Column.singles(np.ones(len(cells), np.bool_), codes, list(map(str.strip, values)))


def _rows(batch: pa.RecordBatch) -> list[Row]:
    return list(map(list, zip(*(_texts(cells).to_pylist() for cells in batch.columns), strict=True)))


def _texts(cells: pa.Array) -> Any:
    """Lists and structs become JSON."""
    if pa.types.is_nested(cells.type):
        return pa.array(
            ["" if each is None else _json.encode(each).decode() for each in cells.to_pylist()],
            pa.large_string(),
        )
    if pa.types.is_floating(cells.type) or pa.types.is_timestamp(cells.type):
        coded = cells.dictionary_encode("encode")
        return pa.array(map(cell_text, coded.dictionary.to_pylist()), pa.large_string()).take(coded.indices)
    return cells.cast(pa.large_string()).fill_null("")
