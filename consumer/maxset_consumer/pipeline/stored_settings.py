"""Tells whether a checkpoint is of the store that the catalogue says."""

from maxset_consumer.pipeline.context import Context
from maxset_consumer.settings.base import flag
from maxset_consumer.settings.mining import Extent
from maxset_topics.segments import StateError
from maxset_topics.state import Checkpoint, TaskId

INPUT_ID = "topic id"
REKEYED_ID = "re-keyed partitions"


def new_checkpoint(task: TaskId, context: Context, start: int, end: int) -> Checkpoint:
    """For a partition that is to be read from `start`, and now ends at `end`."""
    size, duration_ms = context.plan.window.extent
    return Checkpoint(
        meaning=_meaning(task, context),
        size=size,
        duration_ms=duration_ms,
        first_offset=start,
        next_offset=start,
        loading_until=end,
    )


def check(task: TaskId, checkpoint: Checkpoint, context: Context) -> None:
    """Raise `StateError` unless the store's window lies within the stored one."""
    stored, wanted = checkpoint.meaning, _meaning(task, context)
    changed = [name for name in stored | wanted if stored.get(name) != wanted.get(name)]
    for name in changed:
        if name not in (INPUT_ID, REKEYED_ID):
            old, new = (side.get(name, "unset") for side in (stored, wanted))
            raise StateError(f"it was built with {flag(name)} {old}, which is now {new}")
    if INPUT_ID in changed:
        raise StateError(f"topic {_topic_of(task, context)} has since been deleted and made again")
    if changed:
        raise StateError("the re-keyed topic has since been made again")
    old_window, window = Extent(checkpoint.size, checkpoint.duration_ms), context.plan.window.extent
    if not old_window.covers(window):
        raise StateError(f"it holds --window {old_window}, which cannot fill --window {window}")


def _meaning(task: TaskId, context: Context) -> dict[str, str]:
    shards = len(context.store.shards)
    ids = {
        INPUT_ID: context.sources.topic_ids.get(_topic_of(task, context)),
        REKEYED_ID: shards and f"{shards} of {context.rekeyed_id}",
    }
    return context.plan.shaping | {name: text for name, text in ids.items() if text}


def _topic_of(task: TaskId, context: Context) -> str:
    return context.place_of(task).topic if task.stage == "input" else context.sources.only_topic or ""
