"""The rules for which baskets a window keeps. Each takes a batch into a store, and removes what must go."""

import numpy as np

from maxset.columns import Int64s
from maxset.store.basket_store import BasketStore, Incoming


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
        # The clock as each basket comes, so that a batch is judged as its baskets would be one by one.
        clocks = nows.max(keepdims=True) if len(nows) else np.maximum.accumulate(times)
        if not len(clocks):
            return
        if self.clock_ms is not None:
            np.maximum(clocks, self.clock_ms, out=clocks)
        self.clock_ms = int(clocks[-1])
        cutoff = self.clock_ms - self.duration_ms
        store.remove(store.arrivals.due(cutoff))
        if len(times) and times.min() <= cutoff:
            self.late += int(np.count_nonzero(times <= clocks - self.duration_ms))
            batch = batch.take(np.flatnonzero(times > cutoff))
        store.append(batch)
