"""Records as columns, which of them may still give a basket, and what became of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int32s, Int64s
from maxset_topics.batch import Batch
from maxset_topics.records.column import Column
from maxset_topics.records.errors import Rejection, Unusable
from maxset_topics.records.paths import Path


@dataclass(frozen=True)
class Extracted(Batch):
    """The baskets of some records, and what became of the others: rejected, filtered, tombstones or skipped.

    A basket's origin is its record's place among them, and its time is `NO_TIME` if that has none. Where
    records hold many baskets, those share an origin, and `rejected` and `filtered` count elements. With row
    ids, a record that is rejected, filtered or a tombstone may be in the batch too, to remove its row.
    """

    rejected: list[Rejection] = field(default_factory=list)
    filtered: int = 0
    tombstones: int = 0  # and deletes
    skipped: int = 0  # records that hold nothing, such as empty batches and heartbeats
    zoneless: int = 0  # times that named no zone, and were taken as UTC
    categorised: bool = False  # whether the lookup had any of the items
    record_count: int = 0


def _no_rows() -> Int64s:
    return np.empty(0, np.int64)


@dataclass
class RecordColumns:
    """What each record holds at each path of a shape. A record's first verdict stands."""

    size: int
    columns: dict[str, Column] = field(default_factory=dict)  # by the path's text
    unreadable: dict[int, Unusable] = field(default_factory=dict)  # by row
    tombstones: Int64s = field(default_factory=_no_rows)
    skipped: Int64s = field(default_factory=_no_rows)
    misshapen: dict[int, Unusable] = field(default_factory=dict)  # readable, but without the list of elements
    records: Int64s | None = None  # each row's record, if rows are elements
    truncates: Int64s = field(default_factory=_no_rows)
    # These three are by path: the rows that have a placeholder there, and the parts of rows' ids.
    unavailable: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    row_ids: dict[str, Column] = field(default_factory=dict)  # where they differ from `columns`
    old_row_ids: dict[str, Column] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.open = np.ones(self.size, np.bool_)
        for rows in filter(len, (self.tombstones, self.skipped, self.truncates)):
            self.open[rows] = False
        self.rejected: list[Rejection] = []
        self.filtered = 0
        self.categorised = False

    def values_at(self, path: Path) -> Column:
        """Those of a map come without their keys."""
        column = self.columns[path.text]
        return column.mapped(itemgetter(1)) if path.to_map else column

    @contextmanager
    def setting_aside(self, mask: NDArray[np.bool_] | None) -> Iterator[None]:
        """These records are not judged meanwhile."""
        aside = slice(0) if mask is None else mask & self.open
        self.open[aside] = False
        yield
        self.open[aside] = True

    def reject(self, faults: dict[int, Unusable]) -> None:
        for row, fault in faults.items():
            if self.open[row]:
                self.open[row] = False
                self.rejected.append(Rejection(row, fault.reason, fault.detail))

    def reject_all(self, faulty: NDArray[np.bool_], fault: Unusable) -> None:
        self.reject(dict.fromkeys((faulty & self.open).nonzero()[0].tolist(), fault))

    def convert(
        self, codes: Int32s, values: list[Any], convert: Callable[[Any], Any], blank: Any
    ) -> list[Any]:
        """Each value converted. An unusable one becomes `blank`, and rejects the records with its code."""
        converted: list[Any] = []
        faults = {}
        for value in values:
            try:
                converted.append(convert(value))
            except Unusable as fault:
                faults[len(converted)] = fault.with_traceback(None)
                converted.append(blank)
        rows = np.flatnonzero(np.isin(codes, list(faults)))
        self.reject(dict(zip(rows.tolist(), map(faults.__getitem__, codes[rows].tolist()), strict=True)))
        return converted
