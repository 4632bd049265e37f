"""How far a window has read its input partitions, against where the brokers say that they end.

A stalled or cut-off worker hears no records either, so only a broker can prove a partition quiet.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from maxset_topics.messages import Partition, Snapshot, Span
from maxset_topics.state import Source, SourceClock

_MOST_MARKS = 32
_UNHEARD = Source(0, -1, SourceClock())


class Ends(NamedTuple):
    """Nothing had been written past these offsets at `as_of_ms`, not even in an open transaction."""

    offsets: Mapping[int, int]
    as_of_ms: int


@dataclass
class _Mark:
    """An end that a partition had from one time until another."""

    end: int
    from_ms: int
    until_ms: int


class Progress:
    """Its owner keeps `sources` up to date. `expected` gives the partitions that it should come to hold."""

    def __init__(
        self, sources: dict[int, Source], expected: Callable[[], Collection[int]], idle_ms: int
    ) -> None:
        self.sources = sources
        self.expected = expected
        self.idle_ms = idle_ms
        self.began_ms = 0  # when the brokers first answered
        self._marks: dict[int, list[_Mark]] = defaultdict(list)

    @property
    def missing(self) -> list[int]:
        return [partition for partition in self.expected() if partition not in self.sources]

    @property
    def heard(self) -> dict[int, Source]:
        """Those that have been heard of, and whose topics still exist."""
        return {
            partition: self.sources[partition] for partition in self.expected() if partition in self.sources
        }

    @property
    def loading(self) -> bool:
        return any(source.next < source.loading_until for source in self.heard.values())

    @property
    def has_caught_up(self) -> bool:
        """Whether each partition has been read to an end that it has had since this was made."""
        return bool(self.began_ms) and all(map(self.read_through_ms, self.expected()))

    @property
    def lag(self) -> int:
        return sum(map(self.lag_of, self.heard))

    def is_short_of(self, offsets: Mapping[int, int]) -> bool:
        """A missing partition is not waited for, since snapshots say that they lack it."""
        return bool(offsets) and any(source.next < offsets.get(p, 0) for p, source in self.heard.items())

    def describe(self, cover: Snapshot) -> Snapshot:
        offsets: dict[Partition, Span]
        offsets = {partition: Span(each.start, each.next) for partition, each in sorted(self.sources.items())}
        return replace(
            cover, offsets=offsets, lag=self.lag, loading=self.loading, missing_partitions=[*self.missing]
        )

    def source(self, partition: int) -> Source:
        return self.sources.get(partition, _UNHEARD)

    def event_ms(self, partition: int) -> int:
        return self.source(partition).clock.event_ms

    def heard_ms(self, partition: int) -> int:
        return self.source(partition).clock.heard_ms or self.began_ms

    def hear(self, ends: Ends) -> None:
        self.began_ms = self.began_ms or ends.as_of_ms
        for partition in ends.offsets.keys() & self.expected():
            marks, end = self._marks[partition], ends.offsets[partition]
            if marks and marks[-1].end == end:
                marks[-1].until_ms = ends.as_of_ms
            else:
                marks.append(_Mark(end, ends.as_of_ms, ends.as_of_ms))
            while len(marks) > 1 and marks[1].end <= self.source(partition).next:
                del marks[0]
            if len(marks) > _MOST_MARKS:
                del marks[_MOST_MARKS // 2]

    def lag_of(self, partition: int) -> int:
        marks = self._marks[partition]
        return max(marks[-1].end - self.source(partition).next, 0) if marks else 0

    def read_through_ms(self, partition: int) -> int:
        """All that was written to the partition before this time has been read."""
        reached = self.source(partition).next
        return max((mark.until_ms for mark in self._marks[partition] if mark.end <= reached), default=0)

    def written_by_ms(self, partition: int, now_ms: int) -> int:
        """All that has been read of the partition was written before this time."""
        reached = self.source(partition).next
        return next((mark.from_ms for mark in self._marks[partition] if mark.end >= reached), now_ms)

    def quiet(self) -> set[int]:
        """The partitions with no basket for the idle time, unless they are behind the others in reading."""
        latest_ms = max(map(self.heard_ms, self.heard), default=0)
        return {
            partition
            for partition in self.heard
            if self.read_through_ms(partition)
            >= max(self.heard_ms(partition) + self.idle_ms, latest_ms - self.idle_ms)
        }

    def flowing(self) -> list[int]:
        """The partitions that may be about to bring more: they are behind, or were lately written."""
        quiet, stamps = self.quiet(), {p: source.clock.stamp_ms for p, source in self.sources.items()}
        lately_ms = max(stamps.values(), default=0) - self.idle_ms
        return [
            partition
            for partition in self.expected()
            if partition not in quiet
            and (
                not self.read_through_ms(partition) or self.lag_of(partition) or stamps[partition] > lately_ms
            )
        ]

    def aged_ms(self) -> int | None:
        """If every partition is quiet: the newest clock, plus the time since its record was written."""
        if self.missing or not self.heard or len(self.quiet()) < len(self.heard):
            return None
        # Records may still be on their way to the broker, so this stays one idle time behind.
        quiet_until_ms = min(map(self.read_through_ms, self.heard)) - self.idle_ms
        clocks = [source.clock for source in self.sources.values() if source.clock.event_ms]
        return max(
            (
                clock.event_ms + max(quiet_until_ms - (clock.stamp_ms or quiet_until_ms), 0)
                for clock in clocks
            ),
            default=quiet_until_ms,
        )
