"""What is committed for a partition: one offset, and in its metadata how far each store has come."""

from typing import NamedTuple

import msgspec

from maxset_topics.state import Place


class Reached(NamedTuple):
    offset: int
    clock_ms: int | None = None  # of a re-keyed input, whose other workers pace themselves by it


class Position(NamedTuple):
    place: Place
    offset: int
    stores: dict[int, Reached]
    is_plain: bool  # it speaks of the first store only, as release 0.1.0 did and Kafka's tools do

    @classmethod
    def of(cls, place: Place, offset: int, metadata: str | None) -> Position:
        try:
            return cls(place, offset, msgspec.json.decode(metadata or "", type=dict[int, Reached]), False)
        except msgspec.DecodeError:
            clock_ms = int(metadata) if metadata and metadata.isdecimal() else None
            return cls(place, offset, {0: Reached(offset, clock_ms)} if offset >= 0 else {}, offset >= 0)

    @property
    def metadata(self) -> str:
        if self.is_plain:
            return "" if self.stores[0].clock_ms is None else str(self.stores[0].clock_ms)
        return msgspec.json.encode(self.stores).decode()
