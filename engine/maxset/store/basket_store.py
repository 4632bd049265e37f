"""Holds baskets in order of arrival, and reports what enters and leaves. It never decides what must go."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int32s, Int64s
from maxset.columns.interner import Strings
from maxset.store.arrivals import Arrivals
from maxset.store.groups import Groups
from maxset.store.live import Columns, LiveEntries
from maxset.store.max_set import MaxSet, Table, capacity

_SLIDING_ROOM = 1.25
_FILLING_ROOM = 2.0
_MOST_WASTE = 1.5


class Incoming(NamedTuple):
    baskets: Baskets
    groups: Baskets | None
    columns: Columns  # `times` and `positions`, if given

    def take(self, chosen: Int64s) -> Incoming:
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return Incoming(self.baskets.take(chosen), self.groups and self.groups.take(chosen), columns)


class Follower(Protocol):
    """Hears of each change to a store. Rows are those of `store.table()`."""

    def entered(self, store: BasketStore, rows: Int32s) -> None:
        return

    def left(self, store: BasketStore, rows: Int32s) -> None:
        return

    def compacted(self, store: BasketStore, old_ids: Int32s | None) -> None:
        """Rows have new numbers. If items have too, item `i` is the one that had the id `old_ids[i]`."""
        return

    def settled(self, store: BasketStore) -> None:
        """A change is over, so an error raised here leaves the store sound."""
        return


class BasketStore:
    def __init__(self, followers: Sequence[Follower], expected: int | None) -> None:
        """`expected` is the most baskets that it will hold, if that is known."""
        self.arrivals = Arrivals()
        self.groups: Groups | None = None
        self.arrived = 0  # baskets that ever entered
        self._max_set = MaxSet()
        self._followers = followers
        self._expected = expected

    def __len__(self) -> int:
        return self.arrivals.count

    @property
    def nbytes(self) -> int:
        return self._max_set.nbytes + self.arrivals.nbytes + (self.groups.nbytes if self.groups else 0)

    def table(self) -> Table:
        return self._max_set.table()

    def entries_of(self, groups: Strings) -> Int32s:
        return self.groups.entries(groups, self.arrivals) if self.groups else np.empty(0, np.int32)

    def excerpt(self, entries: Int32s) -> tuple[Table, LiveEntries]:
        table, rows = self.table().excerpt(self.arrivals.columns["rows"].take(entries))
        return table, self.arrivals.excerpt(entries, rows)

    def append(self, batch: Incoming, group_size: int | None = None) -> None:
        """With `group_size`, each basket pushes the oldest out of a group that has so many."""
        baskets, labels, columns = batch
        if not len(baskets):
            return
        if labels is not None and self.groups is None:
            self.groups = Groups()
        if not (self.arrivals.has_room(len(baskets)) and self._max_set.has_room(baskets)):
            self._compact(baskets)
        first = self.arrivals.tail
        columns = columns | {"rows": self._max_set.add(baskets)}
        if self.groups and labels is not None:
            columns["groups"] = self.groups.codes(labels)
        self.arrivals.append(columns)
        self.arrived += len(baskets)
        for follower in self._followers:
            follower.entered(self, columns["rows"])
        if self.groups:
            self._let_go(self.groups.link(self.arrivals, first, group_size))

    def remove(self, entries: Int32s) -> None:
        if self.groups and len(entries):
            self.groups.note_left(self.arrivals.columns["groups"].take(entries))
        self._let_go(entries)

    def settle(self) -> None:
        """Ends every change: gives memory back if the store has shrunk."""
        if self.arrivals.tail > capacity(len(self), 0, _MOST_WASTE):
            self._compact(Baskets.encode([]))
        for follower in self._followers:
            follower.settled(self)

    def _let_go(self, entries: Int32s) -> None:
        if len(entries):
            self.arrivals.remove(entries)
            rows = self.arrivals.columns["rows"].take(entries)
            for follower in self._followers:
                follower.left(self, rows)

    def _compact(self, coming: Baskets) -> None:
        """Leave behind all that is dead, and make room for more. Views keep what they show."""
        arrivals = self.arrivals
        filling = arrivals.tail == len(self) and self.groups is None
        room = _FILLING_ROOM if filling else _SLIDING_ROOM
        if filling and self._expected is not None:
            room = min(room, _SLIDING_ROOM * self._expected / max(len(self), 1))
        arrivals.compact(capacity(len(self), len(coming), room))
        old_ids = self._max_set.compact(arrivals.columns["rows"][: len(self)], coming, room)
        if self.groups:
            self.groups.relink(arrivals)
        for follower in self._followers:
            follower.compacted(self, old_ids)
