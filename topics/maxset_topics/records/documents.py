"""A batch of JSON documents, which paths search all at once and without a Python object for each value."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from maxset.columns import Int32s, ragged, spelling
from maxset.columns.interner import Interner
from maxset.encoding.tape import Tape, elements, padded, scan
from maxset_topics.records.errors import Unusable
from maxset_topics.records.joined import Joined

JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_skip_json = msgspec.json.Decoder(msgspec.Raw).decode
_USUAL_VALUES = 8192
_WHOLE_TEXT = np.zeros(1, np.int32)


class Values(NamedTuple):
    """Some tokens as Python objects, with one object for all that are spelt alike."""

    codes: Int32s
    distinct: list[Any]
    unreadable: list[int]  # the codes of invalid UTF-8 and of outsized numbers, which are given as None


class Documents(NamedTuple):
    tape: Tape
    roots: Int32s

    @classmethod
    def parse(cls, texts: Joined) -> Documents:
        """Raises `Unusable` unless each text is one valid document."""
        check_json(texts.data.data)
        tape, escaped_keys = scan(texts.data)
        roots = elements(tape, _WHOLE_TEXT).tokens
        # Broken texts can make a valid whole, but then some comma between them parts no documents.
        _, firsts, ends = tape.spans(roots)
        if len(roots) != len(texts) or (firsts <= texts.marks[:-1]).any() or (ends > texts.marks[1:]).any():
            raise Unusable("not_json", "the record is not valid JSON")
        return cls(_respelt(tape, escaped_keys) if len(escaped_keys) else tape, roots)

    @classmethod
    def of(cls, documents: list[Any]) -> Documents:
        """From Python objects of JSON's types."""
        tape, _ = scan(padded(msgspec.json.encode(documents)))
        return cls(tape, elements(tape, _WHOLE_TEXT).tokens)

    def take(self, rows: Sequence[int] | ragged.Indices) -> Documents:
        return Documents(self.tape, self.roots.take(rows))

    def values(self) -> Values:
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


def check_json(text: bytes | memoryview) -> None:
    """Raises `Unusable`. It overlooks bad UTF-8 and huge numbers, which matter only where a path reads."""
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
