"""Where a revised window's input starts.

A version may undo one from another partition. So offsets describe the window only if they start at one moment
of the merged order, and not each at its own oldest basket.
"""

from collections.abc import Mapping

import numpy as np

from maxset.columns import Flags, Int64s
from maxset_topics.batch import MAX_PARTITIONS, NEVER, least_by_partition, offsets_of, partitions_of
from maxset_topics.state import Merging

_MOST_MARKS = 32


class Floors:
    def __init__(self, state: Merging) -> None:
        self._state = state
        self._rows = 0  # merged since they last rose

    def note_merged(self, rows: int) -> None:
        self._rows += rows

    def mark(self, applied: Mapping[int, int]) -> None:
        """These offsets are one moment of the merged order."""
        marks = self._state.marks
        if applied != (marks[-1] if marks else self._state.floors):
            marks.append(dict(applied))
        if len(marks) > _MOST_MARKS:
            del marks[-2::-2]

    def are_due(self, held: int) -> bool:
        """Raising them costs a pass over all that is held."""
        return 2 * self._rows > held

    def rise_to(self, needed: Int64s) -> None:
        """To the last mark that comes before all these origins."""
        state, self._rows = self._state, 0
        least = dict(enumerate(offsets_of(least_by_partition(needed, needed)).tolist()))
        while state.marks and all(at <= least.get(source, NEVER) for source, at in state.marks[0].items()):
            state.floors = state.marks.pop(0)

    def reach(self, origins: Int64s) -> Flags:
        """Which origins are at or after them."""
        floors = np.zeros(MAX_PARTITIONS, np.int64)
        floors[[*self._state.floors]] = [*self._state.floors.values()]
        return offsets_of(origins) >= floors.take(partitions_of(origins))
