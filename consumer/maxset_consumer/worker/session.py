"""Drives a workload from Kafka and the wall clock, between joining the group and leaving it."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

from maxset_consumer.kafka.cluster import Cluster, to_kafka
from maxset_consumer.kafka.committed import CommittedPositions
from maxset_consumer.kafka.consumed import ConsumedRecords
from maxset_consumer.kafka.ends import EndsPoller
from maxset_consumer.kafka.fairness import FetchTurns
from maxset_consumer.kafka.membership import Membership
from maxset_consumer.kafka.requests import RequestReader
from maxset_consumer.kafka.state import read_blobs
from maxset_consumer.kafka.transaction import Rejoin, Transactions
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.context import Shared
from maxset_consumer.pipeline.pipeline import Fetched, Pipeline
from maxset_consumer.plan import Columns
from maxset_consumer.wall_clock import wall_ms
from maxset_consumer.worker.companion_keys import CompanionKeys
from maxset_consumer.worker.events import Arrived, Assigned, Assigning, Closing, Event, Revoked, Tick
from maxset_consumer.worker.miner import Miner
from maxset_consumer.worker.rollout_driver import RolloutDriver
from maxset_consumer.worker.side_readers import SideReaders
from maxset_consumer.workload.workload import Workload
from maxset_topics.state import Place

_OUTBOX_BYTES = 16 << 20


class Orders(NamedTuple):
    """What the pump is to read. The agent replaces it whole."""

    topics: list[str]
    columns: Columns
    most_records: int | None


class Session:
    """Only the Faust agent calls `handle`. After any failure it does nothing more: the next session starts
    from what was committed.
    """

    def __init__(
        self, cluster: Cluster, membership: Membership, worker_id: str, wake: Callable[[], None]
    ) -> None:
        """Any thread may call `wake`, which brings the next `Tick` forward."""
        self.failure: Exception | None = None
        self.membership = membership
        self._cluster = cluster
        self._member_id: str | None = None
        self._shared = Shared(partial(read_blobs, cluster), wall_ms())
        self._transactions = Transactions(cluster, worker_id, self._group_metadata)
        self._clients = ExitStack()
        self._rollout = self._clients.enter_context(closing(RolloutDriver(cluster, self._shared)))
        self._workload: Workload = self._rollout.workload
        self._publisher = self._workload.publisher
        self._miner = Miner(self._publisher, cluster.settings, wake)
        self._ends = EndsPoller(cluster)
        self._turns = FetchTurns()
        self._consumed = ConsumedRecords(cluster)
        self._committed = self._clients.enter_context(closing(CommittedPositions(cluster.connection)))
        self._requests = self._clients.enter_context(closing(RequestReader(cluster, wake)))
        self._sides = self._clients.enter_context(closing(SideReaders(cluster, self._workload)))
        keys = CompanionKeys(cluster, self._publisher.companions)
        self._companion_keys = self._clients.enter_context(closing(keys))
        self._inputs: set[Place] = set()
        self._next_commit = 0.0
        self._served_changes = 0
        self._serve()

    def handle(self, event: Event) -> None:
        self._shared.now_ms = wall_ms()
        with self.failing():
            match event:
                case Closing():
                    self._close()
                    return
                case _ if self.failure:
                    return
                case Arrived(fetched):
                    self._ingest((self._workload, each) for each in fetched)
                    self._turns.note_served((each.place for each in fetched), wall_ms())
                case Tick():
                    self._tick()
                case Assigning(places, member_id, openings):
                    self._member_id = self._member_id if self._workload.fronts else member_id
                    openings += self._rollout.claim([*places])
                    self._commit()  # so that the worker's settings count even if restoring ends it
                case Assigned(fronts, tasks):
                    self._workload.own(fronts, tasks)
                case Revoked(places):
                    self._commit()
                    self._rollout.release([*places])
            self._serve()

    @contextmanager
    def failing(self) -> Iterator[None]:
        """An error in the block ends the session."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error

    def _ingest(self, input_for: Iterable[tuple[Workload | Pipeline, Fetched]]) -> None:
        for taker, fetched in input_for:
            # It may have been fetched just now, and a timestamp later than the clock is cut back to it.
            self._shared.now_ms = wall_ms()
            taker.ingest(fetched)
            if self._shared.outbox.nbytes > _OUTBOX_BYTES:
                self._commit_if_due()
        self._pause()
        self._commit_if_due()

    def _tick(self) -> None:
        workload, now_ms = self._workload, self._shared.now_ms
        self._rollout.tick(now_ms)
        self._serve()
        if pacers := [each.pacer for each in workload.pipelines.values() if each.pacer.needs_others]:
            every_ms = 50 if any(pacer.is_pressed for pacer in pacers) else 500
            workload.hear_committed(self._committed.poll(self._inputs, now_ms, every_ms))
        self._sides.follow_state()
        if heard := self._ends.poll(now_ms):
            workload.hear_ends(*heard)
            lags = {place: heard[0].get(place, 0) - front for place, front in workload.fronts.items()}
            self._turns.note_lags(lags, workload.paused)
        self._turns.tick(now_ms)
        for record in self._requests.poll(now_ms):
            self._publisher.requests.take(record)
        self._ingest(workload.tick())
        self._ingest(self._sides.catch_up(now_ms))
        self._companion_keys.tick()
        self._miner.tick()
        self._commit_if_due()

    def _serve(self) -> None:
        """Follow any change of the stores and the partitions."""
        workload = self._workload
        if self._served_changes == workload.changes:
            return
        self._served_changes = workload.changes
        self.orders = Orders([*workload.steering.subscription], workload.columns, workload.lead_allowed)
        self._inputs = {
            place for each in workload.pipelines.values() for place in each.context.sources.numbers
        }
        self._pause()
        self._ends.ask_about({*self._inputs, *workload.fronts} if workload.fronts else ())
        self._requests.start_at(self._publisher.requests.first_unseen)
        self._export_ages()
        gc.collect()  # a closed task's parts refer to each other, and the collector runs rarely

    def _export_ages(self, *, is_last: bool = False) -> None:
        metrics.SNAPSHOT_AGE.clear()
        for name, analysis in self._publisher.analyses.items():
            # After the session, the gauge must not keep its windows alive.
            ended = (
                partial(int, analysis.round_ended_ms)
                if is_last
                else partial(getattr, analysis, "round_ended_ms")
            )
            metrics.SNAPSHOT_AGE.labels(name).set_function(partial(_seconds_since, ended))

    def _pause(self) -> None:
        paused = self._workload.paused | (self._turns.resting & self._workload.fronts.keys())
        self.membership.held = [*map(to_kafka, sorted(paused))]

    def _commit_if_due(self) -> None:
        outbox = self._shared.outbox
        if outbox.awaited or outbox.nbytes > _OUTBOX_BYTES or time.monotonic() >= self._next_commit:
            self._commit()
            self._rollout.after_commit(self._shared.now_ms)
            self._workload.tidy()

    def _commit(self) -> None:
        records, positions = self._workload.checkpoint()
        if records:
            self._rollout.check_inputs()
            with metrics.COMMIT_SECONDS.time():
                offsets = [to_kafka(each.place, each.offset, each.metadata) for each in positions]
                self._transactions.commit(records, offsets)
            self._consumed.delete(positions, self._shared.now_ms)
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
        self._rollout.release([*self._workload.fronts])
        self._export_ages(is_last=True)
        self._clients.close()
        gc.collect()


def _seconds_since(time_ms: Callable[[], int]) -> float:
    return (wall_ms() - time_ms()) / 1000
