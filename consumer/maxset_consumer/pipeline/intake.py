"""Turns an input partition's records into a batch, and reports the unusable ones."""

from dataclasses import replace

import numpy as np
import structlog

from maxset.columns import Flags, Int64s
from maxset_consumer.pipeline import event_time, metrics
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.reporter import Reporter
from maxset_consumer.pipeline.revisions import as_removals, puts
from maxset_consumer.plan import EventTime, Input, VersionTime
from maxset_topics.batch import Batch, Effect, origins_of
from maxset_topics.messages import Rejected
from maxset_topics.records import NO_TIME, Extracted, Rejection
from maxset_topics.state import Clock, Place

log = structlog.get_logger()

_ALARM_MS = 60_000
_FUTURE = "its time is more than --max-clock-skew ahead of when it was written"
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
        self._cancels = plan.cancels(place.topic)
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
            if isinstance(timing, VersionTime):
                batch, future = self._as_versions(batch, found, timing, now_ms)
                rejections += [Rejection(row, "future", _FUTURE) for row in found.origins[future].tolist()]
            elif isinstance(timing, EventTime):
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
        return _as_cancellations(batch) if self._cancels else batch

    def _as_versions(
        self, batch: Batch, found: Extracted, timing: VersionTime, now_ms: int
    ) -> tuple[Batch, Flags]:
        """No version is late, since one that is too old for the window still replaces the last."""
        stamps, is_put = batch.times, puts(batch)
        assert stamps is not None
        event_time.judge(self._clock, stamps, stamps, now_ms, timing)
        times = stamps
        if found.times is not None:
            self._times(replace(found, times=found.times[is_put]), stamps)
            times = np.where(is_put, found.times, NO_TIME)
        elif self._cancels:
            times = np.full(len(batch), NO_TIME)
        future = (times > stamps + timing.skew_ms) & timing.has_times
        timed = replace(
            batch, times=np.where(future, NO_TIME, times) if timing.has_times else None, stamps=stamps
        )
        return as_removals(timed, future), future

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


def _as_cancellations(batch: Batch) -> Batch:
    effects = np.where(puts(batch), Effect.LIFT, Effect.CANCEL).astype(np.uint8)
    return replace(batch, ids=batch.row_ids, effects=effects).where(
        np.asarray(batch.effects != Effect.TRUNCATE)
    )


def _out_of_time(rows: Int64s, judged: event_time.Judged, timing: EventTime) -> list[Rejection]:
    faults = (
        (
            "late",
            f"its time is further behind the partition's clock than {timing.patience_name}",
            judged.late,
        ),
        ("future", _FUTURE, judged.future),
    )
    return [Rejection(row, reason, detail) for reason, detail, mask in faults for row in rows[mask].tolist()]
