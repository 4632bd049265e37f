"""A stage is a step between a shard's input and its window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.revisions import as_removals, puts
from maxset_consumer.plan import DropLate
from maxset_topics.batch import Batch
from maxset_topics.messages import Snapshot
from maxset_topics.state import StateLog


class Outlook(NamedTuple):
    """What snapshots show. In quiet time it runs ahead of the window, and falls back if input resumes."""

    clock_ms: int
    quiet: bool = False
    closed_before_ms: int | None = None
    unclosed: Batch | None = None  # baskets that would have entered by then
    has_own_firsts: bool = False  # the window's input starts where the stages say, not at its oldest baskets


class Stage:
    """Most stages need only `feed`. The rest is for one that holds baskets back."""

    waiting: Sequence[Batch] = ()

    def __init__(self, context: Context) -> None:
        self.context = context
        self.rejected = 0

    def feed(self, batch: Batch, clock_ms: int) -> Batch | None:
        """What passes on. Every input partition has reached `clock_ms`."""
        return batch

    def release(self, clock_ms: int, *, thoroughly: bool) -> Batch | None:
        """What is due by now. Unless `thoroughly`, it may wait for a cheaper moment."""
        return None

    def released_until(self, clock_ms: int) -> int:
        return clock_ms

    def look_ahead(self, outlook: Outlook) -> Outlook:
        return outlook

    def describe(self, cover: Snapshot) -> Snapshot:
        """`cover` has all that the shard has received."""
        return cover

    def load(self, stored: StateLog) -> None:
        """Rebuild what the checkpoint names."""

    def save(self) -> None:
        """Store what changed."""

    def tidy(self) -> None:
        """Do the upkeep that needs everything to be committed."""

    def reject(self, batch: Batch, refused: NDArray[np.bool_], reason: str, detail: str) -> Batch:
        refused = refused & puts(batch)
        self.rejected += len(origins := batch.origins[refused])
        self.context.reject_origins(origins, reason, detail)
        return batch.where(~refused) if batch.effects is None else as_removals(batch, refused)

    def reject_before(self, batch: Batch, earliest_ms: int) -> Batch:
        assert batch.times is not None
        detail = "the other partitions moved past its time while its own was quiet"
        return self.reject(batch, batch.times < earliest_ms, "late", detail)


class LateFilter(Stage):
    def __init__(self, plan: DropLate, context: Context) -> None:
        super().__init__(context)
        self._duration_ms = plan.duration_ms

    def feed(self, batch: Batch, clock_ms: int) -> Batch:
        return self.reject_before(batch, clock_ms - self._duration_ms + 1)
