"""Starts a wider window with what a narrower one of the same baskets holds and the input no longer does."""

import numpy as np

from maxset_consumer.pipeline.shard import PartitionTask
from maxset_topics import segments
from maxset_topics.batch import offsets_of
from maxset_topics.messages import Gap
from maxset_topics.state import StateLog, TaskId


def seed(task: PartitionTask, narrower: TaskId, stored: StateLog, first_held: int) -> None:
    """The task is new, and at offset 0. It is left there, or where the narrower one has no more to give."""
    old, source = stored.checkpoint(narrower), task.id.number
    if old is None or not old.segments:
        return
    end, first, latest_ms = min(first_held, old.next_offset), None, 0
    for entry in old.segments:
        batch = segments.decode(stored.take(narrower, entry.blob))
        if batch := batch.where(offsets_of(batch.origins) < end):
            first = int(offsets_of(batch.origins)[0]) if first is None else first
            latest_ms = max(latest_ms, int(np.max(0 if batch.times is None else batch.times)))
            task.feed(batch)
    if first is None:
        return
    if first or old.expired:
        dropped_ms = old.clock.now_ms - old.duration_ms if old.duration_ms else task.context.now_ms
        task.note_gap(Gap(source, 0, max(first, 1), dropped_ms))
    for gap in old.gaps:
        if gap.first < end:
            task.note_gap(gap)
    clock = task.state.clock
    clock.now_ms = clock.event_ms = min(old.clock.event_ms, latest_ms)
    if end == old.next_offset:
        clock.stamp_ms, clock.heard_ms = old.clock.stamp_ms, old.clock.heard_ms
    task.reach(end)
