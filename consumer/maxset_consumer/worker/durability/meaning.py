"""Tells whether a stored window means what the present settings say."""

from maxset_consumer.settings.base import flag
from maxset_consumer.settings.mining import Extent
from maxset_consumer.worker.cluster import Cluster
from maxset_topics.segments import StateError
from maxset_topics.state import Checkpoint

_SHAPE = (
    "name",
    "topic",
    "items",
    "fields",
    "where",
    "exclude",
    "time",
    "time_format",
    "group_by",
    "basket_by",
)
_TOPIC_ID = "topic id"
_SHARDS = "re-keyed partitions"


def meaning_of(cluster: Cluster) -> dict[str, str]:
    """Only what is set is recorded, so that a setting added in a later release changes nothing."""
    settings = cluster.settings
    values = {name: getattr(settings, name) for name in _SHAPE} | {_TOPIC_ID: cluster.input.id}
    if settings.basket_by:
        rule = "basket_bucket" if settings.basket_bucket else "basket_gap"
        values[rule] = float(getattr(settings, rule))
    if settings.rekeys:
        values[_SHARDS] = f"{cluster.shards} of {cluster.own['rekeyed'].id}"
        values["group_idle"] = settings.group_idle and "set"  # only then are times stored
    return {
        name: ",".join(sorted(value)) if isinstance(value, tuple) else str(value)
        for name, value in values.items()
        if value
    }


def check(checkpoint: Checkpoint, cluster: Cluster) -> None:
    """Raise `StateError` unless the window that the settings ask for lies within the stored one."""
    stored, wanted = checkpoint.meaning, meaning_of(cluster)
    changed = [name for name in stored | wanted if stored.get(name) != wanted.get(name)]
    for name in changed:
        if name not in (_TOPIC_ID, _SHARDS):
            old, new = (side.get(name, "unset") for side in (stored, wanted))
            raise StateError(f"it was built with {flag(name)} {old}, which is now {new}")
    if _TOPIC_ID in changed:
        raise StateError(f"topic {cluster.settings.topic} has since been deleted and made again")
    if changed:
        raise StateError("the re-keyed topic has since been made again or given more partitions")
    old_window, window = Extent(checkpoint.size, checkpoint.duration_ms), cluster.settings.window
    if not _within(window, old_window):
        raise StateError(f"it holds --window {old_window}, which cannot fill --window {window}")


def _within(window: Extent, stored: Extent) -> bool:
    if window.duration_ms or stored.duration_ms:
        return 0 < (window.duration_ms or 0) <= (stored.duration_ms or 0)
    return stored.size is None or 0 < (window.size or 0) <= stored.size
