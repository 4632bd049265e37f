"""Paths into a record.

Dotted keys and `[*]` are followed here, since a JMESPath search costs several times the rest of ingest.
Any other expression goes to JMESPath.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any, Literal

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from maxset_topics.records.errors import ShapeError

MISSING: Any = object()  # the record has no such place, which is not the same as holding null there
MAX_PATH_LENGTH = 500

Keys = tuple[str, ...]

_KEY = r"""[^.\[\]|?*(){},&!<>=`'"]+"""
_DOTTED = rf"{_KEY}(\.{_KEY})*"
_PLAIN = re.compile(rf"({_DOTTED}|\[\*\])((\[\*\])|\.{_KEY})*")


class Path:
    """A place in a record's value, in its key (`@key`, `@key.PATH`) or in a header (`@header.NAME`)."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATH_LENGTH:
            raise ShapeError(f"a path may have {MAX_PATH_LENGTH} characters, and one has {len(text)}")
        self.text = text
        self.source: Literal["value", "key", "header"] = "value"
        self.inner = text.removeprefix("$.")
        if text == "@key" or text.startswith("@key."):
            self.source, self.inner = "key", text[len("@key.") :]
        elif text.startswith("@header."):
            self.source, self.inner = "header", text.removeprefix("@header.")
        # The runs of keys between one `[*]` and the next; None where JMESPath does the search.
        self.legs: tuple[Keys, ...] | None = None
        if self.source == "header" or text == "@key":
            return
        if self.inner != "@" and _PLAIN.fullmatch(self.inner):
            legs = self.inner.removesuffix("[*]").split("[*]")
            self.legs = tuple(tuple(filter(None, leg.split("."))) for leg in legs)
            return
        try:
            self._expression = jmespath.compile(self.inner)
        except (JMESPathError, RecursionError):
            raise ShapeError(f"{text!r} is neither a path like lines[*].sku nor valid JMESPath") from None

    def find(self, document: Any) -> Any:
        """The value at this path, or MISSING. Lists met on the way are flattened into one."""
        if self.legs is not None:
            return _follow(document, self.legs)
        try:
            # The round trip leaves only what JSON can hold: functions can also make NaN or a huge number.
            found = msgspec.json.decode(msgspec.json.encode(self._expression.search(document)))
        except Exception:  # JMESPath lets TypeError, OverflowError and more escape on unexpected values
            return MISSING
        return MISSING if found is None else found

    def find_all(self, documents: list[Any]) -> list[Any]:
        """`find` for each document. Where all have plain nesting, that takes no Python call for each."""
        if self.legs is not None and len(self.legs) == 1:
            with suppress(KeyError, TypeError):
                found = documents
                for key in self.legs[0]:
                    found = list(map(itemgetter(key), found))
                return found
        return list(map(self.find, documents))


def spellings(keys: Keys) -> Iterator[Keys]:
    """Each way to read dots as nesting or as part of a key, in the order that `Path.find` prefers."""
    for taken in range(1, len(keys)):
        for rest in spellings(keys[taken:]):
            yield (".".join(keys[:taken]), *rest)
    yield (".".join(keys),)


def _follow(node: Any, legs: tuple[Keys, ...]) -> Any:
    node = _descend(node, legs[0])
    if len(legs) == 1:
        return node
    if type(node) is not list:
        return MISSING
    found = [value for element in node if (value := _follow(element, legs[1:])) is not MISSING]
    if node and not found:
        return MISSING  # a misspelt key must not look like a stream of empty baskets
    return [leaf for value in found for leaf in (value if type(value) is list else (value,))]


def _descend(node: Any, keys: Keys) -> Any:
    if not keys:
        return node
    if type(node) is dict:
        for taken in range(1, len(keys) + 1):
            key = ".".join(keys[:taken])
            if key in node and (found := _descend(node[key], keys[taken:])) is not MISSING:
                return found
    return MISSING
