"""Finds the items in a batch that orjson has written, which is far quicker than visiting them in Python.

An item's name is kept as orjson spells it between the quotes. That spelling is unique for each text,
and results can be written by copying it.
"""

from typing import NamedTuple

import numpy as np
import orjson

from maxset.columns import Bytes, Int64s
from maxset.jit import kernel, step
from maxset.native.intrinsics import copy, unsigned
from maxset.store.interner import Spans, Strings
from maxset.store.tape import BACKSLASH, LIST, NULL, OBJECT, QUOTE, Tape, padded, scan

MAX_ITEMS = 100_000
MAX_ITEM_BYTES = 4096
FINE, NOT_A_LIST, NESTED, LONG_ITEM = range(4)

_DOT, _ZERO, _UNICODE = b".0u"
_MAY_START_BLANK = np.isin(np.arange(256), list(b" \\\xc2\xe1\xe2\xe3"))


class Tokens(NamedTuple):
    items: Spans
    starts: Int64s  # each basket's first item; a faulty basket has none
    faults: Bytes


def tokenise(text: bytes, baskets: int) -> Tokens:
    """The items of a JSON array of that many baskets, less the nulls."""
    tape, _ = scan(padded(text))
    starts, faults = np.zeros(baskets + 1, np.int64), np.zeros(baskets, np.uint8)
    _gather_items(tape, starts, faults)
    return Tokens(Spans(tape.data, tape.firsts[: starts[-1]], tape.ends[: starts[-1]]), starts, faults)


def name(text: str) -> Strings:
    """One name, without the fixed cost of a batch."""
    data = np.frombuffer(bytearray(orjson.dumps(str(text))[1:-1]), np.uint8)
    return Strings(np.array([0, len(data)]), data)


def json_array(names: Strings) -> bytes:
    return b'["%b"]' % join(names, b'","') if len(names.starts) > 1 else b"[]"


def decode(names: Strings) -> list[str]:
    texts: list[str] = orjson.loads(json_array(names))
    return texts


def join(strings: Strings, separator: bytes) -> bytes:
    joined = np.empty(len(strings.data) + len(separator) * len(strings.starts), np.uint8)
    return joined[: _join(*strings, np.frombuffer(bytearray(separator), np.uint8), joined)].tobytes()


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
def _join(starts: Int64s, data: Bytes, separator: Bytes, joined: Bytes) -> int:
    size = 0
    for index in range(len(starts) - 1):
        for at in range(len(separator) if index else 0):
            joined[unsigned(size)] = separator[at]
            size += 1
        copy(joined, size, data, starts[index], starts[index + 1] - starts[index])
        size += starts[index + 1] - starts[index]
    return size


@step
def _unescaped_size(data: Bytes, at: int, end: int) -> int:
    size = 0
    while at < end:
        at += 1 if data[at] != BACKSLASH else 6 if data[at + 1] == _UNICODE else 2
        size += 1
    return size


@kernel
def _gather_items(tape: Tape, starts: Int64s, faults: Bytes) -> None:
    """Move the items' spans to the front of the tape, over the tokens that have been read."""
    data, firsts, ends, nexts = tape
    token, count = 1, 0
    for basket in range(len(faults)):
        fault = FINE if data[firsts[token]] == LIST else NOT_A_LIST
        for item in range(unsigned(token + 1), unsigned(nexts[token])):
            first, end = firsts[item], ends[item]
            byte = data[unsigned(first)]
            if byte == QUOTE:
                first, end = first + 1, end - 1
                if end - first > MAX_ITEM_BYTES and _unescaped_size(data, first, end) > MAX_ITEM_BYTES:
                    fault = fault or LONG_ITEM
            elif (byte == LIST) | (byte == OBJECT):
                fault = fault or NESTED
            elif data[end - 2] == _DOT and data[end - 1] == _ZERO:
                end -= 2  # a column with gaps turns whole numbers into floats; 4011.0 is still the item 4011
            firsts[unsigned(count)], ends[unsigned(count)] = first, end
            count += byte != NULL
        token, faults[basket] = nexts[token], fault
        count = count if fault == FINE else starts[basket]
        starts[basket + 1] = count
