"""Joins the lines that share an id, however far apart they are in the input.

A first pass puts the lines aside and learns in which batch each id ends. The second then holds only the
lines of baskets that have begun and not yet ended.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s
from maxset_consumer.history.spool import Spool, enlarged
from maxset_consumer.pipeline.joining import JoinedLines
from maxset_consumer.plan import JoinLines
from maxset_topics.batch import Batch


def join_lines(batches: Iterable[Batch], rule: JoinLines) -> Iterator[Batch]:
    """Baskets in the order of their last lines."""
    with closing(Spool()) as spool:
        seen, places = [], []
        for number, batch in enumerate(enlarged(batches)):
            distinct, inverse = np.unique(_hashes(batch, rule.bucket_ms), return_inverse=True)
            spool.put(number, batch)
            seen.append(distinct)
            places.append(inverse.astype(np.int32))
        waiting: defaultdict[int, list[Batch]] = defaultdict(list)
        for number, last_batches in enumerate(_last_batches(seen)):
            [batch] = spool.take(number)
            for end, lines in batch.split(last_batches[places[number]]).items():
                waiting[end].append(lines)
            if number in waiting:
                joined = JoinedLines.of(Batch.concat(waiting.pop(number)), rule)
                yield joined.baskets(np.argsort(joined.last_origins))


def _hashes(batch: Batch, bucket_ms: int | None) -> Int64s:
    """Equal for the lines of one basket. A collision only makes a basket wait."""
    hashes = (
        batch.times // bucket_ms if bucket_ms and batch.times is not None else np.zeros(len(batch), np.int64)
    )
    for labels in (batch.groups, batch.ids):
        if labels is not None:
            hashes = hashes * 1_000_003 + np.fromiter(map(hash, labels.names), np.int64)[labels.items]
    return hashes


def _last_batches(seen: list[Int64s]) -> list[NDArray[np.int32]]:
    """For each hash of each batch, the number of the last batch that has it."""
    if not seen:
        return []
    sizes = list(map(len, seen))
    hashes = np.concatenate(seen)
    seen.clear()
    order = np.argsort(hashes, kind="stable")
    hashes.sort()
    last = np.empty(len(order), np.int32)
    numbers = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[order]
    last[order] = numbers[np.searchsorted(hashes, hashes, side="right") - 1]
    return np.split(last, np.cumsum(sizes)[:-1])
