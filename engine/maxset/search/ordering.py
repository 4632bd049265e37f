"""The order of a result: count descending, size descending, then items."""

import numpy as np

from maxset.columns import Found, Int32s, Int64s, ragged
from maxset.native.jit import kernel

_MOST_IN_A_KEY = 1 << 31  # larger counts, which weights can make, give way to their ranks


def result_order(itemsets: Found, name_count: int) -> Int64s:
    """Needs items coded by the rank of their names, and ascending in each set.

    Each round packs a few more items into an integer key and sorts only the sets that are still tied.
    """
    counts = itemsets.counts
    order = np.arange(len(counts))
    if len(order) < 2:
        return order
    sizes = ragged.lengths_of(itemsets.starts)
    longest, item_bits = int(sizes.max()), name_count.bit_length()
    if counts.max() >= _MOST_IN_A_KEY:
        counts = np.unique(counts, return_inverse=True)[1]
    ties = (counts.max() - counts) * (longest + 1) + (longest - sizes)
    places, depth = order.copy(), 0
    while len(places):
        width = min((63 - int(ties.max()).bit_length()) // item_bits, longest - depth)
        tied = order[places]
        _append_items(ties, tied, itemsets.starts, itemsets.items, (depth, width, item_bits))
        sorting = ties.argsort()
        order[places], ties = tied[sorting], ties[sorting]
        if depth + width >= longest:
            break
        differs = np.concatenate([[True], ties[1:] != ties[:-1], [True]])
        unsettled = ~(differs[:-1] & differs[1:])
        places, ties = places[unsettled], np.cumsum(differs[:-1][unsettled])
        depth += width
    return order


@kernel
def _append_items(
    keys: Int64s, itemsets: Int64s, starts: Int64s, codes: Int32s, which: tuple[int, int, int]
) -> None:
    depth, width, item_bits = which
    for index in range(len(keys)):
        first, end = starts[itemsets[index]] + depth, starts[itemsets[index] + 1]
        for at in range(first, first + width):
            # Plainly: append the next item to the key, as a digit.
            keys[index] = (keys[index] << item_bits) | (codes[at] if at < end else 0)
