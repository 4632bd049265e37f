"""Records as columns, narrowed step by step to those that give a basket."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from maxset.columns import Int64s
from maxset_topics.records.errors import Rejection, Unusable

Column = list[Any]


@dataclass
class Batch:
    """What each record holds at each path of a shape."""

    rows: Int64s  # the index of each record that is still in the batch
    columns: dict[str, Column]  # by the path's text
    unreadable: dict[int, Unusable] = field(default_factory=dict)  # by row
    tombstones: list[int] = field(default_factory=list)  # rows
    rejected: list[Rejection] = field(default_factory=list)

    def drop(self, places: Iterable[int]) -> None:
        """Remove the records now at these places in the columns."""
        if places := list(places):
            kept = np.ones(len(self.rows), bool)
            kept[places] = False
            self.rows = self.rows[kept]
            flags = kept.tolist()
            self.columns = {name: list(compress(column, flags)) for name, column in self.columns.items()}

    def reject(self, faults: dict[int, Unusable]) -> None:
        """Remove the records now at these places, noting why."""
        for place, fault in faults.items():
            self.rejected.append(Rejection(int(self.rows[place]), fault.reason, fault.detail))
        self.drop(faults)

    def derive(self, name: str, values: Iterable[Any], convert: Callable[[Any], Any]) -> None:
        """Add the column `name`, rejecting each record whose value `convert` finds unusable."""
        column: Column = []
        faults = {}
        for value in values:
            try:
                column.append(convert(value))
            except Unusable as fault:
                faults[len(column)] = fault.with_traceback(None)
                column.append(None)
        self.columns[name] = column
        self.reject(faults)
