"""When each analysis's workers were alive, by their statuses."""

import threading
from collections import defaultdict, deque
from typing import NamedTuple

from maxset_consumer.client.statuses import LatestStatuses, stale_after_ms
from maxset_topics.messages import Status

_LEAST_SILENCE_MS = 5000  # a status waits for its transaction, however short the interval is
_MAX_SPELLS = 50


def longest_silence_ms(every_ms: float) -> float:
    return stale_after_ms(every_ms, _LEAST_SILENCE_MS)


class _Spell(NamedTuple):
    """A time in which a shard never fell silent."""

    first_ms: int
    last_ms: int


class Heartbeats:
    def __init__(self) -> None:
        self._latest = LatestStatuses()
        self._spells: defaultdict[tuple[str, int], deque[_Spell]] = defaultdict(
            lambda: deque(maxlen=_MAX_SPELLS)
        )
        self._lock = threading.Lock()

    def add(self, status: Status) -> None:
        """Give each shard's in order. One that is older than the last adds nothing."""
        with self._lock:
            self._latest.add(status)
            spells, time_ms = self._spells[status.analysis or "", status.shard], status.time_ms
            if not spells or time_ms - spells[-1].last_ms > longest_silence_ms(status.every_ms):
                spells.append(_Spell(time_ms, time_ms))
            elif time_ms > spells[-1].last_ms:
                spells[-1] = _Spell(spells[-1].first_ms, time_ms)

    def latest(self) -> dict[str, list[Status]]:
        """For each analysis of which all shards have been heard, their last statuses, oldest first."""
        with self._lock:
            heard = {name: self._latest.of_all_shards(name) for name in self._latest.analyses}
        return {name: statuses for name, statuses in heard.items() if statuses}

    def was_alive(self, analysis: str, first_ms: float, last_ms: float) -> bool:
        """Whether all its shards are known to have been, for the whole of that time."""
        with self._lock:
            shards = [self._spells[analysis, each.shard] for each in self._latest.of_all_shards(analysis)]
            return bool(shards) and all(
                any(spell.first_ms <= first_ms and last_ms <= spell.last_ms for spell in spells)
                for spells in shards
            )
