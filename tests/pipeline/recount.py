"""What a snapshot should hold, from the input and the manual's rules alone."""

import json
from collections import defaultdict
from typing import NamedTuple

from msgspec import UNSET

from maxset_consumer.settings.mining import parse_extent
from maxset_topics.state import Place
from tests.support.brute import brute
from tests.support.subscriber import itemsets


class Basket(NamedTuple):
    time_ms: int
    origin: tuple[int, int]
    group: str | None
    items: frozenset[str]


def place_of(partition):
    topic, _, number = str(partition).rpartition("/")
    return Place(topic or "sales", int(number))


def baskets_before(world, ends, settings=None, build=UNSET):
    """All the baskets in the accepted records before these offsets."""
    settings = settings or world.settings
    rejected = {(r.topic, r.partition, r.offset) for r in world.rejected if (r.build or 0) == (build or 0)}
    runs = defaultdict(list)
    lines = []
    for partition, end in ends.items():
        path = settings.reading(place_of(partition).topic).items or "items"
        for offset, (value, stamp_ms, _) in enumerate(world.logs[place_of(partition)][:end]):
            if (*place_of(partition), offset) not in rejected:
                record = json.loads(value)
                group = record["store"] if settings.group_by else None
                time_ms = record["at"] if settings.time else stamp_ms
                order = record["order"] if settings.basket_by else (partition, offset)
                lines.append((Basket(time_ms, (partition, offset), group, frozenset(record[path])), order))
    for line, order in sorted(lines):
        own = runs[line.group, order]
        if own and line.time_ms - own[-1].time_ms <= settings.basket_gap * 1000:
            before = own.pop()
            line = line._replace(origin=min(before.origin, line.origin), items=before.items | line.items)
        own.append(line)
    return sorted(basket for own in runs.values() for basket in own)


def due(world, snapshot, settings):
    """The baskets of a window that has read as far as the snapshot has, and shows the same time."""
    size = (parse_extent(snapshot.window) if snapshot.window else settings.window).size
    ends = {partition: span.next for partition, span in snapshot.offsets.items()}
    baskets = baskets_before(world, ends, settings, snapshot.build)
    baskets = [basket for basket in baskets if basket.group == snapshot.group]
    if snapshot.time_bounds:
        baskets = [basket for basket in baskets if basket.time_ms > snapshot.time_bounds.after_ms]
    if settings.basket_by:
        baskets = [basket for basket in baskets if basket.time_ms < snapshot.closed_before_ms]
        return baskets[-size:] if size else baskets
    if not size:
        return baskets
    if settings.group_by:  # partitions arrive in no set order, so it is any `size` that end each of them
        named = [b for b in baskets if b.origin[1] >= snapshot.offsets[b.origin[0]].first]
        assert len(named) == min(size, len(baskets))
        return named
    windows = [
        sorted((b for b in baskets if b.origin[0] == p), key=lambda b: b.origin)[-size:]
        for p in snapshot.offsets
    ]
    start_ms = max((window[0].time_ms for window in windows if len(window) == size), default=0)
    return [basket for window in windows for basket in window if basket.time_ms >= start_ms]


def check(world, snapshot, settings=None):
    settings = settings or world.settings
    baskets = due(world, snapshot, settings)
    if not settings.basket_by:
        assert all(offset >= snapshot.offsets[partition].first for _, (partition, offset), *_ in baskets)
    assert snapshot.baskets == len(baskets)
    assert itemsets(snapshot) == brute(
        [basket.items - {*(snapshot.question.exclude or ())} for basket in baskets],
        snapshot.kind,
        snapshot.min_count,
    )
