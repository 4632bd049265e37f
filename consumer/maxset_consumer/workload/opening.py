"""Opens a task from its stored state, or starts one."""

from collections.abc import Collection
from typing import Protocol

from maxset_consumer.pipeline import stored_settings
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.pipeline import open_task
from maxset_consumer.pipeline.seeding import seed
from maxset_consumer.pipeline.shard import PartitionTask
from maxset_consumer.pipeline.tasks import InputTask, Task
from maxset_consumer.workload.positions import Position
from maxset_topics.segments import StateError
from maxset_topics.state import Checkpoint, StateLog, TaskId


class Start(Protocol):
    """What a new task needs to know, and only Kafka can tell."""

    def offset(self) -> int | None: ...

    def earliest_ms(self) -> int: ...

    def state_of(self, task: TaskId) -> StateLog: ...


def checked_checkpoint(
    task: TaskId, stored: StateLog, held: range, committed: Position | None
) -> Checkpoint | None:
    """`held` is the offsets that the partition has. Raises `StateError` where state and offsets disagree."""
    checkpoint, claimed = stored.checkpoint(task), committed and committed.stores.get(task.store)
    if checkpoint is None:
        if claimed:
            raise StateError("it is missing, though the group has committed offsets")
        return None
    offset = checkpoint.next_offset
    if committed and committed.is_plain:  # as an offset is that was moved by hand
        claimed = committed.stores[0]
    if claimed and claimed.offset != offset:
        raise StateError(f"it ends at offset {offset}, but the group's offset is {claimed.offset}")
    if offset > held.stop:
        raise StateError(f"it ends at offset {offset}, but the partition was cut to {held.stop}")
    return checkpoint


def open_or_start(
    context: Context, task_id: TaskId, stored: StateLog, held: range, start: Start, committed: Position | None
) -> Task:
    """Raises `StateError` where going on could give a wrong snapshot."""
    checkpoint = checked_checkpoint(task_id, stored, held, committed)
    if checkpoint is None:
        return _start(context, task_id, stored, held, start)
    task = open_task(task_id, checkpoint, stored, context)
    # While a shard is closed its messages are parked, so only one that was open can have missed any.
    was_reading = task_id.stage == "input" or (committed is not None and task_id.store in committed.stores)
    if checkpoint.next_offset < held.start and was_reading:
        task.skip_to(held.start)
    return task


def front_of(position: Position, held: range, tasks: Collection[Task], *, is_rekeyed: bool) -> int:
    """Where the group's consumer is to start."""
    offsets = [task.state.next_offset for task in tasks if task.place == position.place]
    if is_rekeyed:
        return max(position.offset if position.offset >= 0 else min(offsets, default=0), held.start)
    # New stores load together, so that their input is decoded once. Later, a slow one holds up no other.
    return (max if position.offset >= 0 else min)(offsets, default=held.stop)


def _start(context: Context, task_id: TaskId, stored: StateLog, held: range, start: Start) -> Task:
    offset = start.offset() if task_id.stage == "input" else held.start
    # A first deployment begins with what there is. A later build replaces one that may have seen more.
    lacks_input = offset is None and context.store.is_rebuild
    first = 0 if lacks_input else offset or held.start
    task = open_task(
        task_id, stored_settings.new_checkpoint(task_id, context, first, held.stop), stored, context
    )
    if first < held.start and isinstance(task, PartitionTask) and context.store.seed is not None:
        narrower = task_id._replace(store=context.store.seed)
        seed(task, narrower, start.state_of(narrower), held.start)
    if task.state.next_offset < held.start and isinstance(task, InputTask):
        task.pass_over(held.start, start.earliest_ms())
    return task
