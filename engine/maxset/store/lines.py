"""A table of lines, which turns changes to lines into revisions of the baskets that they make up."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Bytes, Flags, Int32s, Int64s, ragged
from maxset.store.basket_store import BasketStore, Follower
from maxset.store.incoming import PUT, REMOVE, SAME_ITEMS, Incoming, WindowError, checked_mask
from maxset.store.labels import Labels, labels_of
from maxset.store.revisions import Resolved

__all__ = [
    "CANCEL",
    "LIFT",
    "PUT",
    "REMOVE",
    "SAME_ITEMS",
    "Cancellations",
    "LineTable",
    "Lines",
    "Revisions",
]

CANCEL, LIFT = REMOVE + 1, REMOVE + 2  # what a row may do to a whole basket

_ROOM = 1.25
_GROUP = "line groups"  # the store's own groups are the baskets


class Lines(NamedTuple):
    """Changes in order, with a cell for each in every column.

    REMOVE reads only the row id. CANCEL and LIFT read no row id and no items.
    """

    actions: Bytes
    row_ids: Baskets
    basket_ids: Baskets
    items: Baskets
    positions: Int64s
    times: Int64s | None = None  # in milliseconds
    groups: Baskets | None = None


class Revisions(NamedTuple):
    """A row for each basket touched, in order of the last change to each.

    The items, position, time and group of a removal mean nothing.
    """

    ids: Baskets
    baskets: Baskets
    removals: Flags
    positions: Int64s
    times: Int64s | None
    groups: Baskets | None
    lines: Resolved | None = None  # the batch's own items and removals of lines, if any row was SAME_ITEMS


class Cancellations(NamedTuple):
    ids: Baskets
    positions: Int64s
    times: Int64s | None


class LineTable(Follower):
    """The live lines by row id, chained by basket, and the cancellations that stand. For one thread."""

    def __init__(self) -> None:
        self._lines = BasketStore([self], None)
        self._cancelled = BasketStore([], None)
        self._groups = Labels()
        self._shape: tuple[bool, bool] | None = None  # whether lines have times, and groups

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def nbytes(self) -> int:
        return self._lines.nbytes + self._cancelled.nbytes + self._groups.nbytes

    def apply(self, changes: Lines) -> Revisions:
        self._check(changes)
        count = len(changes.actions)
        columns = {"positions": changes.positions} | (
            {} if changes.times is None else {"times": changes.times}
        )
        batch = Incoming(changes.items, changes.basket_ids, columns, changes.row_ids)
        touches_own = changes.actions != REMOVE
        left, left_by, resolved = Baskets.labels([]), np.empty(0, np.int64), None
        if len(rows := np.flatnonzero(changes.actions >= CANCEL)):
            is_lift = changes.actions[rows] == LIFT
            orders = Incoming(_empty_baskets(count), None, columns, changes.basket_ids).take(rows)
            revised = self._cancelled.revise(orders, np.where(is_lift, REMOVE, PUT).astype(np.uint8))
            touches_own[rows] = ~is_lift | (revised.replaced >= 0)
        if len(rows := np.flatnonzero(changes.actions < CANCEL)):
            left, left_by, resolved = self._revise_lines(changes, batch, rows)
            touches_own[rows] = ~resolved.removals[rows]
        # A line that moves touches the basket that it leaves, and then its own.
        own = np.flatnonzero(touches_own)
        touched = Baskets.concat([left, changes.basket_ids.take(own)])
        revisions = self._revisions(touched.take(np.argsort(np.append(left_by, own), kind="stable")))
        self._settle()
        return revisions._replace(lines=resolved if (changes.actions == SAME_ITEMS).any() else None)

    def remove_where(self, mask: Flags) -> Revisions:
        """Remove the lines that `mask` flags, in the order of `positions`."""
        entries = self._lines.arrivals.flagged(checked_mask("a mask", mask, len(self)))
        touched = self._baskets_of(entries)
        self._lines.remove(entries)
        revisions = self._revisions(touched)
        self._settle()
        return revisions

    @property
    def cancelled(self) -> int:
        return len(self._cancelled)

    def contents(self) -> Lines:
        """The live lines in the order of `positions`, and then the cancellations that stand."""
        store, entries, standing = self._lines, self._lines.arrivals.oldest(len(self)), self.cancellations()
        has_times, has_groups = self._shape or (True, False)
        row_ids = labels_of(store.ids.texts, store.arrivals.live().ids) if store.ids else Baskets.labels([])
        actions = np.repeat(np.array([PUT, CANCEL], np.uint8), [len(entries), len(standing.ids)])
        times = (
            [self._column("times", entries), *([] if standing.times is None else [standing.times])]
            if has_times
            else []
        )
        return Lines(
            actions,
            Baskets.concat([row_ids, standing.ids]),
            Baskets.concat([self._baskets_of(entries), standing.ids]),
            Baskets.concat([store.baskets(entries), _empty_baskets(len(standing.ids))]),
            np.concatenate([self.positions(), standing.positions]),
            np.concatenate(times) if times else None,
            self._groups_of((actions == PUT).astype(np.int64), entries) if has_groups else None,
        )

    def forget(self, basket_ids: Baskets) -> None:
        """Drop the lines and cancellations of these baskets."""
        distinct = _last_of_each(basket_ids)
        self._lines.remove(self._lines.entries_of(distinct.dictionary))
        entries = self._cancelled.find(distinct)
        self._cancelled.remove(entries[entries >= 0])
        self._settle()

    def positions(self) -> Int64s:
        """Those of the live lines, hidden ones too, oldest first."""
        return self._lines.arrivals.live().positions.copy()

    def basket_ids(self) -> Baskets:
        """The baskets that have a line and are not cancelled."""
        ids = _last_of_each(self._baskets_of(self._lines.arrivals.oldest(len(self))))
        return ids.take(self._cancelled.find(ids) < 0)

    def cancellations(self) -> Cancellations:
        """Those that stand, oldest first, each with the position and time of its own row."""
        ids, live = self._cancelled.ids, self._cancelled.arrivals.live()
        labels = labels_of(ids.texts, live.ids) if ids else Baskets.labels([])
        times = np.array(live.times if ids else [], np.int64) if self._shape and self._shape[0] else None
        return Cancellations(labels, live.positions.copy(), times)

    def compacted(self, store: BasketStore, old_ids: Int32s | None) -> None:
        if _GROUP in store.arrivals.columns:
            self._groups.compact(store.arrivals.columns[_GROUP][: len(store)], None, _ROOM)

    def _check(self, changes: Lines) -> None:
        count, shape = len(changes.actions), (changes.times is not None, changes.groups is not None)
        labels = (changes.row_ids, changes.basket_ids, changes.groups)
        if any(column is not None and len(column) != count for column in changes) or any(
            column is not None and len(column.items) != count for column in labels
        ):
            raise WindowError(f"{count:,} lines need as many of every column")
        if not np.isin(changes.actions, range(LIFT + 1)).all():
            raise WindowError("a line has an unknown action")
        if count and self._shape not in (None, shape):
            raise WindowError("give times, and groups, either with every line or with none")
        self._shape = shape if count else self._shape

    def _revise_lines(
        self, changes: Lines, batch: Incoming, rows: Int64s
    ) -> tuple[Baskets, Int64s, Resolved]:
        """Returns the baskets that lost a version of a line, the row that took each, and the whole batch."""
        store, is_all = self._lines, len(rows) == len(changes.actions)
        batch = batch if is_all else batch.take(rows)
        if changes.groups is not None:  # filled in afterwards, since making room may change the codes
            batch = batch._replace(columns=batch.columns | {_GROUP: np.zeros(len(rows), np.int32)})
        revised = store.revise(batch, changes.actions[rows].astype(np.uint8))
        if changes.groups is not None:
            codes = self._groups.codes(changes.groups)[rows]
            store.arrivals.columns[_GROUP][revised.first : store.arrivals.tail] = codes
        replaces = revised.replaced >= 0
        resolved = store.resolved(changes.items, revised, rows)
        return self._baskets_of(revised.replaced[replaces]), rows[replaces], resolved

    def _baskets_of(self, entries: Int32s) -> Baskets:
        if self._lines.groups is None:
            return Baskets.labels([])
        return labels_of(self._lines.groups.names, self._lines.arrivals.columns["groups"].take(entries))

    def _revisions(self, touched: Baskets) -> Revisions:
        store, ids = self._lines, _last_of_each(touched)
        shown = np.flatnonzero(self._cancelled.find(ids) < 0)
        sizes, entries = np.zeros(len(ids), np.int64), np.empty(0, np.int32)
        if store.groups:
            sizes[shown], entries = store.groups.entries(ids.take(shown).dictionary, store.arrivals)
        starts, lines = ragged.starts_of(sizes), store.baskets(entries)
        has_times, has_groups = self._shape or (False, False)
        positions = self._column("positions", entries)
        times = self._column("times", entries) if has_times else None
        return Revisions(
            ids,
            Baskets.of_repeats(lines.starts.take(starts), lines.items, lines.dictionary, lines.values),
            sizes == 0,
            _greatest(sizes, positions),
            None if times is None else _greatest(sizes, times),
            self._groups_of(sizes, entries[_latest(sizes, positions, times)]) if has_groups else None,
        )

    def _column(self, name: str, entries: Int32s) -> NDArray[Any]:
        return self._lines.arrivals.columns[name].take(entries) if len(entries) else np.empty(0, np.int64)

    def _groups_of(self, sizes: Int64s, entries: Int32s) -> Baskets:
        """`entries` has a line for each basket whose size is not 0. The others get a blank."""
        named = labels_of(self._groups.texts, self._column(_GROUP, entries).astype(np.int32))
        return Baskets.concat([Baskets.labels([""]), named]).take(np.cumsum(sizes > 0) * (sizes > 0))

    def _settle(self) -> None:
        self._lines.settle()
        self._cancelled.settle()


def _empty_baskets(count: int) -> Baskets:
    return Baskets(np.zeros(count + 1, np.int64), np.empty(0, np.int32), Baskets.labels([]).dictionary)


def _last_of_each(labels: Baskets) -> Baskets:
    """The distinct labels, in order of the last use of each. Their dictionary has the same order."""
    lasts = np.full(labels.name_count, -1)
    np.maximum.at(lasts, labels.items, np.arange(len(labels)))
    return labels.take(np.sort(lasts[lasts >= 0]))


def _latest(sizes: Int64s, positions: Int64s, times: Int64s | None) -> Int64s:
    """In each run that is not empty, the last place with the greatest time and then the greatest position."""
    contends = np.ones(len(positions), np.bool_)
    for values in (positions,) if times is None else (times, positions):
        values = np.where(contends, values, np.iinfo(np.int64).min)
        contends &= values == _greatest(sizes, values).repeat(sizes)
    return _greatest(sizes, np.arange(len(positions)) * contends)[sizes > 0]


def _greatest(sizes: Int64s, values: Int64s) -> Int64s:
    """The greatest in each run of `values`, or 0 for an empty run."""
    greatest = np.zeros(len(sizes), np.int64)
    greatest[sizes > 0] = np.maximum.reduceat(values, ragged.starts_of(sizes)[:-1][sizes > 0])
    return greatest
