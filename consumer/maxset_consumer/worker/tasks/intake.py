"""Turns an input partition's records into a segment, and sends the unusable ones to the rejected topic."""

import time
from dataclasses import replace

import numpy as np
import structlog

from maxset.columns import Int64s
from maxset_consumer.settings import WorkerSettings
from maxset_consumer.worker import metrics
from maxset_consumer.worker.outbox import Outbox
from maxset_consumer.worker.records import Records
from maxset_consumer.worker.tasks import clock
from maxset_topics.messages import Rejected
from maxset_topics.records import NO_TIME, Extracted, Rejection
from maxset_topics.segments import Segment, origins_of
from maxset_topics.state import Clock

log = structlog.get_logger()

_ALARM_SECONDS = 60
_ASSUMPTIONS = {
    "kafka_timestamp": "records with nothing at --time take their Kafka timestamp",
    "utc": "times without a zone are read as UTC",
}


class Intake:
    def __init__(self, settings: WorkerSettings, partition: int, state: Clock, outbox: Outbox) -> None:
        self._settings = settings
        self._partition = partition
        self._clock = state
        self._outbox = outbox
        self._extractor = settings.extractor()
        self._last_basket = time.monotonic()
        self._next_alarm = 0.0
        self._warned: set[str] = set()

    def read(self, records: Records) -> Segment:
        """Raises `RegistryUnavailable` before anything has changed."""
        found = records.extract(self._extractor)
        origins = origins_of(self._partition, records.offsets[found.rows])
        segment = Segment(found.baskets, origins, None, found.groups, found.ids)
        rejections = list(found.rejected)
        if self._settings.needs_clock and len(segment):
            segment = self._in_time(segment, found, records.stamps[found.rows], rejections)
        for row, reason, detail in rejections:
            self._outbox.reject(
                Rejected(
                    reason=reason,
                    detail=detail,
                    topic=self._settings.topic,
                    partition=self._partition,
                    offset=int(records.offsets[row]),
                    key=records.keys[row],
                    value=records.values[row],
                )
            )
        self._report(len(segment), rejections, found)
        return segment

    def is_quiet(self) -> bool:
        return time.monotonic() - self._last_basket >= self._settings.idle_after

    def _in_time(
        self, segment: Segment, found: Extracted, stamps: Int64s, rejections: list[Rejection]
    ) -> Segment:
        settings, now_ms = self._settings, clock.wall_ms()
        stamps[stamps <= 0] = now_ms  # the producer gave none
        times = stamps
        if found.times is not None:
            untimed = found.times == NO_TIME
            times = np.where(untimed, stamps, found.times)
            self._note_assumed("kafka_timestamp", int(np.count_nonzero(untimed)))
            self._note_assumed("utc", found.zoneless)
        skew_ms = round(settings.max_clock_skew * 1000)
        late, future = clock.admit(self._clock, times, stamps, now_ms, skew_ms, settings.patience_ms)
        behind = "--basket-grace" if settings.basket_by else "the window"
        for reason, detail, mask in (
            ("late", f"its time is further behind the partition's clock than {behind}", late),
            ("future", "its time is more than --max-clock-skew ahead of when it was written", future),
        ):
            rejections += [Rejection(row, reason, detail) for row in found.rows[mask].tolist()]
        return replace(segment, times=times).where(~(late | future))

    def _note_assumed(self, assumed: str, records: int) -> None:
        metrics.ASSUMED_TIMES.labels(assumed).inc(records)
        if records and assumed not in self._warned:
            self._warned.add(assumed)
            log.warning(_ASSUMPTIONS[assumed], partition=self._partition)

    def _report(self, accepted: int, rejections: list[Rejection], found: Extracted) -> None:
        metrics.RECORDS.labels("accepted").inc(accepted)
        metrics.RECORDS.labels("rejected").inc(len(rejections))
        metrics.RECORDS.labels("filtered").inc(found.filtered)
        metrics.RECORDS.labels("tombstone").inc(found.tombstones)
        now = time.monotonic()
        if accepted:
            self._last_basket, self._next_alarm = now, now + _ALARM_SECONDS
        elif (rejections or found.filtered) and now >= self._next_alarm:
            self._next_alarm = now + _ALARM_SECONDS
            log.error(
                "every record is being rejected or filtered",
                partition=self._partition,
                reason=rejections[-1].detail if rejections else "no record passes --where",
            )
