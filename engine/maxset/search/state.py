"""The memory of a depth-first walk over itemsets.

It is all in flat arrays, used as stacks. So a walk can pause at any node, be copied for another thread, and
go as deep as the longest basket without using the native stack.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int32s, Int64s
from maxset.native.jit import INTERPRETED, step

Record = Any  # one element of a structured array; assigning to a field changes the array
Records = NDArray[Any]
Indices = NDArray[np.uint32]  # unsigned, so that Numba does not test them for counting from the end

# What a walk reports. A set is free when each of its subsets has a greater count. The border is every
# infrequent set that is one item longer than a set on the walk to the free ones.
CLOSED, MAXIMAL, FREQUENT, FREE, BORDER = range(5)


def _record(**fields: type) -> np.dtype[Any]:
    """Kernels read fields as attributes. NumPy allows that too slowly for any use but with the JIT off."""
    return np.dtype((np.record if INTERPRETED else np.void, list(fields.items())))


STATUS = _record(
    mode=np.int64,
    min_count=np.int64,
    min_size=np.int64,
    max_size=np.int64,
    floor=np.int64,  # the least count worth reporting
    floor_size=np.int64,  # the least size worth reporting at that count
    met_larger=np.int64,  # whether a frequent set was passed over for being above max_size
    depth=np.int64,  # the top frame; -1 once the walk is over
    work=np.int64,  # since the last pause, roughly in nanoseconds
    blocked=np.int64,  # whether the walk paused because an array was too short
    found=np.int64,  # sets reported since the last pause
    share_after=np.int64,  # the work after which to pause if a thread is idle
    pause_at=np.int64,  # pause on having found this many
    weight_bits=np.int64,  # of the greatest weight of a row
    digit_bits=np.int64,  # of a cell
)

# An item that is frequent together with a node's itemset.
CANDIDATE = _record(
    id=np.int32,
    place=np.int32,  # where its occurrences start in a sparse node, or its bitset in a dense one
    count=np.int64,
)

# A node. Its candidates from `tail` to `end`, in ascending order of count, each make a child, which may add
# only the candidates after it. Those from `first` to `tail` belong to other branches, and are kept to tell
# whether a set is closed or maximal.
FRAME = _record(
    length=np.int64,  # its itemset is head[:length]
    count=np.int64,
    first=np.int64,
    tail=np.int64,
    end=np.int64,
    next=np.int64,  # the child to visit next; they go from last to first
    stride=np.int64,  # above 1 when other threads have the children in between
    width=np.int64,  # words in each bitset; 0 in a sparse node
    bits=np.int64,  # where the bitset of its own rows starts
    shifts=np.int64,  # where, for each word of a bitset, the log2 of the weight of a row starts
    row_count=np.int64,  # of its table, in a sparse node
    cell_count=np.int64,
    cells_used=np.int64,
    occurrences_used=np.int64,
    words_used=np.int64,
)


class SparseTable(NamedTuple):
    """The rows of sparse nodes."""

    cells: Indices
    occurrences: Indices  # for each tail candidate, the number of rows that hold it and then where they end


class Walk(NamedTuple):
    """The arrays up to `found_items` grow on request; `needs` has the length wanted for each."""

    cells: Indices
    occurrences: Indices
    words: Int64s
    frames: Records
    candidates: Records
    head: Int32s
    found_starts: Int64s
    found_counts: Int64s
    found_items: Int32s
    needs: Int64s
    status: Records
    tally: Int64s  # scratch for each item of a table, all zero between steps
    renamed: Indices  # likewise
    frequent: Records
    ranks: Int32s  # as in `Floor`, and so empty unless ties are broken by name
    last: Int32s


CELLS, OCCURRENCES, WORDS, FRAMES, CANDIDATES, HEAD, FOUND_STARTS, FOUND_COUNTS, FOUND_ITEMS = range(9)


@step
def reserve(status: Record, needs: Int64s, array: int, length: int, wanted: int) -> None:
    """Block the walk if an array is too short. The step is then taken again, after it has grown."""
    if wanted > length:
        needs[array] = wanted
        status.blocked = 1
