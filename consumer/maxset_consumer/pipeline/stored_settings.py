"""Tells whether a stored window means what the present settings say."""

from maxset_consumer.pipeline.context import Context
from maxset_consumer.settings.base import flag
from maxset_consumer.settings.mining import Extent
from maxset_topics.segments import StateError
from maxset_topics.state import Checkpoint

INPUT_ID = "topic id"
REKEYED_ID = "re-keyed partitions"


def new_checkpoint(context: Context, start: int, end: int) -> Checkpoint:
    """For a partition that is to be read from `start`, and now ends at `end`."""
    size, duration_ms = context.plan.analysis.extent
    return Checkpoint(
        meaning=context.plan.shaping | context.topic_ids,
        size=size,
        duration_ms=duration_ms,
        first_offset=start,
        next_offset=start,
        loading_until=end,
    )


def check(checkpoint: Checkpoint, context: Context) -> None:
    """Raise `StateError` unless the window that the settings ask for lies within the stored one."""
    plan = context.plan
    stored, wanted = checkpoint.meaning, plan.shaping | context.topic_ids
    changed = [name for name in stored | wanted if stored.get(name) != wanted.get(name)]
    for name in changed:
        if name not in (INPUT_ID, REKEYED_ID):
            old, new = (side.get(name, "unset") for side in (stored, wanted))
            raise StateError(f"it was built with {flag(name)} {old}, which is now {new}")
    if INPUT_ID in changed:
        raise StateError(f"topic {plan.input.topic} has since been deleted and made again")
    if changed:
        raise StateError("the re-keyed topic has since been made again or given more partitions")
    old_window, window = Extent(checkpoint.size, checkpoint.duration_ms), plan.analysis.extent
    if not _within(window, old_window):
        raise StateError(f"it holds --window {old_window}, which cannot fill --window {window}")


def _within(window: Extent, stored: Extent) -> bool:
    if window.duration_ms or stored.duration_ms:
        return 0 < (window.duration_ms or 0) <= (stored.duration_ms or 0)
    return stored.size is None or 0 < (window.size or 0) <= stored.size
