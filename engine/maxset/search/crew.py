"""Runs a walk on as many threads as it can keep busy, and stops it when it must."""

import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import numpy as np

from maxset.columns import Found
from maxset.query import Cancel, Cancelled, Query
from maxset.search.harvest import Harvest
from maxset.search.state import BORDER, MAXIMAL
from maxset.search.walker import Walker

_SLICE_SECONDS = 0.05  # longer delays Ctrl-C; shorter waits more often for the GIL
_WORK_PER_SECOND = 1e9


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Crew:
    """The threads of one query. The calling thread starts alone, so a short search never starts another."""

    def __init__(self, query: Query, cancel: Cancel | None) -> None:
        self._threads = query.threads or allowed_cores()
        self._deadline = time.monotonic() + float(query.timeout or math.inf)
        self._cancel = cancel or Cancel()
        self._idle = np.array([self._threads - 1])
        self._lock = threading.Lock()
        self._jobs: list[Future[bool]] = []
        self._failed = False

    def run(self, walker: Walker, harvest: Harvest, sift: Callable[[Found], Found] | None = None) -> bool:
        """Finish a walk, or reach a limit. Returns whether it met a frequent set above its greatest size."""
        try:
            met_larger = self._work(walker, harvest, sift)
            while self._jobs:  # a job adds those it starts before it ends
                met_larger |= self._jobs.pop().result()
        except BaseException:
            self._failed = True
            raise
        finally:
            if pool := self.__dict__.pop("_pool", None):
                pool.shutdown()
        self._idle[0] -= 1
        if self._cancel.is_set():
            raise Cancelled("the search was cancelled")
        return met_larger

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads, "maxset-search")

    def _work(self, walker: Walker, harvest: Harvest, sift: Callable[[Found], Found] | None) -> bool:
        status = walker.status
        most_at_a_time = status.pause_at
        try:
            while not (walker.finished or harvest.limit or self._failed or self._cancel.is_set()):
                seconds = min(_SLICE_SECONDS, self._deadline - time.monotonic())
                if seconds <= 0:
                    harvest.limit = "timeout"
                    break
                if status.mode != BORDER:
                    status.pause_at = min(most_at_a_time, harvest.appetite)
                    _raise_floor(walker, *harvest.floor)
                found = walker.advance(int(seconds * _WORK_PER_SECOND), self._cancel.flag, self._idle)
                found = sift(found) if sift else found
                with self._lock:
                    harvest.add(found)
                    if self._idle[0] and status.work > 500_000 and (twin := walker.split()):
                        self._idle[0] -= 1
                        self._jobs.append(self._pool.submit(self._work, twin, harvest, sift))
        except BaseException:
            self._failed = True
            raise
        with self._lock:
            self._idle[0] += 1
        return bool(status.met_larger)


def _raise_floor(walker: Walker, count: int, size: int) -> None:
    status = walker.status
    if count >= status.floor:
        status.floor, status.floor_size = count, size
        if status.mode != MAXIMAL:  # whether a set is maximal depends on the threshold; closed does not
            status.min_count = count
