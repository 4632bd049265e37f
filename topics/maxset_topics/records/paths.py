"""How a place in a record is written.

Dotted keys, `[*]` and a final `.*` make a route, which is followed through a whole batch at once. Any other
expression is JMESPath. Its filters and projections also take a batch at once. For the rest the library
searches each record, which costs many times the rest of ingest.
"""

import re
from typing import Any, Literal, NamedTuple

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from maxset_topics.records.errors import ShapeError
from maxset_topics.records.projections import Projection, compile_projection

MAX_PATH_LENGTH = 500

Keys = tuple[str, ...]

_KEY = r"""[^.\[\]|?*(){},&!<>=`'"]+"""
_DOTTED = rf"{_KEY}(\.{_KEY})*"
_PLAIN = re.compile(rf"({_DOTTED}|\[\*\])((\[\*\])|\.{_KEY})*(\.\*)?|\*")
_IN_ELEMENTS = re.compile(rf"(.*\[(?:\*|\?.*)?\])\.({_DOTTED})")


def is_plain(text: str) -> bool:
    """Whether a path has a route."""
    return text != "@" and bool(_PLAIN.fullmatch(text))


def go_together(one: str, other: str) -> bool:
    """Whether two paths can be read side by side: as keys of the same elements, or as two plain places."""
    lists = {found and found[1] for found in map(_in_elements, (one, other))}
    if lists != {None}:
        return len(lists) == 1
    return all(is_plain(text.removeprefix("$.")) and not text.endswith("*") for text in (one, other))


def _in_elements(text: str) -> re.Match[str] | None:
    """A path as its list and the keys in each element."""
    starred = text.replace("[]", "[*]")
    return _IN_ELEMENTS.fullmatch(starred if is_plain(starred.removeprefix("$.")) else text)


class Route(NamedTuple):
    legs: tuple[Keys, ...]  # the runs of keys between one `[*]` and the next
    to_list: bool = False  # so a text at the end is taken for the JSON that it holds
    to_map: bool = False  # so the values are pairs of a key and its value
    or_bare_list: bool = False  # a document that is a list is the value
    with_gaps: bool = False  # each element gives exactly one value, which is null if it has none


WHOLE = Route(((),))


class Path:
    """A place in a record's value, key (`@key`, `@key.PATH`) or a header (`@header.NAME`), or `@topic`."""

    def __init__(
        self, text: str, *, to_list: bool = False, or_bare_list: bool = False, with_gaps: bool = False
    ) -> None:
        if len(text) > MAX_PATH_LENGTH:
            raise ShapeError(f"a path may have {MAX_PATH_LENGTH} characters, and one has {len(text)}")
        self.text = text
        self.with_gaps = with_gaps
        self.source: Literal["value", "key", "header", "topic"] = "value"
        self.inner = text.removeprefix("$.")
        if text == "@key" or text.startswith("@key."):
            self.source, self.inner = "key", text[len("@key.") :]
        elif text.startswith("@header."):
            self.source, self.inner = "header", text.removeprefix("@header.")
        elif text == "@topic":
            self.source, self.inner = "topic", ""
        # Other paths start at what was taken out of the record: an element, a log record or a table's row.
        self.starts_at_record = self.inner != text
        self.route: Route | None = None
        self.projection: Projection | None = None
        if self.source in ("header", "topic") or text == "@key":
            return
        parts = _in_elements(self.inner) if with_gaps else None
        if parts:
            self.inner = parts[0]
        if is_plain(self.inner):
            runs = self.inner.removesuffix("*").removesuffix("[*]").split("[*]")
            legs = tuple(tuple(filter(None, run.split("."))) for run in runs)
            to_list = text.endswith("[*]") or (to_list and len(legs) == 1)  # more legs make a list anyway
            self.route = Route(legs, to_list, text.endswith("*"), or_bare_list, bool(parts))
            return
        try:
            # A projection drops its nulls, and `map` does not.
            self._expression = jmespath.compile(f"map(&{parts[2]}, {parts[1]}[])" if parts else self.inner)
        except JMESPathError, RecursionError:
            raise ShapeError(f"{text!r} is neither a path like lines[*].sku nor valid JMESPath") from None
        self.projection = compile_projection(self._expression.parsed)

    @property
    def to_map(self) -> bool:
        return self.route is not None and self.route.to_map

    @property
    def first_keys(self) -> Keys:
        """The keys at the top of a document that it may read. For JMESPath, any that it names."""
        return self.route.legs[0][:1] if self.route else tuple(re.findall(r"\w+", self.inner))

    def search(self, document: Any) -> Any:
        """For a path that has neither a route nor a projection."""
        try:
            # The round trip leaves only what JSON can hold: functions can also make NaN or a huge number.
            return msgspec.json.decode(msgspec.json.encode(self._expression.search(document)))
        except Exception:  # JMESPath lets TypeError, OverflowError and more escape on unexpected values
            return None
