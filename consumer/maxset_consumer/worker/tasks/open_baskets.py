"""The lines of baskets that have not closed yet, in memory and in the state topic."""

import time
from collections.abc import Iterable

import numpy as np

from maxset_consumer.settings import WorkerSettings
from maxset_consumer.worker.durability.ledger import Ledger
from maxset_consumer.worker.tasks.assembly import Closing
from maxset_topics.segments import Segment
from maxset_topics.state import Checkpoint

_REST = 5  # closing sorts every open line, so it waits this many times as long as it last took
_FREE_LINES = 200_000


class OpenBaskets:
    def __init__(self, settings: WorkerSettings, state: Checkpoint, ledger: Ledger) -> None:
        bucket_ms = round(settings.basket_bucket * 1000) if settings.basket_bucket else None
        self._closing = Closing(round(settings.basket_gap * 1000), bucket_ms)
        self._grace_ms = round(settings.basket_grace * 1000)
        self._state = state
        self._ledger = ledger
        self._lines: list[Segment] = []
        self._next_close = 0.0
        self._left_open = 0

    def __len__(self) -> int:
        return sum(map(len, self._lines))

    @property
    def earliest_ms(self) -> int:
        """An earlier line might belong to a basket that has been counted."""
        return self._closing.earliest_line(self._state.closed_before_ms)

    @property
    def have_piled_up(self) -> bool:
        """Whether closing should not wait. Each line then still costs only a few sorts."""
        return len(self) > 2 * self._left_open + _FREE_LINES

    def load(self, stored: Iterable[Segment]) -> None:
        self._lines = list(stored)
        self._close()  # stored lines outlast their baskets, which the window already has

    def add(self, lines: Segment) -> None:
        if len(lines):
            self._lines.append(lines)
            self._ledger.append(lines)

    def close(self, clock_ms: int, *, urgently: bool = False) -> Segment | None:
        """The baskets that are over, now that every source has reached `clock_ms`."""
        horizon_ms, began = self._closing.horizon(clock_ms - self._grace_ms), time.monotonic()
        if horizon_ms <= self._state.closed_before_ms or (began < self._next_close and not urgently):
            return None
        self._state.closed_before_ms = horizon_ms
        baskets = self._close()
        self._next_close = began + _REST * (time.monotonic() - began)
        return baskets

    def save(self) -> None:
        self._ledger.seal()
        times = [int(lines.times.min()) for lines in self._lines if lines.times is not None]
        self._ledger.keep_later_than(min(times, default=self._state.closed_before_ms) - 1)

    def tidy(self) -> None:
        # A basket that stays open pins old segments.
        if self._lines and self._ledger.is_wasteful(2 * len(self)):
            self._ledger.sweep(np.concatenate([lines.origins for lines in self._lines]))

    def _close(self) -> Segment | None:
        if not self._lines:
            return None
        baskets, rest = self._closing.close(Segment.concat(self._lines), self._state.closed_before_ms)
        self._lines, self._left_open = [rest] if len(rest) else [], len(rest)
        return baskets
