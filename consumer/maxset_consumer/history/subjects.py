"""Puts a history through a window, and gives what is to be mined: at its end, or at each step."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as replace_fields

from maxset.errors import MaxsetError
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.history.spool import Spool, enlarged
from maxset_consumer.history.steps import Steps
from maxset_consumer.pipeline.analysis import RetainedWindow, Subject
from maxset_consumer.pipeline.retention import KeepLast, KeepLastOfEachGroup, KeepRecent, retention_of
from maxset_consumer.settings.mining import Extent
from maxset_topics.batch import Batch, offsets_of, partitions_of
from maxset_topics.messages import Snapshot, Span, TimeBounds

MAX_STEPS = 1_000_000
_CLOCK_CHANGE_MS = 86_400_000  # the most by which a zone makes a window longer


class TooManySteps(MaxsetError):
    """A stray date, or too short a step."""


def at_the_end(batches: Iterable[Batch], settings: HistorySettings, cover: Snapshot) -> Iterator[Subject]:
    """A time window ends at `--until`, or else at the latest basket."""
    plan, until_ms = settings.analysis(), settings.until_ms
    retained, clock_ms = RetainedWindow(plan, retention_of(plan)), until_ms
    for batch in filter(None, batches):
        if batch.times is not None and until_ms is not None:
            batch = batch.where(batch.times <= until_ms)
        elif batch.times is not None:
            clock_ms = int(batch.times.max(initial=batch.times[0] if clock_ms is None else clock_ms))
        retained.add(batch, clock_ms or 0)
    return _subjects(retained, cover, clock_ms or 0)


def at_each_step(
    batches: Iterable[Batch],
    settings: HistorySettings,
    steps: Steps,
    cover: Snapshot,
    by_count: type[KeepLastOfEachGroup] = KeepLast,
) -> Iterator[Subject]:
    """All batches are read before the first step is given, so none is late. `time_ms` is the step's end."""
    from_ms, until_ms, (size, duration_ms) = settings.from_ms, settings.until_ms, settings.window
    earliest_ms = from_ms if not size else None
    if from_ms is not None and duration_ms:
        earliest_ms = steps.start_ms(steps.number(from_ms) + 1) - steps.window_ms(
            steps.number(from_ms), duration_ms
        )
    plan = settings.analysis()
    if duration_ms and settings.zone:
        plan = replace(
            plan,
            new_window=settings.model_copy(
                update={"window": Extent(None, duration_ms + _CLOCK_CHANGE_MS)}
            ).new_window,
        )
    retained = RetainedWindow(plan, retention_of(plan, by_count))
    with closing(Spool()) as spool:
        for batch in enlarged(_between(batch, earliest_ms, until_ms) for batch in batches):
            assert batch.times is not None
            for number, part in batch.split(steps.numbers(batch.times)).items():
                spool.put(number, part)
        numbers = spool.numbers
        shown = _shown_steps(steps, numbers, from_ms, until_ms)
        for number in (*(early for early in numbers if early < shown.start), *shown):
            end_ms = steps.start_ms(number + 1)
            if duration_ms:
                retained.retention = KeepRecent(steps.window_ms(number, duration_ms))
            retained.advance(end_ms - 1)
            for batch in _in_order(spool.take(number), by_time=bool(size)):
                retained.add(batch, end_ms - 1)
                cover = _reaching(cover, batch)
            for view, covered in _subjects(retained, cover, end_ms - 1) if number in shown else ():
                covered.time_ms = end_ms if until_ms is None else min(end_ms, until_ms)
                if bounds := covered.time_bounds:
                    covered.time_bounds = TimeBounds(bounds.after_ms, covered.time_ms - 1)
                yield Subject(view, covered)


def _subjects(retained: RetainedWindow, cover: Snapshot, clock_ms: int) -> Iterator[Subject]:
    """One for each group that has baskets or, if none has, one for the whole window."""
    groups: list[str | None] = [*sorted(retained.groups(clock_ms))]
    for group in groups or [None]:
        yield retained.subject(
            replace_fields(cover, scope="topic" if group is None else "group", group=group), clock_ms
        )


def _between(batch: Batch, earliest_ms: int | None, until_ms: int | None) -> Batch:
    assert batch.times is not None
    wanted = np.ones(len(batch), np.bool_) if earliest_ms is None else batch.times >= earliest_ms
    return batch.where(wanted if until_ms is None else wanted & (batch.times < until_ms))


def _shown_steps(steps: Steps, numbers: list[int], from_ms: int | None, until_ms: int | None) -> range:
    firsts = numbers[:1] if from_ms is None else [steps.number(from_ms)]
    lasts = numbers[-1:] if until_ms is None else [steps.number(until_ms - 1)]
    shown = range(firsts[0], lasts[0] + 1) if firsts and lasts else range(0)
    if len(shown) > MAX_STEPS:
        first, last = (np.datetime64(steps.start_ms(number), "ms") for number in (shown[0], shown[-1]))
        advice = "give a longer --every, or --from and --until"
        raise TooManySteps(f"from {first}Z to {last}Z is over {MAX_STEPS:,} steps; {advice}")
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
    ends = np.zeros(max(cover.offsets) + 1, np.int64)
    np.maximum.at(ends, partitions_of(batch.origins), offsets_of(batch.origins) + 1)
    spans = {
        number: Span(span.first, max(span.next, int(ends[number]))) for number, span in cover.offsets.items()
    }
    return replace_fields(cover, offsets=spans)
