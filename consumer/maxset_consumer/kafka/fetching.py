"""Takes messages from a consumer, and sorts them into columns for each partition."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, filterfalse, groupby
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message

from maxset.columns import Int64s
from maxset_consumer.pipeline.pipeline import Fetched
from maxset_consumer.pipeline.records import Records
from maxset_consumer.plan import Columns
from maxset_topics.records import Headers
from maxset_topics.records.joined import Joined, measured
from maxset_topics.state import Place

# Messages that are copied out and dropped a few at a time never leave the processor's cache.
_SIP_RECORDS = 1024
_SIP_BYTES = 512 << 10
_FIRST_SIP_RECORDS = 64
_GATHER_RECORDS = 16_384
_GATHER_BYTES = 2 << 20
_GATHER_SECONDS = 0.1
_USUAL_PARTITIONS = 4  # that those records and bytes are for
_MOST_BYTES = 16 << 20
_BACKLOG_PATIENCE = 8  # times the seconds, once records have come that fast
_BATCH_BYTES = 3 << 20
_REKEYED_RECORDS = 8  # a few bytes can hold a great many baskets, and each may become a rejected record


class _Run(NamedTuple):
    """Some messages in a row, copied out."""

    offsets: Int64s
    values: bytes  # with commas between them
    sizes: Int64s
    keys: list[bytes | None]
    headers: list[Headers]
    stamps: Int64s


class Fetcher:
    """Change `columns` only when all that was gathered has been taken."""

    def __init__(
        self, consumer: Consumer, columns: Columns, rekeyed_topic: str = "", harmless: Collection[int] = ()
    ) -> None:
        self.columns = columns
        self.has_several_topics = False
        self._consumer = consumer
        self._rekeyed_topic = rekeyed_topic
        self._harmless = harmless
        self._sip = _FIRST_SIP_RECORDS
        self._runs: dict[Place, list[_Run]] = defaultdict(list)
        self._ends: dict[Place, int] = {}
        self._records = self._bytes = 0

    def gather(self, seconds: float = _GATHER_SECONDS) -> None:
        """Read until there is enough to hand over, or for a moment. Rebalance callbacks run inside this."""
        began = time.monotonic()
        while self._wants_more():
            patience = _BACKLOG_PATIENCE if self._records >= _GATHER_RECORDS else 1
            if (left := began + seconds * patience - time.monotonic()) <= 0:
                return
            self._sort(self._consumer.consume(self._sip, min(left, seconds)))

    def take(self, most_records: int | None = None) -> list[Fetched]:
        """All that has been gathered, in pieces of at most so many input records."""
        fetched = [
            Fetched(place, piece)
            for place, runs in self._runs.items()
            for piece in _cut(
                _joined(runs),
                _REKEYED_RECORDS if place.topic == self._rekeyed_topic else most_records or self._records,
            )
        ]
        fetched += [Fetched(place, None, end) for place, end in self._ends.items()]
        self._runs.clear()
        self._ends.clear()
        self._records = self._bytes = 0
        return fetched

    def _wants_more(self) -> bool:
        """Each partition's batch has a fixed cost, so it gathers more if there are many."""
        scale = max(len(self._runs) / _USUAL_PARTITIONS, 1)
        most_bytes = min(_GATHER_BYTES * scale, _MOST_BYTES)
        return self._records < _GATHER_RECORDS * scale and self._bytes < most_bytes

    def _sort(self, messages: Sequence[Message]) -> None:
        """Records come in long runs of one partition, so no Python code runs for each one."""
        if events := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
        for event in events:
            error = event.error()
            if error and error.code() == KafkaError._PARTITION_EOF:
                self._ends[_place_of(event)] = event.offset() or 0
            elif error and error.code() not in self._harmless:
                raise KafkaException(error)
        before = self._bytes
        for _, of_topic in (
            groupby(messages, Message.topic) if self.has_several_topics else [(None, messages)]
        ):
            for _, of_partition in groupby(of_topic, Message.partition):
                self._add(list(of_partition))
        if messages:
            # A consumer counts records and not bytes, so the latest ones stand in for the next.
            fitting = _SIP_BYTES * len(messages) // (self._bytes - before + 1)
            self._sip = max(1, min(fitting, _SIP_RECORDS, 8 * max(len(messages), _FIRST_SIP_RECORDS)))

    def _add(self, messages: Sequence[Message]) -> None:
        texts, sizes = measured(list(map(Message.value, messages)))
        stamps = map(Message.timestamp, messages if self.columns.stamps else ())
        run = _Run(
            np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
            b",".join(texts),
            sizes,
            list(map(Message.key, messages)),
            cast("list[Headers]", list(map(Message.headers, messages if self.columns.headers else ()))),
            np.fromiter(map(itemgetter(1), stamps), np.int64),
        )
        self._runs[_place_of(messages[0])].append(run)
        self._records += len(messages)
        self._bytes += len(run.values)


def _place_of(message: Message) -> Place:
    return Place(message.topic() or "", message.partition() or 0)


def _joined(runs: Sequence[_Run]) -> Records:
    offsets, values, sizes, keys, headers, stamps = zip(*runs, strict=True)
    return Records(
        np.concatenate(offsets),
        Joined(values, np.concatenate(sizes)),
        list(chain.from_iterable(keys)),
        list(chain.from_iterable(headers)),
        np.concatenate(stamps),
    )


def _cut(records: Records, most: int) -> list[Records]:
    """Records can suddenly grow, and parsing takes several times their size."""
    if len(records) <= most and len(records.values.data) <= _BATCH_BYTES:
        return [records]
    by_size = np.flatnonzero(np.diff(records.values.marks[1:] // _BATCH_BYTES)) + 1
    rows = np.arange(len(records))
    return [records.take(part) for part in np.split(rows, np.union1d(by_size, rows[most::most]))]
