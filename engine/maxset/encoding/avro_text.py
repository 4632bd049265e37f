"""Writes Avro bodies as JSON text, without making Python objects of them.

A schema is a program, whose steps read a body from start to end. It may leave holes in the text for values
that a library must spell, such as floats and times.
"""

from typing import NamedTuple

import numpy as np

from maxset.columns import Bytes, Int64s
from maxset.columns.interner import Spans
from maxset.encoding.json_steps import (
    COMMA,
    FALSE,
    TRUE,
    close,
    put,
    put_integer,
    put_string,
    put_word,
    read_varint,
)
from maxset.native.intrinsics import signed, unsigned
from maxset.native.jit import lean_kernel, step

# A step is one of these and two numbers, `a` and `b`. Each value is written with a comma after it.
WORD = 0  # write `b` bytes of the words, from `a` on
CLOSE = 1  # write the bracket `a`
INTEGER, BOOLEAN, TEXT = 2, 3, 4
SKIP = 5  # `a` bytes
CHOICE = 6  # read a number below `a`, and pass over so many steps
JUMP = 7  # to step `a`
ELEMENT = 8  # go on if the array or map has another, and otherwise to step `a`
HOLE, HOLE_END = 9, 10  # what lies between them is read but not written, and noted as a hole of the kind `a`

_MISMATCH, _FULL = -1, -2
_SLACK = 32  # room for a number and its punctuation


class Program(NamedTuple):
    steps: Int64s
    words: Bytes  # they start with `json_steps.WORDS`


class Text(NamedTuple):
    data: Bytes
    holes: Int64s  # a row for each: its kind, its place in `data`, and where it begins and ends in the bodies


def as_json(program: Program, bodies: Spans) -> Text | None:
    """The documents with a comma after each, or None unless every body fits the program exactly."""
    room = 4 * len(bodies.data) + _SLACK
    while True:
        text = Text(np.empty(room, np.uint8), np.empty((room // _SLACK, 4), np.int64))
        size, holes = _write_all(program, bodies, np.zeros(len(program.steps), np.int64), text)
        if size != _FULL:
            return None if size == _MISMATCH else Text(text.data[:size], text.holes[:holes])
        room *= 2


@lean_kernel
def _write_all(program: Program, bodies: Spans, left: Int64s, text: Text) -> tuple[int, int]:
    """`left` counts the elements that are left in the block that each step is reading."""
    (steps, words), data, (out, holes) = program, bodies.data, text
    size = hole = 0
    for row in range(len(bodies.firsts)):
        at, end, place = bodies.firsts[row], bodies.ends[row], 0
        while place < len(steps):
            kind, a, b = steps[unsigned(place), 0], steps[unsigned(place), 1], steps[unsigned(place), 2]
            if size + b + _SLACK > len(out) or hole == len(holes):
                return _FULL, 0
            place += 1
            if kind == WORD:
                size = put_word(out, size, words, a, b)
            elif kind == CLOSE:
                size = close(out, size, a)
            elif kind == INTEGER:
                number, at = _read_long(data, at, end)
                size = put(out, put_integer(out, size, number), COMMA)
            elif kind == BOOLEAN:
                is_true, at = at < end and data[unsigned(at)] != 0, at + 1
                size = put_word(out, size, words, TRUE if is_true else FALSE, 4 if is_true else 5)
                size = put(out, size, COMMA)
            elif kind == TEXT:
                length, at = _read_long(data, at, end)
                if not 0 <= length <= end - at:
                    return _MISMATCH, 0
                if size + 6 * length + _SLACK > len(out):
                    return _FULL, 0
                size = put(out, put_string(out, size, words, data, at, at + length, False), COMMA)
                at += length
            elif kind == SKIP:
                at += a
            elif kind == CHOICE:
                number, at = _read_long(data, at, end)
                if not 0 <= number < a:
                    return _MISMATCH, 0
                place += number
            elif kind == JUMP:
                place = a
            elif kind == ELEMENT:
                own = unsigned(place - 1)
                if not left[own]:
                    left[own], at = _read_block(data, at, end)
                if left[own]:
                    left[own] -= 1
                else:
                    place = a
            elif kind == HOLE:
                holes[hole, 0], holes[hole, 1], holes[hole, 2] = a, size, at
            else:
                holes[hole, 3] = at
                size, hole = put(out, holes[hole, 1], COMMA), hole + 1
            if at > end:
                return _MISMATCH, 0
        if at != end:
            return _MISMATCH, 0
    return size, hole


@step
def _read_long(data: Bytes, at: int, end: int) -> tuple[int, int]:
    folded, at = read_varint(data, at, end)
    # Plainly: 0, 1, 2, 3 and so on stand for 0, -1, 1, -2.
    return signed(unsigned(folded) >> unsigned(1)) ^ -(folded & 1), at


@step
def _read_block(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """How many elements follow. A negative count comes with their size in bytes."""
    count, at = _read_long(data, at, end)
    if count < 0:
        _, at = _read_long(data, at, end)
    return abs(count), at
