"""From the values that records hold to baskets: filters, items, times and labels."""

from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Int64s, ragged
from maxset_topics.batch import Effect
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.conditions import Condition
from maxset_topics.records.errors import Unusable
from maxset_topics.records.labels import Labels, read_labels
from maxset_topics.records.record_columns import Extracted, RecordColumns
from maxset_topics.records.revisions import Revisions
from maxset_topics.records.shape import Shape
from maxset_topics.records.times import NO_TIME, TimeReader
from maxset_topics.records.values import number_of, texts_of
from maxset_topics.records.worth import read_worth, worth_nothing

MAX_WEIGHT = 1_000_000_000


def select(shape: Shape, batch: RecordColumns) -> Extracted:
    """Judge each record of `batch`, which is used up."""
    _apply_conditions(shape, batch)
    revisions = Revisions(shape, batch) if shape.row_id_paths else None
    keeping_items = revisions.keeping_items if revisions else None
    with batch.setting_aside(keeping_items):
        items, worth = _items(batch, shape)
    groups = _labels(batch, shape, (shape.group_by,), "bad_group") if shape.group_by else None
    ids = _labels(batch, shape, shape.id_paths, "bad_basket_id") if shape.id_paths else None
    times = None if shape.time is None else _times(batch, shape)
    weights = None if shape.weight is None else _weights(batch, shape, shape.weight)
    marks = [_meeting(batch, condition) for condition in shape.mark_conditions]
    with batch.setting_aside(keeping_items):
        baskets = _sift(batch, items, worth)

    if revisions is None:
        rows, row_ids, effects = batch.open.nonzero()[0], None, None
    else:
        rows, row_ids, effects = revisions.outcome()
        baskets = _among_empty_ones(baskets, effects == Effect.PUT)
    return Extracted(
        baskets=baskets.without(shape.exclude),
        origins=rows,
        times=None if times is None else times[0].take(rows),
        groups=None if groups is None else groups.take(rows),
        ids=None if ids is None else ids.take(rows),
        row_ids=row_ids,
        effects=effects,
        weights=None if weights is None else weights.take(rows),
        marks=np.all(marks, axis=0).take(rows) if marks else None,
        rejected=sorted(batch.rejected, key=itemgetter(0)),
        filtered=batch.filtered,
        tombstones=len(batch.tombstones),
        skipped=len(batch.skipped),
        zoneless=0 if times is None else int(times[1].take(rows).sum()),
        categorised=batch.categorised,
        record_count=batch.size,
    )


def _apply_conditions(shape: Shape, batch: RecordColumns) -> None:
    """A record ruled out by its key or a header need not be readable, nor by `$.` have its list."""
    for condition in shape.conditions:
        if condition.path.source != "value":
            _filter(batch, condition)
    batch.reject(batch.unreadable)
    for of_record in (True, False):
        for condition in shape.conditions:
            if condition.path.source == "value" and condition.path.starts_at_record == of_record:
                _filter(batch, condition)
        batch.reject(batch.misshapen)


def _meeting(batch: RecordColumns, condition: Condition) -> NDArray[np.bool_]:
    column = batch.values_at(condition.path)
    return np.asarray(column.holds(condition.matches(column.values)) != condition.negated)


def _filter(batch: RecordColumns, condition: Condition) -> None:
    unwanted = batch.open & ~_meeting(batch, condition)
    if condition.path.text in batch.unavailable:
        unwanted &= ~batch.unavailable[condition.path.text]
    batch.open &= ~unwanted
    batch.filtered += int(np.count_nonzero(unwanted))


