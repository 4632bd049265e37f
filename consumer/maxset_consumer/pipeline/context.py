"""What all the parts of one pipeline share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from maxset.columns import Int64s
from maxset_consumer.pipeline.outbox import Outbox, route_of
from maxset_consumer.plan import Plan
from maxset_topics.state import Blob, TaskId


@dataclass
class Context:
    """The driver fills in what only the cluster knows, and keeps `input_partitions` and `now_ms` current."""

    plan: Plan
    input_partitions: int
    shards: int  # how many tasks hold windows
    topic_ids: dict[str, str]  # of the topics that stored offsets refer to
    topic_of: Callable[[TaskId], str]
    read_blobs: Callable[[TaskId, Sequence[Blob]], Iterable[tuple[Blob, bytes]]]  # from committed state
    now_ms: int = 0
    outbox: Outbox = field(default_factory=Outbox)
    group_bytes: dict[TaskId, int] = field(default_factory=dict)  # what each shard's groups take

    def shards_of(self, groups: Iterable[str]) -> Int64s:
        return np.fromiter(map(route_of, groups), np.int64) % self.shards
