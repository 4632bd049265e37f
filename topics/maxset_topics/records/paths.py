"""How a place in a record is written.

Dotted keys, `[*]` and a final `.*` make a route, which is followed through a whole batch at once. Any other
expression goes to JMESPath, whose search costs several times the rest of ingest.
"""

import re
from typing import Any, Literal, NamedTuple

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from maxset_topics.records.errors import ShapeError

MAX_PATH_LENGTH = 500

Keys = tuple[str, ...]

_KEY = r"""[^.\[\]|?*(){},&!<>=`'"]+"""
_DOTTED = rf"{_KEY}(\.{_KEY})*"
_PLAIN = re.compile(rf"({_DOTTED}|\[\*\])((\[\*\])|\.{_KEY})*(\.\*)?|\*")


def is_plain(text: str) -> bool:
    """Whether a path has a route."""
    return text != "@" and bool(_PLAIN.fullmatch(text))


class Route(NamedTuple):
    legs: tuple[Keys, ...]  # the runs of keys between one `[*]` and the next
    to_list: bool = False  # so a text at the end is taken for the JSON that it holds
    to_map: bool = False  # so the values are pairs of a key and its value
    or_bare_list: bool = False  # a document that is a list is the value


WHOLE = Route(((),))


class Path:
    """A place in a record's value, key (`@key`, `@key.PATH`) or a header (`@header.NAME`), or `@topic`."""

    def __init__(self, text: str, *, to_list: bool = False, or_bare_list: bool = False) -> None:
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
        # Other paths start at what was taken out of the record: an element, a log record or a table's row.
        self.starts_at_record = self.inner != text
        self.route: Route | None = None
        if self.source in ("header", "topic") or text == "@key":
            return
        if is_plain(self.inner):
            runs = self.inner.removesuffix("*").removesuffix("[*]").split("[*]")
            legs = tuple(tuple(filter(None, run.split("."))) for run in runs)
            to_list = text.endswith("[*]") or (to_list and len(legs) == 1)  # more legs make a list anyway
            self.route = Route(legs, to_list, text.endswith("*"), or_bare_list)
            return
        try:
            self._expression = jmespath.compile(self.inner)
        except JMESPathError, RecursionError:
            raise ShapeError(f"{text!r} is neither a path like lines[*].sku nor valid JMESPath") from None

    @property
    def to_map(self) -> bool:
        return self.route is not None and self.route.to_map

    @property
    def first_keys(self) -> Keys:
        """The keys at the top of a document that it may read. For JMESPath, any that it names."""
        return self.route.legs[0][:1] if self.route else tuple(re.findall(r"\w+", self.inner))

    def search(self, document: Any) -> Any:
        """For a path that has no route."""
        try:
            # The round trip leaves only what JSON can hold: functions can also make NaN or a huge number.
            return msgspec.json.decode(msgspec.json.encode(self._expression.search(document)))
        except Exception:  # JMESPath lets TypeError, OverflowError and more escape on unexpected values
            return None
