"""Paths into a record.

Dotted keys and `[*]` are followed here, since a JMESPath search costs several times the rest of ingest.
Any other expression goes to JMESPath.
"""

import re
from typing import Any, Literal

import jmespath
import msgspec
import numpy as np
from jmespath.exceptions import JMESPathError

from maxset.columns import Int32s, ragged
from maxset.encoding.tape import ABSENT, Elements, Tape, elements, members
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import ShapeError

MAX_PATH_LENGTH = 500

Keys = tuple[str, ...]

_KEY = r"""[^.\[\]|?*(){},&!<>=`'"]+"""
_DOTTED = rf"{_KEY}(\.{_KEY})*"
_PLAIN = re.compile(rf"({_DOTTED}|\[\*\])((\[\*\])|\.{_KEY})*")


class Path:
    """A place in a record's value, key (`@key`, `@key.PATH`) or a header (`@header.NAME`), or `@topic`."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATH_LENGTH:
            raise ShapeError(f"a path may have {MAX_PATH_LENGTH} characters, and one has {len(text)}")
        self.text = text
        self.source: Literal["value", "key", "header", "topic"] = "value"
        self.inner = text.removeprefix("$.")
        if text == "@key" or text.startswith("@key."):
            self.source, self.inner = "key", text[len("@key.") :]
        elif text.startswith("@header."):
            self.source, self.inner = "header", text.removeprefix("@header.")
        elif text == "@topic":
            self.source, self.inner = "topic", ""
        # The runs of keys between one `[*]` and the next; None where JMESPath does the search.
        self.legs: tuple[Keys, ...] | None = None
        if self.source in ("header", "topic") or text == "@key":
            return
        if self.inner != "@" and _PLAIN.fullmatch(self.inner):
            legs = self.inner.removesuffix("[*]").split("[*]")
            self.legs = tuple(tuple(filter(None, leg.split("."))) for leg in legs)
            return
        try:
            self._expression = jmespath.compile(self.inner)
        except JMESPathError, RecursionError:
            raise ShapeError(f"{text!r} is neither a path like lines[*].sku nor valid JMESPath") from None

    def find(self, documents: Documents, *, or_bare_list: bool = False) -> Column:
        """What each document holds at this path. Lists met on the way are flattened into one."""
        if self.legs is None:
            return self._search(documents)
        tape, roots = documents
        places = _descend(tape, roots, self.legs[0])
        if or_bare_list and places.min(initial=0) == ABSENT:
            places = np.where(elements(tape, roots).kinds == Kind.LIST, roots, places)
        return Column.of_tokens(tape, _gather(tape, places, self.legs[1:]))

    def _search(self, documents: Documents) -> Column:
        codes, distinct, unreadable = documents.values()
        results = [self._result(document) for document in distinct]
        column = Column.of(results)
        column.kinds[[result is None for result in results]] = Kind.ABSENT
        column.kinds[unreadable] = Kind.UNREADABLE
        return column.take(codes)

    def _result(self, document: Any) -> Any:
        try:
            # The round trip leaves only what JSON can hold: functions can also make NaN or a huge number.
            return msgspec.json.decode(msgspec.json.encode(self._expression.search(document)))
        except Exception:  # JMESPath lets TypeError, OverflowError and more escape on unexpected values
            return None


def _descend(tape: Tape, tokens: Int32s, keys: Keys) -> Int32s:
    """A dot is nesting, or failing that a part of a key."""
    found = tokens
    for taken in range(1, len(keys) + 1):
        inside = members(tape, tokens, msgspec.json.encode(".".join(keys[:taken])))
        if taken < len(keys) and inside.max(initial=ABSENT) != ABSENT:
            inside = _descend(tape, inside, keys[taken:])
        found = inside if taken == 1 else np.where(found == ABSENT, inside, found)
        if found.min(initial=0) != ABSENT:
            break
    return found


def _gather(tape: Tape, places: Int32s, legs: tuple[Keys, ...]) -> Elements:
    """The values that the remaining legs lead to from the elements of the list at each place."""
    kinds, starts, inside = outer = elements(tape, places)
    if not legs:
        return outer
    if (single := kinds == Kind.SINGLE).any():
        return _gather(tape, np.where(single, np.int32(ABSENT), places), legs)
    inner = _gather(tape, _descend(tape, inside, legs[0]), legs[1:])
    if not inner.kinds.all():  # a misspelt key must not look like a stream of empty baskets
        kinds[(ragged.sums(starts, inner.kinds) == 0) & (ragged.lengths_of(starts) > 0)] = Kind.ABSENT
    return Elements(kinds, inner.starts.take(starts), inner.tokens)
