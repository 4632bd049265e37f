"""The rows that a tree of counts goes back to, with their weights and filters."""

import numpy as np

from maxset.columns import Bag, Int32s, Int64s, Rows
from maxset.columns.holders import Holders, holders_of
from maxset.columns.interner import Interner, Spans
from maxset.incremental.border import row_index
from maxset.store.contents import Contents
from maxset.store.max_set import Table

_ROOM = 2  # in a copy, which is made anew when it is full


class HeldRows:
    """The window's own table, or for a small part of the window, a copy of just that part's rows."""

    def __init__(self, contents: Contents) -> None:
        table, rows = contents.table, contents.live.rows
        assert table.rows is not None
        self._source = table
        self._copy: Interner | None = None
        if table.dwarfs(rows):
            self._copy = Interner(_ROOM * len(rows), _ROOM * _size(table.packed.spans_of(rows)))
        self.capacity = (table.rows if self._copy is None else self._copy).capacity
        self._weights = Bag(self._numbers(rows), contents.live.weights).totals(self.capacity).astype(np.int32)
        self._is_weighted = contents.live.weights is not None
        self._filters = row_index.new_filters(self.table, self.capacity)
        self._filtered = 0  # rows that are in the filters

    @property
    def nbytes(self) -> int:
        return self._weights.nbytes + self._filters.nbytes + (0 if self._copy is None else self._copy.nbytes)

    @property
    def table(self) -> Table:
        if self._copy is None:
            return self._source
        return self._source._replace(packed=self._copy.strings, rows=self._copy)

    def slide(self, contents: Contents, left: Bag, entered: Bag) -> HeldRows:
        """These rows brought up to date, or new ones if that cannot be done."""
        table = contents.table
        if table.rows is not self._source.rows or (
            self._copy is not None
            and not self._copy.has_room(len(entered.rows), _size(table.packed.spans_of(entered.rows)))
        ):
            return HeldRows(contents)
        self._source = table
        self._is_weighted = contents.live.weights is not None
        for move, (rows, weights) in ((np.subtract, left), (np.add, entered)):
            move.at(
                self._weights,
                self._numbers(rows),
                np.int32(1) if weights is None else weights.astype(np.int32),
            )
        return self

    def index_of(self, table: Table) -> row_index.RowIndex:
        """For reading the rows of any table. The weights and filters suit only `self.table`."""
        return row_index.index_of(table, self._weights, self._is_weighted, self._filters)

    def fill_filters(self) -> None:
        table = self.table
        row_index.add_rows(self.index_of(table), self._filtered)
        self._filtered = table.row_count

    def holders(self, items: Int64s) -> Holders:
        """Costs a pass over all the rows, where a filter lets some share of them through for each item."""
        table = self.table
        wanted = np.zeros(table.item_count, np.bool_)
        wanted[items] = True
        weights = self._weights[: table.row_count].astype(np.int64)
        return holders_of(Rows(*table.unpack(), weights, item_counts=weights[:0]), wanted)

    def _numbers(self, rows: Int32s) -> Int32s:
        return rows if self._copy is None else self._copy.add(self._source.packed.spans_of(rows))


def _size(spans: Spans) -> int:
    return int((spans.ends - spans.firsts).sum())
