"""Finds the items in a batch that orjson has written, which is far quicker than visiting them in Python.

An item's name is kept as orjson spells it between the quotes. That spelling is unique for each text,
and results can be written by copying it.
"""

from typing import NamedTuple

import numpy as np
import orjson

from maxset.columns import Bytes, Int64s
from maxset.jit import kernel, step
from maxset.store.interner import Spans, Strings
from maxset.store.memory import load_word, lowest_bit, unsigned

MAX_ITEMS = 100_000
MAX_ITEM_BYTES = 4096
FINE, NOT_A_LIST, NESTED, LONG_ITEM = range(4)

_QUOTE, _BACKSLASH, _COMMA, _DOT, _ZERO, _NULL, _UNICODE = b'"\\,.0nu'
_OPEN, _CLOSE, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_EACH_BYTE = 0x0101010101010101
_MAY_START_BLANK = np.isin(np.arange(256), list(b" \\\xc2\xe1\xe2\xe3"))


class Tokens(NamedTuple):
    items: Spans
    starts: Int64s  # each basket's first item; a faulty basket has none
    faults: Bytes


def tokenise(text: bytes, baskets: int) -> Tokens:
    """The items of a JSON array of that many baskets, less the nulls."""
    data = np.frombuffer(bytearray().join([text, bytes(8)]), np.uint8)
    most = len(text) // 2 + 1  # only as much as is written takes memory
    firsts, ends = np.empty(most, np.int64), np.empty(most, np.int64)
    starts, faults = np.zeros(baskets + 1, np.int64), np.zeros(baskets, np.uint8)
    _tokenise(data, firsts, ends, starts, faults)
    return Tokens(Spans(data, firsts[: starts[-1]], ends[: starts[-1]]), starts, faults)


def decode(names: Strings) -> list[str]:
    if len(names.starts) == 1:
        return []
    parted = np.empty(len(names.data) + len(names.starts) - 2, np.uint8)
    _part(names, parted)
    texts: list[str] = orjson.loads(b'["' + parted.tobytes().replace(b"\0", b'","') + b'"]')
    return texts


def may_be_blank(names: Strings) -> Int64s:
    """The names that are empty, or start with a byte that white space can start with."""
    suspects = np.empty(len(names.starts), np.int64)
    return suspects[: _may_be_blank(*names, suspects)]


@kernel
def _may_be_blank(starts: Int64s, data: Bytes, suspects: Int64s) -> int:
    found = 0
    for index in range(len(starts) - 1):
        if starts[index] == starts[index + 1] or _MAY_START_BLANK[data[starts[index]]]:
            suspects[found] = index
            found += 1
    return found


@kernel
def _part(names: Strings, parted: Bytes) -> None:
    """Put a zero byte, which JSON never holds, between the names."""
    for index in range(len(names.starts) - 1):
        if index:
            parted[names.starts[index] + index - 1] = 0
        for at in range(names.starts[index], names.starts[index + 1]):
            parted[at + index] = names.data[at]


@step
def _next_mark(data: Bytes, at: int) -> int:
    """The place of the next quote or backslash, looking at eight bytes at a time."""
    while True:
        word = load_word(data, at)
        quotes, backslashes = word ^ (_QUOTE * _EACH_BYTE), word ^ (_BACKSLASH * _EACH_BYTE)
        # Subtracting 1 from each byte sets the top bit of the first that is zero.
        marks = ((quotes - _EACH_BYTE) | (backslashes - _EACH_BYTE)) & ~word & (_EACH_BYTE << 7)
        if marks:
            return at + (lowest_bit(marks) >> 3)
        at += 8


@kernel
def _tokenise(data: Bytes, firsts: Int64s, ends: Int64s, starts: Int64s, faults: Bytes) -> None:
    at, count = 1, 0
    for basket in range(len(faults)):
        fault = FINE if data[at] == _OPEN else NOT_A_LIST
        depth = 0
        while depth > 0 or (data[at] != _COMMA and data[at] != _CLOSE):
            byte, first = data[unsigned(at)], at
            at += 1
            if byte == _QUOTE:
                at, escapes = _next_mark(data, at), 0
                while data[unsigned(at)] == _BACKSLASH:
                    escapes += 5 if data[at + 1] == _UNICODE else 1
                    at = _next_mark(data, at + 2)
                if at - first - 1 - escapes > MAX_ITEM_BYTES and fault == FINE:
                    fault = LONG_ITEM
                firsts[unsigned(count)], ends[unsigned(count)] = first + 1, at
                count += fault == FINE
                at += 1
                if depth > 0 and data[unsigned(at)] == _COMMA:
                    at += 1
            elif byte == _OPEN or byte == _OPEN_OBJECT:  # noqa: SIM109 - `in` compiles to a loop
                depth += 1
                if depth > 1 and fault == FINE:
                    fault = NESTED
            elif byte == _CLOSE or byte == _CLOSE_OBJECT:  # noqa: SIM109
                depth -= 1
            elif byte != _COMMA and fault == FINE:
                while data[unsigned(at)] != _COMMA and data[unsigned(at)] != _CLOSE:
                    at += 1
                # A column with gaps turns whole numbers into floats; 4011.0 is still the item 4011.
                whole = data[at - 2] == _DOT and data[at - 1] == _ZERO
                firsts[count], ends[count] = first, at - 2 * whole
                count += byte != _NULL
        at += 1
        faults[basket] = fault
        count = count if fault == FINE else starts[basket]
        starts[basket + 1] = count
