"""A partition's time. It follows the records, and no record's own word is enough to push it ahead."""

import time

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s
from maxset_topics.state import Clock


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def admit(
    clock: Clock, times: Int64s, stamps: Int64s, now_ms: int, skew_ms: int, patience_ms: int | None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Move the clock over a batch with these event times and Kafka timestamps.

    Returns which records are more than `patience_ms` behind the clock, and which are far in the future.
    """
    stamps = np.minimum(stamps, now_ms)
    future = times > stamps + skew_ms
    # When old input is read, the wall clock no longer exposes a fast producer, but later records do.
    trusted = ~future & (stamps <= stamps[-1] + skew_ms)
    readings = np.maximum.accumulate(np.where(trusted, np.minimum(times, stamps), 0))
    late = np.zeros(len(times), np.bool_)
    if patience_ms is not None:
        late = ~future & (times < np.maximum(readings, clock.now_ms) - patience_ms)
    clock.event_ms = max(clock.event_ms, int(readings[-1]))
    clock.stamp_ms = int(stamps.max(initial=clock.stamp_ms, where=trusted))
    clock.now_ms = max(clock.now_ms, clock.event_ms)
    return late, future


def age(clock: Clock, now_ms: int) -> None:
    """Move a quiet partition's clock on by the time since its newest record was written."""
    if clock.event_ms:
        clock.now_ms = max(clock.now_ms, clock.event_ms + now_ms - clock.stamp_ms)
