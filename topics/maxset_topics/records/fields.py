"""The fields of `--fields`, whose values become items such as `status=503`."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from maxset.columns import ragged
from maxset.encoding.tokens import MAX_ITEM_BYTES
from maxset_topics.records.column import EXCESS, Column, are_excessive
from maxset_topics.records.errors import ShapeError, Unusable
from maxset_topics.records.paths import Path
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.values import Number, any_nested, number_of, numbers_of, text_of, texts_of

_NAMED = re.compile(r"""([^=!<>\[\]()`'"]*)=(?!=)(.+)""")
_RANGED = re.compile(r"(.+)=([^=\]`'\"]*\.\.[^=\]`'\"]*)")
_DIGIT = re.compile(r"\d")


class Field(NamedTuple):
    """It is written `[NAME=]PATH[=EDGE..EDGE..EDGE]`. The name of a map goes before each of its keys."""

    name: str
    path: Path
    edges: tuple[Number, ...] = ()
    ranges: tuple[str, ...] = ()  # one below the first edge, and one from each edge up to the next

    def items(self, batch: RecordColumns) -> Column:
        """Rejects the records whose values make no items."""
        column = batch.columns[self.path.text]
        if self.path.to_map:
            return self._map_items(batch, column)
        if any_nested(column.values):
            detail = f"the field {self.path.text} holds an object or nested lists"
            nested = column.holds([type(value) in (list, dict) for value in column.values])
            batch.reject_all(nested, Unusable("bad_items", detail))
        if self.edges:
            column = self._in_ranges(batch, column)
        return column._replace(values=_items(repeat(self.name), texts_of(column.values)))

    def _map_items(self, batch: RecordColumns, column: Column) -> Column:
        if any_nested([value for _, value in column.values]):
            column = _flattened(batch, column)
        prefix = self.name and f"{self.name}."
        names = [f"{prefix}{key}" for key, _ in column.values]
        values = column._replace(values=[value for _, value in column.values])
        if self.edges:
            pairs = self._in_ranges(batch, values).paired(column.codes, names)
            return pairs._replace(values=[_item(name, text_of(value)) for name, value in pairs.values])
        return column._replace(values=_items(iter(names), texts_of(values.values)))

    def _in_ranges(self, batch: RecordColumns, column: Column) -> Column:
        """A word such as `timeout` stays as it is. Text such as `1,5` could be meant in several ways."""
        numbers, texts = numbers_of(column.values), list(self.ranges)
        places = [-1 if number is None else bisect_right(self.edges, number) for number in numbers]
        if -1 in places:
            unclear = [False] * len(places)
            for code in np.flatnonzero(np.array(places) < 0).tolist():
                texts.append(text_of(column.values[code]) or "")
                places[code], unclear[code] = len(texts) - 1, bool(_DIGIT.search(texts[-1]))
            detail = f"the field {self.path.text} is not a number written like 1234.5"
            batch.reject_all(column.holds(unclear), Unusable("bad_items", detail))
        return column._replace(codes=np.array(places, np.int32).take(column.codes), values=texts)


def parse_fields(texts: Sequence[str]) -> tuple[Field, ...]:
    fields = []
    for text in texts:
        ranged = _RANGED.fullmatch(text)
        named = _NAMED.fullmatch(rest := ranged[1].strip() if ranged else text)
        path = Path(named[2].strip() if named else rest)
        name = named[1].strip() if named else path.text
        # `$.id` is called `id`, unless that is another field.
        if not named and name.removeprefix("$.") not in texts:
            name = name.removeprefix("$.")
        if path.to_map:
            name = name.removesuffix("*").removesuffix(".")
        elif not name:
            raise ShapeError(f"the field {text!r} has no name before its equals sign")
        fields.append(Field(name, path, *_ranges(text, ranged[2])) if ranged else Field(name, path))
    return tuple(fields)


def _ranges(field: str, text: str) -> tuple[tuple[Number, ...], tuple[str, ...]]:
    spelt = [edge.strip() for edge in text.strip().removeprefix("..").removesuffix("..").split("..")]
    edges = tuple(edge for edge in map(number_of, spelt) if edge is not None)
    if len(edges) < len(spelt) or "..." in text or any(low >= high for low, high in pairwise(edges)):
        raise ShapeError(f"the field {field!r} needs rising numbers for its ranges, as in latency=100..500")
    return edges, tuple(f"{low}..{high}" for low, high in pairwise(["", *spelt, ""]))


def _items(names: Iterator[str], texts: list[str | None]) -> list[str]:
    return list(map(_item, names, texts, strict=False))


def _item(name: str, text: str | None) -> str:
    """A blank item is dropped later."""
    return f"{name}={text}" if text and not text.isspace() else ""


def _flattened(batch: RecordColumns, pairs: Column) -> Column:
    leaves = [list(_leaves(*pair)) for pair in pairs.values]
    if batch.records is not None:
        counts = ragged.sums(pairs.starts, np.array(list(map(len, leaves))).take(pairs.codes))
        excessive = are_excessive(counts, batch.records)
        batch.reject_all(excessive, EXCESS)
        pairs = pairs.keeping(~excessive.take(pairs.owners))
    return pairs.expanded(leaves)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The keys of a map within a map are dotted, and each element of a list has the list's key."""
    waiting = [(key, value)]
    while waiting:
        key, value = waiting.pop()
        if type(value) is dict:
            waiting += [(f"{key}.{inner}"[:MAX_ITEM_BYTES], each) for inner, each in value.items()]
        elif type(value) is list:
            waiting += [(key, each) for each in value]
        else:
            yield key, value
