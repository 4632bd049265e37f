"""From one Arrow column to items. Only the distinct ones become Python objects."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from maxset.columns import Int32s, Int64s, ragged
from maxset.columns.interner import Spans, Strings
from maxset.columns.recent import ItemCoder
from maxset.encoding import lists

_WIDEST_RANGE = 1 << 24
_TEXTS_AT_ONCE = 1 << 15  # so that the working arrays stay in the cache


class Cells(NamedTuple):
    """Row `r` has the next `lengths[r]` of `places`, which index `values`."""

    lengths: Int64s
    places: Int32s
    values: list[Any]

    def encoded(self) -> lists.Encoded:
        return lists.encode_coded(ragged.starts_of(self.lengths), self.places, self.values, reuse=True)


def is_list(kind: pa.DataType) -> bool:
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    return isinstance(kind, kinds)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def encode(column: pa.ChunkedArray) -> lists.Encoded:
    """What `lists.encode` makes of the same baskets."""
    if not is_list(column.type):
        return lists.encode(column.to_pylist())
    encoded = cells_of(column).encoded()
    if not column.null_count:
        return encoded
    [refusal] = lists.encode([None]).refusals
    nulls = [refusal._replace(basket=row) for row in np.flatnonzero(column.is_null().to_numpy()).tolist()]
    return encoded._replace(refusals=sorted(encoded.refusals + nulls))


def cells_of(column: pa.ChunkedArray) -> Cells:
    """A column of lists, or of single items."""
    if is_list(column.type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        column = pc.list_flatten(column)
    else:
        lengths = np.ones(len(column), np.int64)
    return Cells(lengths, *_coded(column))


def cells_of_objects(rows: list[Any]) -> Cells:
    """The same for a column that Arrow would refuse or change, since its items may differ in type."""
    rows = [list(row) if lists.is_collection(row) else [row] for row in rows]
    values = list(chain.from_iterable(rows))
    return Cells(np.fromiter(map(len, rows), np.int64), np.arange(len(values), dtype=np.int32), values)


def joined(parts: Iterable[tuple[Int32s, list[Any]]]) -> tuple[Int32s, list[Any]]:
    """Several runs of places, each with its own values, as one."""
    places: list[Int32s] = []
    values: list[Any] = []
    for more_places, more_values in parts:
        places.append(more_places + len(values) if values else more_places)
        values += more_values
    return _end_to_end(places), values


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    chunks = [_looked_up(chunk.dictionary, chunk.indices) for chunk in column.chunks]
    return pa.chunked_array(chunks) if chunks else pa.chunked_array([], column.type.value_type)


def _looked_up(dictionary: pa.Array, indices: pa.Array) -> pa.Array:
    """Arrow cannot take from string views, which are how Polars holds text."""
    is_view = pa.types.is_string_view(dictionary.type)
    return (dictionary.cast(pa.large_string()) if is_view else dictionary).take(indices)


def _coded(items: pa.ChunkedArray) -> tuple[Int32s, list[Any]]:
    if pa.types.is_dictionary(items.type):
        return joined(map(_in_use, items.chunks))
    if is_text(items.type):
        return _coded_texts(items)
    if pa.types.is_integer(items.type) and len(items) and not items.null_count:
        least, most = pc.min_max(items).as_py().values()
        if most - least < min(len(items), _WIDEST_RANGE) and most <= np.iinfo(np.int64).max:
            return _coded_in_range(items, least, most)
    try:
        coded = items.dictionary_encode("encode").chunks  # which share one dictionary
    except pa.ArrowNotImplementedError:  # a type that Arrow cannot hash
        return np.arange(len(items), dtype=np.int32), items.to_pylist()
    values = coded[-1].dictionary.to_pylist() if coded else []
    return _end_to_end([chunk.indices.to_numpy() for chunk in coded]), values


def _coded_in_range(items: pa.ChunkedArray, least: int, most: int) -> tuple[Int32s, list[Any]]:
    """Whole numbers that lie close together need no hashing."""
    offsets, done = np.empty(len(items), np.int32), 0
    for chunk in items.chunks:
        part, done = offsets[done : done + len(chunk)], done + len(chunk)
        np.subtract(chunk.to_numpy(), least, out=part, dtype=np.int64, casting="unsafe")
    places, used = ragged.renumber(offsets, most - least + 1)
    return places, [least + offset for offset in used.tolist()]


def _coded_texts(items: pa.ChunkedArray) -> tuple[Int32s, list[Any]]:
    """Twice as quick as Arrow's own coding. A null becomes an empty text, which is no item either."""
    places, done = np.empty(len(items), np.int32), 0
    coder = ItemCoder(min(len(items), _TEXTS_AT_ONCE), min(items.nbytes, 16 * _TEXTS_AT_ONCE))
    for chunk in items.chunks:
        for first in range(0, len(chunk), _TEXTS_AT_ONCE):
            spans = _spans(chunk.slice(first, _TEXTS_AT_ONCE))
            places[done : done + len(spans.firsts)] = coder.add(spans)
            done += len(spans.firsts)
    starts, data = coder.strings
    return places, pa.LargeStringArray.from_buffers(
        len(starts) - 1, *map(pa.py_buffer, (starts, data))
    ).to_pylist()


def _spans(texts: pa.Array) -> Spans:
    """A copy, since a kernel would be compiled again for arrays that cannot be written to."""
    if pa.types.is_string_view(texts.type):
        texts = texts.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, data = texts.buffers()
    width = np.int32 if pa.types.is_string(texts.type) else np.int64
    starts = np.frombuffer(offsets, width, texts.offset + len(texts) + 1)[texts.offset :]
    used = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]
    return Strings(np.subtract(starts, starts[0], dtype=np.int64), used.copy()).spans


def _in_use(items: pa.DictionaryArray) -> tuple[Int32s, list[Any]]:
    """A dictionary may have far more entries than these rows use."""
    coded = items.indices.dictionary_encode("encode")
    return coded.indices.to_numpy(), _looked_up(items.dictionary, coded.dictionary).to_pylist()


def _end_to_end(runs: list[Int32s]) -> Int32s:
    """Always a new array, since those of Arrow cannot be written to."""
    return np.concatenate([np.empty(0, np.int32), *runs])
