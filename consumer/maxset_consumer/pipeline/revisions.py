"""Applies a batch of versions to a table, whether that is a window or a table of lines."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maxset.columns import Flags, Int64s
from maxset.store.revisions import Resolved
from maxset_topics.batch import Batch, Effect

type SameTopic = Callable[[Int64s, int], Flags]  # which origins are of the topic that one origin is of


def all_one_topic(origins: Int64s, _: int) -> Flags:
    return np.ones(len(origins), np.bool_)


def apply_versions(
    batch: Batch, revise: Callable[[Batch], Resolved | None], truncate: Callable[[int], None]
) -> Batch:
    """Returns the batch as it can be applied again without the versions before it."""
    assert batch.effects is not None
    applied, first = [], 0
    for end in (*np.flatnonzero(batch.effects == Effect.TRUNCATE).tolist(), len(batch)):
        if first < end:
            part = batch if end - first == len(batch) else batch.take(slice(first, end))
            applied.append(_with_items(part, revise(part)))
        if end < len(batch):
            truncate(int(batch.origins[end]))
            applied.append(batch.take(slice(end, end + 1)))
        first = end + 1
    return Batch.concat(applied) if applied else batch


def lacking_items(given: Batch, applied: Batch) -> Flags:
    """The versions that were to keep the items of an earlier one, and put nothing in."""
    return np.asarray((given.effects == Effect.PUT_KEEPING_ITEMS) & (applied.effects == Effect.REMOVE))


def as_removals(batch: Batch, chosen: Flags) -> Batch:
    """A version that cannot be used still means that the one before it is out of date."""
    assert batch.effects is not None
    return replace(batch, effects=np.where(chosen, np.uint8(Effect.REMOVE), batch.effects))


def puts(batch: Batch) -> Flags:
    """The entries that bring a basket or a line."""
    return np.ones(len(batch), np.bool_) if batch.effects is None else batch.effects < Effect.REMOVE


def _with_items(batch: Batch, resolved: Resolved | None) -> Batch:
    if resolved is None or batch.effects is None:
        return batch
    kept = batch.effects == Effect.PUT_KEEPING_ITEMS
    filled = replace(
        batch, baskets=resolved.baskets, effects=np.where(kept, np.uint8(Effect.PUT), batch.effects)
    )
    return as_removals(filled, kept & resolved.removals)
