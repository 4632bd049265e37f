"""What the parts of one store's pipeline share, and what all of a worker's pipelines do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from maxset.columns import Flags, Int64s
from maxset_consumer.pipeline.outbox import Outbox, route_of
from maxset_consumer.pipeline.reporter import Reporter
from maxset_consumer.pipeline.sources import Sources
from maxset_consumer.plan import Analysis, StorePlan
from maxset_topics.batch import offsets_of, partitions_of
from maxset_topics.catalogue import Store
from maxset_topics.messages import Rejected
from maxset_topics.state import Blob, Place, TaskId


@dataclass
class Shared:
    """The driver keeps `now_ms` current."""

    read_blobs: Callable[[TaskId, Sequence[Blob]], Iterable[tuple[Blob, bytes]]]  # from committed state
    now_ms: int = 0
    outbox: Outbox = field(default_factory=Outbox)
    group_bytes: dict[TaskId, int] = field(default_factory=dict)  # what each shard's groups take


@dataclass(eq=False)
class Context:
    """`sources` and `analyses` change while the pipeline runs."""

    shared: Shared
    number: int
    store: Store
    plan: StorePlan
    sources: Sources
    rekeyed_topic: str
    rekeyed_id: str
    analyses: Sequence[Analysis] = ()  # those that it serves

    def __post_init__(self) -> None:
        self.outbox = self.shared.outbox
        self.reporter = Reporter(self.outbox.reject, self.number)

    @property
    def now_ms(self) -> int:
        return self.shared.now_ms

    @property
    def shards(self) -> Sequence[int]:
        """The numbers of the tasks that hold windows."""
        return self.store.shards or self.sources.live

    def task_at(self, place: Place) -> TaskId | None:
        if place.topic == self.rekeyed_topic:
            return (
                TaskId("rekeyed", place.partition, self.number)
                if place.partition in self.store.shards
                else None
            )
        source = self.sources.numbers.get(place)
        return None if source is None else TaskId("input", source, self.number)

    def place_of(self, task: TaskId) -> Place:
        return (
            self.sources.places[task.number]
            if task.stage == "input"
            else Place(self.rekeyed_topic, task.number)
        )

    def shards_of(self, groups: Iterable[str]) -> Int64s:
        return np.take(self.shards, np.fromiter(map(route_of, groups), np.int64) % len(self.shards))

    def same_topic(self, origins: Int64s, origin: int) -> Flags:
        return self.sources.same_topic(origins, origin)

    def reject_lacking_items(self, origins: Int64s) -> None:
        detail = "its items are unchanged and were left out, and the window has no earlier version of it"
        self.reject_origins(origins, "unavailable_value", detail)

    def reject_origins(self, origins: Int64s, reason: str, detail: str) -> None:
        """For records whose bytes are no longer at hand."""
        for source, offset in zip(partitions_of(origins).tolist(), offsets_of(origins).tolist(), strict=True):
            topic, partition = self.sources.places.get(source, ("", source))
            self.reporter.reject(
                Rejected(reason=reason, detail=detail, topic=topic, partition=partition, offset=offset)
            )
