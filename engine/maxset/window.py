"""The baskets that count right now."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maxset.baskets import Baskets
from maxset.border import Borders
from maxset.columns import Int32s, Int64s
from maxset.errors import MaxsetError
from maxset.interrupts import uninterrupted
from maxset.query import Query
from maxset.result import Result
from maxset.store import tokens
from maxset.store.arrivals import Arrivals, Columns
from maxset.store.contents import Contents
from maxset.store.encoding import is_plain
from maxset.store.groups import Groups
from maxset.store.interner import Strings
from maxset.store.max_set import MaxSet, capacity
from maxset.times import Duration, Instant, duration_ms, instants_ms
from maxset.view import View

MAX_BASKETS = 500_000_000  # entries are numbered in 32 bits, with room to spare

_SLIDING_ROOM = 1.25
_FILLING_ROOM = 2.0
_MOST_WASTE = 1.5
_MOST_WAITING = 512


class WindowError(MaxsetError, ValueError):
    """A window was asked for something that has no meaning. It is unchanged."""


class Window:
    """The last `size` baskets, those of the last `duration`, or with neither, all of them.

    Use a window from one thread. To mine on another while it moves on, hand that thread a `view`.

    >>> window = Window(size=3)
    >>> window.extend([["gum"], ["tea", "jam"], ["jam", "tea", "egg"], ["egg"]])
    >>> [(itemset.items, itemset.count) for itemset in window.mine(min_count=2)]
    [(('jam', 'tea'), 2), (('egg',), 2)]
    """

    def __init__(self, size: int | None = None, duration: Duration | None = None) -> None:
        if size is not None and duration is not None:
            raise WindowError("give a window a size or a duration, not both")
        if size is not None and (
            not isinstance(size, Integral) or isinstance(size, bool) or not 1 <= size <= MAX_BASKETS
        ):
            raise WindowError(f"size must be a whole number from 1 to {MAX_BASKETS:,}, not {size!r}")
        self.size = None if size is None else int(size)
        self.duration_ms = None if duration is None else duration_ms(duration)
        self.clock_ms: int | None = None
        self.late = 0
        self._max_set = MaxSet()
        self._arrivals = Arrivals()
        self._groups: Groups | None = None
        self._labelled: tuple[bool, bool] | None = None  # whether baskets have groups, and positions
        self._arrived = 0
        self._waiting: list[list[Any]] = []  # from `add`, until there is a batch of them or someone looks
        self._borders = Borders()

    def __len__(self) -> int:
        held = self._arrivals.count + len(self._waiting)
        return min(held, self.size) if self._waiting and self.size else held

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} baskets>"

    @property
    def nbytes(self) -> int:
        """The memory that the window has allocated, the counts kept between snapshots included."""
        self._catch_up()
        parts = (self._max_set, self._arrivals, self._groups, self._borders)
        return sum(part.nbytes for part in parts if part is not None)

    @property
    def updates(self) -> int:
        """How many queries were answered by updating kept counts, and not by mining afresh."""
        return self._borders.updates

    def add(self, items: Iterable[Any], time: Instant | None = None) -> None:
        # A subclass's hooks, a clock or an error must all see the basket at once.
        may_wait = type(self) is Window and self.duration_ms is None and self._labelled == (False, False)
        if may_wait and time is None and is_plain(items):
            self._waiting.append(list(items))
            if len(self._waiting) >= _MOST_WAITING:
                self._catch_up()
        else:
            self.extend([items], None if time is None else [time])

    def extend(
        self,
        baskets: Baskets | Iterable[Iterable[Any]],
        times: Any = None,
        *,
        now: Any = None,
        groups: Baskets | Iterable[str] | None = None,
        positions: ArrayLike | None = None,
    ) -> None:
        """Add baskets, oldest first: all of them, or on bad input none.

        A time window needs `times`, one for each basket, or `now`. Its clock moves forward to `now`,
        or without that to the greatest time. Other windows ignore `now`, and keep `times` for
        `View.times` as long as every basket comes with one.
        """
        self._catch_up()
        batch = baskets if isinstance(baskets, Baskets) else Baskets.encode(baskets)
        labels = groups if groups is None or isinstance(groups, Baskets) else Baskets.labels(groups)
        columns = self._checked_columns(len(batch), labels, positions)
        with uninterrupted():
            self._take(batch, labels, columns, times, now)

    def advance(self, now: Instant) -> None:
        """Move a time window's clock forward, so that a quiet stream still ages."""
        self.extend(_nothing(), now=now)

    def drop(self, groups: Iterable[str]) -> None:
        """Remove every basket of these groups."""
        self._catch_up()
        entries = self._entries_of(Baskets.labels(groups).dictionary)
        with uninterrupted():
            self._remove(entries)
            self._settle()

    def view(self, group: str | None = None) -> View:
        """The window as it is now, or one group of it."""
        self._catch_up()
        table, facts = self._max_set.table(), (self._arrived, self.size, self.duration_ms, self.clock_ms)
        if group is None:
            return View(
                Contents(table, self._arrivals.live(), *facts, self._groups is not None), self._borders
            )
        rows, live = self._arrivals.excerpt(self._entries_of(tokens.name(group)))
        return View(Contents(table.excerpt(rows), live, *facts, False))

    def mine(self, kind: str | None = None, **query: Any) -> Result:
        """Find itemsets. The arguments are the fields of `Query`."""
        return self.view().run(Query.of(kind=kind, **query))

    def count(self, items: Iterable[Any]) -> int:
        """How many baskets hold all these items."""
        return self.view().counts([items])[0]

    def distinct(self) -> Iterator[tuple[tuple[str, ...], int]]:
        """The Max-Set: each distinct basket, and how many times the window holds exactly that basket."""
        return self.view().distinct()

    def positions(self) -> Int64s:
        """The positions that the live baskets were given, oldest first."""
        return self._arrivals.live().positions.copy()

    @property
    def group_count(self) -> int:
        return 0 if self._groups is None else self._groups.count

    def group_sizes(self) -> dict[str, int]:
        return {} if self._groups is None else self._groups.sizes()

    def take_changed_groups(self) -> list[str]:
        """The groups that a basket entered or left since the last call, emptied ones too."""
        return [] if self._groups is None else self._groups.take_changed()

    def _entered(self, rows: Int32s) -> None:
        """For subclasses: these rows of `self._max_set.table()` have just entered the window."""

    def _left(self, rows: Int32s) -> None:
        """For subclasses: these rows of `self._max_set.table()`, which entered earlier, have just left."""

    def _catch_up(self) -> None:
        if self._waiting:
            with uninterrupted():
                waiting, self._waiting = self._waiting, []
                self.extend(waiting)

    def _entries_of(self, names: Strings) -> Int32s:
        return np.empty(0, np.int32) if self._groups is None else self._groups.entries(names, self._arrivals)

    def _checked_columns(self, count: int, labels: Baskets | None, positions: ArrayLike | None) -> Columns:
        if count and self._labelled not in (None, (labels is not None, positions is not None)):
            raise WindowError("give groups, and positions, either with every basket of a window or with none")
        if labels is not None and not len(labels) == len(labels.items) == count:
            raise WindowError(f"{count:,} baskets need as many groups, not {len(labels.items):,}")
        if len(self) + count > MAX_BASKETS and (self.size is None or labels is not None):
            raise WindowError(f"a window holds at most {MAX_BASKETS:,} baskets")
        if positions is None:
            return {}
        numbers = np.asarray(positions)
        if numbers.shape != (count,) or (count and numbers.dtype.kind not in "iu"):
            raise WindowError(f"{count:,} baskets need as many positions, all whole numbers")
        return {"positions": numbers.astype(np.int64, copy=False)}

    def _take(self, batch: Baskets, labels: Baskets | None, columns: Columns, times: Any, now: Any) -> None:
        if self.duration_ms is None and len(batch):
            self._note_times(len(batch), times, columns)
        if self.duration_ms is not None:
            kept = self._move_clock(len(batch), times, now, columns)
        elif self.size is not None and labels is None:
            kept = np.arange(len(batch) - self.size, len(batch)) if len(batch) > self.size else None
            self._remove(self._arrivals.oldest(min(max(len(self) + len(batch) - self.size, 0), len(self))))
        else:
            kept = None
        if kept is not None:
            batch, labels = batch.take(kept), labels and labels.take(kept)
            columns = {name: column[kept] for name, column in columns.items()}
        if len(batch):
            self._append(batch, labels, columns)
        self._settle()

    def _note_times(self, count: int, times: Any, columns: Columns) -> None:
        """Times that evict nothing are kept until a basket comes without one."""
        if times is None:
            self._arrivals.drop_column("times")
        elif not self._arrived or "times" in self._arrivals.columns:
            columns["times"] = _checked_times(count, times)

    def _move_clock(self, count: int, times: Any, now: Any, columns: Columns) -> Int64s | None:
        """Expire what is due, and add the `times` column. Returns the baskets to keep, if not all."""
        assert self.duration_ms is not None
        if times is None and now is None and count:
            raise WindowError("a time window needs the time of each basket")
        nows = instants_ms([] if now is None else now)
        stamps = (
            np.full(count, nows.max() if len(nows) else 0) if times is None else _checked_times(count, times)
        )
        # The clock as each basket comes, so that a batch is judged as its baskets would be one by one.
        clocks = nows.max(keepdims=True) if len(nows) else np.maximum.accumulate(stamps)
        if not len(clocks):
            return None
        if self.clock_ms is not None:
            np.maximum(clocks, self.clock_ms, out=clocks)
        self.clock_ms = int(clocks[-1])
        cutoff = self.clock_ms - self.duration_ms
        self._remove(self._arrivals.due(cutoff))
        columns["times"] = stamps
        if not count or stamps.min() > cutoff:
            return None
        self.late += int(np.count_nonzero(stamps <= clocks - self.duration_ms))
        return np.flatnonzero(stamps > cutoff)

    def _append(self, batch: Baskets, labels: Baskets | None, columns: Columns) -> None:
        self._labelled = (labels is not None, "positions" in columns)
        if labels is not None and self._groups is None:
            self._groups = Groups()
        if not (self._arrivals.has_room(len(batch)) and self._max_set.has_room(batch)):
            self._compact(batch)
        first = self._arrivals.tail
        columns["rows"] = self._max_set.add(batch)
        if self._groups is not None and labels is not None:
            columns["groups"] = self._groups.codes(labels)
        self._arrivals.append(columns)
        self._arrived += len(batch)
        self._entered(columns["rows"])
        if self._groups is not None:
            self._remove(self._groups.link(self._arrivals, first, self.size), groups_know=True)

    def _remove(self, entries: Int32s, groups_know: bool = False) -> None:
        if not len(entries):
            return
        self._arrivals.remove(entries)
        if self._groups is not None and not groups_know:
            self._groups.note_left(self._arrivals.columns["groups"].take(entries))
        self._left(self._arrivals.columns["rows"].take(entries))

    def _settle(self) -> None:
        """Ends every change: gives memory back if the window has shrunk."""
        if self._arrivals.tail > capacity(len(self), 0, _MOST_WASTE):
            self._compact(_nothing())

    def _compact(self, coming: Baskets) -> None:
        """Leave behind all that is dead, and make room for more. Views keep what they show."""
        arrivals = self._arrivals
        filling = arrivals.tail == len(self) and self._groups is None
        room = _FILLING_ROOM if filling else _SLIDING_ROOM
        if filling and self.size is not None:
            room = min(room, _SLIDING_ROOM * self.size / max(len(self), 1))
        self._borders.forget_before(arrivals.layout.number)
        arrivals.compact(capacity(len(self), len(coming), room))
        self._max_set.compact(arrivals.columns["rows"][: len(self)], coming, room)
        if self._groups is not None:
            self._groups.relink(arrivals)


def _checked_times(count: int, times: Any) -> Int64s:
    stamps = instants_ms(times)
    if len(stamps) != count:
        raise WindowError(f"{count:,} baskets need as many times, not {len(stamps):,}")
    return stamps


def _nothing() -> Baskets:
    return Baskets.encode([])
