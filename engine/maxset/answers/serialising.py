"""Writes columns as JSON objects, with no Python object for a row."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Bytes, Int32s, Int64s, amounts, ragged
from maxset.columns.interner import Strings
from maxset.native.intrinsics import copy
from maxset.native.jit import kernel

type Column = Amounts | Baskets | NumberLists | Named | Nested | NDArray[Any]
type Columns = Mapping[str, Column]

_QUOTE, _COMMA, _OPEN, _CLOSE = b'",[]'


class Amounts:
    """A column of values in millionths, which are written as exact decimal numbers."""

    def __init__(self, amounts: Int64s) -> None:
        self.amounts = amounts

    def __len__(self) -> int:
        return len(self.amounts)


class NumberLists:
    """A column in which row `r` is the list `numbers[starts[r]:starts[r + 1]]`."""

    def __init__(self, starts: Int64s, numbers: NDArray[Any]) -> None:
        self.starts = starts
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.starts) - 1


class Named:
    """A column in which row `r` is the one name `names[codes[r]]`."""

    def __init__(self, codes: Int32s, names: Strings) -> None:
        self.codes = codes
        self.names = names

    def __len__(self) -> int:
        return len(self.codes)


class Nested:
    """A column in which row `r` is a list of objects: the rows of `columns` from `starts[r]` to the next."""

    def __init__(self, starts: Int64s, columns: Columns) -> None:
        self.starts = starts
        self.columns = columns

    def __len__(self) -> int:
        return len(self.starts) - 1


class _Field(NamedTuple):
    """For each row: `before`, then that row's texts with commas between them, then `after`."""

    before: Bytes
    after: Bytes
    starts: Int64s
    codes: Int32s
    texts: Strings
    quoted: bool


def json_arrays(columns: Columns, max_bytes: int) -> list[memoryview]:
    """JSON arrays of one object a row, each within `max_bytes` unless a single object is larger.

    A column is lists of names, numbers, or lists of those. NaN and the infinities are written as null. The
    arrays share one block of memory, which goes back to the system as a whole.
    """
    rows = len(next(iter(columns.values())))
    if not rows:
        return [memoryview(b"[]")]
    fields, starts = _laid_out(columns, rows, b"},")
    cursors, edges, first = starts[:-1].copy(), [0], 0
    while first < rows:
        # Brackets add two bytes and the last comma goes.
        last_byte = min(int(starts[first]) + max_bytes - 1, int(starts[-1]))
        end = max(int(starts.searchsorted(last_byte, "right")) - 1, first + 1)
        cursors[first:end] += len(edges)  # past the opening bracket of this array and of each before it
        edges.append(int(starts[end]) + len(edges))
        first = end
    text = np.empty(edges[-1], np.uint8)
    for field in fields:
        _write(field, cursors, text)
    arrays = [text.data[first:end] for first, end in pairwise(edges)]
    for array in arrays:
        array[0], array[-1] = _OPEN, _CLOSE
    return arrays


def json_objects(columns: Columns) -> Strings:
    """One JSON object for each row."""
    rows = len(next(iter(columns.values())))
    fields, starts = _laid_out(columns if rows else {}, rows, b"}")
    cursors, text = starts[:-1].copy(), np.empty(starts[-1], np.uint8)
    for field in fields:
        _write(field, cursors, text)
    return Strings(starts, text)


def _laid_out(columns: Columns, rows: int, ending: bytes) -> tuple[list[_Field], Int64s]:
    """The fields of an object, and where each row's object starts if they are written end to end."""
    fields = []
    for place, (name, column) in enumerate(columns.items(), 1):
        before = (b"{" if place == 1 else b",") + orjson.dumps(name) + b":"
        fields.append(_field(before, column, ending if place == len(columns) else b""))
    sizes = np.zeros(rows, np.int64)
    for field in fields:
        _measure(field, sizes)
    return fields, ragged.starts_of(sizes)


def _field(before: bytes, column: Column, after: bytes) -> _Field:
    if isinstance(column, NumberLists):
        # One more number than any row has, since an array of none has no text to part.
        return _field(before + b"[", np.append(column.numbers, 0), b"]" + after)._replace(
            starts=column.starts
        )
    if isinstance(column, Named):
        return _Field(
            _bytes(before), _bytes(after), np.arange(len(column) + 1), column.codes, column.names, True
        )
    if isinstance(column, Baskets | Nested):
        ends = _bytes(before + b"["), _bytes(b"]" + after)
        if isinstance(column, Baskets):
            return _Field(*ends, column.starts, column.items, column.dictionary, True)
        codes = np.arange(column.starts[-1], dtype=np.int32)
        return _Field(*ends, column.starts, codes, json_objects(column.columns), False)
    # Ordered columns repeat themselves, so each run of equal numbers is spelled once.
    numbers = column.amounts if isinstance(column, Amounts) else column
    fresh = np.ones(len(numbers), np.bool_)
    np.not_equal(numbers[1:], numbers[:-1], out=fresh[1:])
    distinct = numbers[fresh]
    if isinstance(column, Amounts):
        spelled = _bytes(f"[{','.join(map(amounts.text_of, distinct.tolist()))}]".encode())
    else:
        spelled = _bytes(orjson.dumps(distinct, option=orjson.OPT_SERIALIZE_NUMPY))
    texts, codes = Strings(np.empty(len(distinct) + 1, np.int64), spelled), np.empty(len(column), np.int32)
    _part_numbers(texts, fresh, codes)
    return _Field(_bytes(before), _bytes(after), np.arange(len(column) + 1), codes, texts, False)


def _bytes(text: bytes) -> Bytes:
    return np.frombuffer(bytearray(text), np.uint8)


@kernel
def _part_numbers(texts: Strings, fresh: NDArray[np.bool_], codes: Int32s) -> None:
    """Turn a JSON array of numbers into their texts, in place, and give each row the code of its own."""
    starts, data = texts
    count = size = starts[0] = 0
    for at in range(1, len(data)):
        if data[at] == _COMMA or at == len(data) - 1:
            count += 1
            starts[count] = size
        else:
            data[size] = data[at]
            size += 1
    code = -1
    for row in range(len(codes)):
        code += fresh[row]
        codes[row] = code


@kernel
def _measure(field: _Field, sizes: Int64s) -> None:
    before, after, starts, codes, texts, quoted = field
    for row in range(len(sizes)):
        count = starts[row + 1] - starts[row]
        size = len(before) + len(after) + 2 * quoted * count + max(count - 1, 0)
        for at in range(starts[row], starts[row + 1]):
            size += texts.starts[codes[at] + 1] - texts.starts[codes[at]]
        sizes[row] += size


@kernel
def _write(field: _Field, cursors: Int64s, out: Bytes) -> None:
    before, after, starts, codes, (text_starts, text), quoted = field
    for row in range(len(cursors)):
        copy(out, cursors[row], before, 0, len(before))
        cursor = cursors[row] + len(before)
        for at in range(starts[row], starts[row + 1]):
            if at > starts[row]:
                out[cursor] = _COMMA
                cursor += 1
            first, size = text_starts[codes[at]], text_starts[codes[at] + 1] - text_starts[codes[at]]
            if quoted:
                out[cursor] = out[cursor + size + 1] = _QUOTE
            copy(out, cursor + quoted, text, first, size)
            cursor += size + 2 * quoted
        copy(out, cursor, after, 0, len(after))
        cursors[row] = cursor + len(after)
