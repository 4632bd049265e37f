"""Runs a walk on as many threads as it can keep busy, and stops it when it must."""

import functools
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from maxset.budget import Budget
from maxset.columns import Found
from maxset.query import MAX_THREADS
from maxset.search.collector import ResultCollector
from maxset.search.walker import Walker

_SLICE_SECONDS = 0.05  # longer delays Ctrl-C; shorter waits more often for the GIL
_WORK_PER_SECOND = 1e9
_WINDOWS_A_THREAD, _WINDOWS_AT_MOST = 2, 16  # a large window needs large stacks, whatever is asked of it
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


type Sift = Callable[[Found], Found]


class SearchPool:
    """The threads of one query. The calling thread starts alone, so a short search never starts another."""

    def __init__(self, threads: int | None, budget: Budget) -> None:
        self._threads = threads or allowed_cores()
        self._budget = budget
        self._idle = np.array([self._threads - 1])
        self._lock = threading.Lock()
        self._large_stack = threading.Lock()  # held by the one walker that may outgrow its share of memory
        self._jobs: list[Future[bool]] = []
        self._failed = False
        self._executor: ThreadPoolExecutor | None = None

    def run(self, walker: Walker, collector: ResultCollector, sift: Sift | None = None) -> bool:
        """Finish a walk, or reach a limit. Returns whether it met a frequent set above its greatest size."""
        try:
            met_larger = self._work(walker, collector, sift)
            while self._jobs:  # a job adds those it starts before it ends
                met_larger |= self._jobs.pop().result()
        except BaseException:  # Ctrl-C too
            self._failed = True
            raise
        finally:
            if self._executor:
                self._executor.shutdown()
                self._executor = None
        self._idle[0] -= 1
        self._budget.check_cancel()
        return met_larger

    def _work(self, walker: Walker, collector: ResultCollector, sift: Sift | None) -> bool:
        budget = self._budget
        share = budget.spare_bytes // (2 * self._threads) + _WINDOWS_A_THREAD * walker.window_bytes
        most = budget.spare_bytes + _WINDOWS_AT_MOST * walker.window_bytes
        try:
            self._walk_within(share, walker, collector, sift)
            if walker.grown_bytes > share:
                with self._large_stack:
                    self._walk_within(most, walker, collector, sift)
        except BaseException:
            self._failed = True
            raise
        if walker.grown_bytes > most:
            collector.limit = collector.limit or "memory"
        with self._lock:
            self._idle[0] += 1
        return bool(walker.status["met_larger"])

    def _walk_within(self, most: int, walker: Walker, collector: ResultCollector, sift: Sift | None) -> None:
        """Walk until the search must stop, or the walker's stacks have grown by more than `most` bytes."""
        cancel = self._budget.cancel
        while walker.grown_bytes <= most and not (
            walker.finished or collector.limit or self._failed or cancel.is_set()
        ):
            seconds = min(_SLICE_SECONDS, self._budget.seconds_left)
            if seconds <= 0:
                collector.limit = "timeout"
                break
            walker.aim(collector.floor, collector.sets_wanted)
            found = walker.advance(int(seconds * _WORK_PER_SECOND), cancel.flag, self._idle)
            collector.add(sift(found) if sift else found)
            with self._lock:
                if self._idle[0] and (twin := walker.split()):
                    self._idle[0] -= 1
                    self._executor = self._executor or ThreadPoolExecutor(self._threads, "maxset-search")
                    self._jobs.append(self._executor.submit(self._work, twin, collector, sift))
