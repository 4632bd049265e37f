"""A batch of JSON documents, which paths search all at once and without a Python object for each value."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from maxset.columns import Bytes, Int32s, ragged, spelling
from maxset.columns.interner import Interner
from maxset.encoding.tape import ABSENT, Tape, elements, members, padded, scan
from maxset_topics.records.errors import Unusable
from maxset_topics.records.joined import Joined

MAX_DEPTH = 500
JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_skip_json = msgspec.json.Decoder(msgspec.Raw).decode
_USUAL_VALUES = 8192
_WHOLE_TEXT = np.zeros(1, np.int32)
_SURELY_WITHIN_DEPTH = 2 * MAX_DEPTH  # bytes: too few to open and close more levels
_TOO_DEEP = f"the record is nested more than {MAX_DEPTH} levels deep"
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_DEPTH_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class Values(NamedTuple):
    """Some tokens as Python objects, with one object for all that are spelt alike."""

    codes: Int32s
    distinct: list[Any]
    unreadable: list[int]  # the codes of invalid UTF-8 and of outsized numbers, which are given as None


class Documents(NamedTuple):
    tape: Tape
    roots: Int32s  # ABSENT where there is no document

    @classmethod
    def parse(cls, texts: Joined, max_depth: int | None = None) -> Documents:
        """Raises `Unusable` unless each text is one valid document."""
        _check_syntax(texts.data.data)
        try:
            tape, escaped_keys = scan(texts.data, max_depth and max_depth + 1)
        except RecursionError:
            raise Unusable("too_deep", _TOO_DEEP) from None
        roots = elements(tape, _WHOLE_TEXT).tokens
        # Broken texts can make a valid whole, but then some comma between them parts no documents.
        _, firsts, ends = tape.spans(roots)
        if len(roots) != len(texts) or (firsts <= texts.marks[:-1]).any() or (ends > texts.marks[1:]).any():
            raise Unusable("not_json", "the record is not valid JSON")
        return cls(_respelt(tape, escaped_keys) if len(escaped_keys) else tape, roots)

    @classmethod
    def parse_valid(cls, texts: list[bytes]) -> Documents:
        """Absent for each text that is no valid document."""
        with suppress(Unusable):
            return cls.parse(Joined.of(texts), MAX_DEPTH)
        rows = []
        for row, text in enumerate(texts):
            with suppress(Unusable):
                check_json(text)
                rows.append(row)
        return cls.parse(Joined.of([texts[row] for row in rows])).placed(np.array(rows, np.int64), len(texts))

    @classmethod
    def of(cls, documents: list[Any]) -> Documents:
        """From Python objects of JSON's types."""
        return cls.of_list(msgspec.json.encode(documents))

    @classmethod
    def of_list(cls, text: bytes) -> Documents:
        """From a JSON array that is surely valid, with its keys spelt as msgspec spells them."""
        tape, _ = scan(padded(text))
        return cls(tape, elements(tape, _WHOLE_TEXT).tokens)

    @property
    def present(self) -> NDArray[np.bool_]:
        present: NDArray[np.bool_] = self.roots != ABSENT
        return present

    @property
    def first_bytes(self) -> Bytes:
        return self.tape.first_bytes(self.roots)

    @property
    def token_counts(self) -> Int32s:
        """One for a document itself, and one for each key and value inside it."""
        return (self.tape.nexts.take(self.roots) - self.roots) * self.present

    def take(self, rows: ragged.Indices) -> Documents:
        return Documents(self.tape, self.roots.take(rows))

    def placed(self, rows: ragged.Indices, size: int) -> Documents:
        """These documents at these rows, and none at the others."""
        roots = np.full(size, ABSENT, np.int32)
        roots[rows] = self.roots
        return Documents(self.tape, roots)

    def only(self, kept: NDArray[np.bool_]) -> Documents:
        return Documents(self.tape, np.where(kept, self.roots, np.int32(ABSENT)))

    def where(self, kept: NDArray[np.bool_], others: Documents) -> Documents:
        """The `others`, which are on the same tape, take the place of those that are not kept."""
        return Documents(self.tape, np.where(kept, self.roots, others.roots))

    def member(self, key: str) -> Documents:
        return Documents(self.tape, members(self.tape, self.roots, msgspec.json.encode(key)))

    def to_list(self) -> list[Any]:
        codes, distinct, _ = self.values()
        return list(map(distinct.__getitem__, codes.tolist()))

    def values(self) -> Values:
        """An absent document is given as None."""
        if self.roots.min(initial=0) == ABSENT:
            found, distinct, unreadable = Documents(self.tape, self.roots[self.present]).values()
            codes = np.full(len(self.roots), len(distinct), np.int32)
            codes[self.present] = found
            return Values(codes, [*distinct, None], unreadable)
        spellings = Interner(
            min(len(self.roots), _USUAL_VALUES), min(len(self.tape.data), 32 * _USUAL_VALUES)
        )
        codes = spellings.add(self.tape.spans(self.roots))
        try:
            return Values(codes, msgspec.json.decode(b"[%b]" % spelling.join(spellings.strings, b",")), [])
        except JSON_ERRORS:
            distinct, unreadable = [None] * len(spellings), []
        for code, text in enumerate(spelling.join(spellings.strings, b"\0").split(b"\0")):
            try:
                distinct[code] = msgspec.json.decode(text)
            except JSON_ERRORS:
                unreadable.append(code)
        return Values(codes, distinct, unreadable)


def check_json(text: bytes) -> None:
    """Raises `Unusable`. It overlooks bad UTF-8 and huge numbers, which matter only where a path reads."""
    if len(text) > _SURELY_WITHIN_DEPTH and text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        steps = _DEPTH_STEPS[np.frombuffer(_STRING.sub(b"", text), np.uint8)]
        if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
            raise Unusable("too_deep", _TOO_DEEP)
    _check_syntax(text)


def _check_syntax(text: bytes | memoryview) -> None:
    try:
        _skip_json(text)
    except JSON_ERRORS as error:
        # The parser's own message can quote the record's keys, so only the position is passed on.
        position = re.search(r"\(byte \d+\)$", str(error))
        raise Unusable(
            "not_json", f"the record is not valid JSON {position[0] if position else ''}".strip()
        ) from None


def _respelt(tape: Tape, keys: Int32s) -> Tape:
    """Paths compare bytes, so point these keys at the spelling that msgspec would give them."""
    codes, texts, _ = Documents(tape, keys).values()
    plain = Documents.of(texts)
    data, firsts, ends = plain.tape.spans(plain.roots.take(codes))
    tape.firsts[keys], tape.ends[keys] = len(tape.data) + firsts, len(tape.data) + ends
    return tape._replace(data=np.concatenate([tape.data, data]))
