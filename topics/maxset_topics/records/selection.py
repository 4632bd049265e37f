"""From the values that records hold to baskets: filters, items, times and labels."""

import dataclasses
from collections.abc import Callable
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import msgspec
import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int64s
from maxset_topics.records.batch import Batch, Column
from maxset_topics.records.errors import Rejection, Unusable
from maxset_topics.records.paths import MISSING
from maxset_topics.records.shape import Condition, Shape
from maxset_topics.records.times import TimeReader

MAX_LABEL_LENGTH = 1024

# Derived columns. No path is spelt like these.
_ITEMS, _TIME, _GROUP, _ID = "<items>", "<time>", "<group>", "<id>"
_CONTAINERS = {list, dict}


@dataclasses.dataclass(frozen=True)
class Extracted:
    """The outcome of a batch. Each record is a basket, a rejection, filtered or a tombstone."""

    baskets: Baskets
    rows: Int64s  # the record that each basket came from, ascending
    times: Int64s | None = None  # epoch milliseconds; NO_TIME where the record has none
    groups: Baskets | None = None
    ids: Baskets | None = None
    rejected: list[Rejection] = dataclasses.field(default_factory=list)
    filtered: int = 0
    tombstones: int = 0
    zoneless: int = 0  # times that named no zone, and were taken as UTC


def select(shape: Shape, batch: Batch) -> Extracted:
    """Judge each record of `batch`, which is used up."""
    batch.drop(batch.tombstones)
    # Keys and headers come first: a record that they rule out need not be readable.
    filtered = sum(_filter(batch, each) for each in shape.conditions if each.path.source != "value")
    if batch.unreadable:
        rows = batch.rows.tolist()
        batch.reject(
            {place: batch.unreadable[row] for place, row in enumerate(rows) if row in batch.unreadable}
        )
    filtered += sum(_filter(batch, each) for each in shape.conditions if each.path.source == "value")

    _derive_items(batch, shape)
    if shape.group_by is not None:
        _derive_labels(batch, _GROUP, shape.group_by, "bad_group")
    if shape.basket_by is not None:
        _derive_labels(batch, _ID, shape.basket_by, "bad_basket_id")
    zoneless = 0 if shape.time is None else _derive_times(batch, shape.time, shape.time_format)
    baskets, faults = Baskets.sift(batch.columns.pop(_ITEMS))
    batch.reject({place: Unusable("bad_items", detail) for place, _, detail in faults})

    columns = batch.columns
    return Extracted(
        baskets=baskets.without(shape.exclude) if shape.exclude else baskets,
        rows=batch.rows,
        times=np.array(columns[_TIME], np.int64) if _TIME in columns else None,
        groups=Baskets.labels(columns[_GROUP]) if _GROUP in columns else None,
        ids=Baskets.labels(columns[_ID]) if _ID in columns else None,
        rejected=sorted(batch.rejected),
        filtered=filtered,
        tombstones=len(batch.tombstones),
        zoneless=zoneless,
    )


def bytes_text(data: bytes | None) -> str | None:
    """A key or header as text. One that is not UTF-8 is spelt in hexadecimal."""
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return f"0x{data.hex()}"  # type: ignore[union-attr]


def _text(value: Any) -> str | None:
    """A value as it is written in a filter, field or label; None if it is null or absent."""
    if type(value) is str:
        return value
    if type(value) is int:
        return str(value)
    if value is None or value is MISSING:
        return None
    if type(value) is float and value.is_integer():
        value = int(value)
    return msgspec.json.encode(value, order="sorted").decode()


def _mapped(column: Column, convert: Callable[[Any], Any], types: set[type]) -> Column:
    """`convert` of a whole column, working out each distinct value once where that is safe."""
    if list in types or dict in types or (bool in types and types & {int, float}):  # True == 1
        return list(map(convert, column))
    return list(map({value: convert(value) for value in set(column)}.__getitem__, column))


def _types(column: Column) -> set[type]:
    return set(map(type, column))


