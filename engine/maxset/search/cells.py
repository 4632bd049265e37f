"""A cell of a sparse table: in 32 bits, an item's number, then a digit and a power.

The row's weight is `digit * 2**power`, so a basket takes one row for each nonzero digit of its weight.
Digits are single bits if that adds few rows. Otherwise, as with damping, they take all the room that the
numbers leave.
"""

from typing import NamedTuple

from maxset.columns import Int64s
from maxset.native.intrinsics import bit_count, signed, unsigned
from maxset.native.jit import step
from maxset.search.state import Indices, Record

POWER_BITS = 6
POWER_MASK = (1 << POWER_BITS) - 1
MAX_NUMBER_BITS = 32 - POWER_BITS - 1
_MOST_ROWS_A_BASKET = 2  # on average, with single bits


class CellFormat(NamedTuple):
    number_shift: int
    weight_mask: int  # of the digit and the power. A cell that is no more than this ends a row


@step
def choose_digits(status: Record, weights: Int64s, most_number: int) -> None:
    any_bits = bits = baskets = 0
    for row in range(len(weights)):
        any_bits |= weights[row]
        bits += bit_count(weights[row])
        baskets += int(weights[row] != 0)
    status.weight_bits, status.digit_bits = _bit_length(any_bits), 1
    if bits > _MOST_ROWS_A_BASKET * baskets:
        status.digit_bits = min(32 - POWER_BITS - _bit_length(most_number), status.weight_bits)


@step
def format_of(status: Record) -> CellFormat:
    shift = signed(POWER_BITS + status.digit_bits)
    return CellFormat(shift, (1 << shift) - 1)


@step
def tally_cells(status: Record, cells: Indices, tally: Int64s) -> None:
    """Add each cell's weight to the tally of its number."""
    shift, weight_mask = format_of(status)
    if status.digit_bits == 1:  # the loop below would do, and make a whole search a tenth slower
        for at in range(len(cells)):
            cell = signed(cells[at])
            tally[unsigned(cell >> POWER_BITS + 1)] += 1 << (cell & POWER_MASK)
    else:
        for at in range(len(cells)):
            cell = signed(cells[at])
            tally[unsigned(cell >> shift)] += (cell & weight_mask) >> POWER_BITS << (cell & POWER_MASK)


@step
def _bit_length(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length
