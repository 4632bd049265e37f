"""Makes partitions take turns under a backlog.

Each time that librdkafka's queue has been full, it starts again with the same partition. Fetches are small,
so the last partitions, and the re-keyed topic, would get nothing until the first had caught up.
"""

from collections.abc import Collection, Iterable, Mapping

from maxset_topics.state import Place

_IDLE_MS = 150


class FetchTurns:
    """`resting` partitions are to be paused."""

    def __init__(self) -> None:
        self.resting: set[Place] = set()
        self._served: set[Place] = set()
        self._behind: set[Place] = set()
        self._served_ms = 0

    def note_served(self, places: Iterable[Place], now_ms: int) -> None:
        self._served.update(places)
        self._served_ms = now_ms

    def note_lags(self, lags: Mapping[Place, int], held: Collection[Place]) -> None:
        """Those that have been behind since the last call, and were not served, go next."""
        behind = {place for place, lag in lags.items() if lag > 0 and place not in held}
        still_behind = behind & self._behind
        is_starving = bool(still_behind - self._served - self.resting)
        self.resting = behind & (self.resting | self._served & still_behind) if is_starving else set()
        self._behind, self._served = behind, set()

    def tick(self, now_ms: int) -> None:
        """The others have caught up, or wait for an open transaction or for a leader."""
        if abs(now_ms - self._served_ms) > _IDLE_MS:
            self.resting = set()
