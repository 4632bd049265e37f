"""Keeps each request until every shard of this worker has answered it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from maxset.errors import MaxsetError
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.asked import RequestError, interpret
from maxset_consumer.pipeline.context import Shared
from maxset_consumer.pipeline.outbox import Outgoing, route_of
from maxset_consumer.pipeline.served import ServedAnalysis
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.settings.mining import Extent
from maxset_topics.messages import MAX_REQUEST_BYTES, Failure, Question, Request, RequestId, Scope

MAX_WAITING = 64  # for each shard
MAX_AGE_SECONDS = 300


class RequestRecord(NamedTuple):
    source: str  # names the topic's id and the partition, as in `Checkpoint.requests`
    offset: int
    key: bytes
    value: bytes
    stamp_ms: int


class _Identified(msgspec.Struct):
    request_id: RequestId


@dataclass(eq=False)
class OpenRequest:
    record: RequestRecord
    request_id: str
    analysis: ServedAnalysis
    window: Extent | None
    scope: Scope
    group: str | None
    question: Question
    shard_count: int  # how many answer it, on all workers
    unanswered: list[Shard]


class RequestQueue:
    """Each shard's checkpoint has its first unanswered request, so a new owner takes over from there."""

    def __init__(self, shared: Shared) -> None:
        self.open: list[OpenRequest] = []
        self._shared = shared
        self._analyses: Mapping[str, ServedAnalysis] = {}
        self._seen: dict[Shard, dict[str, int]] = {}

    def serve(self, analyses: Mapping[str, ServedAnalysis], shards: Collection[Shard]) -> None:
        """From now on, take requests for just these. Shards that answer nothing yet keep their place too."""
        self._analyses = analyses
        self._seen = {shard: self._seen.get(shard, dict(shard.state.requests)) for shard in shards}
        self.open = [*map(self._carried_over, self.open)]
        self._note_progress(shards)

    def first_unseen(self, source: str) -> int | None:
        return min((seen.get(source, 0) for seen in self._seen.values()), default=None)

    def take(self, record: RequestRecord) -> None:
        shards = [shard for shard, seen in self._seen.items() if seen.get(record.source, 0) <= record.offset]
        for shard in shards:
            self._seen[shard][record.source] = record.offset + 1
        try:
            request = self._read(record)
            analysis, scope, numbers, window, question = interpret(request, self._analyses)
        except MaxsetError as error:
            first = next(iter(self._analyses.values()), None)
            if first and any(shard.id.number == first.home and shard in shards for shard in first.shards):
                self._send_error(_best_id(record), str(error))
        else:
            own = [shard for shard in analysis.shards if shard.id.number in numbers and shard in shards]
            self.open.append(
                OpenRequest(
                    record,
                    request.request_id,
                    analysis,
                    window,
                    scope,
                    request.group,
                    question,
                    len(numbers),
                    own,
                )
            )
            for shard in own:
                self._make_room(shard)
        self._note_progress(shards)

    def finish(self, request: OpenRequest, shard: Shard) -> None:
        request.unanswered.remove(shard)
        self._note_progress([shard])

    def refuse(self, request: OpenRequest, error: str) -> None:
        self._send_error(request.request_id, error)
        shards, request.unanswered = request.unanswered, []
        self._note_progress(shards)

    def _make_room(self, shard: Shard) -> None:
        """The oldest goes, so that someone who asks after a flood is still answered."""
        waiting = [request for request in self.open if shard in request.unanswered]
        if len(waiting) > MAX_WAITING:
            self.refuse(waiting[0], f"busy: more than {MAX_WAITING} requests are waiting; ask again later")

    def _read(self, record: RequestRecord) -> Request:
        if len(record.value) > MAX_REQUEST_BYTES:
            raise RequestError(f"a request may be at most {MAX_REQUEST_BYTES:,} bytes")
        try:
            request = msgspec.json.decode(record.value, type=Request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RequestError(f"not a valid request: {str(error)[:300]}") from None
        if 0 < record.stamp_ms < self._shared.now_ms - MAX_AGE_SECONDS * 1000:
            raise RequestError(f"expired: no worker took it within {MAX_AGE_SECONDS} seconds")
        return request

    def _carried_over(self, request: OpenRequest) -> OpenRequest:
        """What is left of a request once shards, stores or settings have changed."""
        before, now = request.analysis, self._analyses.get(request.analysis.plan.name)
        if now is before:
            return request
        places, request.unanswered = {shard.place for shard in request.unanswered}, []
        own = [shard for shard in now.shards if shard.place in places] if now else []
        has_moved = now is None or now.context.number != before.context.number
        if now is None or now.plan != before.plan or (has_moved and len(own) < len(places)):
            self._send_error(request.request_id, "the settings of the analysis have just changed; ask again")
            return request
        return replace(request, analysis=now, unanswered=own)

    def _note_progress(self, shards: Collection[Shard]) -> None:
        self.open = [request for request in self.open if request.unanswered]
        places = {shard.place for shard in shards}
        # Any store of the partition may have taken the analysis over by the time that these are read again.
        waiting = [(shard.place, each.record) for each in reversed(self.open) for shard in each.unanswered]
        for shard in (shard for shard in self._seen if shard.place in places):
            firsts = {record.source: record.offset for place, record in waiting if place == shard.place}
            shard.state.requests = self._seen[shard] | firsts

    def _send_error(self, request_id: str, error: str) -> None:
        metrics.REFUSED_REQUESTS.inc()
        value = msgspec.json.encode(Failure(request_id=request_id, error=error))
        self._shared.outbox.add(Outgoing("results", f"error/{request_id}", value, route_of(request_id)))
        self._shared.outbox.awaited = True


def _best_id(record: RequestRecord) -> str:
    """The id of a request that may be broken: its own, else its key, else its place."""
    try:
        return msgspec.json.decode(record.value, type=_Identified).request_id
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return (
            record.key.decode(errors="replace")[:200] or f"{record.source.rpartition('/')[2]}/{record.offset}"
        )
