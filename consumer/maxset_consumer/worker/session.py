"""Drives a pipeline from Kafka and the wall clock, between joining the group and leaving it."""

import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.committed_clocks import CommittedClocks
from maxset_consumer.kafka.consumed import ConsumedRecords
from maxset_consumer.kafka.ends import EndsPoller
from maxset_consumer.kafka.fairness import FetchTurns
from maxset_consumer.kafka.membership import Membership
from maxset_consumer.kafka.requests import RequestReader
from maxset_consumer.kafka.state import StateReader, read_blobs
from maxset_consumer.kafka.transaction import Rejoin, Transactions
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.pipeline import Fetched, Pipeline
from maxset_consumer.plan import compile_plan
from maxset_consumer.wall_clock import wall_ms
from maxset_consumer.worker.events import Arrived, Assigned, Assigning, Closing, Event, Revoked, Tick
from maxset_consumer.worker.miner import Miner

_OUTBOX_BYTES = 16 << 20
_FOLLOWING_SECONDS = 0.2  # then ingest gets its turn


class Session:
    """Only the Faust agent calls `handle`. After any failure it does nothing more: the next session starts
    from what was committed.
    """

    def __init__(self, cluster: Cluster, membership: Membership, worker_id: str) -> None:
        self.failure: Exception | None = None
        self.membership = membership
        self.plan = compile_plan(cluster.settings)
        self.context = Context(
            self.plan,
            cluster.input.partitions,
            cluster.shards,
            cluster.topic_ids,
            cluster.topic_of,
            partial(read_blobs, cluster),
            wall_ms(),
        )
        self._cluster = cluster
        self._member_id: str | None = None
        self._transactions = Transactions(cluster, worker_id, self._group_metadata)
        self._pipeline = Pipeline(self.context)
        self._publisher = self._pipeline.publisher
        self._miner = Miner(self._publisher, self.plan)
        self._ends = EndsPoller(cluster)
        self._turns = FetchTurns()
        self._clocks = CommittedClocks(cluster)
        self._consumed = ConsumedRecords(cluster)
        self._requests = RequestReader(cluster)
        self._state_reader: StateReader | None = None
        self._next_commit = 0.0
        metrics.SNAPSHOT_AGE.set_function(lambda: (wall_ms() - self._publisher.round_ended_ms) / 1000)

    @property
    def lead_allowed(self) -> int | None:
        return self._pipeline.pacer.lead_allowed

    def handle(self, event: Event) -> None:
        self.context.now_ms = wall_ms()
        with self.failing():
            match event:
                case Closing():
                    self._close()
                case _ if self.failure:
                    pass
                case Arrived(fetched):
                    self._ingest(fetched)
                    self._turns.note_served((each.task for each in fetched), wall_ms())
                case Tick():
                    self._tick()
                case Assigning():
                    self._check_input()
                case Assigned(tasks, member_id):
                    self._member_id = self._member_id if self._pipeline.tasks else member_id
                    if tasks:
                        self._pipeline.adopt(tasks)
                        self._serve()
                case Revoked(task_ids):
                    self._commit()
                    self._pipeline.release(task_ids)
                    self._serve()
                    gc.collect()  # a task's parts refer to each other, and the collector runs rarely

    @contextmanager
    def failing(self) -> Iterator[None]:
        """An error in the block ends the session."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error

    def _ingest(self, fetched: Sequence[Fetched]) -> None:
        for each in fetched:
            self._pipeline.ingest(each)
            if self.context.outbox.nbytes > _OUTBOX_BYTES:
                self._commit_if_due()
        self._pause_held()
        self._commit_if_due()

    def _tick(self) -> None:
        pipeline, now_ms = self._pipeline, self.context.now_ms
        if pipeline.pacer.needs_others:
            pipeline.pacer.hear_committed(self._clocks.poll(now_ms, 50 if pipeline.pacer.is_pressed else 500))
        self._follow_state()
        if ends := self._ends.poll(pipeline.tasks, now_ms):
            self._turns.note_lags(pipeline.hear_ends(*ends), pipeline.held)
        self._turns.tick(now_ms)
        for record in self._requests.poll(now_ms):
            self._publisher.requests.take(record)
        self._ingest(pipeline.tick())
        self._miner.tick()
        self._commit_if_due()

    def _follow_state(self) -> None:
        deadline, window = time.monotonic() + _FOLLOWING_SECONDS, self._publisher.topic_window
        if window and (reader := self._state_reader):
            records = []
            while time.monotonic() < deadline and (more := reader.poll()):
                records += more
            window.follow(records, reader.caught_up)

    def _serve(self) -> None:
        cluster = self._cluster
        self._pause_held()
        self._ends.ask_again()
        self._requests.start_at(self._publisher.requests.first_unseen)
        if self._publisher.topic_window and not self._state_reader:
            partitions = range(cluster.own["state"].partitions)
            self._state_reader = StateReader(cluster.connection, partitions, cluster.timeout, lasting=True)
        elif self._state_reader and not self._publisher.topic_window:
            self._state_reader.close()
            self._state_reader = None

    def _pause_held(self) -> None:
        paused = (self._pipeline.held.keys() | self._turns.resting) & self._pipeline.tasks.keys()
        self.membership.held = [self._cluster.place(task_id) for task_id in sorted(paused)]

    def _check_input(self) -> None:
        self._cluster.check_input()
        self.context.input_partitions, self.context.shards = (
            self._cluster.input.partitions,
            self._cluster.shards,
        )

    def _commit_if_due(self) -> None:
        outbox = self.context.outbox
        if outbox.awaited or outbox.nbytes > _OUTBOX_BYTES or time.monotonic() >= self._next_commit:
            self._commit()
            self._pipeline.tidy()

    def _commit(self) -> None:
        records, positions = self._pipeline.checkpoint()
        if records:
            self._check_input()
            with metrics.COMMIT_SECONDS.time():
                self._transactions.commit(records, [self._cluster.place(*position) for position in positions])
            self._consumed.delete(positions, self.context.now_ms)
        self._next_commit = time.monotonic() + self._cluster.settings.commit_every

    def _group_metadata(self) -> Any:
        member_id, metadata = self.membership.standing
        # An expelled member's metadata is blank, and brokers take blank metadata without checking it.
        if self.failure or not member_id or member_id != self._member_id:
            raise Rejoin("the worker is no longer a member of its group")
        return metadata

    def _close(self) -> None:
        self.fail(RuntimeError("the session is closed"))
        self._miner.close()
        self._pipeline.release(list(self._pipeline.tasks))
        gc.collect()
        for client in (self._clocks, self._requests, self._state_reader):
            if client:
                client.close()
        ended_ms = self._publisher.round_ended_ms  # the gauge must not keep the session alive
        metrics.SNAPSHOT_AGE.set_function(lambda: (wall_ms() - ended_ms) / 1000)
