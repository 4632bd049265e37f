"""Takes records from the consumer, and deals them out into a batch for each task."""

import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse, groupby
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message

from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.records import Records, Run
from maxset_topics.state import TaskId

# Messages that are copied out and dropped a few at a time never leave the processor's cache.
_SIP_RECORDS = 1024
_SIP_BYTES = 512 << 10
_FIRST_SIP_RECORDS = 64
_DEAL_RECORDS = 16_384
_DEAL_BYTES = 2 << 20
_DEAL_SECONDS = 0.1
_BATCH_BYTES = 3 << 20
_BATCH_PARCELS = 8  # a few bytes can hold a great many baskets, and each may become a rejected record


class Batch(NamedTuple):
    """Records of one partition, or the end of the partition if the consumer has reached it."""

    task: TaskId
    records: Records | None
    end: int = 0


class Dealer:
    def __init__(self, cluster: Cluster, consumer: Consumer) -> None:
        self._cluster = cluster
        self._consumer = consumer
        self._needs_headers = cluster.settings.extractor().needs_headers
        self._sip = _FIRST_SIP_RECORDS
        self._runs: dict[TaskId, list[Run]] = defaultdict(list)
        self._ends: dict[TaskId, int] = {}
        self._records = self._bytes = 0

    def gather(self) -> None:
        """Read until there is enough to deal, or for a moment. Rebalance callbacks run inside this."""
        deadline = time.monotonic() + _DEAL_SECONDS
        while self._records < _DEAL_RECORDS and self._bytes < _DEAL_BYTES:
            if (left := deadline - time.monotonic()) <= 0:
                return
            self._sort(self._consumer.consume(self._sip, left))

    def deal(self) -> list[Batch]:
        """All that has been gathered."""
        batches = [
            Batch(task, part)
            for task, runs in self._runs.items()
            for part in _cut(Records.of(runs), self._most_records(task))
        ]
        batches += [Batch(task, None, end) for task, end in self._ends.items()]
        self._runs.clear()
        self._ends.clear()
        self._records = self._bytes = 0
        return batches

    def _sort(self, messages: Sequence[Message]) -> None:
        """Records come in long runs of one partition, so no Python code runs for each one."""
        if events := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
        for event in events:
            if (error := event.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            self._ends[self._task_of(event)] = event.offset() or 0
        before = self._bytes
        several_topics = self._cluster.settings.rekeys
        for _, of_topic in groupby(messages, Message.topic) if several_topics else [(None, messages)]:
            for _, of_partition in groupby(of_topic, Message.partition):
                self._add(list(of_partition))
        if messages:
            # A consumer counts records and not bytes, so the latest ones stand in for the next.
            fitting = _SIP_BYTES * len(messages) // (self._bytes - before + 1)
            self._sip = max(1, min(fitting, _SIP_RECORDS, 8 * max(len(messages), _FIRST_SIP_RECORDS)))

    def _add(self, messages: Sequence[Message]) -> None:
        run = Run.of(messages, headers=self._needs_headers, stamps=self._cluster.settings.needs_clock)
        self._runs[self._task_of(messages[0])].append(run)
        self._records += len(messages)
        self._bytes += len(run.values)

    def _most_records(self, task: TaskId) -> int:
        return _BATCH_PARCELS if task.stage == "rekeyed" else self._cluster.lead_allowed or self._records

    def _task_of(self, message: Message) -> TaskId:
        return self._cluster.task_id(message.topic() or "", message.partition() or 0)


def _cut(records: Records, most: int) -> list[Records]:
    """Records can suddenly grow, and parsing takes several times their size."""
    if len(records) <= most and len(records.values.data) <= _BATCH_BYTES:
        return [records]
    by_size = np.flatnonzero(np.diff(records.values.marks[1:] // _BATCH_BYTES)) + 1
    rows = np.arange(len(records))
    return [records.take(part) for part in np.split(rows, np.union1d(by_size, rows[most::most]))]
