"""The flat array layouts that the parts of the engine hand to each other."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]


class Rows(NamedTuple):
    """Weighted baskets. Row `r` is `items[starts[r]:starts[r + 1]]`: distinct item ids in no set order."""

    starts: Int64s
    items: Int32s
    weights: Int64s  # 0 marks a row that has left the window
    item_counts: Int64s  # the weight of the rows that hold each item id


class Found(NamedTuple):
    """Counted itemsets in no set order. Itemset `s` is `items[starts[s]:starts[s + 1]]`."""

    starts: Int64s
    items: Int32s
    counts: Int64s
    limit: str | None = None  # the limit that cut the search short, if one did
