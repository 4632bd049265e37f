"""Puts the versions of all partitions in one order, by Kafka timestamp."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from maxset.columns import Int64s
from maxset_consumer.history.spool import Spool, in_pieces
from maxset_consumer.pipeline import event_time
from maxset_consumer.plan import EventTime
from maxset_topics.batch import Batch, partitions_of
from maxset_topics.state import Clock

_LEAST_AHEAD = 1000  # rows of each partition, so that every round takes many


def in_written_order(
    batches: Iterable[Batch], timing: EventTime, now_ms: Callable[[], int]
) -> Iterator[Batch]:
    """Each batch is of one partition. An entry without a time gets the one that a worker would give it."""
    with closing(Spool()) as spool:
        latest: dict[int, int] = {}
        for batch in batches:
            source = int(partitions_of(batch.origins[:1])[0])
            # Within a partition the order is that of the offsets, whatever the timestamps say.
            stamps = np.maximum.accumulate(np.maximum(_stamps(batch), latest.get(source, 0)))
            latest[source] = int(stamps[-1])
            spool.put(source, replace(batch, stamps=stamps))
        clock = Clock()
        for batch in in_pieces(_merged({source: spool.take(source) for source in spool.numbers})):
            assert batch.times is not None
            judged = event_time.judge(clock, batch.times, _stamps(batch), now_ms(), timing)
            yield replace(batch, times=judged.times, stamps=None)


def _merged(sources: dict[int, Iterator[Batch]]) -> Iterator[Batch]:
    """Of equal timestamps, the lower source's come first."""
    heads = {source: next(rest) for source, rest in sources.items()}
    while heads:
        # Nothing unread comes before the end of the head that ends first.
        until_ms, ending = min((_stamps(head)[-1], source) for source, head in heads.items())
        parts = []
        for source, head in list(heads.items()):
            count = int(_stamps(head).searchsorted(until_ms, "right" if source <= ending else "left"))
            parts.append(head.take(slice(count)))
            heads[source] = _topped_up(head.take(slice(count, None)), sources[source])
        heads = {source: head for source, head in heads.items() if head}
        whole = Batch.concat(parts)
        yield whole.take(np.argsort(_stamps(whole), kind="stable"))


def _topped_up(head: Batch, rest: Iterator[Batch]) -> Batch:
    while len(head) < _LEAST_AHEAD and (more := next(rest, None)):
        head = Batch.concat([head, more])
    return head


def _stamps(batch: Batch) -> Int64s:
    assert batch.stamps is not None
    return batch.stamps
