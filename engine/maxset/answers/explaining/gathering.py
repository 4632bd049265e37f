"""Sorts the records of two views into the parts of a population."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxset.answers.explaining.population import Part
from maxset.baskets import Baskets
from maxset.columns import Bag, Flags, Int32s, Int64s, ragged
from maxset.columns.interner import Interner, Strings
from maxset.columns.packed import pack
from maxset.query import QueryError
from maxset.store.contents import Contents
from maxset.store.max_set import Table

SLICES = 4  # of a stretch of time. How they differ shows how noisy the counts are.
_REPEATS = 4  # records for each row of the table, from which equal ones are worth merging
_ROWS_AT_ONCE = 1 << 14


class Side(NamedTuple):
    """The records of the window, or of the baseline."""

    contents: Contents
    rows: Int32s  # in the table that both share
    matching: Flags

    def parts(self, table: Table, slices: int) -> Iterator[Part]:
        """For each slice, the others and then the matching."""
        bag, unit = Bag(self.rows, self.contents.bag.weights), self.contents.unit
        labels = 2 * _slice_numbers(self.contents.live.times, len(self.rows), slices) + self.matching
        if bag.weights is not None:
            labels[bag.weights == 0] = -1
        for label in range(2 * slices):
            part = bag.take(np.flatnonzero(labels == label))
            # Given weights stay apart, since their sizes may tell of sampling.
            if self.contents.live.weights is None and len(part.rows) > _REPEATS * table.row_count:
                totals = part.totals()
                part = Bag(np.flatnonzero(totals).astype(np.int32), totals[totals > 0])
            yield Part(part.rows, None if part.weights is None else part.weights / unit)


def gather(
    views: list[Contents], condition: tuple[str, ...] | None, trending: bool
) -> tuple[Table, list[Side]]:
    """One table for the window and its baseline, if any, and the records of each."""
    table, rows = _shared_table(views)
    if trending:
        flags = [np.ones(len(own), np.bool_) for own in rows]
    elif condition is None:
        flags = [_marks(view, name) for view, name in zip(views, ("window", "baseline"), strict=False)]
    else:
        flags = _holding_any(table, rows, condition)
    return table, list(map(Side, views, rows, flags, strict=True))


def _shared_table(views: list[Contents]) -> tuple[Table, list[Int32s]]:
    tables = [view.table for view in views]
    latest = max(tables, key=lambda table: table.row_count)
    if all(table is latest or (table.rows is latest.rows is not None) for table in tables):
        return latest, [view.live.rows for view in views]
    batches, rows, first = [], [], 0
    for view in views:
        numbers, used = ragged.renumber(view.live.rows, view.table.row_count)
        batches.append(view.table.baskets(used))
        rows.append(numbers + np.int32(first))
        first += len(used)
    both = Baskets.concat(batches)
    vocabulary = Interner(both.name_count, len(both.dictionary.data))
    vocabulary.add(both.dictionary.spans)
    id_type = np.min_scalar_type(both.name_count)
    packed = Strings(both.starts * id_type.itemsize, pack(both.items, id_type))
    return Table(packed, id_type, both.dictionary, None, vocabulary), rows


def _marks(view: Contents, name: str) -> Flags:
    if view.live.marks is None and view.live.count:
        raise QueryError(f"the {name} has no marks: give extend the marks, or explain a condition of items")
    return np.zeros(0, np.bool_) if view.live.marks is None else view.live.marks


def _holding_any(table: Table, rows: list[Int32s], items: tuple[str, ...]) -> list[Flags]:
    is_wanted = np.zeros(table.item_count + 1, np.bool_)  # the last is for unknown items
    is_wanted[table.encode([items])[1]] = True
    holds, (starts, data) = np.zeros(table.row_count, np.bool_), table.packed
    ids, size = data.view(table.id_type), table.id_type.itemsize
    for first in range(0, table.row_count, _ROWS_AT_ONCE):
        bounds = starts[first : first + _ROWS_AT_ONCE + 1] // size
        spots = bounds[0] + np.flatnonzero(is_wanted.take(ids[bounds[0] : bounds[-1]]))
        holds[first + ragged.owners(bounds, spots)] = True
    return [holds.take(own) for own in rows]


def _slice_numbers(
    times: Int64s | None, count: int, slices: int
) -> np.ndarray[tuple[int], np.dtype[np.int8]]:
    """Equal spans of time, so that totals with one time stay together. Without times, all are the first."""
    numbers = np.zeros(count, np.int8)
    if times is not None and count and slices > 1:
        first, last = int(times.min()), int(times.max())
        for cut in range(1, slices):
            numbers += times > first + (last - first) * cut // slices
    return numbers
