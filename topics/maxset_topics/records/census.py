"""Counts the keys of some records, and the values that each has."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from maxset_topics.records.values import Number, held_json, number_of, text_of

_MOST_KEYS = 1000
_MOST_LEVELS = 12
_MOST_ELEMENTS = 200  # of one list
_ENOUGH = 20  # values, to call a key constant or unique


@dataclass
class KeyCensus:
    """What the records have at one path. Nulls, objects and lists are not values; their contents are."""

    path: str
    records: int = 0
    values: Counter[str] = field(default_factory=Counter)
    numbers: list[Number] = field(default_factory=list)

    @property
    def is_listed(self) -> bool:
        return "[*]" in self.path

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) == self.values.total()

    @property
    def is_constant(self) -> bool:
        return len(self.values) == 1 and self.records >= _ENOUGH

    @property
    def is_nearly_unique(self) -> bool:
        return self.values.total() >= _ENOUGH and len(self.values) > 0.8 * self.values.total()

    def add(self, values: list[Any]) -> None:
        """Those of one record."""
        self.records += 1
        self.values.update(str(text_of(value)) for value in values)
        self.numbers += [number for number in map(number_of, values) if number is not None]


def take_census(documents: list[Any]) -> list[KeyCensus]:
    """In the order in which the keys first come."""
    keys: dict[str, KeyCensus] = {}
    for document in documents:
        own: dict[str, list[Any]] = {}
        for path, value in _values_within(document, "", _MOST_LEVELS):
            own.setdefault(path, []).append(value)
        for path, values in own.items():
            if path and (path in keys or len(keys) < _MOST_KEYS):
                keys.setdefault(path, KeyCensus(path)).add(values)
    return list(keys.values())


def _values_within(value: Any, path: str, levels: int) -> Iterator[tuple[str, Any]]:
    value = held_json(value)
    if type(value) is dict:
        for key, inner in value.items() if levels else ():
            yield from _values_within(inner, f"{path}.{key}" if path else key, levels - 1)
    elif type(value) is list:
        for inner in value[:_MOST_ELEMENTS] if levels else ():
            yield from _values_within(inner, f"{path}[*]", levels - 1)
    elif value is not None:
        yield path, value
