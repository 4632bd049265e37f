"""Finds the values in JSON text without making Python objects of them.

It is no parser: the text must be valid, because a library wrote it or has checked it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxset.columns import Bytes, Int32s, Int64s
from maxset.columns.interner import Spans, equal
from maxset.native.intrinsics import load_word, unsigned
from maxset.native.jit import lean_kernel, step

QUOTE, BACKSLASH, NULL, LIST, OBJECT = b'"\\n[{'  # what a value's first byte can be
ABSENT = -1  # in place of a token
NOTHING, SINGLE, SEVERAL = range(3)  # the kinds of `Elements`

_COMMA, _COLON, _SPACE, _LIST_END, _OBJECT_END = b",: ]}"
_CURLY = LIST ^ OBJECT  # the one bit in which square and curly brackets differ
_PADDING = b" " * 8  # so that a word may be read from any byte on


class Elements(NamedTuple):
    """For each of some tokens: the elements of a list, any other value itself, or nothing."""

    kinds: Bytes
    starts: Int64s
    tokens: Int32s


class Tape(NamedTuple):
    """A token for each value and each key, in the order in which they start. Token 0 is the whole text."""

    data: Bytes
    firsts: Int64s  # a token's text is `data[first:end]`, quotes and brackets included
    ends: Int64s
    nexts: Int32s  # the first token that is not inside it

    def spans(self, tokens: Int32s) -> Spans:
        places = tokens.astype(np.intp)  # or each `take` would widen them
        return Spans(self.data, self.firsts.take(places), self.ends.take(places))

    def first_bytes(self, tokens: Int32s) -> Bytes:
        """They tell each token's type. An ABSENT one has 0."""
        return np.where(tokens == ABSENT, np.uint8(0), self.data.take(self.firsts.take(tokens)))


def padded(text: bytes) -> Bytes:
    return np.frombuffer(bytearray().join([text, _PADDING]), np.uint8)


def padded_list(texts: Sequence[bytes]) -> Bytes:
    """The texts in brackets, with commas between them, copied only once."""
    whole = bytearray(b",").join([b"", *(texts or [b""]), _PADDING])
    whole[0], whole[-1 - len(_PADDING)] = LIST, _LIST_END
    return np.frombuffer(whole, np.uint8)


def scan(data: Bytes, max_depth: int | None = None) -> tuple[Tape, Int32s]:
    """The tape of a `padded` text, and the keys in it that are spelt with an escape.

    Raises `RecursionError` if more than `max_depth` brackets are open at once.
    """
    # The allocator keeps one block for the next batch, but would hand several back to the system.
    firsts, ends, rest = np.empty((3, _count_marks(data) + 1), np.int64)
    nexts, escaped_keys = rest.view(np.int32).reshape(2, -1)
    tokens, escaped, depth = _scan(Tape(data, firsts, ends, nexts), len(data) - len(_PADDING), escaped_keys)
    if max_depth is not None and depth > max_depth:
        raise RecursionError
    return Tape(data, firsts[:tokens], ends[:tokens], nexts[:tokens]), escaped_keys[:escaped]


def appended(tape: Tape, more: Tape) -> Tape:
    """One tape, on which the tokens of `more` are numbered on from those of the first."""
    return Tape(
        np.concatenate([tape.data, more.data]),
        np.concatenate([tape.firsts, more.firsts + len(tape.data)]),
        np.concatenate([tape.ends, more.ends + len(tape.data)]),
        np.concatenate([tape.nexts, more.nexts + len(tape.nexts)]),
    )


def members(tape: Tape, tokens: Int32s, key: bytes) -> Int32s:
    """For each token, if it is an object, its last value under a key with just this spelling, or ABSENT."""
    found = np.empty_like(tokens)
    _members(tape, tokens, padded(key), len(key), found)
    return found


def elements(tape: Tape, tokens: Int32s, bracket: int = LIST) -> Elements:
    """None of the tokens may lie inside another, or come twice. An OBJECT gives keys and values in turn."""
    kinds, starts = np.empty(len(tokens), np.uint8), np.empty(len(tokens) + 1, np.int64)
    found = np.empty(len(tape.nexts), np.int32)
    _elements(tape, tokens, bracket, Elements(kinds, starts, found))
    return Elements(kinds, starts, found[: starts[-1]])


