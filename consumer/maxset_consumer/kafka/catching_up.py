"""Reads the input for a store that is behind the group's consumer."""

from collections.abc import Mapping

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.cluster import to_kafka
from maxset_consumer.kafka.fetching import Fetcher
from maxset_consumer.pipeline.pipeline import Fetched
from maxset_consumer.plan import Columns
from maxset_topics.state import Place

_GATHER_SECONDS = 0.02


class CatchUpReader:
    def __init__(self, connection: Connection, columns: Columns) -> None:
        # Input that has expired meanwhile ends the session, and the next one reports what was lost.
        self._consumer = connection.consumer({"enable.partition.eof": True, "auto.offset.reset": "error"})
        self._fetcher = Fetcher(self._consumer, columns)
        self._next: dict[Place, int] = {}

    def poll(self, wanted: Mapping[Place, int], most_records: int | None) -> list[Fetched]:
        """What comes next from these offsets on."""
        if stale := [place for place, offset in self._next.items() if wanted.get(place) != offset]:
            self._consumer.incremental_unassign([*map(to_kafka, stale)])
        if new := [
            to_kafka(place, offset) for place, offset in wanted.items() if self._next.get(place) != offset
        ]:
            self._consumer.incremental_assign(new)
        self._next = dict(wanted)
        self._fetcher.has_several_topics = len({place.topic for place in wanted}) > 1
        self._fetcher.gather(_GATHER_SECONDS if wanted else 0)
        fetched = self._fetcher.take(most_records)
        for each in fetched:
            self._next[each.place] = max(self._next[each.place], each.next_offset)
        return fetched

    def close(self) -> None:
        self._consumer.close()
