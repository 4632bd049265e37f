"""Whether an analysis is being worked on, and how far behind it is."""

from itertools import pairwise
from statistics import median

from msgspec import Struct

from maxset_consumer.ui.heartbeats import longest_silence_ms
from maxset_consumer.ui.point import Point
from maxset_topics.messages import Status

_UNKNOWN_EVERY_MS = 20_000


class Health(Struct, frozen=True):
    """The last three fields are known only from statuses."""

    heard_ms: int
    every_ms: float
    stale: bool
    extent: str | None = None
    lag: int | None = None
    loading: bool = False


def health_by_statuses(statuses: list[Status], now_ms: int) -> Health:
    """An unchanged window is not published again, so only statuses tell a quiet worker from a dead one."""
    oldest, newest = statuses[0], statuses[-1]
    return Health(
        oldest.time_ms,
        newest.every_ms,
        now_ms - oldest.time_ms > longest_silence_ms(oldest.every_ms),
        newest.window or None,
        sum(each.lag for each in statuses),
        any(each.loading for each in statuses),
    )


def health_by_snapshots(heard_ms: int, points: list[Point], now_ms: int) -> Health:
    intervals = [later.time_ms - earlier.time_ms for earlier, later in pairwise(points[-10:])]
    every_ms = median(intervals) if intervals else _UNKNOWN_EVERY_MS
    return Health(heard_ms, every_ms, now_ms - heard_ms > longest_silence_ms(every_ms))
