"""Records as columns, and which of them may still give a basket."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int32s
from maxset_topics.records.column import Column
from maxset_topics.records.errors import Rejection, Unusable


@dataclass
class RecordColumns:
    """What each record holds at each path of a shape. A record's first verdict stands."""

    size: int
    columns: dict[str, Column] = field(default_factory=dict)  # by the path's text
    unreadable: dict[int, Unusable] = field(default_factory=dict)  # by row
    tombstones: list[int] = field(default_factory=list)  # rows

    def __post_init__(self) -> None:
        self.open = np.ones(self.size, np.bool_)
        self.rejected: list[Rejection] = []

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
