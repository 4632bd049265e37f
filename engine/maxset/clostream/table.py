"""A window with CloStream's Closed Table beside it."""

from numbers import Integral

import numpy as np

from maxset.baskets import Baskets
from maxset.clostream.lattice import Frozen, Lattice, TableFullError
from maxset.columns import Found, Int32s, Int64s
from maxset.query import Cancel, Query
from maxset.times import Duration
from maxset.view import View
from maxset.window import Window, WindowError

MOST_SETS = 50_000_000  # cids and the entries of their lists are numbered in 32 bits


class ClosedTable(Window):
    """A `Window` that updates its closed itemsets with each basket, and finds them by a scan.

    It suits sparse data that is asked about often, at low thresholds. A change that leaves more than
    `max_sets` closed itemsets raises `TableFullError`. The window has then taken the change, and the table
    is built again once baskets leave.

    >>> table = ClosedTable(size=3)
    >>> table.extend([["gum"], ["tea", "jam"], ["jam", "tea", "egg"], ["egg"]])
    >>> [(itemset.items, itemset.count) for itemset in table.mine("closed", min_count=1)]
    [(('jam', 'tea'), 2), (('egg',), 2), (('egg', 'jam', 'tea'), 1)]
    """

    def __init__(
        self, size: int | None = None, duration: Duration | None = None, max_sets: int = 1_000_000
    ) -> None:
        super().__init__(size, duration)
        if not isinstance(max_sets, Integral) or isinstance(max_sets, bool) or not 1 <= max_sets <= MOST_SETS:
            raise WindowError(f"max_sets must be a whole number from 1 to {MOST_SETS:,}, not {max_sets!r}")
        self.max_sets: int = int(max_sets)
        self._lattice: Lattice | None = Lattice(self.max_sets)
        self._overflow: str | None = None  # why there is no table, until a basket leaves

    @property
    def nbytes(self) -> int:
        return super().nbytes + (0 if self._lattice is None else self._lattice.nbytes)

    def view(self, group: str | None = None) -> View:
        """The view of all baskets copies the table. A group has no table, and is searched."""
        view = super().view(group)
        return (
            view if group is not None or self._lattice is None else _TableView(view, self._lattice.freeze())
        )

    def _entered(self, rows: Int32s) -> None:
        if self._lattice is None:
            return
        self._lattice.make_lists(self._max_set.table().item_count)
        try:
            self._lattice.add(*self._distinct(rows))
        except TableFullError as error:
            self._lattice, self._overflow = None, str(error)  # raised once the window has finished its change

    def _left(self, rows: Int32s) -> None:
        self._overflow = None
        if self._lattice is not None:
            self._lattice.remove(*self._distinct(rows))

    def _settle(self) -> None:
        super()._settle()
        if self._lattice is None and self._overflow is None:
            self._lattice = Lattice(self.max_sets)
            self._entered(self._arrivals.live().rows)
        if self._overflow is not None:
            raise TableFullError(self._overflow)

    def _compact(self, coming: Baskets) -> None:
        old = self._max_set.table()
        super()._compact(coming)
        new = self._max_set.table()
        if self._lattice is not None and new.vocabulary is not old.vocabulary:
            self._lattice.renumber(old.ids(new.names))

    def _distinct(self, rows: Int32s) -> tuple[Int64s, Int32s, Int64s]:
        """Equal baskets cost one update between them."""
        rows, copies = np.unique(rows, return_counts=True)
        return *self._max_set.table().unpack(rows), copies


class _TableView(View):
    def __init__(self, view: View, table: Frozen) -> None:
        vars(self).update(vars(view))
        self._closed = table

    def find(self, query: Query, min_count: int, containing: Int32s, cancel: Cancel | None) -> Found:
        # Within a size that some closed set passes, other sets count as closed, and the table lacks those.
        if query.kind != "closed" or (query.max_size and query.max_size < self._closed.longest(min_count)):
            return super().find(query, min_count, containing, cancel)
        return self._closed.scan(query, min_count, containing)
