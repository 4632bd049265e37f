"""Writes Protobuf messages of a known schema as JSON text, without making Python objects of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxset.columns import Bytes, Int64s
from maxset.columns.interner import Spans
from maxset.encoding.json_steps import (
    COMMA,
    FALSE,
    LIST_END,
    OBJECT_END,
    TRUE,
    WORDS,
    close,
    put,
    put_integer,
    put_string,
    put_word,
    read_varint,
)
from maxset.encoding.tape import OBJECT
from maxset.native.intrinsics import copy, load_word, lowest_bit
from maxset.native.jit import lean_kernel, step

# The kinds of field. Bytes are written in hexadecimal, and eight fixed bytes as a signed integer.
UNKNOWN, INTEGER, BOOLEAN, FIXED64, TEXT, BYTES, MESSAGE = range(7)
MAX_NESTING = 100  # as in Protobuf's own libraries

_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5  # the wire types
_NUMBERS = 32  # a field with a higher number is unknown
_KIND, _DETAIL, _REPEATED, _NAME, _NAME_SIZE = range(5)
_MISMATCH, _TOO_DEEP, _FULL = -1, -2, -3
_SLACK = 96  # room for a name, a number and their punctuation


class Field(NamedTuple):
    name: str
    kind: int
    message: str = ""  # the type of a MESSAGE
    size: int = 0  # if given, BYTES must be of this size or empty
    repeated: bool = False  # not for numbers, which would be packed


class Schema(NamedTuple):
    fields: Int64s  # by message and number
    words: Bytes
    roots: Int64s

    @classmethod
    def of(cls, messages: dict[str, dict[int, Field]], roots: Sequence[str]) -> Schema:
        """A text is read as the first of the `roots` that it fits. Fields that are not listed are skipped."""
        places = {name: place for place, name in enumerate(messages)}
        table, words = np.zeros((len(messages), _NUMBERS, 5), np.int64), bytearray(WORDS)
        for place, fields in enumerate(messages.values()):
            for number, field in fields.items():
                name = f'"{field.name}":{"[" * field.repeated}'.encode()
                detail = places[field.message] if field.kind == MESSAGE else field.size
                table[place, number] = field.kind, detail, field.repeated, len(words), len(name)
                words += name
        return cls(table, np.frombuffer(words, np.uint8), np.array([places[root] for root in roots]))


def as_json(schema: Schema, texts: Spans) -> tuple[Bytes, Int64s]:
    """The texts with a comma after each, and their sizes. One that fits no root is left as it is."""
    sizes, stack = np.empty(len(texts.firsts), np.int64), np.empty((MAX_NESTING, 6), np.int64)
    room = 4 * int((texts.ends - texts.firsts).sum()) + len(sizes) + _SLACK
    while (size := _write_all(schema, texts, stack, out := np.empty(room, np.uint8), sizes)) == _FULL:
        room *= 2
    return out[:size], sizes


@lean_kernel
def _write_all(schema: Schema, texts: Spans, stack: Int64s, out: Bytes, sizes: Int64s) -> int:
    size = 0
    for row in range(len(sizes)):
        first, end, after = texts.firsts[row], texts.ends[row], _MISMATCH
        if size + end - first + _SLACK > len(out):
            return _FULL
        for root in range(len(schema.roots)):
            if after == _MISMATCH:
                after = _write_message(schema, schema.roots[root], texts.data, first, end, stack, out, size)
        if after == _FULL:
            return _FULL
        if after < 0:
            copy(out, size, texts.data, first, end - first)
            after = put(out, size + end - first, COMMA)
        sizes[row], size = after - size - 1, after
    return size


@step
def _write_message(
    schema: Schema, message: int, data: Bytes, first: int, end: int, stack: Int64s, out: Bytes, size: int
) -> int:
    """Every value is followed by a comma, which a closing bracket then takes the place of.

    The elements of a repeated field may lie anywhere in a message. So it is read once for its other fields,
    which notes the repeated ones in the bits of `pending`, and then again for each of those, as `listed`.
    """
    fields, words, _ = schema
    at, depth, listed, pending = first, 0, 0, 0
    size = put(out, size, OBJECT)
    while True:
        if size + _SLACK > len(out):
            return _FULL
        if at == end:
            if listed:
                size = close(out, size, LIST_END)
            if pending:
                at, listed, pending = first, lowest_bit(pending), pending & (pending - 1)
                size = put_word(
                    out, size, words, fields[message, listed, _NAME], fields[message, listed, _NAME_SIZE]
                )
                continue
            size = close(out, size, OBJECT_END)
            if depth == 0:
                return size
            depth -= 1
            message, first, end = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            at, listed, pending = stack[depth, 3], stack[depth, 4], stack[depth, 5]
            continue

        number, wire, value, at = _next_field(data, at, end)
        if at > end:
            return _MISMATCH
        kind = fields[message, number, _KIND] if number < _NUMBERS else UNKNOWN
        if kind == UNKNOWN or (listed and number != listed):
            continue
        if wire != (_SIZED if kind >= TEXT else _EIGHT_BYTES if kind == FIXED64 else _VARINT):
            return _MISMATCH
        if not listed:
            if fields[message, number, _REPEATED]:
                pending |= 1 << number
                continue
            size = put_word(
                out, size, words, fields[message, number, _NAME], fields[message, number, _NAME_SIZE]
            )

        detail = fields[message, number, _DETAIL]
        if kind == MESSAGE:
            if depth == MAX_NESTING:
                return _TOO_DEEP
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = message, first, end
            stack[depth, 3], stack[depth, 4], stack[depth, 5] = at, listed, pending
            message, first, end = detail, at - value, at
            at, depth, listed, pending = first, depth + 1, 0, 0
            size = put(out, size, OBJECT)
            continue
        if kind == BOOLEAN:
            size = put_word(out, size, words, TRUE if value else FALSE, 4 if value else 5)
        elif kind < TEXT:
            size = put_integer(out, size, value)
        elif size + 6 * value + _SLACK > len(out):
            return _FULL
        elif detail and value and value != detail:
            return _MISMATCH
        else:
            size = put_string(out, size, words, data, at - value, at, kind == BYTES)
        size = put(out, size, COMMA)


@step
def _next_field(data: Bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Its number, its wire type, its value or size, and its end, which is past `end` if it is damaged."""
    tag, at = read_varint(data, at, end)
    number, wire, value = tag >> 3, tag & 7, 0
    if number <= 0:
        at = end + 1
    elif wire == _VARINT:
        value, at = read_varint(data, at, end)
    elif wire == _SIZED:
        value, at = read_varint(data, at, end)
        at = at + value if 0 <= value <= end - at else end + 1
    elif wire == _EIGHT_BYTES and at + 8 <= end:
        value, at = load_word(data, at), at + 8
    else:
        at = at + 4 if wire == _FOUR_BYTES else end + 1
    return number, wire, value, at
