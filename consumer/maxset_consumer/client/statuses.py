"""Whether a deployment's workers are alive, by its status topic."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

import msgspec

from maxset_consumer.client.reader import Record
from maxset_topics.messages import Status

_STALE_INTERVALS = 3
_LEAST_STALE_MS = 10_000
_TIME = attrgetter("time_ms")


def stale_after_ms(every_ms: float, least_ms: int = _LEAST_STALE_MS) -> float:
    return max(_STALE_INTERVALS * every_ms, least_ms)


def statuses_in(records: Iterable[Record], skipped: Callable[[str], None]) -> Iterator[Status]:
    for value in filter(None, (record.value for record in records)):
        try:
            yield msgspec.json.decode(value, type=Status)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            skipped(f"Skipped a message: not a version 1 maxset status: {error}")


class LatestStatuses:
    """The last word of each shard of each analysis. An unnamed one is ""."""

    def __init__(self) -> None:
        self._by_analysis: defaultdict[str, dict[int, Status]] = defaultdict(dict)

    def add(self, status: Status) -> None:
        own = self._by_analysis[status.analysis or ""]
        own[status.shard] = max(own.get(status.shard, status), status, key=_TIME)

    @property
    def analyses(self) -> list[str]:
        return list(self._by_analysis)

    def of_all_shards(self, analysis: str) -> list[Status]:
        """The oldest first. None at all unless each shard has been heard."""
        own = self._by_analysis.get(analysis, {})
        shards = max(own.values(), key=_TIME).shards if own else 0
        heard = [status for shard, status in own.items() if shard < shards]
        return sorted(heard, key=_TIME) if len(heard) == shards else []

    def oldest(self, analysis: str) -> Status | None:
        """That of the shard that has been silent longest. None unless each has been heard."""
        return next(iter(self.of_all_shards(analysis)), None)
