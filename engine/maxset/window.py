"""The baskets that count right now."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maxset.answers.companions.cart import Suggestions
from maxset.answers.companions.result import Companions
from maxset.answers.explaining.result import Explanations
from maxset.answers.result import Result
from maxset.answers.view import View
from maxset.baskets import Baskets
from maxset.columns import Count, Int32s, Int64s, spelling
from maxset.encoding.frames import ArrowSource
from maxset.encoding.lists import is_plain
from maxset.incremental import Index
from maxset.incremental.border.index import BorderIndex
from maxset.incremental.pairs.index import PairIndex
from maxset.interrupts import Uninterrupted
from maxset.query import Query
from maxset.search import Finder, find_afresh
from maxset.store.basket_store import BasketStore
from maxset.store.contents import Contents
from maxset.store.damping import horizon_ms
from maxset.store.incoming import (
    Incoming,
    Labelling,
    WindowError,
    check_weight_fits,
    checked_actions,
    checked_labels,
    checked_mask,
    checked_positions,
    checked_times,
    checked_weights,
)
from maxset.store.labels import labels_of
from maxset.store.retention import KeepLast, KeepRecent
from maxset.store.revisions import Resolved, Versions
from maxset.times import Duration, Instant, duration_ms, instants_ms

MAX_BASKETS = 500_000_000  # entries are numbered in 32 bits, with room to spare

_MOST_WAITING = 512
_UNLABELLED = (False, False, False)
_NO_TIMES = np.empty(0, np.int64)


class Window:
    """The last `size` baskets, those of the last `duration`, or with neither, all of them.

    With a `half_life`, a basket counts for half as much each time that passes.

    Threads may share a window. A query runs on a frozen `view`, so it holds up no other thread.

    >>> window = Window(size=3)
    >>> window.extend([["gum"], ["tea", "jam"], ["jam", "tea", "egg"], ["egg"]])
    >>> [(itemset.items, itemset.count) for itemset in window.mine(min_count=2)]
    [(('jam', 'tea'), 2), (('egg',), 2)]
    """

    def __init__(
        self,
        size: int | None = None,
        duration: Duration | None = None,
        *,
        half_life: Duration | None = None,
        indexes: Sequence[Index] = (),
    ) -> None:
        if size is not None and half_life is not None:
            raise WindowError("give a window a size or a half_life, not both")
        if size is not None and duration is not None:
            raise WindowError("give a window a size or a duration, not both")
        if size is not None and (
            not isinstance(size, Integral) or isinstance(size, bool) or not 1 <= size <= MAX_BASKETS
        ):
            raise WindowError(f"size must be a whole number from 1 to {MAX_BASKETS:,}, not {size!r}")
        self.size: int | None = None if size is None else int(size)
        self.duration_ms = None if duration is None else duration_ms(duration)
        self.half_life_ms = None if half_life is None else duration_ms(half_life, "half_life")
        if self.half_life_ms is not None:
            horizon = horizon_ms(self.half_life_ms)
            self.duration_ms = min(self.duration_ms or horizon, horizon)
        self._retention = KeepLast(self.size) if self.duration_ms is None else KeepRecent(self.duration_ms)
        self._borders = BorderIndex()
        self._pairs = PairIndex()
        self._indexes = [self._borders, self._pairs, *indexes]
        self._store = BasketStore(self._indexes, self.size)
        self._lock = threading.RLock()
        self._labelled: tuple[bool, ...] | None = None  # whether baskets have groups, positions and ids
        self._waiting: list[list[Any]] = []  # from `add`, until there is a batch of them or someone looks
        self._waiting_subsets = 0
        self._given_indexes = list(indexes)
        self._may_wait = self.duration_ms is None  # a clock must see each basket at once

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
        return self._borders.updates + self._pairs.updates

    def add(
        self,
        items: Iterable[Any],
        time: Instant | None = None,
        *,
        id: str | int | None = None,
        weight: int | None = None,
        mark: bool | None = None,
        values: Iterable[Any] | None = None,
    ) -> None:
        is_bare = time is None and id is None and weight is None and mark is None and values is None
        if not (self._may_wait and is_bare and self._labelled == _UNLABELLED and is_plain(items)):
            self.extend(
                [items],
                None if time is None else [time],
                ids=None if id is None else [id],
                weights=None if weight is None else [weight],
                marks=None if mark is None else [mark],
                values=None if values is None else [values],
            )
            return
        with self._lock:
            self._waiting.append(basket := list(items))
            self._waiting_subsets += 1 << min(len(basket), 64)
            if len(self._waiting) >= _MOST_WAITING or not self._indexes_may_lag():
                self._catch_up()

    def extend(
        self,
        baskets: Baskets | Iterable[Iterable[Any]] | ArrowSource,
        times: Any = None,
        *,
        now: Any = None,
        groups: Labelling | None = None,
        positions: ArrayLike | None = None,
        ids: Labelling | None = None,
        removals: ArrayLike | None = None,
        same_items: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        marks: ArrayLike | None = None,
        values: Iterable[Iterable[Any]] | None = None,
    ) -> Resolved | None:
        """Add baskets, oldest first: all of them, or on bad input none.

        A time window needs `times`, one for each basket, or `now`. Its clock moves forward to `now`,
        or without that to the greatest time. Other windows ignore `now`, and keep `times` for
        `View.times` as long as every basket comes with one.

        `weights` says how many baskets each row stands for, and `marks` flags those that `explain` is about.
        Rows that come without have the weight 1 and no mark.

        `values` has a list for each basket, of what each of its items is worth. Without, they are worth 0.

        With `ids`, a basket replaces the one that has its id. Rows flagged in `removals` only take their id
        out. Those in `same_items` have the items of the version that they replace, and only if that mask is
        given is anything returned: the batch with those items filled in.
        """
        if isinstance(baskets, Baskets) and values is not None:
            raise WindowError("encoded baskets carry their own values: give those to Baskets.encode")
        encoded = baskets if isinstance(baskets, Baskets) else Baskets.encode(baskets, values)
        count = len(encoded)
        nows = _NO_TIMES if now is None or self.duration_ms is None else instants_ms(now)
        batch = Incoming(
            encoded,
            None if groups is None else checked_labels("groups", groups, count),
            {} if positions is None else {"positions": checked_positions(count, positions)},
            None if ids is None else checked_labels("ids", ids, count),
        )
        if times is not None or self.duration_ms is not None:
            batch.columns["times"] = checked_times(count, times, nows)
        if weights is not None:
            batch.columns["weights"] = checked_weights(count, weights)
        if marks is not None:
            batch.columns["marks"] = checked_mask("marks", marks, count)
        if ids is None and (removals is not None or same_items is not None):
            raise WindowError("removals and same_items need ids")
        actions = None if ids is None else checked_actions(count, removals, same_items)
        labelled = (groups is not None, positions is not None, ids is not None)
        resolved = None if same_items is None else Resolved(encoded, np.zeros(count, np.bool_))
        with self._lock:
            self._catch_up()
            self._check_fits(count, labelled)
            check_weight_fits(self._store.arrivals.weight, count, batch.columns.get("weights"))
            with Uninterrupted():
                self._may_wait &= weights is None  # the next basket might be one too many
                store = self._store
                if actions is None or not count:
                    self._retention.admit(store, batch, nows)
                else:
                    revised = self._retention.revise(store, batch, actions, nows)
                    resolved = resolved and store.resolved(encoded, revised)
                if count and (store.arrived or store.ids):
                    self._labelled = labelled
                store.settle()
        return resolved

    def remove(self, ids: Labelling) -> None:
        """Remove the baskets that have these ids. Unknown ones are ignored."""
        labels = checked_labels("ids", ids)
        with self._lock:
            entries = np.unique(self._store.find(labels))
            self._remove(entries[entries >= 0])

    def remove_where(self, mask: ArrayLike) -> None:
        """Remove the baskets that `mask` flags, in order of arrival."""
        with self._lock:
            self._catch_up()
            self._remove(self._store.arrivals.flagged(checked_mask("a mask", mask, len(self._store))))

    def clear(self) -> None:
        """Remove every basket. The clock stays."""
        with self._lock:
            self.remove_where(np.ones(len(self), np.bool_))

    def versions(self, ids: Labelling) -> Versions:
        """Whether the window holds each of these ids, and at what position and time."""
        labels = checked_labels("ids", ids)
        with self._lock:
            return self._store.versions(labels)

    def advance(self, now: Instant) -> None:
        """Move a time window's clock forward, so that a quiet stream still ages."""
        self.extend([], now=now)

    def drop(self, groups: Iterable[str]) -> None:
        """Remove every basket of these groups."""
        names = Baskets.labels(groups).dictionary
        with self._lock:
            self._remove(self._store.entries_of(names))

    def view(self, group: str | None = None) -> View:
        """The window as it is now, or one group of it. A group has no indexes, and is searched."""
        store = self._store
        finder: Finder = find_afresh
        with self._lock:
            self._catch_up()
            facts = (store.arrived, self.size, self.duration_ms, self.clock_ms)
            amounts = store.values.amounts if store.values else None
            rest = (store.ids.texts if store.ids else None, None, self.half_life_ms, amounts)
            if group is not None:
                table, live = store.excerpt(store.entries_of(spelling.name(group)))
                return View(Contents(table, live, *facts, False, *rest), finder)
            contents = Contents(store.table(), store.arrivals.live(), *facts, store.groups is not None, *rest)
            for index in self._indexes:
                finder = index.finder(contents, finder)
            return View(contents, finder, self._pairs)

    def mine(self, kind: str | None = None, **query: Any) -> Result:
        """Find itemsets. The arguments are the fields of `Query`."""
        return self.view().run(Query.of(kind=kind, **query))

    def explain(self, baseline: View | Duration | None = None, **options: Any) -> Explanations:
        """Rank the itemsets that account for the matching baskets. See `View.explain`.

        A `baseline` that is a duration is the oldest stretch of a time window, and the rest is explained.
        """
        view = self.view()
        if baseline is None or isinstance(baseline, View):
            return view.explain(baseline, **options)
        length_ms = duration_ms(baseline, "baseline")
        if self.duration_ms is None or length_ms >= self.duration_ms:
            raise WindowError("a baseline given as a duration needs a time window that is longer than it")
        recent = (self.duration_ms - length_ms) / 1000
        return view.stretch(recent).explain(view.stretch(baseline, before=recent), **options)

    def companions(self, k: int, **options: Any) -> Companions:
        """The best `k` companions of each item. See `View.companions`."""
        return self.view().companions(k, **options)

    def complete(self, cart: Iterable[str | int], k: int, **options: Any) -> Suggestions:
        """The best `k` next items for a cart. See `View.complete`."""
        return self.view().complete(cart, k, **options)

    def count(self, items: Iterable[Any]) -> Count:
        """How many baskets hold all these items."""
        return self.view().counts([items])[0]

    def distinct(self) -> Iterator[tuple[tuple[str, ...], Count]]:
        """The Max-Set: each distinct basket, and how many times the window holds exactly that basket."""
        return self.view().distinct()

    def positions(self) -> Int64s:
        """The positions that the live baskets were given, oldest first."""
        with self._lock:
            return self._store.arrivals.live().positions.copy()

    def groups(self) -> Baskets | None:
        """Each basket's group as labels, in order of arrival. None if they have none."""
        with self._lock:
            groups, arrivals = self._store.groups, self._store.arrivals
            return None if groups is None else labels_of(groups.names, arrivals.live().groups)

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

    def _indexes_may_lag(self) -> bool:
        indexes = self._given_indexes
        return not indexes or all(index.may_lag(self._waiting_subsets) for index in indexes)

    def _catch_up(self) -> None:
        if self._waiting:
            with Uninterrupted():
                waiting, self._waiting, self._waiting_subsets = self._waiting, [], 0
                self.extend(waiting)

    def _remove(self, entries: Int32s) -> None:
        with Uninterrupted():
            self._store.remove(entries)
            self._store.settle()

    def _check_fits(self, count: int, labelled: tuple[bool, bool, bool]) -> None:
        if count and self._labelled not in (None, labelled):
            raise WindowError(
                "give groups, positions and ids either with every basket of a window or with none"
            )
        has_groups, _, has_ids = labelled
        if len(self._store) + count > MAX_BASKETS and (self.size is None or has_groups or has_ids):
            raise WindowError(f"a window holds at most {MAX_BASKETS:,} baskets")
