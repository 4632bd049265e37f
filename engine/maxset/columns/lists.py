"""A ranked list of companions for each item."""

from typing import NamedTuple

import numpy as np

from maxset.columns import Int32s, Int64s, ragged
from maxset.columns.interner import Strings


class Lists(NamedTuple):
    """`items[i]` has the companions from `starts[i]` to `starts[i + 1]`, best first."""

    items: Int32s
    starts: Int64s
    companions: Int32s
    counts: Int64s
    values: Int64s | None = None  # of the pairs, in millionths

    def take(self, chosen: Int64s, most: int) -> Lists:
        """The first `most` companions of these lists."""
        lengths = np.minimum(self.starts[chosen + 1] - self.starts[chosen], most)
        return self.of_pairs(chosen, *ragged.spread(self.starts[chosen], lengths))

    def of_pairs(self, chosen: Int64s, starts: Int64s, pairs: Int64s) -> Lists:
        """The chosen items, with the companions at these places among all."""
        values = None if self.values is None else self.values[pairs]
        return Lists(self.items[chosen], starts, self.companions[pairs], self.counts[pairs], values)


class Ranked(NamedTuple):
    names: Strings  # ascending. Items and companions are places among them
    item_counts: Int64s  # for each name
    lists: Lists
    limit: str | None = None  # the limit that left the last items out, if one did
