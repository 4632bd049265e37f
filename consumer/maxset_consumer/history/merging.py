"""Puts the versions of all partitions in one order, by Kafka timestamp."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from maxset_consumer.history.spool import Spool, in_pieces
from maxset_consumer.pipeline import event_time
from maxset_consumer.pipeline.written_order import WrittenOrder, count_until, last_moment, merged, stamps_of
from maxset_consumer.plan import EventTime
from maxset_topics.batch import Batch, partitions_of
from maxset_topics.state import Clock

_LEAST_AHEAD = 1000  # rows of each partition, so that every round takes many


def in_written_order(
    batches: Iterable[Batch], timing: EventTime, now_ms: Callable[[], int]
) -> Iterator[Batch]:
    """Each batch is of one partition. An entry without a time gets the one that a worker would give it."""
    with closing(Spool()) as spool:
        order = WrittenOrder()
        for batch in batches:
            spool.put(int(partitions_of(batch.origins[:1])[0]), order.ascending(batch))
        clock = Clock()
        for batch in in_pieces(_merged({source: spool.take(source) for source in spool.numbers})):
            assert batch.times is not None
            judged = event_time.judge(clock, batch.times, stamps_of(batch), now_ms(), timing)
            yield replace(batch, times=judged.times, stamps=None)


def _merged(sources: dict[int, Iterator[Batch]]) -> Iterator[Batch]:
    """Of equal timestamps, the lower source's come first."""
    heads = {source: next(rest) for source, rest in sources.items()}
    while heads:
        # Nothing unread comes before the end of the head that ends first.
        until, ending = min((last_moment(head), source) for source, head in heads.items())
        parts = []
        for source, head in list(heads.items()):
            count = count_until(head, until, inclusive=source <= ending)
            parts.append(head.take(slice(count)))
            heads[source] = _topped_up(head.take(slice(count, None)), sources[source])
        heads = {source: head for source, head in heads.items() if head}
        yield merged(parts)


def _topped_up(head: Batch, rest: Iterator[Batch]) -> Batch:
    while len(head) < _LEAST_AHEAD and (more := next(rest, None)):
        head = Batch.concat([head, more])
    return head
