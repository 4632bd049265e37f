"""Reads requests and queues each for the tasks that must answer it."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

import msgspec
from confluent_kafka import KafkaException, Message, TopicPartition
from msgspec.structs import replace

from maxset.errors import MaxsetError
from maxset_consumer.worker import metrics
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.outbox import Outbox, Outgoing
from maxset_consumer.worker.publishing.requests_watch import RequestsWatch
from maxset_consumer.worker.tasks.clock import wall_ms
from maxset_consumer.worker.tasks.windowed import WindowedTask
from maxset_topics.answering import to_query, with_defaults
from maxset_topics.messages import MAX_REQUEST_BYTES, Failure, Question, Request, RequestId, Scope

MAX_WAITING = 64  # for each task
MAX_AGE_SECONDS = 300


class RequestError(MaxsetError):
    """A request that this deployment cannot answer."""


class _Identified(msgspec.Struct):
    request_id: RequestId


@dataclass(frozen=True, eq=False)
class Order:
    """A checked request, for one task to answer."""

    task: WindowedTask
    request_id: str
    scope: Scope
    group: str | None
    question: Question
    shards: int
    source: str
    offset: int


class RequestDesk:
    """Each task's checkpoint has its first unanswered request, so a new owner takes over from there."""

    def __init__(self, cluster: Cluster, outbox: Outbox) -> None:
        self._cluster = cluster
        self._settings = cluster.settings
        self._outbox = outbox
        self._consumer = cluster.connection.consumer({"auto.offset.reset": "earliest"})
        self._watch = RequestsWatch(cluster)
        self._seen: dict[WindowedTask, dict[str, int]] = {}
        self._waiting: deque[Order] = deque()
        self._unanswered: dict[WindowedTask, list[Order]] = {}

    def serve(self, tasks: Collection[WindowedTask]) -> None:
        """From now on, take requests for just these tasks."""
        self._seen = {task: self._seen.get(task, dict(task.state.requests)) for task in tasks}
        self._unanswered = {task: self._unanswered.get(task, []) for task in tasks}
        self._waiting = deque(order for order in self._waiting if order.task in self._seen)
        places = []
        for partition in range(self._cluster.own["requests"].partitions if tasks else 0):
            offset = min(seen.get(self._source(partition), 0) for seen in self._seen.values())
            places.append(TopicPartition(self._settings.topic_name("requests"), partition, offset))
        self._consumer.assign(places)

    def poll(self) -> None:
        self._watch.poll()
        for message in self._consumer.consume(200, 0):
            if error := message.error():
                raise KafkaException(error)
            self._take(message)

    def next_orders(self) -> list[Order]:
        """The orders of the oldest waiting request."""
        orders: list[Order] = []
        while self._waiting and (not orders or self._waiting[0].question is orders[0].question):
            orders.append(self._waiting.popleft())
        return orders

    def is_open(self, order: Order) -> bool:
        return order in self._unanswered.get(order.task, ())

    def finish(self, order: Order, error: str | None = None) -> None:
        if error:
            self._refuse(order.request_id, error)
        self._unanswered[order.task].remove(order)
        self._note_progress(order.task)

    def close(self) -> None:
        self._consumer.close()

    def _source(self, partition: int) -> str:
        return f"{self._cluster.own['requests'].id}/{partition}"

    def _take(self, message: Message) -> None:
        source, offset = self._source(message.partition() or 0), message.offset() or 0
        tasks = [task for task, seen in self._seen.items() if seen.get(source, 0) <= offset]
        try:
            request = self._read(message)
            scope = request.scope or self._scope_implied_by(request)
            shards = self._shards(request, scope)
            question = self._question(request)
        except MaxsetError as error:
            if any(task.id.partition == 0 for task in tasks):
                self._refuse(_best_id(message), str(error))
        else:
            for task in tasks:
                if task.id.partition in shards:
                    order = Order(
                        task, request.request_id, scope, request.group, question, len(shards), source, offset
                    )
                    self._queue(order)
        for task in tasks:
            self._seen[task][source] = offset + 1
            self._note_progress(task)

    def _queue(self, order: Order) -> None:
        self._waiting.append(order)
        self._unanswered[order.task].append(order)
        if len(self._unanswered[order.task]) > MAX_WAITING:
            # The oldest goes, so that someone who asks after a flood is still answered.
            oldest = next(waiting for waiting in self._waiting if waiting.task is order.task)
            self._waiting.remove(oldest)
            self.finish(oldest, f"busy: more than {MAX_WAITING} requests are waiting; ask again later")

    def _read(self, message: Message) -> Request:
        if len(message.value() or b"") > MAX_REQUEST_BYTES:
            raise RequestError(f"a request may be at most {MAX_REQUEST_BYTES:,} bytes")
        try:
            request = msgspec.json.decode(message.value() or b"", type=Request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RequestError(f"not a valid request: {str(error)[:300]}") from None
        if 0 < message.timestamp()[1] < wall_ms() - MAX_AGE_SECONDS * 1000:
            raise RequestError(f"expired: no worker took it within {MAX_AGE_SECONDS} seconds")
        return request

    def _scope_implied_by(self, request: Request) -> Scope:
        if request.group is not None:
            return "group"
        return self._settings.scopes[0] if request.partition is None else "partition"

    def _shards(self, request: Request, scope: Scope) -> Collection[int]:
        if scope not in self._settings.scopes:
            raise RequestError(
                f"this deployment has no {scope} scope, only {' and '.join(self._settings.scopes)}"
            )
        for name, value in (("partition", request.partition), ("group", request.group)):
            if value is not None and scope != name:
                raise RequestError(f"a {name} can be named only in {name} scope")
        if request.partition is not None:
            if request.partition >= self._cluster.shards:
                raise RequestError(f"topic {self._settings.topic} has no partition {request.partition}")
            return [request.partition]
        if request.group is not None:
            return [int(self._cluster.shards_of([request.group])[0])]
        return [0] if scope == "topic" else range(self._cluster.shards)

    def _question(self, request: Request) -> Question:
        settings = self._settings
        question = with_defaults(request, settings.full_question())
        query = to_query(question)
        return replace(
            question,
            timeout=min(query.timeout or settings.timeout, settings.timeout),
            max_itemsets=min(query.max_itemsets, settings.max_itemsets),
            max_rules=min(question.max_rules or 1, max(settings.max_rules, settings.max_itemsets)),
        )

    def _note_progress(self, task: WindowedTask) -> None:
        oldest = {order.source: order.offset for order in reversed(self._unanswered[task])}
        task.state.requests = self._seen[task] | oldest

    def _refuse(self, request_id: str, error: str) -> None:
        metrics.REFUSED_REQUESTS.inc()
        value = msgspec.json.encode(Failure(request_id=request_id, error=error))
        partition = self._cluster.partition_of("results", request_id)
        self._outbox.add(Outgoing("results", f"error/{request_id}", value, partition))
        self._outbox.awaited = True


def _best_id(message: Message) -> str:
    """The id of a request that may be broken: its own, else its key, else its place."""
    try:
        return msgspec.json.decode(message.value() or b"", type=_Identified).request_id
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        key = (message.key() or b"").decode(errors="replace")[:200]
        return key or f"{message.partition()}/{message.offset()}"
