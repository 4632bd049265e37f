"""Runs the publisher's turns on a thread of their own, so that ingest goes on meanwhile."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from maxset.query import Cancel, Cancelled
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.publisher import Publisher, Turn
from maxset_consumer.settings import WorkerSettings

# A turn ends after the job that passes either, so that timers and requests alternate and output is bounded.
_TURN_SECONDS = 0.5
_TURN_BYTES = 16 << 20
_QUICK_JOB_SECONDS = 0.001
_GIVING_WAY_SECONDS = 0.25
_MOMENT_SECONDS = 0.005


class Miner:
    """It calls `wake` when a reply is ready for the next `tick`."""

    def __init__(self, publisher: Publisher, settings: WorkerSettings, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._publisher = publisher
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "miner")
        self._cancel = Cancel()
        self._running: Future[Turn] | None = None
        self._is_quick = dict[object, bool]()  # each kind of job, by its last turn

    def tick(self) -> None:
        deadline = time.monotonic() + _GIVING_WAY_SECONDS
        while self._end_turn() and time.monotonic() < deadline and (turn := self._publisher.next_turn()):
            self._running = self._thread.submit(self._run, turn)
            if turn.is_asked:
                self._running.add_done_callback(lambda _: self._wake())
            # Quick jobs are mostly Python. Beside ingest, passing the GIL to and fro doubles their cost.
            is_quick = self._is_quick.get(turn.kind)
            wait([self._running], deadline - time.monotonic() if is_quick else _MOMENT_SECONDS)

    def close(self) -> None:
        self._cancel.set()
        self._thread.shutdown()

    def _end_turn(self) -> bool:
        """Returns whether the thread is free."""
        if self._running and self._running.done():
            running, self._running = self._running, None
            self._publisher.end_turn(running.result())
        return self._running is None

    def _run(self, turn: Turn) -> Turn:
        began, cpu_began, output = time.monotonic(), time.thread_time(), 0
        with suppress(Cancelled):
            for job in turn.jobs:
                with metrics.MINING_SECONDS.labels(turn.kind[0], job.subject.cover.scope).time():
                    job.run(self._settings, turn.seconds_left - turn.seconds, self._cancel)
                turn.done, turn.seconds = turn.done + 1, time.monotonic() - began
                output += sum(map(len, job.parts))
                if turn.seconds > _TURN_SECONDS or output > _TURN_BYTES:
                    break
        self._is_quick[turn.kind] = time.thread_time() - cpu_began < _QUICK_JOB_SECONDS * turn.done
        return turn
