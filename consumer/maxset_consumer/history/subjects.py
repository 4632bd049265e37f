"""Puts a history through a window, and gives what is to be mined: at its end, or at each step."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from maxset.answers.view import View
from maxset.columns import Int64s
from maxset.errors import MaxsetError
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.history.spool import Spool, enlarged
from maxset_consumer.history.steps import Steps
from maxset_consumer.pipeline.retained import RetainedWindow, Subject
from maxset_consumer.pipeline.retention import (
    KeepLast,
    KeepLastOfEachGroup,
    KeepLastOfEachPartition,
)
from maxset_consumer.pipeline.revisions import as_removals
from maxset_topics.batch import Batch, offsets_of, partitions_of
from maxset_topics.messages import Snapshot, Span, TimeBounds
from maxset_topics.records import NO_TIME

_MOST_STEPS = 1_000_000
# No basket for this many steps, and for this long, means a placeholder such as 1970-01-01.
_STRAY_STEPS, _STRAY_MS = 10_000, 365 * 86_400_000


class TooManySteps(MaxsetError):
    """A stray date, or too short a step."""


class KeepLatestOfEachPartition(KeepLastOfEachPartition):
    """For baskets that come in order of time, and so need not be one span of offsets."""

    def shown(self, view: View) -> View:
        return view.where(self.recent(view))


def at_the_end(batches: Iterable[Batch], settings: HistorySettings, cover: Snapshot) -> Iterator[Subject]:
    """A time window ends at `--until`, or else at the latest basket."""
    retained, until_ms = RetainedWindow(settings.window_plan()), settings.until_ms
    clock_ms = until_ms
    for batch in filter(None, batches):
        if batch.times is not None and until_ms is not None:
            batch = batch.where(_due(batch) <= until_ms)
        elif batch.times is not None:
            clock_ms = int(_due(batch).max(initial=NO_TIME if clock_ms is None else clock_ms))
        retained.add(batch, clock_ms or 0)
    return _subjects(retained, cover, clock_ms or 0)


def at_each_step(
    batches: Iterable[Batch],
    settings: HistorySettings,
    cover: Snapshot,
    progress: Callable[[int, float, str, str], None],
    by_count: type[KeepLastOfEachGroup] = KeepLast,
) -> Iterator[Subject]:
    """All batches are read before the first step is given, so none is late. `time_ms` is the step's end."""
    plan, from_ms, until_ms = settings.window_plan(), settings.from_ms, settings.until_ms
    (size, duration_ms), retained = plan.extent, RetainedWindow(plan, by_count)
    steps, earliest_ms = settings.steps(), settings.earliest_ms
    assert steps is not None
    with closing(Spool()) as spool:
        for batch in enlarged(_between(batch, earliest_ms, until_ms) for batch in batches if batch):
            for number, part in batch.split(steps.numbers(_due(batch))).items():
                spool.put(number, part)
        numbers = spool.numbers
        shown = _shown_steps(steps, numbers, from_ms, until_ms)
        for number in (*(early for early in numbers if early < shown.start), *shown):
            # Where a zone makes the window longer or shorter, this clock still evicts at its true start.
            after_ms = steps.window_start_ms(number, duration_ms or 0) - 1
            clock_ms = after_ms + (duration_ms or 0)
            retained.advance(clock_ms)
            for batch in _in_order(spool.take(number), by_time=bool(size) and not plan.has_ids):
                retained.add(batch, clock_ms)
                cover = _reaching(cover, batch)
            if number in shown:
                done = number - shown.start
                progress(done, done / len(shown), "Mining", "steps")
                end_ms = steps.start_ms(number + 1)
                cover.time_ms = end_ms = end_ms if until_ms is None else min(end_ms, until_ms)
                cover.closed_before_ms = end_ms if settings.basket_by and not plan.has_ids else None
                for subject in _subjects(retained, cover, clock_ms):
                    subject.cover.time_bounds = TimeBounds(after_ms, end_ms - 1) if duration_ms else None
                    yield subject


def _subjects(retained: RetainedWindow, cover: Snapshot, clock_ms: int) -> Iterator[Subject]:
    """One for each group that has baskets or, if none has, one for the whole window."""
    groups: list[str | None] = []
    if retained.plan.has_groups:
        groups += sorted(retained.groups(retained.plan.extent, clock_ms))
    for group in groups or [None]:
        yield retained.subject(
            replace(cover, scope="topic" if group is None else "group", group=group),
            retained.plan.extent,
            clock_ms,
            narrow=not retained.plan.has_ids,  # any earlier version may have played a part
        )


def _due(batch: Batch) -> Int64s:
    """When each entry takes effect. A version has that as its stamp."""
    due = batch.times if batch.effects is None else batch.stamps
    assert due is not None
    return due


def _between(batch: Batch, earliest_ms: int | None, until_ms: int | None) -> Batch:
    assert batch.times is not None
    wanted = np.ones(len(batch), np.bool_) if earliest_ms is None else batch.times >= earliest_ms
    if batch.effects is not None:
        return as_removals(batch, ~wanted)
    return batch.where(wanted if until_ms is None else wanted & (batch.times < until_ms))


def _shown_steps(steps: Steps, numbers: list[int], from_ms: int | None, until_ms: int | None) -> range:
    firsts = numbers[:1] if from_ms is None else [steps.number(from_ms)]
    lasts = numbers[-1:] if until_ms is None else [steps.number(until_ms - 1)]
    shown = range(firsts[0], lasts[0] + 1) if firsts and lasts else range(0)

    def dated(number: int) -> str:
        return f"{np.datetime64(steps.start_ms(number) // 1000, 's')}Z"

    for before, after in pairwise(numbers) if from_ms is None else ():
        if after - before > max(_STRAY_STEPS, _STRAY_MS // steps.every_ms):
            empty = f"no basket lies between the steps of {dated(before)} and {dated(after)}"
            raise TooManySteps(f"{empty}, so a date may be wrong; --from and --until choose the stretch")
    if len(shown) > _MOST_STEPS:
        many = f"from {dated(shown.start)} to {dated(shown.stop)} is over {_MOST_STEPS:,} steps"
        raise TooManySteps(f"{many}; give a longer --every, or --from and --until")
    return shown


def _in_order(batches: Iterator[Batch], *, by_time: bool) -> Iterator[Batch]:
    """Only a count window cares which of a step's baskets came last."""
    if by_time and (parts := list(batches)):
        whole = Batch.concat(parts)
        yield whole.take(np.lexsort((whole.origins, np.asarray(whole.times))))
    yield from batches


def _reaching(cover: Snapshot, batch: Batch) -> Snapshot:
    """The cover with its offsets, if it has any, moved on past this batch."""
    if not cover.offsets:
        return cover
    ends = np.zeros(max(map(int, cover.offsets)) + 1, np.int64)
    np.maximum.at(ends, partitions_of(batch.origins), offsets_of(batch.origins) + 1)
    spans = {
        number: Span(span.first, max(span.next, int(ends[int(number)])))
        for number, span in cover.offsets.items()
    }
    return replace(cover, offsets=spans)