def _items(batch: RecordColumns, shape: Shape) -> tuple[Column, Column | None]:
    """The items, and perhaps a column of the same form with what each is worth."""
    lists = [] if shape.items_path is None else [_item_lists(batch, shape, shape.items_path)]
    if not lists:
        absent = np.all([batch.columns[path].kinds == Kind.ABSENT for path in shape.item_sources], axis=0)
        batch.reject_all(absent, Unusable("no_items", "the record has none of the fields"))
    fields = [field.items(batch) for field in shape.parsed_fields]
    items, worth = Column.join([*fields, *lists]), None
    if shape.value is not None:
        worth = Column.join([*map(worth_nothing, fields), read_worth(batch, shape.path(shape.value), *lists)])
    if not shape.lookup:
        return items, worth
    found = list(map(shape.replacements.get, texts_of(items.values)))
    batch.categorised = any(found)
    replaced = [(old,) if new is None else new for old, new in zip(items.values, found, strict=True)]
    if worth is not None:
        worth = worth.keeping(np.array(list(map(bool, replaced)), np.bool_).take(items.codes))
    return items.expanded(replaced), worth


def _item_lists(batch: RecordColumns, shape: Shape, path: str) -> Column:
    column = batch.values_at(shape.path(path))
    batch.reject_all(column.kinds == Kind.ABSENT, Unusable("no_items", f"the record has nothing at {path}"))
    if not shape.id_paths and (single := column.kinds == Kind.SINGLE).any():
        null = column.holds([value is None for value in column.values])
        detail = f"the value at {path} is not a list"
        batch.reject_all(single & null, Unusable("no_items", detail))
        batch.reject_all(single, Unusable("no_items", f"{detail}; for one record per item, give --basket-by"))
    return column


def _sift(batch: RecordColumns, items: Column, worth: Column | None) -> Baskets:
    """The baskets of the records that are still open."""
    rows = batch.open.nonzero()[0]
    items = items if len(rows) == batch.size else items.take(rows)
    amounts = None
    if worth is not None:
        amounts = np.array(worth.values, np.int64).take(ragged.take(worth.starts, worth.codes, rows)[1])
    baskets, refusals = Baskets.sift_coded(items.starts, items.codes, items.values, amounts)
    batch.reject({int(rows[place]): Unusable("bad_items", detail) for place, _, detail in refusals})
    return baskets


def _among_empty_ones(baskets: Baskets, filled: NDArray[np.bool_]) -> Baskets:
    starts = baskets.starts.take(ragged.starts_of(filled.view(np.uint8)))
    return Baskets(starts, baskets.items, baskets.dictionary, baskets.values)


def _labels(batch: RecordColumns, shape: Shape, paths: tuple[str, ...], reason: str) -> Labels:
    return read_labels(batch, {path: batch.values_at(shape.path(path)) for path in paths}, reason)


def _weights(batch: RecordColumns, shape: Shape, path: str) -> Int64s:
    """A record without one stands for itself, as in a stream that is sampled only in part."""

    def read(value: Any) -> int:
        number = 1 if value is None or value == "" else number_of(value)
        if number is None or not 0 <= number <= MAX_WEIGHT or number != int(number):
            raise Unusable(
                "bad_weight", f"the value at {path} is not a whole number from 0 to {MAX_WEIGHT:,}"
            )
        return int(number)

    codes, values = batch.values_at(shape.path(path)).whole()
    return np.array(batch.convert(codes, values, read, 0), np.int64).take(codes)


def _times(batch: RecordColumns, shape: Shape) -> tuple[Int64s, Int64s]:
    """Each record's time, and 1 if that named no zone."""

    def read(value: Any) -> tuple[int, int]:
        before = reader.zoneless
        return reader.read(value), reader.zoneless - before

    assert shape.time is not None
    reader = TimeReader(shape.time, shape.time_format)
    codes, values = batch.values_at(shape.path(shape.time)).whole()
    gap = values[-1:] == [None]  # that of the records which have nothing there
    if (uniform := reader.read_uniform(values[:-1] if gap else values)) is not None:
        return np.array([*uniform, NO_TIME], np.int64).take(codes), np.zeros(batch.size, np.int64)
    times, zoneless = np.array(batch.convert(codes, values, read, (NO_TIME, 0)), np.int64).reshape(-1, 2).T
    return times.take(codes), zoneless.take(codes)
