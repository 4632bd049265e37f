"""Hands each re-keyed message to its store's shard, or keeps it in the state until that is open."""

from collections import defaultdict

from maxset_consumer.pipeline.outbox import Outbox, Outgoing
from maxset_consumer.pipeline.rekeyed import RekeyedTask
from maxset_topics.state import TaskId


class Parking:
    """All stores share the re-keyed topic, and its records are deleted once they have been read."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        # A shard that is being opened has read the state without these.
        self._recent: defaultdict[TaskId, dict[int, bytes]] = defaultdict(dict)

    def park(self, task: TaskId, offset: int, value: bytes, *, is_opening: bool) -> None:
        self._outbox.add(Outgoing("state", task.parked_key(offset), value, task.number))
        if is_opening:
            self._recent[task][offset] = value

    def deliver(self, shard: RekeyedTask) -> None:
        parked, shard.parked = shard.parked | self._recent.pop(shard.id, {}), {}
        for offset in sorted(parked):
            shard.receive(offset, parked.pop(offset))
            self._outbox.add(Outgoing("state", shard.id.parked_key(offset), None, shard.id.number))

    def forget(self, store: int | None = None, partition: int | None = None) -> None:
        for task in [task for task in self._recent if task.store == store or task.number == partition]:
            del self._recent[task]
