"""The stage that joins lines. It holds those of baskets that have not closed, in memory and in the state."""

import numpy as np

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.joining import JoinedLines
from maxset_consumer.pipeline.stage import Outlook, Stage
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.plan import JoinLines
from maxset_topics.batch import Batch
from maxset_topics.state import StateLog

_FREE_LINES = 200_000


class OpenBaskets(Stage):
    """Closing sorts every open line, so it waits until enough new ones have come to pay for that."""

    waiting: list[Batch]

    def __init__(self, plan: JoinLines, task: Task) -> None:
        super().__init__(task.context)
        self.waiting = []
        self._plan = plan
        self._task = task
        self._state = task.state
        self._log = task.segment_log(task.state.open_lines)
        self._left_open = 0
        self._shown_ms = 0
        self._joined: JoinedLines | None = None  # of `waiting`, for as long as that is unchanged

    def __len__(self) -> int:
        return sum(map(len, self.waiting))

    def feed(self, batch: Batch, clock_ms: int) -> Batch | None:
        # An earlier line might belong to a basket that has been counted.
        batch = self.reject_before(batch, self._state.closed_before_ms + (self._plan.gap_ms or 0))
        closed = None
        if len(self) > 2 * self._left_open + _FREE_LINES or len(self) + len(batch) > self._plan.max_open:
            closed = self.release(clock_ms, thoroughly=True)
        surplus = np.arange(len(batch)) >= self._plan.max_open - len(self)
        if lines := self.reject(batch, surplus, "too_many_open_lines", "--max-open-lines is reached"):
            self.waiting.append(lines)
            self._joined = None
            self._log.append(lines)
        return closed

    def release(self, clock_ms: int, *, thoroughly: bool) -> Batch | None:
        horizon_ms = self._horizon(clock_ms)
        is_cheap = self._left_open < _FREE_LINES or len(self) > 1.25 * self._left_open
        if horizon_ms <= self._state.closed_before_ms or not (thoroughly or is_cheap):
            return None
        self._state.closed_before_ms = horizon_ms
        return self._close()

    def released_until(self, clock_ms: int) -> int:
        return self._state.closed_before_ms

    def look_ahead(self, outlook: Outlook) -> Outlook:
        """Quiet time closes baskets only for show, so a line that comes after a pause still joins its own."""
        closed_ms, horizon_ms = self._state.closed_before_ms, self._horizon(outlook.clock_ms)
        # That costs a copy of the window, so while input flows it only keeps up what has been shown.
        self._shown_ms = max(closed_ms, horizon_ms if outlook.quiet else min(horizon_ms, self._shown_ms))
        unclosed = None
        if self._shown_ms > closed_ms and self.waiting:
            self._joined = self._joined or JoinedLines.of(Batch.concat(self.waiting), self._plan)
            unclosed = self._joined.closed(self._shown_ms)
        return Outlook(self._shown_ms, outlook.quiet, self._shown_ms, unclosed, has_own_firsts=True)

    def load(self, stored: StateLog) -> None:
        self.waiting = list(self._task.stored_batches(stored, self._state.open_lines))
        self._close()  # stored lines outlast their baskets, which the window already has

    def save(self) -> None:
        self._log.seal()
        times = [int(lines.times.min()) for lines in self.waiting if lines.times is not None]
        self._log.keep_later_than(min(times, default=self._state.closed_before_ms) - 1)
        metrics.OPEN_LINES.labels(*self._task.labels).set(len(self))

    def tidy(self) -> None:
        # A basket that stays open pins old segments.
        if self.waiting and self._log.is_wasteful(2 * len(self)):
            self._log.sweep(np.concatenate([lines.origins for lines in self.waiting]))

    def _horizon(self, clock_ms: int) -> int:
        """No line earlier than the grace allows can come, so a basket that ends before this is closed."""
        earliest_ms, plan = clock_ms - self._plan.grace_ms, self._plan
        return earliest_ms - (earliest_ms % plan.bucket_ms if plan.bucket_ms else plan.gap_ms or 0)

    def _close(self) -> Batch | None:
        if not self.waiting:
            return None
        joined, self._joined = JoinedLines.of(Batch.concat(self.waiting), self._plan), None
        rest = joined.open_lines(self._state.closed_before_ms)
        self.waiting, self._left_open = [rest] if len(rest) else [], len(rest)
        return joined.closed(self._state.closed_before_ms)