@lean_kernel
def _count_marks(data: Bytes) -> int:
    """Each token but the first follows one of these marks."""
    marks = np.int32(0)
    for at in range(len(data)):
        byte = data[at]
        marks = np.int32(marks + ((byte == _COMMA) | (byte == _COLON) | (byte == LIST) | (byte == OBJECT)))
    return int(marks)


@step
def _next_mark(data: Bytes, at: int) -> int:
    """The place of the next quote or backslash. Most strings are too short to gain from wider steps."""
    while (data[unsigned(at)] != QUOTE) & (data[unsigned(at)] != BACKSLASH):
        at += 1
    return at


@step
def _ends_word(byte: int) -> bool:
    # Plainly: byte in b",]}" or it is white space.
    return (byte == _COMMA) | (byte | _CURLY == _OBJECT_END) | (byte <= _SPACE)


@lean_kernel
def _scan(tape: Tape, length: int, escaped_keys: Int32s) -> tuple[int, int, int]:
    data, firsts, ends, nexts = tape
    at = count = escaped = depth = deepest = 0
    innermost = last_escaped = ABSENT
    while at < length:
        byte, token = data[unsigned(at)], unsigned(count)
        at += 1
        if byte == QUOTE:
            firsts[token] = at - 1
            at = _next_mark(data, at)
            while data[unsigned(at)] == BACKSLASH:
                at, last_escaped = _next_mark(data, at + 2), count
            at, count = at + 1, count + 1
            ends[token], nexts[token] = at, count
            following = data[unsigned(at)]
            # As one condition this compiles without a branch, and each token waits for the one before.
            if following == _COMMA:
                at += 1
                continue
            if following == _COLON and last_escaped != count - 1:
                at += 1
                continue
        elif byte | _CURLY == OBJECT:  # Plainly: byte in b"[{"
            firsts[token], nexts[token] = at - 1, innermost  # until it closes, it points to its parent
            innermost, count, depth = count, count + 1, depth + 1
            deepest = max(deepest, depth)
        elif byte | _CURLY == _OBJECT_END:  # Plainly: byte in b"]}"
            token = unsigned(innermost)
            innermost, depth = nexts[token], depth - 1
            ends[token], nexts[token] = at, count
        elif byte == _COMMA:
            continue
        elif byte == _COLON:
            escaped_keys[escaped] = last_escaped
            escaped += last_escaped == count - 1
        elif byte > _SPACE:
            firsts[token] = at - 1
            while not _ends_word(data[unsigned(at)]):
                at += 1
            count += 1
            ends[token], nexts[token] = at, count
    return count, escaped, deepest


@lean_kernel
def _members(tape: Tape, tokens: Int32s, key: Bytes, length: int, found: Int32s) -> None:
    data, firsts, ends, nexts = tape
    mask = -1 if length >= 8 else (1 << 8 * length) - 1
    start = load_word(key, 0) & mask
    for place in range(len(tokens)):
        token, value = tokens[place], ABSENT
        if token != ABSENT and data[unsigned(firsts[unsigned(token)])] == OBJECT:
            name, end = token + 1, nexts[unsigned(token)]
            while name < end:
                first = firsts[unsigned(name)]
                # Plainly: the name starts as the key does, and if that is long, goes on alike.
                if load_word(data, first) & mask == start and (
                    length <= 8
                    or (
                        ends[unsigned(name)] - first == length
                        and equal(data, first, first + length, key, -first)
                    )
                ):
                    value = name + 1
                name = nexts[unsigned(name + 1)]
        found[place] = value


@lean_kernel
def _elements(tape: Tape, tokens: Int32s, bracket: int, found: Elements) -> None:
    data, firsts, _, nexts = tape
    count = found.starts[0] = 0
    for place in range(len(tokens)):
        token, kind = tokens[place], NOTHING
        if token != ABSENT and data[unsigned(firsts[unsigned(token)])] != bracket:
            found.tokens[unsigned(count)] = token
            kind, count = SINGLE, count + 1
        elif token != ABSENT:
            kind, element, end = SEVERAL, token + 1, nexts[unsigned(token)]
            while element < end:
                found.tokens[unsigned(count)] = element
                element, count = nexts[unsigned(element)], count + 1
        found.kinds[place], found.starts[place + 1] = kind, count
