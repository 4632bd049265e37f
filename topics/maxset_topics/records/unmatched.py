"""Notices the paths that no record has, and finds the keys that were probably meant."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from maxset_topics.records.column import Column
from maxset_topics.records.paths import Path
from maxset_topics.records.values import held_json

_SAMPLE_RECORDS = 500
_SAMPLE_ELEMENTS = 5
_MOST_KEYS = 100_000  # for each batch, repeats included
_MOST_LEVELS = 12


class UnmatchedPath(NamedTuple):
    """A path at which no record so far has had a value, and the real one most like it."""

    path: str
    nearest: str | None

    def __str__(self) -> str:
        guess = f"; did you mean {self.nearest}?" if self.nearest else ""
        return f"no record has a value at {self.path}{guess}"


class PathTally:
    """Keeps keys and never values. Once every path has matched, there is nothing more to do."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.waiting = tuple(paths)
        self._in_use = {path.text for path in paths}
        self._keys: frozenset[str] = frozenset()  # replaced whole, since another thread may ask for a report
        self._sampled = 0

    def note(self, columns: dict[str, Column]) -> None:
        self.waiting = tuple(path for path in self.waiting if not _matches(path, columns[path.text]))

    @property
    def room(self) -> int:
        """How many more records are worth sampling."""
        return max(_SAMPLE_RECORDS - self._sampled, 0) if self.waiting and len(self._keys) < _MOST_KEYS else 0

    def sample(self, records: int, keys: Iterator[str]) -> None:
        self._sampled += records
        self._keys = self._keys.union(islice(keys, _MOST_KEYS))

    def report(self) -> list[UnmatchedPath]:
        """Empty until a record has been read. A key that holds only empty lists is no mistake."""
        keys = self._keys
        absent = [path.text for path in self.waiting if _holder(path) not in keys]
        return [UnmatchedPath(text, _nearest(text, keys - self._in_use)) for text in absent if self._sampled]


def keys_of(documents: list[Any], prefix: str = "") -> Iterator[str]:
    """The path of each key in the documents, as a setting would spell it."""
    for document in documents:
        yield from _keys_within(document, prefix, _MOST_LEVELS)


def _keys_within(value: Any, path: str, levels: int) -> Iterator[str]:
    value = held_json(value)
    if levels and isinstance(value, dict):
        for key, inner in value.items():
            yield (inner_path := f"{path}.{key}" if path else key)
            yield from _keys_within(inner, inner_path, levels - 1)
    elif levels and isinstance(value, list):
        for inner in value[:_SAMPLE_ELEMENTS]:
            yield from _keys_within(inner, f"{path}[*]", levels - 1)


def _holder(path: Path) -> str:
    return path.text.removesuffix(".*").removesuffix("[*]")


def _matches(path: Path, column: Column) -> bool:
    """A key that holds null is there. A null header or record key is not."""
    if path.source == "header" or not path.inner:
        return any(value is not None for value in column.values)
    return len(column.codes) > 0


@lru_cache(64)  # a worker asks after each batch
def _nearest(path: str, keys: frozenset[str]) -> str | None:
    """The last names must be alike, or a long shared start would make any key a match."""
    alike = [key for key in sorted(keys) if get_close_matches(_last_name(path), [_last_name(key)])]
    return max(
        alike, key=lambda key: SequenceMatcher(None, path.casefold(), key.casefold()).ratio(), default=None
    )


def _last_name(path: str) -> str:
    return "".join(re.findall(r"[\w-]+", path.casefold())[-1:])
