"""A source is one input partition. Origins and state know it by number, and messages by name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from maxset.columns import Flags, Int64s
from maxset_consumer.settings.inputs import matches, only_topic
from maxset_topics.batch import OFFSET_BITS, partitions_of
from maxset_topics.catalogue import InputTopic
from maxset_topics.messages import Partition, Snapshot
from maxset_topics.state import Place


@dataclass(frozen=True)
class Sources:
    places: Mapping[int, Place]
    only_topic: str | None  # None if there are several, or may come to be
    topic_ids: Mapping[str, str] = field(default_factory=dict)
    gone: frozenset[int] = frozenset()  # their topics have been deleted

    @classmethod
    def of(cls, patterns: Collection[str], topics: Mapping[str, InputTopic]) -> Self:
        own = {name: topic for name, topic in topics.items() if matches(patterns, name)}
        return cls(
            {n: Place(name, partition) for name in own for partition, n in enumerate(own[name].sources)},
            only_topic(patterns),
            {name: topic.id for name, topic in own.items()},
            frozenset(number for topic in own.values() if topic.gone_ms for number in topic.sources),
        )

    @cached_property
    def numbers(self) -> dict[Place, int]:
        """Of those that are still read."""
        return {place: number for number, place in self.places.items() if number not in self.gone}

    @cached_property
    def live(self) -> list[int]:
        return sorted(self.numbers.values())

    def name(self, number: Partition) -> Partition:
        place = self.places.get(int(number), Place("", int(number)))  # its topic may have been dropped
        return place.partition if self.only_topic else str(place)

    def same_topic(self, origins: Int64s, origin: int) -> Flags:
        """Which origins are of the topic that one origin is of."""
        own = self.places.get(origin >> OFFSET_BITS)
        return np.isin(
            partitions_of(origins),
            [n for n, place in self.places.items() if own and place.topic == own.topic],
        )

    def named(self, cover: Snapshot) -> Snapshot:
        """The cover, with names in place of the numbers of sources."""
        name, known, own = self.name, self.places, cover.partition
        return replace(
            cover,
            topic=self.only_topic if own is None else known[int(own)].topic,
            partition=None if own is None else name(own),
            offsets={name(number): span for number, span in cover.offsets.items() if number in known},
            left_out={name(number): count for number, count in cover.left_out.items() if number in known},
            missing_partitions=[name(number) for number in cover.missing_partitions if number in known],
            gaps=[
                replace(gap, partition=name(gap.partition)) for gap in cover.gaps if gap.partition in known
            ],
        )