def _filter(batch: Batch, condition: Condition) -> int:
    def matches(value: Any) -> bool:
        return not condition.values.isdisjoint(map(_text, _as_list(value)))

    column = batch.columns[condition.path.text]
    found = _mapped(column, matches, _types(column))
    places = np.flatnonzero(np.array(found, bool) == condition.negated).tolist()
    batch.drop(places)
    return len(places)


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _derive_items(batch: Batch, shape: Shape) -> None:
    if (path := shape.items_path) is not None:
        column = batch.columns[path]
        types = _types(column)
        if types <= {list}:
            batch.columns[_ITEMS] = column
        elif shape.basket_by is not None and not types & {list, type(MISSING)}:
            batch.columns[_ITEMS] = list(zip(column))
        else:
            batch.derive(_ITEMS, column, partial(_item_list, path, shape.basket_by is not None))
    if shape.fields:
        _add_fields(batch, shape.fields)


def _item_list(path: str, may_be_single: bool, value: Any) -> list[Any]:
    if value is MISSING:
        raise Unusable("no_items", f"the record has nothing at {path}")
    if type(value) is not list and not may_be_single:
        advice = "" if value is None else "; for one record per item, give --basket-by"
        raise Unusable("no_items", f"the value at {path} is not a list{advice}")
    return _as_list(value)


def _add_fields(batch: Batch, fields: tuple[str, ...]) -> None:
    """Each value becomes the item `field=value`."""
    singles, lists, sometimes_absent = [], [], 0
    faults: dict[int, Unusable] = {}
    for field in fields:
        column, pair = batch.columns[field], partial(_pair, field)
        types = _types(column)
        sometimes_absent += type(MISSING) in types
        if types.isdisjoint(_CONTAINERS):
            singles.append(_mapped(column, pair, types))
            continue
        values = list(map(_as_list, column))
        flat = list(chain.from_iterable(values))
        if not (types := _types(flat)).isdisjoint(_CONTAINERS):
            nested = (place for place, each in enumerate(values) if _types(each) & _CONTAINERS)
            faults |= dict.fromkeys(
                nested, Unusable("bad_items", f"the field {field} holds an object or nested lists")
            )
        pairs = _mapped(flat, pair, types)
        lists.append([pairs[start:end] for start, end in pairwise(accumulate(map(len, values), initial=0))])
    if _ITEMS in batch.columns:
        lists.append(batch.columns[_ITEMS])
    elif sometimes_absent == len(fields):
        fault = Unusable("no_items", "the record has none of the fields")
        absent = (MISSING,) * len(fields)
        records = zip(*(batch.columns[field] for field in fields), strict=True)
        faults |= {place: fault for place, record in enumerate(records) if record == absent}
    baskets: Column = list(zip(*singles, strict=True)) if singles else lists.pop()
    for more in lists:
        baskets = [[*basket, *items] for basket, items in zip(baskets, more, strict=True)]
    batch.columns[_ITEMS] = baskets
    batch.reject(faults)


def _pair(field: str, value: Any) -> str | None:
    text = _text(value)
    return f"{field}={text}" if text and not text.isspace() else None


def _derive_labels(batch: Batch, name: str, path: str, reason: str) -> None:
    def check(text: str | None) -> str:
        if not text or text.isspace():
            raise Unusable(reason, f"the record has no value at {path}")
        if len(text) > MAX_LABEL_LENGTH:
            raise Unusable(reason, f"the value at {path} is longer than {MAX_LABEL_LENGTH:,} characters")
        return text

    texts = batch.columns[path]
    if (types := _types(texts)) != {str}:
        texts = _mapped(texts, _text, types)
    if (
        all(texts)
        and not any(map(str.isspace, texts))
        and max(map(len, texts), default=0) <= MAX_LABEL_LENGTH
    ):
        batch.columns[name] = texts
    else:
        batch.derive(name, texts, check)


def _derive_times(batch: Batch, path: str, time_format: str | None) -> int:
    """Returns how many times named no zone."""
    column, reader = batch.columns[path], TimeReader(path, time_format)
    if (times := reader.read_uniform(column)) is not None:
        batch.columns[_TIME] = times
    else:
        batch.derive(_TIME, column, reader.read)
    return reader.zoneless
