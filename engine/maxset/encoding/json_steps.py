"""The steps of kernels that turn binary records into JSON text. Those that write return the new size."""

import numpy as np

from maxset.columns import Bytes
from maxset.encoding.tape import BACKSLASH, LIST, OBJECT, QUOTE
from maxset.native.intrinsics import copy, signed, unsigned
from maxset.native.jit import step

COMMA, _MINUS, _ZERO, _SPACE, LIST_END, OBJECT_END = b",-0 ]}"
TRUE, FALSE, _ESCAPE, _HEX = 0, 4, 9, 13  # places in WORDS, with which a kernel's `words` start
WORDS = b"truefalse\\u000123456789abcdef"
_TEN = np.uint64(10)


@step
def read_varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while at < end and shift < 64:
        byte = signed(data[unsigned(at)])
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
        if byte < 128:
            return value, at
    return 0, end + 1


@step
def put(out: Bytes, size: int, byte: int) -> int:
    out[unsigned(size)] = byte
    return size + 1


@step
def put_word(out: Bytes, size: int, words: Bytes, first: int, length: int) -> int:
    copy(out, size, words, signed(first), signed(length))
    return size + length


@step
def close(out: Bytes, size: int, bracket: int) -> int:
    last = out[unsigned(size - 1)]
    return put(out, put(out, size if last in (LIST, OBJECT) else size - 1, bracket), COMMA)


@step
def put_integer(out: Bytes, size: int, value: int) -> int:
    if value < 0:
        size = put(out, size, _MINUS)
    rest = unsigned(~value) + unsigned(1) if value < 0 else unsigned(value)
    at = end = size + 20  # the digits come last first
    while rest or at == end:
        at -= 1
        out[unsigned(at)] = _ZERO + signed(rest % _TEN)
        rest //= _TEN
    return put_word(out, size, out, at, end - at)


@step
def put_string(out: Bytes, size: int, words: Bytes, data: Bytes, first: int, end: int, in_hex: bool) -> int:
    size = put(out, size, QUOTE)
    for at in range(unsigned(first), unsigned(end)):
        byte = signed(data[at])
        if not in_hex:
            if (byte >= _SPACE) & (byte != QUOTE) & (byte != BACKSLASH):
                size = put(out, size, byte)
                continue
            size = put_word(out, size, words, _ESCAPE, 4)
        size = put(out, size, words[unsigned(_HEX + (byte >> 4))])
        size = put(out, size, words[unsigned(_HEX + (byte & 15))])
    return put(out, size, QUOTE)
