"""Counts a topic's rejected records by reason, and keeps an example of each."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from maxset.columns import Int64s
from maxset_consumer.history.placeholders import LACKS_ITEMS
from maxset_consumer.pipeline.sources import Sources
from maxset_topics.batch import Batch, offsets_of, partitions_of
from maxset_topics.messages import Rejected
from maxset_topics.state import Place


class LeftOut:
    def __init__(self, sources: Sources, tell: Callable[[str], None]) -> None:
        self._sources = sources
        self._tell = tell
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def note(self, record: Rejected) -> None:
        source = self._sources.numbers[Place(record.topic, record.partition)]
        self._count(record.reason, 1, source, record.offset, record.detail)

    def note_lacking(self, origins: Int64s) -> None:
        source, offset = int(partitions_of(origins)[0]), int(offsets_of(origins)[0])
        self._count("unavailable_value", len(origins), source, offset, LACKS_ITEMS)

    def told_after(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        yield from batches
        self.tell()

    def tell(self) -> None:
        for reason, count in self._counts.most_common():
            self._tell(f"Left out {count:,} as {reason}, such as {self._examples[reason]}.")

    def _count(self, reason: str, count: int, source: int, offset: int, detail: str) -> None:
        self._counts[reason] += count
        self._examples.setdefault(reason, f"partition {self._sources.name(source)} offset {offset}: {detail}")
