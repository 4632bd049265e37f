"""The pair counts of one view, which can be moved on to a later one."""

from bisect import bisect

import numpy as np

from maxset.budget import Budget
from maxset.columns import Bag, Int32s, Int64s, Rows, ragged, spelling
from maxset.columns.holders import holders_of, slices
from maxset.columns.interner import Interner, Strings
from maxset.columns.lists import Lists, Ranked
from maxset.incremental.pairs.cells import CODE_BITS, CODE_MASK, Changes, Leaders, Tables, apply
from maxset.native.jit import kernel
from maxset.store.contents import Contents
from maxset.store.max_set import Table

_RESERVE = 10  # leaders beyond those wanted, so that a list seldom has to be drawn from its table again
_SPARE_CODES = 256
_BYTES_A_CODE = 120  # its numbers, and an object for its name
_STEPS_A_MEETING = 16


class NoRoom(Exception):
    """The counts are half changed, and of no more use."""


class PairCounts:
    """It codes items itself, so it outlasts the window's renumbering. A code is never freed."""

    def __init__(
        self, contents: Contents, wanted: int, exclude: tuple[str, ...], budget: Budget, room: int
    ) -> None:
        codes, width = contents.table.item_count * 5 // 4 + _SPARE_CODES, wanted + _RESERVE + 1
        self._list_bytes = codes * (8 * width + _BYTES_A_CODE)
        if self._list_bytes > room // 2:
            raise NoRoom
        self.contents = contents.bare()
        self._exclude = exclude
        self._names = Interner()
        self._texts: list[str] = []
        self._by_name = self._name_ranks = np.empty(0, np.int32)
        self._item_counts, lengths, bars, *extents = np.zeros((6, codes), np.int64)
        # The system gives memory only to the cells that are handed out.
        cells = np.zeros((room - self._list_bytes) // 8, np.int64)
        self._tables = Tables(cells, cells.view(np.int32), (codes + 1) // 2, np.zeros(1, np.int64), *extents)
        self._leaders = Leaders(np.zeros((codes, width), np.int64), lengths, bars, wanted)
        self._add([self._coded(contents.table, contents.bag, 1)], budget)

    @property
    def kept_bytes(self) -> int:
        return self._list_bytes + 8 * int(self._tables.taken[0]) + 2 * self._names.nbytes

    def slide(self, contents: Contents, left: Bag, entered: Bag, budget: Budget) -> None:
        self._add(
            [self._coded(self.contents.table, left, -1), self._coded(contents.table, entered, 1)], budget
        )
        self.contents = contents.bare()

    def ranked(self, min_count: int) -> Ranked:
        by_name = self._by_name
        item_counts = self._item_counts[by_name]
        items = np.flatnonzero(item_counts).astype(np.int32)
        size = len(items) * self._leaders.wanted
        lists = Lists(
            items, np.zeros(len(items) + 1, np.int64), np.empty(size, np.int32), np.empty(size, np.int64)
        )
        size = _read(self._leaders, by_name, self._name_ranks, min_count, lists)
        lists = lists._replace(companions=lists.companions[:size], counts=lists.counts[:size])
        return Ranked(Strings(*ragged.take(*self._names.strings, by_name)), item_counts, lists)

    def _coded(self, table: Table, bag: Bag, sign: int) -> tuple[Int64s, Int32s, Int64s]:
        rows, weights = bag.distinct()
        baskets = table.baskets(rows).without(self._exclude)
        return baskets.starts, self._names.add(baskets.dictionary.spans).take(baskets.items), sign * weights

    def _rank_new_names(self) -> None:
        """Sorting all the names again would take as long as a small slide does."""
        new, text = np.arange(len(self._texts), len(self._names)), self._texts.__getitem__
        self._texts += spelling.decode(self._names.strings, new)
        codes = sorted(new.tolist(), key=text)
        places = [bisect(self._by_name, text(code), key=text) for code in codes]
        self._by_name = np.insert(self._by_name, places, codes)
        self._name_ranks = np.empty_like(self._by_name)
        self._name_ranks[self._by_name] = np.arange(len(self._by_name))

    def _add(self, parts: list[tuple[Int64s, Int32s, Int64s]], budget: Budget) -> None:
        codes = len(self._names)
        if codes > len(self._item_counts):
            raise NoRoom
        self._rank_new_names()
        starts, items, weights = zip(*parts, strict=True)
        rows = Rows(
            ragged.join_starts(starts), np.concatenate(items), np.concatenate(weights), self._item_counts
        )
        holders = holders_of(rows, np.ones(codes, np.bool_))
        touched = np.flatnonzero(holders.sizes).astype(np.int32)
        changes = Changes.of(codes)
        for part in slices(_STEPS_A_MEETING * holders.sizes[touched]):
            budget.check()
            if not apply(
                rows, holders, touched[part], self._name_ranks, self._tables, self._leaders, changes
            ):
                raise NoRoom


@kernel
def _read(leaders: Leaders, by_name: Int32s, name_ranks: Int32s, min_count: int, lists: Lists) -> int:
    """Fill in the lists of `lists.items`. Returns their total length."""
    size = 0
    for index in range(len(lists.items)):
        item = by_name[lists.items[index]]
        for place in range(min(leaders.lengths[item], leaders.wanted)):
            cell = leaders.cells[item, place]
            lists.companions[size], lists.counts[size] = name_ranks[cell & CODE_MASK], cell >> CODE_BITS
            size += cell >> CODE_BITS >= min_count  # Plainly: keep it if its count is enough.
        lists.starts[index + 1] = size
    return size
