"""What the charts show: an itemset's share of the baskets, and matching records against those expected."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from maxset_consumer.ui import enquiries
from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.health import Health
from maxset_consumer.ui.heartbeats import Heartbeats, longest_silence_ms
from maxset_consumer.ui.memory import Remembered
from maxset_consumer.ui.point import Point
from maxset_topics.messages import Items

# The times at which each point held. None is a break, in which no worker is known to have run.
type Timeline = list[tuple[float, Point] | None]


def timeline_of(window: Remembered, health: Health, heartbeats: Heartbeats) -> Timeline:
    def between(point: Point, next_ms: int) -> Iterator[tuple[float, Point] | None]:
        if next_ms - point.time_ms > longest_silence_ms(health.every_ms):
            until_ms = next_ms - health.every_ms
            was_quiet = heartbeats.was_alive(
                window.summary.analysis, point.time_ms + health.every_ms, until_ms
            )
            yield (until_ms, point) if was_quiet else None

    timeline: Timeline = []
    for point, later in pairwise(window.points):
        timeline += [(point.time_ms, point), *between(point, later.time_ms)]
    last = window.points[-1]
    return [*timeline, (last.time_ms, last), *between(last, health.heard_ms)]


def itemset_chart(
    window: Remembered, timeline: Timeline, enquirer: Enquirer, items: Items, change_ms: int
) -> dict[str, Any]:
    """A change is mostly of a set that snapshots do not list, so the worker is asked for its count."""
    counts = {point.time_ms: point.count_of(items) for point in window.points}
    first_ms, snapshot = window.points[0].time_ms, window.snapshot
    count, replies = counts[snapshot.time_ms][0], []
    if count is None:
        replies = enquirer.answers(enquiries.for_count(snapshot, items), window.summary.contents).replies
    asked = [(reply.time_ms, each) for reply in replies for each in reply.counts]

    def shares(count_at: Callable[[Point], float | None]) -> list[tuple[float, float] | None]:
        return _line(timeline, lambda point: _share(count_at(point), point.baskets))

    return {
        "items": items,
        "count": asked[-1][1].count if asked else count,
        "listed": shares(lambda point: counts[point.time_ms][0]),
        "at_least": shares(lambda point: counts[point.time_ms][1]),
        "minimum": shares(lambda point: point.min_count),
        "asked": [(time_ms, each.support) for time_ms, each in asked],
        "changes": [
            each
            for each in window.changes
            if each.items == items and each.time_ms >= min(first_ms, change_ms or first_ms)
        ],
    }


def excess_chart(timeline: Timeline) -> dict[str, Any]:
    return {
        "observed": _line(timeline, lambda point: point.matching),
        "expected": _line(timeline, lambda point: point.expected),
    }


def _line(timeline: Timeline, value_at: Callable[[Point], float | None]) -> list[tuple[float, float] | None]:
    return [
        None if step is None or (value := value_at(step[1])) is None else (step[0], value)
        for step in timeline
    ]


def _share(count: float | None, baskets: float) -> float | None:
    return count / baskets if baskets and count is not None else None
