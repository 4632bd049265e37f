"""Finds the items in a batch that orjson has written, which is far quicker than visiting them in Python."""

from typing import NamedTuple

import numpy as np

from maxset.columns import Bytes, Int64s
from maxset.columns.interner import Spans
from maxset.encoding.tape import BACKSLASH, LIST, NULL, OBJECT, QUOTE, Tape, padded, scan
from maxset.native.intrinsics import unsigned
from maxset.native.jit import kernel, step

MAX_ITEMS = 100_000
MAX_ITEM_BYTES = 4096
FINE, NOT_A_LIST, NESTED, LONG_ITEM = range(4)

_DOT, _ZERO, _UNICODE = b".0u"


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
