"""The rules for which baskets a window keeps. Each takes a batch into a store, and removes what must go."""

import numpy as np

from maxset.columns import Bytes, Int64s
from maxset.store.basket_store import BasketStore
from maxset.store.incoming import REMOVE, Incoming
from maxset.store.revisions import Revised

_NO_TIME = -(1 << 62)  # before all others, with room to subtract a duration


class KeepLast:
    """The last `size` baskets, of each group if they have groups. With no size, every basket."""

    duration_ms = clock_ms = None
    late = 0

    def __init__(self, size: int | None) -> None:
        self.size = size

    def admit(self, store: BasketStore, batch: Incoming, nows: Int64s) -> None:
        count = len(batch.baskets)
        if self.size is not None and batch.groups is None:
            store.remove(store.arrivals.oldest(min(max(len(store) + count - self.size, 0), len(store))))
            if count > self.size:
                batch = batch.take(np.arange(count - self.size, count))
        store.append(batch, self.size)

    def revise(self, store: BasketStore, batch: Incoming, actions: Bytes, nows: Int64s) -> Revised:
        return store.revise(batch, actions, self.size)


class KeepRecent:
    """The baskets whose time is after the clock less the duration."""

    size = None

    def __init__(self, duration_ms: int) -> None:
        self.duration_ms = duration_ms
        self.clock_ms: int | None = None
        self.late = 0

    def admit(self, store: BasketStore, batch: Incoming, nows: Int64s) -> None:
        """The clock moves to the greatest of `nows`, or if there are none, of the batch's times."""
        times = batch.columns["times"]
        cutoffs = self._move_clock(times, nows)
        if not len(cutoffs):
            return
        cutoff = int(cutoffs[-1])
        store.remove(store.arrivals.due(cutoff))
        if len(times) and times.min() <= cutoff:
            self.late += int(np.count_nonzero(times <= cutoffs))
            batch = batch.take(np.flatnonzero(times > cutoff))
        store.append(batch)

    def revise(self, store: BasketStore, batch: Incoming, actions: Bytes, nows: Int64s) -> Revised:
        """A version that is too old still takes the earlier one out. The time of a removal means nothing."""
        times, is_version = batch.columns["times"], actions != REMOVE
        cutoffs = self._move_clock(np.where(is_version, times, _NO_TIME), nows)
        is_late = is_version & (times <= cutoffs)
        self.late += int(np.count_nonzero(is_late))
        store.remove(store.arrivals.due(int(cutoffs[0])))
        # With one clock for the whole batch, all that is still there is recent enough.
        moves = cutoffs[0] < cutoffs[-1]
        revised = store.revise(
            batch, np.where(is_late, REMOVE, actions), None, cutoffs if moves else cutoffs[:0]
        )
        if moves:
            store.remove(store.arrivals.due(int(cutoffs[-1])))
        return revised

    def _move_clock(self, times: Int64s, nows: Int64s) -> Int64s:
        """The cutoff as each basket comes, or one for all, so that they are judged as if one by one."""
        clocks = nows.max(keepdims=True) if len(nows) else np.maximum.accumulate(times)
        if self.clock_ms is not None:
            np.maximum(clocks, self.clock_ms, out=clocks)
        if len(clocks) and clocks[-1] != _NO_TIME:
            self.clock_ms = int(clocks[-1])
        return clocks - self.duration_ms
