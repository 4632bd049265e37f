"""One clock for several partitions: the least of theirs, where one with nothing to say is passed over.

Only event times move a watermark. The wall clock decides only who is waited for.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from maxset_consumer.pipeline.progress import Progress

_MOST_SIGHTINGS = 64


class Sighting(NamedTuple):
    """Some partition had come to `event_ms` in records written by `written_ms`, and was still going on."""

    event_ms: int
    written_ms: int
    seen_ms: int


class Watermark(ABC):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._passed: dict[int, int] = {}
        self._last_seen: dict[int, int] = {}
        self._sightings: dict[int, Sighting] = {}  # by when they were written

    @property
    def time_ms(self) -> int:
        return min(map(self.time_of, self._progress.expected()), default=0)

    def time_of(self, partition: int) -> int:
        return max(self._progress.event_ms(partition), self._passed.get(partition, 0))

    def update(self, now_ms: int) -> None:
        """Call it when the progress has heard from the brokers."""
        progress, seen = self._progress, self._sightings
        for partition in progress.sources:
            event_ms = progress.event_ms(partition)
            if event_ms != self._last_seen.get(partition) or progress.lag_of(partition):
                self._last_seen[partition], written_ms = event_ms, progress.written_by_ms(partition, now_ms)
                if written_ms not in seen or event_ms >= seen[written_ms].event_ms:
                    seen[written_ms] = Sighting(event_ms, written_ms, now_ms)
        for partition in progress.sources:
            passing = (sighting.event_ms for sighting in self._passing(partition, [*seen.values()]))
            self._passed[partition] = max([self._passed.get(partition, 0), *passing])
        time_ms = self.time_ms
        useful = [sighting for sighting in seen.values() if sighting.event_ms > time_ms]
        del useful[_MOST_SIGHTINGS // 2 : len(useful) - _MOST_SIGHTINGS // 2]
        self._sightings = {sighting.written_ms: sighting for sighting in useful}

    @abstractmethod
    def _passing(self, partition: int, sightings: list[Sighting]) -> list[Sighting]:
        """The sightings that this partition need no longer hold back."""


class ReadWatermark(Watermark):
    """Waits only for a partition that is behind in reading."""

    def _passing(self, partition: int, sightings: list[Sighting]) -> list[Sighting]:
        read_through_ms = self._progress.read_through_ms(partition)
        return [sighting for sighting in sightings if sighting.written_ms <= read_through_ms]


class SlowestWatermark(Watermark):
    """Waits for any partition, until it has been quiet while others went on. A pause of all passes none."""

    def _passing(self, partition: int, sightings: list[Sighting]) -> list[Sighting]:
        progress = self._progress
        seen_after_ms = progress.heard_ms(partition) + progress.idle_ms
        written_by_ms = progress.read_through_ms(partition) - progress.idle_ms
        return [
            each for each in sightings if each.seen_ms > seen_after_ms and each.written_ms <= written_by_ms
        ]
