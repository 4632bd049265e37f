"""Holds baskets in order of arrival, and reports what enters and leaves. It never decides what must go."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Bag, Bytes, Int32s, Int64s
from maxset.columns.interner import Strings
from maxset.store.arrivals import Arrivals
from maxset.store.groups import Groups
from maxset.store.incoming import REMOVE, SAME_ITEMS, Incoming
from maxset.store.labels import Ids
from maxset.store.live import LiveEntries, bag_of
from maxset.store.max_set import MaxSet, Table, capacity
from maxset.store.revisions import NO_CUTOFFS, Resolved, Revised, Versions, revise
from maxset.store.values import ValueLog, Values

_SLIDING_ROOM = 1.25
_FILLING_ROOM = 2.0
_MOST_WASTE = 1.5


class Follower(Protocol):
    """Hears of each change to a store. Rows are those of `store.table()`."""

    def entered(self, store: BasketStore, bag: Bag) -> None:
        return

    def left(self, store: BasketStore, bag: Bag) -> None:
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
        self.ids: Ids | None = None
        self.values: ValueLog | None = None
        self.arrived = 0  # baskets that ever entered
        self._max_set = MaxSet()
        self._followers = followers
        self._expected = expected

    def __len__(self) -> int:
        return self.arrivals.count

    @property
    def nbytes(self) -> int:
        parts = (self._max_set, self.arrivals, self.groups, self.ids, self.values)
        return sum(part.nbytes for part in parts if part)

    def table(self) -> Table:
        return self._max_set.table()

    def entries_of(self, groups: Strings) -> Int32s:
        return self.groups.entries(groups, self.arrivals)[1] if self.groups else np.empty(0, np.int32)

    def find(self, ids: Baskets) -> Int32s:
        """The live entry of each id, or -1."""
        return self.ids.entries(ids, self.arrivals) if self.ids else np.full(len(ids.items), -1, np.int32)

    def versions(self, ids: Baskets) -> Versions:
        entries, columns = self.find(ids), self.arrivals.columns
        held = entries >= 0
        positions, times = (
            np.where(held, columns[name][entries], 0) if name in columns else np.zeros(len(held), np.int64)
            for name in ("positions", "times")
        )
        return Versions(held, positions, times)

    def baskets(self, entries: Int32s | Int64s) -> Baskets:
        columns = self.arrivals.columns
        rows = columns["rows"].take(entries)
        if self.values is None:
            return self.table().baskets(rows)
        return Values(self.values.amounts, columns["values"].take(entries)).baskets(self.table(), rows)

    def excerpt(self, entries: Int32s) -> tuple[Table, LiveEntries]:
        table, rows = self.table().excerpt(self.arrivals.columns["rows"].take(entries))
        return table, self.arrivals.excerpt(entries, rows)

    def append(self, batch: Incoming, group_size: int | None = None) -> None:
        """With `group_size`, each basket pushes the oldest out of a group that has so many."""
        if not len(batch.baskets):
            return
        first = self._write(batch)
        self.arrived += len(batch.baskets)
        for follower in self._followers:
            follower.entered(self, bag_of(self.arrivals.columns, slice(first, self.arrivals.tail)))
        if self.groups:
            self._let_go(self.groups.link(self.arrivals, first, group_size))

    def revise(
        self, batch: Incoming, actions: Bytes, size: int | None = None, cutoffs: Int64s = NO_CUTOFFS
    ) -> Revised:
        """Take in one or more rows with ids, as if one by one. Followers hear only of the net change."""
        first, arrivals = self._write(batch), self.arrivals
        assert self.ids is not None
        chains = self.groups.chains if self.groups else None
        revised = revise(arrivals, self.ids.latest, chains, actions, size, cutoffs)
        self.arrived += int(np.count_nonzero(revised.actions != REMOVE))
        is_own = revised.died >= first
        arrivals.remove(revised.died[is_own])
        self._let_go(revised.died[~is_own])
        own = slice(first, arrivals.tail)
        bag = bag_of(arrivals.columns, own).take(arrivals.alive[own])
        for follower in self._followers:
            follower.entered(self, bag)
        return revised

    def resolved(self, given: Baskets, revised: Revised, rows: Int64s | None = None) -> Resolved:
        """The batch that was last revised had the baskets `given`, or these `rows` of them."""
        order, removals = np.arange(len(given)), np.zeros(len(given), np.bool_)
        rows = order if rows is None else rows
        removals[rows] = revised.actions == REMOVE
        if len(copied := np.flatnonzero(revised.actions == SAME_ITEMS)):
            order[rows[copied]] = len(given) + np.arange(len(copied))
            given = Baskets.concat([given, self.baskets(revised.first + copied)]).take(order)
        return Resolved(given, removals)

    def remove(self, entries: Int32s) -> None:
        if self.groups and len(entries):
            self.groups.note_left(self.arrivals.columns["groups"].take(entries))
        self._let_go(entries)

    def settle(self) -> None:
        """Ends every change: gives memory back if the store has shrunk."""
        if self.arrivals.tail > capacity(len(self), 0, _MOST_WASTE):
            self._compact(Baskets.encode([]), None)
        for follower in self._followers:
            follower.settled(self)

    def _write(self, batch: Incoming) -> int:
        """Append an entry for each row, and return the first."""
        baskets, groups, columns, ids = batch
        if groups is not None and self.groups is None:
            self.groups = Groups()
        if ids is not None and self.ids is None:
            self.ids = Ids()
        has_room_for_ids = self.ids is None or ids is None or self.ids.has_room(ids)
        if not (
            self.arrivals.has_room(len(baskets)) and self._max_set.has_room(baskets) and has_room_for_ids
        ):
            self._compact(baskets, ids)
        columns = columns | {"rows": self._max_set.add(baskets)}
        if baskets.values is not None:
            self.values = self.values or ValueLog()
            columns["values"] = self.values.add(baskets, self.table())
        if self.groups and groups is not None:
            columns["groups"] = self.groups.codes(groups)
        if self.ids and ids is not None:
            columns["ids"] = self.ids.codes(ids)
        self.arrivals.append(columns)
        return self.arrivals.tail - len(baskets)

    def _let_go(self, entries: Int32s) -> None:
        if len(entries):
            self.arrivals.remove(entries)
            bag = self.arrivals.bag(entries)
            for follower in self._followers:
                follower.left(self, bag)

    def _compact(self, coming: Baskets, coming_ids: Baskets | None) -> None:
        """Leave behind all that is dead, and make room for more. Views keep what they show."""
        arrivals = self.arrivals
        filling = arrivals.tail == len(self) and self.groups is None and self.ids is None
        room = _FILLING_ROOM if filling else _SLIDING_ROOM
        if filling and self._expected is not None:
            room = min(room, _SLIDING_ROOM * self._expected / max(len(self), 1))
        arrivals.compact(capacity(len(self), len(coming), room))
        old_ids = self._max_set.compact(arrivals.columns["rows"][: len(self)], coming, room)
        if self.values:
            firsts, rows = (arrivals.columns[name][: len(self)] for name in ("values", "rows"))
            self.values.compact(firsts, rows, self.table())
        if self.groups:
            self.groups.relink(arrivals)
        if self.ids:
            self.ids.compact(
                arrivals.columns.get("ids", np.empty(0, np.int32))[: len(self)], coming_ids, room
            )
        for follower in self._followers:
            follower.compacted(self, old_ids)
