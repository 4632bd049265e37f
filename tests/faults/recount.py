"""What each window should hold, worked out from the input alone. Shares no code with the worker."""

from collections import defaultdict
from typing import NamedTuple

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
    def __init__(self, history):
        self._mode = history.mode
        rejected = {(each.partition, each.offset) for each in history.rejected}
        accepted = [r for r in history.records if r.items is not None and r.position not in rejected]
        self._baskets = assemble(accepted) if self._mode.assembled else [join([r]) for r in accepted]

    def named(self, snapshot):
        """The baskets that a snapshot says it holds."""
        spans = snapshot.offsets
        baskets = [
            basket
            for basket in self._eligible(snapshot)
            if all(p in spans and spans[p].first <= offset < spans[p].next for p, offset in basket.positions)
        ]
        return self._newest(baskets) if self._mode.assembled else baskets

    def due(self, snapshot):
        """How many baskets a window holds that has read as far as this snapshot."""
        baskets = self._eligible(snapshot)
        if self._mode.assembled:
            return len(self._newest(baskets))
        windows = defaultdict(list)
        for basket in baskets:
            ((partition, offset),) = basket.positions
            if partition in snapshot.offsets and offset < snapshot.offsets[partition].next:
                windows[basket.group if self._mode.grouped else partition].append(basket)
        return sum(len(self._newest(window)) for window in windows.values())

    def _newest(self, baskets):
        return baskets[-self._mode.size :] if self._mode.size else baskets

    def _eligible(self, snapshot):
        baskets = self._baskets
        if self._mode.grouped:
            baskets = [basket for basket in baskets if basket.group == snapshot.group]
        if snapshot.time_bounds:
            baskets = [basket for basket in baskets if basket.time_ms > snapshot.time_bounds.after_ms]
        if self._mode.assembled:
            baskets = [basket for basket in baskets if basket.time_ms < (snapshot.closed_before_ms or 0)]
        return baskets
