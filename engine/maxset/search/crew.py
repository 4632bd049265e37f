"""Runs a walk on as many threads as it can keep busy, and stops it when it must."""

import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from maxset.columns import Found
from maxset.query import MAX_THREADS, Cancel, Cancelled, Query
from maxset.search.harvest import Harvest
from maxset.search.walker import Walker

_SLICE_SECONDS = 0.05  # longer delays Ctrl-C; shorter waits more often for the GIL
_WORK_PER_SECOND = 1e9
_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


def allowed_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _cpu_quota(_QUOTA_FILE))


@functools.cache
def _cpu_quota(path: Path) -> int:
    """A container sees all of its host's cores, however few it may keep busy."""
    try:
        quota, period = path.read_text().split()
        return math.ceil(int(quota) / int(period))
    except OSError, ValueError:  # no such control group, or its quota is "max"
        return MAX_THREADS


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
        self._pool: ThreadPoolExecutor

    def run(self, walker: Walker, harvest: Harvest, sift: Callable[[Found], Found] | None = None) -> bool:
        """Finish a walk, or reach a limit. Returns whether it met a frequent set above its greatest size."""
        with ThreadPoolExecutor(self._threads, "maxset-search") as self._pool, self._stopping_all_on_error():
            met_larger = self._work(walker, harvest, sift)
            while self._jobs:  # a job adds those it starts before it ends
                met_larger |= self._jobs.pop().result()
        self._idle[0] -= 1
        if self._cancel.is_set():
            raise Cancelled("the search was cancelled")
        return met_larger

    @contextmanager
    def _stopping_all_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:  # Ctrl-C too
            self._failed = True
            raise

    def _work(self, walker: Walker, harvest: Harvest, sift: Callable[[Found], Found] | None) -> bool:
        with self._stopping_all_on_error():
            while not (walker.finished or harvest.limit or self._failed or self._cancel.is_set()):
                seconds = min(_SLICE_SECONDS, self._deadline - time.monotonic())
                if seconds <= 0:
                    harvest.limit = "timeout"
                    break
                walker.aim(*harvest.floor, harvest.appetite)
                found = walker.advance(int(seconds * _WORK_PER_SECOND), self._cancel.flag, self._idle)
                harvest.add(sift(found) if sift else found)
                with self._lock:
                    if self._idle[0] and (twin := walker.split()):
                        self._idle[0] -= 1
                        self._jobs.append(self._pool.submit(self._work, twin, harvest, sift))
        with self._lock:
            self._idle[0] += 1
        return bool(walker.status["met_larger"])
