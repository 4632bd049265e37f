"""Checks requests, and keeps each until every shard of this pipeline has answered it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from maxset.errors import MaxsetError
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.outbox import Outgoing, route_of
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.settings.questions import to_query, with_defaults
from maxset_topics.messages import MAX_REQUEST_BYTES, Failure, Question, Request, RequestId, Scope

MAX_WAITING = 64  # for each shard
MAX_AGE_SECONDS = 300


class RequestError(MaxsetError):
    """A request that this deployment cannot answer."""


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
    scope: Scope
    group: str | None
    question: Question
    shard_count: int  # how many answer it, on all workers
    unanswered: list[Shard]


class RequestQueue:
    """Each shard's checkpoint has its first unanswered request, so a new owner takes over from there."""

    def __init__(self, context: Context) -> None:
        self.open: list[OpenRequest] = []
        self._context = context
        self._plan = context.plan.analysis
        self._seen: dict[Shard, dict[str, int]] = {}

    def serve(self, shards: Collection[Shard]) -> None:
        """From now on, take requests for just these shards."""
        self._seen = {shard: self._seen.get(shard, dict(shard.state.requests)) for shard in shards}
        for request in self.open:
            request.unanswered = [shard for shard in request.unanswered if shard in self._seen]
        self._note_progress([])

    def first_unseen(self, source: str) -> int | None:
        return min((seen.get(source, 0) for seen in self._seen.values()), default=None)

    def take(self, record: RequestRecord) -> None:
        shards = [shard for shard, seen in self._seen.items() if seen.get(record.source, 0) <= record.offset]
        for shard in shards:
            self._seen[shard][record.source] = record.offset + 1
        try:
            request = self._read(record)
            scope = request.scope or self._scope_implied_by(request)
            numbers, question = self._shard_numbers(request, scope), self._question(request)
        except MaxsetError as error:
            if any(shard.id.partition == 0 for shard in shards):
                self._send_error(_best_id(record), str(error))
        else:
            own = [shard for shard in shards if shard.id.partition in numbers]
            self.open.append(
                OpenRequest(record, request.request_id, scope, request.group, question, len(numbers), own)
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
        if 0 < record.stamp_ms < self._context.now_ms - MAX_AGE_SECONDS * 1000:
            raise RequestError(f"expired: no worker took it within {MAX_AGE_SECONDS} seconds")
        return request

    def _scope_implied_by(self, request: Request) -> Scope:
        if request.group is not None:
            return "group"
        return self._plan.scopes[0] if request.partition is None else "partition"

    def _shard_numbers(self, request: Request, scope: Scope) -> Collection[int]:
        context = self._context
        if scope not in self._plan.scopes:
            raise RequestError(
                f"this deployment has no {scope} scope, only {' and '.join(self._plan.scopes)}"
            )
        for name, value in (("partition", request.partition), ("group", request.group)):
            if value is not None and scope != name:
                raise RequestError(f"a {name} can be named only in {name} scope")
        if request.partition is not None:
            if request.partition >= context.shards:
                raise RequestError(f"topic {context.plan.input.topic} has no partition {request.partition}")
            return [request.partition]
        if request.group is not None:
            return [int(context.shards_of([request.group])[0])]
        return [0] if scope == "topic" else range(context.shards)

    def _question(self, request: Request) -> Question:
        """A request can lower the worker's limits, and never raise them."""
        own = self._plan.question
        question = with_defaults(request, own)
        query, limits = to_query(question), to_query(own)
        return replace(
            question,
            timeout=min(filter(None, (query.timeout, limits.timeout)), default=None),
            max_itemsets=min(query.max_itemsets, limits.max_itemsets),
        )

    def _note_progress(self, shards: Collection[Shard]) -> None:
        self.open = [request for request in self.open if request.unanswered]
        for shard in shards:
            records = [request.record for request in reversed(self.open) if shard in request.unanswered]
            shard.state.requests = self._seen[shard] | {record.source: record.offset for record in records}

    def _send_error(self, request_id: str, error: str) -> None:
        metrics.REFUSED_REQUESTS.inc()
        value = msgspec.json.encode(Failure(request_id=request_id, error=error))
        self._context.outbox.add(Outgoing("results", f"error/{request_id}", value, route_of(request_id)))
        self._context.outbox.awaited = True


def _best_id(record: RequestRecord) -> str:
    """The id of a request that may be broken: its own, else its key, else its place."""
    try:
        return msgspec.json.decode(record.value, type=_Identified).request_id
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return (
            record.key.decode(errors="replace")[:200] or f"{record.source.rpartition('/')[2]}/{record.offset}"
        )
