"""An analysis's open incidents and named counts as Prometheus series, whose number is bounded."""

from prometheus_client import Gauge

from maxset_consumer.pipeline import metrics
from maxset_consumer.tables import join_items, printable
from maxset_topics.messages import Itemset, Snapshot

MAX_SERIES = 200  # of each kind, for an analysis on one worker
_MAX_LABEL_LENGTH = 200

type _Labels = tuple[str, str, str, str]


class Series:
    def __init__(self, analysis: str) -> None:
        self._analysis = analysis
        self._open: set[str] = set()
        self._exported: dict[Gauge, dict[str, list[_Labels]]] = {
            metrics.INCIDENT: {},
            metrics.NAMED_COUNT: {},
        }

    def count_incident(self, key: str, header: Snapshot) -> None:
        """This total names nothing from the records, so it is always exported."""
        (self._open.add if header.incident and header.incident.is_open else self._open.discard)(key)
        metrics.OPEN_INCIDENTS.labels(self._analysis).set(len(self._open))

    def export(self, key: str, header: Snapshot, counts: list[Itemset]) -> None:
        causes = header.incident.causes if header.incident and header.incident.is_open else ()
        self._replace(metrics.INCIDENT, key, header, dict.fromkeys(causes, 1))
        self._replace(
            metrics.NAMED_COUNT, key, header, {each.items: each.count for each in counts if header.baskets}
        )

    def close(self) -> None:
        metrics.OPEN_INCIDENTS.remove(self._analysis)
        for gauge, windows in self._exported.items():
            for labels in (labels for own in windows.values() for labels in own):
                gauge.remove(*labels)

    def _replace(
        self, gauge: Gauge, key: str, header: Snapshot, values: dict[tuple[str, ...], float]
    ) -> None:
        windows, group = self._exported[gauge], printable(header.group or "")[:_MAX_LABEL_LENGTH]
        earlier = windows.pop(key, [])
        room = MAX_SERIES - sum(map(len, windows.values()))
        partition = "" if header.partition is None else str(header.partition)
        wanted = {
            (self._analysis, partition, group, join_items(items)[:_MAX_LABEL_LENGTH]): values[items]
            for items in [*values][:room]
        }
        for labels in earlier - wanted.keys():
            gauge.remove(*labels)
        for labels, value in wanted.items():
            gauge.labels(*labels).set(value)
        if wanted:
            windows[key] = [*wanted]
