"""A partition's clock. Only event times move it, and no record's own word is enough to push it ahead."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s
from maxset_consumer.plan import EventTime
from maxset_topics.records import NO_TIME
from maxset_topics.state import Clock


class Judged(NamedTuple):
    times: Int64s
    late: NDArray[np.bool_]
    future: NDArray[np.bool_]


def judge(clock: Clock, times: Int64s, stamps: Int64s, now_ms: int, rules: EventTime) -> Judged:
    """Move the clock over a batch with these event times and Kafka timestamps."""
    stamps = np.minimum(stamps, now_ms)
    timed = times != NO_TIME
    future = timed & (times > stamps + rules.skew_ms)
    # When old input is read, the wall clock no longer exposes a fast producer, but later records do.
    trusted = timed & ~future & (stamps <= stamps[-1] + rules.skew_ms)
    readings = _greatest_so_far(np.minimum(times, stamps), trusted, clock.event_ms)
    if not timed.all():
        # A record without a time is taken to have been as long on its way as those before it.
        written = _greatest_so_far(stamps, trusted, clock.stamp_ms)
        times = np.where(timed, times, readings + np.maximum(stamps - written, 0))
    late = np.zeros(len(times), np.bool_)
    if rules.patience_ms is not None:
        late = ~future & (times < readings - rules.patience_ms)
    if (trusted := trusted & ~late).any():
        clock.now_ms = clock.event_ms = int(readings[-1])
        clock.stamp_ms = int(stamps.max(initial=clock.stamp_ms, where=trusted))
        clock.heard_ms = now_ms
    return Judged(times, late, future)


def _greatest_so_far(values: Int64s, counted: NDArray[np.bool_], least: int) -> Int64s:
    return np.maximum.accumulate(np.where(counted, np.maximum(values, least), least))
