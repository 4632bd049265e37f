"""The task of a re-keyed partition: the windows of its groups, or the one window of assembled baskets."""

import time

import numpy as np
from numpy.typing import NDArray

from maxset_consumer.worker import metrics
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.outbox import Outbox
from maxset_consumer.worker.publishing.coverage import Subject, cover
from maxset_consumer.worker.records import Records
from maxset_consumer.worker.tasks.groups import Groups
from maxset_consumer.worker.tasks.open_baskets import OpenBaskets
from maxset_consumer.worker.tasks.windowed import WindowedTask, advance
from maxset_topics.messages import Rejected, Snapshot, Span
from maxset_topics.segments import Parcel, Segment, StateError, offsets_of, partitions_of, unpack
from maxset_topics.state import Checkpoint, Source, StateLog, TaskId

_REFRESH_SECONDS = 86_400  # unchanged groups are published again before the results topic forgets them


class RekeyedTask(WindowedTask):
    def __init__(self, task_id: TaskId, state: Checkpoint, cluster: Cluster, outbox: Outbox) -> None:
        super().__init__(task_id, state, cluster, outbox)
        self._open = OpenBaskets(self.settings, state, self.ledger(state.open_lines))
        self._groups = Groups(self.window, self.settings)
        self._source_count = 0
        self._refresh_at = 0.0

    @property
    def clock_ms(self) -> int:
        return self.state.closed_before_ms if self.settings.basket_by else self.state.clock.now_ms

    @property
    def missing(self) -> list[int]:
        """The input partitions that have not been heard from."""
        sources = range(max(self._source_count, self.cluster.input.partitions))
        return [source for source in sources if source not in self.state.sources]

    def load(self, stored: StateLog) -> None:
        super().load(stored)
        self._open.load(Segment.decode(stored.take(self.id, entry.blob)) for entry in self.state.open_lines)

    def ingest(self, records: Records) -> None:
        for value, offset in zip(records.values.texts(), records.offsets.tolist(), strict=True):
            try:
                parcel = unpack(value, Parcel)
                segment = Segment.decode(parcel.segment) if parcel.segment else None
            except StateError as error:
                raise StateError(
                    f"cannot use offset {offset} of {self.topic} partition {self.id.partition}: {error}; "
                    "`maxset reset` starts afresh"
                ) from None
            self._receive(parcel, segment)

    def subject(self, group: str | None) -> Subject:
        advance(self.window, self.clock_ms, self.settings)
        header = Snapshot(
            scope="group" if self.settings.group_by else "topic",
            group=group,
            offsets={number: Span(s.start, s.next) for number, s in sorted(self.state.sources.items())},
            gaps=self.state.gaps,
            missing_partitions=self.missing,
            closed_before_ms=self.state.closed_before_ms if self.settings.basket_by else None,
        )
        return cover(self.window.view(group), header, self.clock_ms, self.settings)

    def due_groups(self) -> list[str | None]:
        if not self.settings.group_by:
            return super().due_groups()
        advance(self.window, self.clock_ms, self.settings)
        due = set(self.window.take_changed_groups())
        if time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + _REFRESH_SECONDS
            due.update(self.window.group_sizes())
            # A group that emptied just before a crash is still owed its empty snapshot.
            due.update(key.partition("/")[2] for key in self.baselines)
        return [*sorted(due)]

    def save(self) -> None:
        if self.settings.basket_by:
            self._close_baskets()
            self._open.save()
        super().save()
        metrics.GROUPS.labels(self.topic, self.id.partition).set(self.window.group_count)
        metrics.OPEN_LINES.labels(self.topic, self.id.partition).set(len(self._open))

    def tidy(self) -> None:
        self._open.tidy()
        # A forgotten group's rows must all go, or a restore would bring it back.
        forgot = self._groups.forget_idle(self.clock_ms)
        if forgot or (self.settings.group_by and self._stored.is_wasteful(len(self.window))):
            self._stored.sweep(self.window.positions(), thoroughly=forgot)

    def _receive(self, parcel: Parcel, segment: Segment | None) -> None:
        if parcel.source not in self.state.sources or parcel.since > self.state.sources[parcel.source].next:
            self._refresh_at = 0.0  # every group's snapshot becomes more, or less, complete
        source = self.state.sources.setdefault(
            parcel.source, Source(parcel.start, parcel.start, parcel.clock)
        )
        if parcel.since > source.next:
            self.note_gap(parcel.source, source.next, parcel.since)
        if segment:
            self._accept(segment.where(offsets_of(segment.origins) >= source.next))
        source.next, source.clock = max(source.next, parcel.next), parcel.clock
        self._source_count = max(self._source_count, parcel.sources)
        # The slowest source sets the time, so a partition that is read late loses nothing.
        clocks = [source.clock for source in self.state.sources.values()]
        if not self.missing and any(clock.from_records for clock in clocks):
            self.state.clock.now_ms = max(self.state.clock.now_ms, min(clock.now_ms for clock in clocks))

    def _accept(self, segment: Segment) -> None:
        settings = self.settings
        if segment.times is not None and settings.patience_ms is not None:
            earliest_ms = (
                self._open.earliest_ms if settings.basket_by else self.clock_ms - settings.patience_ms
            )
            detail = "the other partitions had moved past its time before its own had any basket"
            segment = self._refuse(segment, segment.times < earliest_ms, "late", detail)
        if not settings.basket_by:
            self._add_within_limit(segment)
            return
        if self._open.have_piled_up or len(self._open) + len(segment) > settings.max_open_lines:
            self._close_baskets(urgently=True)
        surplus = np.arange(len(segment)) >= settings.max_open_lines - len(self._open)
        self._open.add(self._refuse(segment, surplus, "too_many_open_lines", "--max-open-lines is reached"))

    def _close_baskets(self, *, urgently: bool = False) -> None:
        if baskets := self._open.close(self.state.clock.now_ms, urgently=urgently):
            self._add_within_limit(baskets)

    def _add_within_limit(self, segment: Segment) -> None:
        surplus = self._groups.over_limit(segment)
        self.add(self._refuse(segment, surplus, "too_many_groups", "--max-groups is reached"))

    def _admit(self, segment: Segment) -> None:
        super()._admit(segment)
        self._groups.saw(segment)

    def _refuse(self, segment: Segment, refused: NDArray[np.bool_], reason: str, detail: str) -> Segment:
        origins = segment.origins[refused]
        for partition, offset in zip(
            partitions_of(origins).tolist(), offsets_of(origins).tolist(), strict=True
        ):
            self.outbox.reject(
                Rejected(
                    reason=reason,
                    detail=detail,
                    topic=self.settings.topic,
                    partition=partition,
                    offset=offset,
                )
            )
        return segment.where(~refused)
