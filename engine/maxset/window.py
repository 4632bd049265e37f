"""The baskets that count right now."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maxset.answers.result import Result
from maxset.answers.view import View
from maxset.baskets import Baskets
from maxset.columns import Int64s, spelling
from maxset.encoding.lists import is_plain
from maxset.errors import MaxsetError
from maxset.incremental import Index
from maxset.incremental.border.index import BorderIndex
from maxset.interrupts import Uninterrupted
from maxset.query import Query
from maxset.search import Finder, find_afresh
from maxset.store.basket_store import BasketStore, Incoming
from maxset.store.contents import Contents
from maxset.store.retention import KeepLast, KeepRecent
from maxset.times import Duration, Instant, duration_ms, instants_ms

MAX_BASKETS = 500_000_000  # entries are numbered in 32 bits, with room to spare

_MOST_WAITING = 512
_NO_TIMES = np.empty(0, np.int64)


class WindowError(MaxsetError, ValueError):
    """A window was asked for something that has no meaning. It is unchanged."""


class Window:
    """The last `size` baskets, those of the last `duration`, or with neither, all of them.

    Threads may share a window. A query runs on a frozen `view`, so it holds up no other thread.

    >>> window = Window(size=3)
    >>> window.extend([["gum"], ["tea", "jam"], ["jam", "tea", "egg"], ["egg"]])
    >>> [(itemset.items, itemset.count) for itemset in window.mine(min_count=2)]
    [(('jam', 'tea'), 2), (('egg',), 2)]
    """

    def __init__(
        self, size: int | None = None, duration: Duration | None = None, *, indexes: Sequence[Index] = ()
    ) -> None:
        if size is not None and duration is not None:
            raise WindowError("give a window a size or a duration, not both")
        if size is not None and (
            not isinstance(size, Integral) or isinstance(size, bool) or not 1 <= size <= MAX_BASKETS
        ):
            raise WindowError(f"size must be a whole number from 1 to {MAX_BASKETS:,}, not {size!r}")
        self.size: int | None = None if size is None else int(size)
        self.duration_ms = None if duration is None else duration_ms(duration)
        self._retention = KeepLast(self.size) if self.duration_ms is None else KeepRecent(self.duration_ms)
        self._borders = BorderIndex()
        self._indexes = [self._borders, *indexes]
        self._store = BasketStore(self._indexes, self.size)
        self._lock = threading.RLock()
        self._labelled: tuple[bool, bool] | None = None  # whether baskets have groups, and positions
        self._waiting: list[list[Any]] = []  # from `add`, until there is a batch of them or someone looks
        # An index, a clock or an error must see each basket at once.
        self._may_wait = not indexes and self.duration_ms is None

    def __len__(self) -> int:
        with self._lock:
            held = len(self._store) + len(self._waiting)
            return min(held, self.size) if self._waiting and self.size else held

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} baskets>"

    @property
    def clock_ms(self) -> int | None:
        return self._retention.clock_ms

    @property
    def late(self) -> int:
        """How many baskets were too old when they came."""
        return self._retention.late

    @property
    def nbytes(self) -> int:
        """The memory that the window has allocated, the counts kept between snapshots included."""
        with self._lock:
            self._catch_up()
            return self._store.nbytes + sum(index.nbytes for index in self._indexes)

    @property
    def updates(self) -> int:
        """How many queries were answered by updating kept counts, and not by mining afresh."""
        return self._borders.updates

    def add(self, items: Iterable[Any], time: Instant | None = None) -> None:
        if not (self._may_wait and time is None and self._labelled == (False, False) and is_plain(items)):
            self.extend([items], None if time is None else [time])
            return
        with self._lock:
            self._waiting.append(list(items))
            if len(self._waiting) >= _MOST_WAITING:
                self._catch_up()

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
        encoded = baskets if isinstance(baskets, Baskets) else Baskets.encode(baskets)
        labels = groups if groups is None or isinstance(groups, Baskets) else Baskets.labels(groups)
        nows = _NO_TIMES if now is None or self.duration_ms is None else instants_ms(now)
        batch = Incoming(encoded, labels, {})
        if positions is not None:
            batch.columns["positions"] = _checked_positions(len(encoded), positions)
        if times is not None or self.duration_ms is not None:
            batch.columns["times"] = _checked_times(len(encoded), times, nows)
        with self._lock:
            self._catch_up()
            self._check_fits(batch)
            with Uninterrupted():
                arrived = self._store.arrived
                self._retention.admit(self._store, batch, nows)
                if self._store.arrived > arrived:
                    self._labelled = (labels is not None, positions is not None)
                self._store.settle()

    def advance(self, now: Instant) -> None:
        """Move a time window's clock forward, so that a quiet stream still ages."""
        self.extend([], now=now)

    def drop(self, groups: Iterable[str]) -> None:
        """Remove every basket of these groups."""
        names = Baskets.labels(groups).dictionary
        with self._lock, Uninterrupted():
            self._store.remove(self._store.entries_of(names))
            self._store.settle()

    def view(self, group: str | None = None) -> View:
        """The window as it is now, or one group of it. A group has no indexes, and is searched."""
        store = self._store
        finder: Finder = find_afresh
        with self._lock:
            self._catch_up()
            facts = (store.arrived, self.size, self.duration_ms, self.clock_ms)
            if group is not None:
                table, live = store.excerpt(store.entries_of(spelling.name(group)))
                return View(Contents(table, live, *facts, False), finder)
            contents = Contents(store.table(), store.arrivals.live(), *facts, store.groups is not None)
            for index in self._indexes:
                finder = index.finder(contents, finder)
            return View(contents, finder)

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
        with self._lock:
            return self._store.arrivals.live().positions.copy()

    @property
    def group_count(self) -> int:
        with self._lock:
            return self._store.groups.count if self._store.groups else 0

    def group_sizes(self) -> dict[str, int]:
        with self._lock:
            return self._store.groups.sizes() if self._store.groups else {}

    @property
    def group_name_bytes(self) -> int:
        with self._lock:
            return self._store.groups.name_bytes if self._store.groups else 0

    def groups_of(self, mask: ArrayLike) -> list[str]:
        """The groups of the baskets that `mask` flags, in order of arrival."""
        with self._lock:
            groups = self._store.groups
            return groups.named(self._store.arrivals.live().groups[np.asarray(mask)]) if groups else []

    def take_changed_groups(self) -> list[str]:
        """The groups that a basket entered or left since the last call, emptied ones too."""
        with self._lock:
            return self._store.groups.take_changed() if self._store.groups else []

    def _catch_up(self) -> None:
        if self._waiting:
            with Uninterrupted():
                waiting, self._waiting = self._waiting, []
                self.extend(waiting)

    def _check_fits(self, batch: Incoming) -> None:
        count, labels = len(batch.baskets), batch.groups
        if count and self._labelled not in (None, (labels is not None, "positions" in batch.columns)):
            raise WindowError("give groups, and positions, either with every basket of a window or with none")
        if labels is not None and not len(labels) == len(labels.items) == count:
            raise WindowError(f"{count:,} baskets need as many groups, not {len(labels.items):,}")
        if len(self._store) + count > MAX_BASKETS and (self.size is None or labels is not None):
            raise WindowError(f"a window holds at most {MAX_BASKETS:,} baskets")


def _checked_positions(count: int, positions: ArrayLike) -> Int64s:
    numbers = np.asarray(positions)
    if numbers.shape != (count,) or (count and numbers.dtype.kind not in "iu"):
        raise WindowError(f"{count:,} baskets need as many positions, all whole numbers")
    return numbers.astype(np.int64, copy=False)


def _checked_times(count: int, times: Any, nows: Int64s) -> Int64s:
    if times is None and count and not len(nows):
        raise WindowError("a time window needs the time of each basket")
    stamps = np.full(count, nows.max() if len(nows) else 0) if times is None else instants_ms(times)
    if len(stamps) != count:
        raise WindowError(f"{count:,} baskets need as many times, not {len(stamps):,}")
    return stamps
