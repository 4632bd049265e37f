"""The order in which versions were written: by offset within a partition, and by timestamp between them."""

from dataclasses import replace
from typing import Literal

import numpy as np

from maxset.columns import Int64s
from maxset_topics.batch import Batch, partitions_of

type Moment = tuple[int, int]  # a Kafka timestamp, and a place in the sequence

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class WrittenOrder:
    def __init__(self) -> None:
        self.latest: dict[int, Moment] = {}  # of each source

    def ascending(self, batch: Batch) -> Batch:
        """The next batch of one source, with no timestamp below that of an earlier offset."""
        source = int(partitions_of(batch.origins[:1])[0])
        given = (
            stamps_of(batch),
            np.zeros(len(batch), np.int64) if batch.sequence is None else batch.sequence,
        )
        stamps, sequence = (
            np.maximum.accumulate(np.maximum(column, least))
            for column, least in zip(given, self.latest.get(source, (0, 0)), strict=True)
        )
        self.latest[source] = int(stamps[-1]), int(sequence[-1])
        return replace(batch, stamps=stamps, sequence=sequence)


def merged(parts: list[Batch]) -> Batch:
    """Ascending batches as one. Of equal moments, those of an earlier part come first."""
    whole = Batch.concat(parts)
    assert whole.sequence is not None
    keys = (whole.sequence, stamps_of(whole)) if whole.sequence.any() else (stamps_of(whole),)
    return (
        replace(whole, sequence=None).take(np.lexsort(keys))
        if len(parts) > 1
        else replace(whole, sequence=None)
    )


def last_moment(batch: Batch) -> Moment:
    assert batch.sequence is not None
    return int(stamps_of(batch)[-1]), int(batch.sequence[-1])


def count_until(batch: Batch, moment: Moment, *, inclusive: bool) -> int:
    assert batch.sequence is not None
    first, end = (int(stamps_of(batch).searchsorted(moment[0], side)) for side in _SIDES)
    return first + int(batch.sequence[first:end].searchsorted(moment[1], _SIDES[inclusive]))


def stamps_of(batch: Batch) -> Int64s:
    assert batch.stamps is not None
    return batch.stamps
