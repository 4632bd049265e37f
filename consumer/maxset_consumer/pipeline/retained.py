"""A window under its retention rule, and what a snapshot of it covers. Every driver ends here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from maxset.answers.view import View
from maxset.columns import Int64s
from maxset_consumer.pipeline.retention import (
    KeepLast,
    KeepLastOfEachGroup,
    KeepRecent,
    Mask,
    Retention,
    rules_of,
)
from maxset_consumer.pipeline.revisions import SameTopic, all_one_topic, apply_versions
from maxset_consumer.plan import WindowPlan
from maxset_consumer.settings.mining import Extent
from maxset_topics.batch import NEVER, Batch, Effect, least_by_partition, offsets_of
from maxset_topics.messages import Partition, Snapshot, Span


class Subject(NamedTuple):
    """A frozen window, and the part of its snapshot that needs no mining."""

    view: View
    cover: Snapshot


class RetainedWindow:
    """An `extent` in its methods is the window's own, or lies within it."""

    def __init__(
        self,
        plan: WindowPlan,
        by_count: type[KeepLastOfEachGroup] = KeepLast,
        same_topic: SameTopic = all_one_topic,
    ) -> None:
        self.plan = plan
        self.window = plan.new_window()
        [self.retention] = rules_of(replace(plan, extent=plan.kept), by_count)
        self._by_count = by_count
        self._same_topic = same_topic
        self._rules: dict[Extent, list[Retention]] = {plan.extent: rules_of(plan, by_count)}

    def add(self, batch: Batch, clock_ms: int) -> Batch:
        """Returns what to store of it."""
        if batch.effects is None:
            self.retention.add(self.window, batch, clock_ms)
            return batch
        return apply_versions(
            batch, partial(self.retention.add, self.window, clock_ms=clock_ms), self._truncate
        )

    def contents(self) -> Batch:
        """A revised window, as a batch that would make it again."""
        view = self.window.view()
        effects = np.full(view.baskets, Effect.PUT, np.uint8)
        return replace(_as_batch(view), groups=self.window.groups(), row_ids=view.ids, effects=effects)

    def advance(self, clock_ms: int) -> None:
        self.retention.advance(self.window, clock_ms)

    def groups(self, extent: Extent, clock_ms: int) -> list[str]:
        """The groups that have a basket to show at this time."""
        return self.window.groups_of(self._in_time(extent, clock_ms))

    def groups_aged(self, extent: Extent, one_ms: int, other_ms: int) -> list[str]:
        """The groups that show other baskets at one time than at the other."""
        return self.window.groups_of(self._in_time(extent, one_ms) != self._in_time(extent, other_ms))

    def subject(
        self,
        cover: Snapshot,
        extent: Extent,
        clock_ms: int,
        unclosed: Batch | None = None,
        *,
        narrow: bool = True,
    ) -> Subject:
        """`cover` has all the offsets read and all the gaps met; keep those that the view concerns.

        `unclosed` baskets are shown as if they had entered, and the window stays as it is.
        """
        view, cover = self.window.view(cover.group), msgspec.structs.replace(cover)
        if unclosed:
            view = self._with(view, unclosed, clock_ms)
        for rule in self._rules.get(extent) or rules_of(replace(self.plan, extent=extent), self._by_count):
            wider, bounds, holds = view, rule.bounds(clock_ms), rule.holds(view, clock_ms)
            held = view.where(holds, bounds.clock_ms if bounds else None)
            cover.gaps = [gap for gap in cover.gaps if rule.lacks(gap, held, clock_ms)]
            cover.time_bounds, view = cover.time_bounds or bounds, rule.shown(held)
        if extent.size and self.plan.has_elements:
            view = view.where(_in_whole_records(view.positions, wider.positions[~holds], rule))
        if extent != self.plan.kept:
            size, duration_ms = extent
            view = view.as_window(size, None if size else duration_ms, grouped=rule.is_for_each_partition)
        if narrow and cover.closed_before_ms is None:  # a joined basket's origin is only one of its lines
            cover.offsets = _narrowed(cover.offsets, view)
        return Subject(view, cover)

    def _truncate(self, origin: int) -> None:
        self.window.remove_where(self._same_topic(self.window.positions(), origin))

    def _in_time(self, extent: Extent, clock_ms: int) -> Mask:
        rule = KeepRecent(extent.duration_ms) if extent.duration_ms else Retention()
        return rule.holds(self.window.view(), clock_ms)

    def _with(self, view: View, later: Batch, clock_ms: int) -> View:
        copy = RetainedWindow(self.plan, self._by_count)
        earlier: Sequence[Batch] = ()
        if view.baskets:
            earlier = [_as_batch(view)]
        for batch in (*earlier, replace(later, groups=None)):
            copy.add(batch, clock_ms)
        return copy.window.view()


def _as_batch(view: View) -> Batch:
    return Batch(view.to_baskets(), view.positions, view.times, weights=view.weights, marks=view.marks)


def _in_whole_records(origins: Int64s, left: Int64s, rule: Retention) -> Mask:
    """Offsets can name only whole records. One that fills a window on its own is shown in part."""
    if not len(left) or not len(origins):
        return np.ones(len(origins), np.bool_)
    newest = _greatest_of_each_partition(origins) if rule.is_for_each_partition else origins[-1:]
    return ~np.isin(origins, np.setdiff1d(_greatest_of_each_partition(left), newest), kind="sort")


def _greatest_of_each_partition(origins: Int64s) -> Int64s:
    return -least_by_partition(origins, -origins)


def _narrowed(spans: dict[Partition, Span], view: View) -> dict[Partition, Span]:
    if not spans:
        return spans
    firsts: dict[Partition, int]
    firsts = dict(enumerate(offsets_of(least_by_partition(view.positions, view.positions)).tolist()))
    return {
        number: Span(min(firsts.get(number, NEVER), span.next), span.next) for number, span in spans.items()
    }
