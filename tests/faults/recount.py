"""What each window should hold, worked out from the input alone. Shares no code with the worker."""

from collections import defaultdict
from itertools import dropwhile, groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from tests.faults.modes import BASKET_GAP_MS


class Basket(NamedTuple):
    time_ms: int
    positions: list[tuple[int, int]]  # the (partition, offset) of its records, ascending
    group: str
    items: frozenset[str]


def join(lines):
    items = frozenset().union(*(line.items for line in lines))
    positions = sorted(line.position for line in lines)
    return Basket(max(line.time_ms for line in lines), positions, lines[0].group, items)


def assemble(lines):
    """The baskets of all the lines at once, so one that a fault cut in two cannot pass as right."""
    runs = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.time_ms):
        own = runs[line.order]
        if not own or line.time_ms - own[-1][-1].time_ms > BASKET_GAP_MS:
            own.append([])
        own[-1].append(line)
    return sorted(join(run) for own in runs.values() for run in own)


class Recount:
    def __init__(self, history, mode, build):
        self._mode = mode
        rejected = {(each.partition, each.offset) for each in history.rejected if each.build == build}
        self._records = [r for r in history.records if r.items is not None and r.position not in rejected]
        if mode.revised:  # a version that is rejected still takes the last one out
            readable = sorted((r for r in history.records if r.items is not None), key=lambda r: r.sent_ms)
            self._records = [replace(r, is_paid=False) if r.position in rejected else r for r in readable]

    def named(self, snapshot):
        """The baskets that a snapshot says it holds."""
        spans = snapshot.offsets
        baskets = self._eligible(
            snapshot, [r for r in self._read(snapshot) if r.offset >= spans[r.partition].first]
        )
        return self._newest(baskets) if self._mode.assembled else baskets

    def due(self, snapshot):
        """How many baskets a window holds that has read as far as this snapshot."""
        records = self._read(snapshot)
        if self._mode.assembled or self._mode.revised or self._mode.grouped or not self._mode.size:
            return len(self._newest(self._eligible(snapshot, records)))
        windows = [self._newest([r for r in records if r.partition == p]) for p in snapshot.offsets]
        full = [window for window in windows if len(window) == self._mode.size]
        start_ms = max((min(record.sent_ms for record in window) for window in full), default=0)
        return sum(len(list(dropwhile(lambda r: r.sent_ms < start_ms, window))) for window in windows)

    def _read(self, snapshot):
        spans = snapshot.offsets
        return [r for r in self._records if r.partition in spans and r.offset < spans[r.partition].next]

    def _newest(self, baskets):
        return baskets[-self._mode.size :] if self._mode.size else baskets

    def _eligible(self, snapshot, records):
        if self._mode.revised:
            records = [
                record for record in {record.row: record for record in records}.values() if record.is_paid
            ]
        if self._mode.grouped:
            records = [record for record in records if record.group == snapshot.group]
        baskets = assemble(records) if self._mode.assembled else [join([record]) for record in records]
        if self._mode.revised == "lines":
            by_order = groupby(sorted(records, key=attrgetter("order")), attrgetter("order"))
            baskets = [join(list(lines)) for _, lines in by_order]
        if snapshot.time_bounds:
            baskets = [basket for basket in baskets if basket.time_ms > snapshot.time_bounds.after_ms]
        if self._mode.assembled:
            baskets = [basket for basket in baskets if basket.time_ms < (snapshot.closed_before_ms or 0)]
        return baskets
