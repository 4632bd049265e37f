"""A window under its retention rule, and what a snapshot of it covers. Every driver ends here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from maxset.answers.view import View
from maxset_consumer.pipeline.retention import (
    KeepLast,
    KeepLastOfEachGroup,
    KeepRecent,
    Mask,
    Retention,
    rules_of,
)
from maxset_consumer.plan import WindowPlan
from maxset_consumer.settings.mining import Extent
from maxset_topics.batch import NEVER, Batch, least_by_partition, offsets_of
from maxset_topics.messages import Partition, Snapshot, Span


class Subject(NamedTuple):
    """A frozen window, and the part of its snapshot that needs no mining."""

    view: View
    cover: Snapshot


class RetainedWindow:
    """An `extent` in its methods is the window's own, or lies within it."""

    def __init__(self, plan: WindowPlan, by_count: type[KeepLastOfEachGroup] = KeepLast) -> None:
        self.plan = plan
        self.window = plan.new_window()
        [self.retention] = rules_of(plan, by_count)
        self._by_count = by_count
        self._rules: dict[Extent, list[Retention]] = {plan.extent: [self.retention]}

    def add(self, batch: Batch, clock_ms: int) -> None:
        self.retention.add(self.window, batch, clock_ms)

    def advance(self, clock_ms: int) -> None:
        self.retention.advance(self.window, clock_ms)

    def groups(self, extent: Extent, clock_ms: int) -> list[str]:
        """The groups that have a basket to show at this time."""
        return self.window.groups_of(self._in_time(extent, clock_ms))

    def groups_aged(self, extent: Extent, one_ms: int, other_ms: int) -> list[str]:
        """The groups that show other baskets at one time than at the other."""
        return self.window.groups_of(self._in_time(extent, one_ms) != self._in_time(extent, other_ms))

    def subject(
        self, cover: Snapshot, extent: Extent, clock_ms: int, unclosed: Batch | None = None
    ) -> Subject:
        """`cover` has all the offsets read and all the gaps met; keep those that the view concerns.

        `unclosed` baskets are shown as if they had entered, and the window stays as it is.
        """
        view, cover = self.window.view(cover.group), msgspec.structs.replace(cover)
        if unclosed:
            view = self._with(view, unclosed, clock_ms)
        for rule in self._rules.get(extent) or rules_of(replace(self.plan, extent=extent), self._by_count):
            bounds = rule.bounds(clock_ms)
            held = view.where(rule.holds(view, clock_ms), bounds.clock_ms if bounds else None)
            cover.gaps = [gap for gap in cover.gaps if rule.lacks(gap, held, clock_ms)]
            cover.time_bounds, view = cover.time_bounds or bounds, rule.shown(held)
        if extent != self.plan.extent:
            size, duration_ms = extent
            view = view.as_window(size, None if size else duration_ms, grouped=rule.is_for_each_partition)
        if cover.closed_before_ms is None:  # a joined basket's origin is only one of its lines
            cover.offsets = _narrowed(cover.offsets, view)
        return Subject(view, cover)

    def _in_time(self, extent: Extent, clock_ms: int) -> Mask:
        rule = KeepRecent(extent.duration_ms) if extent.duration_ms else Retention()
        return rule.holds(self.window.view(), clock_ms)

    def _with(self, view: View, later: Batch, clock_ms: int) -> View:
        copy = RetainedWindow(self.plan, self._by_count)
        earlier: Sequence[Batch] = ()
        if view.baskets:
            earlier = [Batch(view.table.baskets(view.arrivals), view.positions, view.times)]
        for batch in (*earlier, Batch(later.baskets, later.origins, later.times)):
            copy.add(batch, clock_ms)
        return copy.window.view()


def _narrowed(spans: dict[Partition, Span], view: View) -> dict[Partition, Span]:
    if not spans:
        return spans
    firsts: dict[Partition, int]
    firsts = dict(enumerate(offsets_of(least_by_partition(view.positions, view.positions)).tolist()))
    return {
        number: Span(min(firsts.get(number, NEVER), span.next), span.next) for number, span in spans.items()
    }
