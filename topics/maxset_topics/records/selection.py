"""From the values that records hold to baskets: filters, items, times and labels."""

import dataclasses
from typing import Any

import msgspec
import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int32s, Int64s
from maxset_topics.batch import Batch
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.errors import Rejection, Unusable
from maxset_topics.records.formats import MAX_LABEL_LENGTH
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.shape import Condition, Shape
from maxset_topics.records.times import TimeReader


@dataclasses.dataclass(frozen=True)
class Extracted(Batch):
    """The baskets of some records, and what became of the others: a rejection, filtered or a tombstone.

    A basket's origin is its record's place among them, and its time is `NO_TIME` if that has none.
    """

    rejected: list[Rejection] = dataclasses.field(default_factory=list)
    filtered: int = 0
    tombstones: int = 0
    zoneless: int = 0  # times that named no zone, and were taken as UTC


def select(shape: Shape, batch: RecordColumns) -> Extracted:
    """Judge each record of `batch`, which is used up."""
    batch.open[batch.tombstones] = False
    # Keys and headers come first: a record that they rule out need not be readable.
    filtered = sum(_filter(batch, each) for each in shape.conditions if each.path.source != "value")
    batch.reject(batch.unreadable)
    filtered += sum(_filter(batch, each) for each in shape.conditions if each.path.source == "value")

    items = _items(batch, shape)
    groups = None if shape.group_by is None else _labels(batch, (shape.group_by,), "bad_group")
    ids = _labels(batch, shape.id_paths, "bad_basket_id") if shape.id_paths else None
    times = None if shape.time is None else _times(batch, shape.time, shape.time_format)
    rows = np.flatnonzero(batch.open)
    items = items if len(rows) == batch.size else items.take(rows)
    baskets, refusals = Baskets.sift_coded(items.starts, items.codes, items.values)
    batch.reject({int(rows[place]): Unusable("bad_items", detail) for place, _, detail in refusals})

    rows = np.flatnonzero(batch.open)
    return Extracted(
        baskets=baskets.without(shape.exclude),
        origins=rows,
        times=None if times is None else times[0].take(rows),
        groups=None if groups is None else groups[0].take(groups[1].take(rows)),
        ids=None if ids is None else ids[0].take(ids[1].take(rows)),
        rejected=sorted(batch.rejected),
        filtered=filtered,
        tombstones=len(batch.tombstones),
        zoneless=0 if times is None else int(times[1].take(rows).sum()),
    )


def bytes_text(data: bytes | None) -> str | None:
    """A key or header as text. One that is not UTF-8 is spelt in hexadecimal."""
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return f"0x{data.hex()}"  # type: ignore[union-attr]


def _text(value: Any) -> str | None:
    """A value as it is written in a filter, field or label; None if it is null."""
    if type(value) is str:
        return value
    if type(value) is int:
        return str(value)
    if value is None:
        return None
    if type(value) is float and value.is_integer():
        value = int(value)
    return msgspec.json.encode(value, order="sorted").decode()


def _filter(batch: RecordColumns, condition: Condition) -> int:
    column = batch.columns[condition.path.text]
    matches = column.holds([_text(value) in condition.values for value in column.values])
    unwanted = batch.open & (matches == condition.negated)
    batch.open &= ~unwanted
    return int(np.count_nonzero(unwanted))


def _items(batch: RecordColumns, shape: Shape) -> Column:
    path = shape.items_path
    lists = [] if path is None else [_item_lists(batch, path, may_be_single=bool(shape.id_paths))]
    if not lists:
        absent = np.all([batch.columns[field].kinds == Kind.ABSENT for field in shape.fields], axis=0)
        batch.reject_all(absent, Unusable("no_items", "the record has none of the fields"))
    return Column.join([*(_pairs(batch, field) for field in shape.fields), *lists])


def _item_lists(batch: RecordColumns, path: str, *, may_be_single: bool) -> Column:
    column = batch.columns[path]
    batch.reject_all(column.kinds == Kind.ABSENT, Unusable("no_items", f"the record has nothing at {path}"))
    if not may_be_single and (single := column.kinds == Kind.SINGLE).any():
        null = column.holds([value is None for value in column.values])
        detail = f"the value at {path} is not a list"
        batch.reject_all(single & null, Unusable("no_items", detail))
        batch.reject_all(single, Unusable("no_items", f"{detail}; for one record per item, give --basket-by"))
    return column


def _pairs(batch: RecordColumns, field: str) -> Column:
    """Each value becomes the item `field=value`."""
    column = batch.columns[field]
    if not {list, dict}.isdisjoint(map(type, column.values)):
        nested = column.holds([type(value) in (list, dict) for value in column.values])
        batch.reject_all(nested, Unusable("bad_items", f"the field {field} holds an object or nested lists"))
    pairs = [f"{field}={text}" if text and not text.isspace() else "" for text in _texts(column.values)]
    return column._replace(values=pairs)


def _texts(values: list[Any]) -> list[Any]:
    return values if set(map(type, values)) <= {str} else list(map(_text, values))


def _labels(batch: RecordColumns, paths: tuple[str, ...], reason: str) -> tuple[Baskets, Int32s]:
    """The distinct labels, and the place of each record's among them. Several paths give a JSON list."""
    parts = [_checked(batch, path, reason, *batch.columns[path].whole()) for path in paths]
    codes, texts = parts[0]
    if len(parts) > 1:
        mixes, places = np.unique([codes for codes, _ in parts], axis=1, return_inverse=True)
        columns = [map(texts.__getitem__, mix) for (_, texts), mix in zip(parts, mixes.tolist(), strict=True)]
        lists = list(zip(*columns, strict=True))
        codes, texts = _checked(batch, " and ".join(paths), reason, places.astype(np.int32), lists)
    return Baskets.labels(texts), codes


def _checked(
    batch: RecordColumns, path: str, reason: str, codes: Int32s, values: list[Any]
) -> tuple[Int32s, list[str]]:
    """The values as labels. One that is blank or too long rejects its records."""

    def check(text: str | None) -> str:
        if not text or text.isspace():
            raise Unusable(reason, f"the record has no value at {path}")
        if len(text) > MAX_LABEL_LENGTH:
            raise Unusable(reason, f"the value at {path} is longer than {MAX_LABEL_LENGTH:,} characters")
        return text

    texts = _texts(values)
    if not all(texts) or any(map(str.isspace, texts)) or max(map(len, texts), default=0) > MAX_LABEL_LENGTH:
        texts = batch.convert(codes, texts, check, "")
    return codes, texts


def _times(batch: RecordColumns, path: str, time_format: str | None) -> tuple[Int64s, Int64s]:
    """Each record's time, and 1 if that named no zone."""

    def read(value: Any) -> tuple[int, int]:
        before = reader.zoneless
        return reader.read(value), reader.zoneless - before

    reader = TimeReader(path, time_format)
    codes, values = batch.columns[path].whole()
    if (uniform := reader.read_uniform(values)) is not None:
        return np.array(uniform, np.int64).take(codes), np.zeros(batch.size, np.int64)
    times, zoneless = np.array(batch.convert(codes, values, read, (0, 0)), np.int64).reshape(-1, 2).T
    return times.take(codes), zoneless.take(codes)
