"""Says what became of records, in the name of the analyses that share a store."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from maxset_consumer.pipeline import metrics
from maxset_topics.messages import Rejected
from maxset_topics.state import Place


class Labels(NamedTuple):
    analysis: str
    build: int | str
    topic: str
    partition: int | str


class Reporter:
    def __init__(self, send: Callable[[Rejected], None], store: int = 0) -> None:
        self.analyses: tuple[str, ...] = ()  # those that have a name
        self._send = send
        self._store = store

    @property
    def build(self) -> int | UnsetType:
        """Messages of an unnamed analysis that has never been rebuilt have no need of it."""
        return self._store if self._store or self.analyses else UNSET

    def labels(self, place: Place | tuple[str, str]) -> Labels:
        return Labels(",".join(self.analyses), "" if self.build is UNSET else self._store, *place)

    def count(self, outcome: str, records: int) -> None:
        metrics.RECORDS.labels(",".join(self.analyses), outcome).inc(records)

    def reject(self, record: Rejected) -> None:
        self.count("rejected", 1)
        metrics.REJECTED.labels(",".join(self.analyses), record.reason).inc()
        record.analyses, record.build = self.analyses or UNSET, self.build
        self._send(record)
