"""How many records to take from the consumer, and how they are dealt out to the tasks."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse, groupby, pairwise
from typing import NamedTuple

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message

from maxset_consumer.worker.cluster import Cluster
from maxset_topics.state import TaskId

FIRST_FETCH_RECORDS = 64
_FETCH_RECORDS = 16_384
_FETCH_BYTES = 2 << 20
_BATCH_BYTES = 3 << 20


class Batch(NamedTuple):
    """Records of one partition, and the end of the partition if they reached it."""

    task: TaskId
    messages: Sequence[Message]
    end: int


def records_to_fetch(latest: Sequence[Message]) -> int:
    """A consumer counts records and not bytes, so the latest ones stand in for the next."""
    sample = latest[::64]
    mean_bytes = sum(map(len, sample)) // len(sample) + 1
    return max(1, min(_FETCH_BYTES // mean_bytes, _FETCH_RECORDS, 8 * max(len(latest), FIRST_FETCH_RECORDS)))


def sort_into_batches(cluster: Cluster, messages: Sequence[Message]) -> list[Batch]:
    """Sort by partition. Records come in long runs, so no Python code runs for each one."""
    records: dict[TaskId, list[Message]] = defaultdict(list)
    ends: dict[TaskId, int] = {}
    if events := list(filter(Message.error, messages)):
        messages = list(filterfalse(Message.error, messages))
    for event in events:
        error = event.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        ends[cluster.task_id(event.topic() or "", event.partition() or 0)] = event.offset() or 0
    topics = cluster.subscription
    for topic, of_topic in groupby(messages, Message.topic) if len(topics) > 1 else [(topics[0], messages)]:
        for partition, run in groupby(of_topic, Message.partition):
            records[cluster.task_id(topic or "", partition or 0)].extend(run)
    batches = [Batch(task, piece, 0) for task, held in records.items() for piece in _pieces(held)]
    return batches + [Batch(task, (), end) for task, end in ends.items()]


def _pieces(messages: list[Message]) -> list[list[Message]]:
    """Records can suddenly grow, and parsing takes several times their size."""
    pieces = np.fromiter(map(len, messages), np.int64, len(messages)).cumsum() // _BATCH_BYTES
    cuts = (np.flatnonzero(np.diff(pieces)) + 1).tolist()
    return [messages[first:end] for first, end in pairwise([0, *cuts, len(messages)])] if cuts else [messages]
