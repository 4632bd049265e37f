"""Validity in the topic's count window, where one arrival can move the start past many other baskets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.answers.view import View
from maxset_topics.batch import partitions_of


def allow_for_the_start(view: View, spare: NDArray[Any]) -> NDArray[Any]:
    """How many baskets may arrive, for itemsets that can each lose `spare` occurrences.

    Half of those may go as the start moves on, and half as arrivals push baskets out. The start cannot
    pass a time while every partition still has room, or a basket from that time or before.
    """
    assert view.times is not None and view.size is not None
    halves = np.nan_to_num(spare).astype(np.int64) // 2
    limits_ms = np.sort(view.times).take(halves, mode="clip")
    partitions = partitions_of(view.positions)
    order = np.lexsort((view.times, partitions))
    most_later = np.zeros(len(spare), np.int64)
    for times in np.split(view.times[order], np.flatnonzero(np.diff(partitions[order])) + 1):
        np.maximum(most_later, len(times) - np.searchsorted(times, limits_ms, side="right"), out=most_later)
    return np.asarray(np.minimum(spare - halves, np.maximum(view.size - most_later - 1, 0)))
