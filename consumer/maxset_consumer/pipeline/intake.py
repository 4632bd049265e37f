"""Turns an input partition's records into a batch, and reports the unusable ones."""

from dataclasses import replace

import numpy as np
import structlog

from maxset.columns import Int64s
from maxset_consumer.pipeline import event_time, metrics
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.reporter import Reporter
from maxset_consumer.plan import EventTime, Input
from maxset_topics.batch import Batch, origins_of
from maxset_topics.messages import Rejected
from maxset_topics.records import NO_TIME, Extracted, Rejection
from maxset_topics.state import Clock, Place

log = structlog.get_logger()

_ALARM_MS = 60_000
_ASSUMPTIONS = {
    "kafka_timestamp": "records with nothing at --time get a time from their Kafka timestamp",
    "utc": "times without a zone are read as UTC",
}


class Intake:
    def __init__(self, plan: Input, source: int, place: Place, clock: Clock, reporter: Reporter) -> None:
        self._plan = plan
        self._source = source
        self._place = place
        self._clock = clock
        self._reporter = reporter
        self._extractor = plan.new_extractor(place.topic)
        self._next_alarm_ms = 0
        self._warned: set[str] = set()

    def read(self, records: Records, now_ms: int) -> Batch:
        """Raises `RegistryUnavailable` before anything has changed."""
        found = records.extract(self._extractor)
        batch: Batch = replace(found, origins=origins_of(self._source, records.offsets[found.origins]))
        rejections = list(found.rejected)
        if (timing := self._plan.timing) and len(batch):
            stamps = records.stamps[found.origins]
            stamps[stamps <= 0] = now_ms  # the producer gave none
            batch = replace(batch, times=np.minimum(stamps, now_ms))
            if isinstance(timing, EventTime):
                judged = event_time.judge(self._clock, self._times(found, stamps), stamps, now_ms, timing)
                batch = replace(batch, times=judged.times).where(~(judged.late | judged.future))
                rejections += _out_of_time(found.origins, judged, timing)
        unsent = {rejection.row for rejection in rejections}  # a record may have many bad elements
        for row, reason, detail in rejections:
            self._reporter.reject(
                Rejected(
                    reason=reason,
                    detail=detail,
                    topic=self._place.topic,
                    partition=self._place.partition,
                    offset=int(records.offsets[row]),
                    key=records.keys[row],
                    value=records.values[row] if row in unsent else None,
                )
            )
            unsent.discard(row)
        self._report_unmatched()
        self._report(len(batch), rejections, found, now_ms)
        return batch

    def _times(self, found: Extracted, stamps: Int64s) -> Int64s:
        if found.times is None:
            return stamps
        self._note_assumed("kafka_timestamp", int(np.count_nonzero(found.times == NO_TIME)))
        self._note_assumed("utc", found.zoneless)
        return found.times

    def _note_assumed(self, assumed: str, records: int) -> None:
        metrics.ASSUMED_TIMES.labels(assumed).inc(records)
        if records:
            self._warn_once(_ASSUMPTIONS[assumed])

    def _report_unmatched(self) -> None:
        unmatched = self._extractor.unmatched_paths()
        metrics.UNMATCHED_PATHS.labels(*self._reporter.labels(self._place)).set(len(unmatched))
        for path in unmatched:
            self._warn_once(str(path))

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            log.warning(warning, **self._reporter.labels(self._place)._asdict())

    def _report(self, taken: int, rejections: list[Rejection], found: Extracted, now_ms: int) -> None:
        self._reporter.count("filtered", found.filtered + found.skipped)
        self._reporter.count("tombstone", found.tombstones)
        if taken:
            self._next_alarm_ms = now_ms + _ALARM_MS
        elif (rejections or found.filtered) and now_ms >= self._next_alarm_ms:
            self._next_alarm_ms = now_ms + _ALARM_MS
            log.error(
                "every record is being rejected or filtered",
                **self._reporter.labels(self._place)._asdict(),
                reason=rejections[-1].detail if rejections else "no record passes --where",
            )


def _out_of_time(rows: Int64s, judged: event_time.Judged, timing: EventTime) -> list[Rejection]:
    faults = (
        (
            "late",
            f"its time is further behind the partition's clock than {timing.patience_name}",
            judged.late,
        ),
        ("future", "its time is more than --max-clock-skew ahead of when it was written", judged.future),
    )
    return [Rejection(row, reason, detail) for reason, detail, mask in faults for row in rows[mask].tolist()]
