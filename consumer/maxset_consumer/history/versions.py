"""Decides when each version of a row takes effect, and gives them in that order.

At any time, a row is the last of its versions in the input that have taken effect by then.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np

from maxset.columns import Flags, Int64s
from maxset_consumer.history.id_table import UNSET, IdTable
from maxset_consumer.history.revised_lines import revised_baskets
from maxset_consumer.history.spool import Spool, in_pieces
from maxset_consumer.history.steps import Steps
from maxset_consumer.pipeline.retained import RetainedWindow
from maxset_consumer.pipeline.revisions import SameTopic, all_one_topic, puts
from maxset_consumer.plan import WindowPlan
from maxset_consumer.settings.mining import Extent
from maxset_topics.batch import Batch, Effect
from maxset_topics.records import NO_TIME


def basket_versions(
    versions: Iterable[Batch],
    steps: Steps | None = None,
    until_ms: int | None = None,
    same_topic: SameTopic = all_one_topic,
) -> Iterator[Batch]:
    """Versions of whole baskets, from those of rows or lines in the order of the input.

    If they have times, each one's stamp is in the step in which it takes effect. With neither steps nor
    an end, it is the latest time so far.
    """
    batches = in_pieces(_without_truncates(versions, same_topic))
    if (first := next(batches, None)) is None:
        return
    batches = chain([first], batches)
    if first.times is not None:
        batches = _stamped(batches, by_clock=steps is None and until_ms is None)
    if until_ms is not None:
        batches = _up_to(batches, until_ms - 1 if steps else until_ms)
    if steps:
        batches = _step_by_step(batches, steps)
    for batch in batches if first.ids is None else revised_baskets(batches):
        # What comes before the first basket has nothing to remove.
        yield batch if batch.stamps is None else batch.where(batch.stamps != NO_TIME)


def final_baskets(versions: Iterable[Batch]) -> Iterator[Batch]:
    """The baskets that are left at the end, in the order of their last changes."""
    table = RetainedWindow(WindowPlan(Extent(), has_ids=True))
    for batch in basket_versions(versions):
        table.add(batch, 0)
    return in_pieces([table.contents()] if len(table.window) else [])


def _without_truncates(batches: Iterable[Batch], same_topic: SameTopic) -> Iterator[Batch]:
    """Each becomes a removal of every row before it, and so spares a later one that takes effect sooner."""
    origins = IdTable()  # of each row's latest version
    for batch in filter(None, batches):
        assert batch.effects is not None
        for run in batch.split(_runs(batch.effects == Effect.TRUNCATE)).values():
            assert run.row_ids is not None and run.effects is not None
            if run.effects[0] != Effect.TRUNCATE:
                are_rows = run.effects < Effect.CANCEL
                origins.set(run.row_ids.take(are_rows), run.origins[are_rows])
                yield run
                continue
            gone = np.flatnonzero((origins.values != UNSET) & same_topic(origins.values, int(run.origins[0])))
            origins.values[gone] = UNSET
            yield replace(
                run.take(np.zeros(len(gone), np.int64)),
                row_ids=origins.ids_at(gone),
                effects=np.full(len(gone), Effect.REMOVE, np.uint8),
            )


def _runs(alone: Flags) -> Int64s:
    """Numbers that part the flagged entries from their neighbours."""
    return 2 * np.cumsum(alone) - alone


def _stamped(batches: Iterable[Batch], *, by_clock: bool) -> Iterator[Batch]:
    """A version takes effect at its time, and a removal no sooner than the latest version before it."""
    clock_ms = NO_TIME
    for batch in batches:
        assert batch.times is not None
        is_put = puts(batch)
        clocks = np.maximum.accumulate(np.where(is_put, np.maximum(batch.times, clock_ms), clock_ms))
        clock_ms = int(clocks[-1])
        due = np.where(is_put, batch.times, np.maximum(batch.times, clocks))
        stamps = np.where(by_clock | (clocks == NO_TIME), clocks, due)
        yield replace(batch, times=np.where(is_put, batch.times, 0), stamps=stamps)


def _up_to(batches: Iterable[Batch], last_ms: int) -> Iterator[Batch]:
    for batch in batches:
        assert batch.stamps is not None
        if batch := batch.where(batch.stamps <= last_ms):
            yield batch


def _step_by_step(batches: Iterable[Batch], steps: Steps) -> Iterator[Batch]:
    """In the order of the input within each step, less the versions that a later one has overtaken."""
    with closing(Spool()) as spool:
        count = 0
        for batch in batches:
            assert batch.stamps is not None
            numbers, timed = batch.stamps.copy(), batch.stamps != NO_TIME
            if timed.any():
                numbers[timed] = steps.numbers(batch.stamps[timed])
            ranked = replace(batch, stamps=count + np.arange(len(batch)))
            for number, part in ranked.split(numbers).items():
                spool.put(number, part)
            count += len(batch)
        rows, cancellations = IdTable(), IdTable()  # the rank of each one's version in effect
        for number in spool.numbers:
            start_ms = NO_TIME if number == NO_TIME else steps.start_ms(number)
            for batch in in_pieces(spool.take(number)):
                assert batch.effects is not None
                are_rows = batch.effects < Effect.CANCEL
                batch = batch.where(_win(batch, are_rows, rows) | _win(batch, ~are_rows, cancellations))
                if batch:
                    yield replace(batch, stamps=np.full(len(batch), start_ms))


def _win(ranked: Batch, chosen: Flags, in_effect: IdTable) -> Flags:
    """Which of the chosen versions are later than those in effect, whose place they take."""
    assert ranked.row_ids is not None and ranked.stamps is not None
    winners: Flags = chosen & (ranked.stamps > in_effect.get(ranked.row_ids))
    in_effect.set(ranked.row_ids.take(winners), ranked.stamps[winners])
    return winners
