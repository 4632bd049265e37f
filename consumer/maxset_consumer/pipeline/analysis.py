"""A window under its retention rule, and what a snapshot of it covers. Every driver ends here."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from maxset.answers.view import View
from maxset_consumer.pipeline.retention import KeepAll
from maxset_consumer.plan import Analysis
from maxset_topics.batch import NEVER, Batch, least_by_partition, offsets_of
from maxset_topics.messages import Snapshot, Span


class Subject(NamedTuple):
    """A frozen window, and the part of its snapshot that needs no mining."""

    view: View
    cover: Snapshot


class RetainedWindow:
    def __init__(self, plan: Analysis, retention: KeepAll) -> None:
        self.plan = plan
        self.retention = retention
        self.window = plan.new_window()

    def add(self, batch: Batch, clock_ms: int) -> None:
        self.retention.add(self.window, batch, clock_ms)

    def advance(self, clock_ms: int) -> None:
        self.retention.advance(self.window, clock_ms)

    def groups(self, clock_ms: int) -> list[str]:
        """The groups that have a basket to show at this time."""
        return self.window.groups_of(self.retention.shows(self.window.view(), clock_ms))

    def groups_aged(self, one_ms: int, other_ms: int) -> list[str]:
        """The groups that show other baskets at one time than at the other."""
        view, shows = self.window.view(), self.retention.shows
        return self.window.groups_of(shows(view, one_ms) != shows(view, other_ms))

    def subject(self, cover: Snapshot, clock_ms: int, unclosed: Batch | None = None) -> Subject:
        """`cover` has all the offsets read and all the gaps met; keep those that the view concerns.

        `unclosed` baskets are shown as if they had entered, and the window stays as it is.
        """
        held = self.window.view(cover.group)
        if unclosed:
            held = self._with(held, unclosed, clock_ms)
        bounds = self.retention.bounds(clock_ms)
        view = held.where(self.retention.shows(held, clock_ms), bounds.clock_ms if bounds else None)
        cover = replace(cover, time_bounds=bounds)
        if cover.closed_before_ms is None:  # a joined basket's origin is only one of its lines
            cover.offsets = _narrowed(cover.offsets, view)
        if cover.closed_before_ms is None or bounds:
            cover.gaps = [gap for gap in cover.gaps if self.retention.lacks(gap, held, clock_ms)]
        return Subject(view, cover)

    def _with(self, view: View, later: Batch, clock_ms: int) -> View:
        copy = RetainedWindow(self.plan, self.retention)
        earlier: Sequence[Batch] = ()
        if view.baskets:
            earlier = [Batch(view.table.baskets(view.arrivals), view.positions, view.times)]
        for batch in (*earlier, Batch(later.baskets, later.origins, later.times)):
            copy.add(batch, clock_ms)
        return copy.window.view()


def _narrowed(spans: dict[int, Span], view: View) -> dict[int, Span]:
    if not spans:
        return spans
    firsts = dict(enumerate(offsets_of(least_by_partition(view.positions, view.positions)).tolist()))
    return {
        number: Span(min(firsts.get(number, NEVER), span.next), span.next) for number, span in spans.items()
    }
