"""For each item, a table of how often it has met the others, and a list of its leaders.

A *cell* is a count and an item's code in one number, count * 2**32 + code. A table is a hash table of cells,
with 0 in the free places, until it grows to `dense_size`. It then has a 32-bit count for every code.
"""

from typing import NamedTuple

from maxset.columns import Int32s, Int64s, Rows
from maxset.columns.holders import Holders
from maxset.native.intrinsics import prefetch, unsigned
from maxset.native.jit import lean_kernel, rare_step, step

CODE_BITS = 32
CODE_MASK = (1 << CODE_BITS) - 1
_GOLDEN = 0x9E3779B1
_LOOK_AHEAD = 24


class Tables(NamedTuple):
    """Item `i` has the places `cells[firsts[i] : firsts[i] + sizes[i]]`, and `filled[i]` are in use."""

    cells: Int64s
    counts: Int32s  # the same memory, for the dense tables
    dense_size: int
    taken: Int64s  # one number: how many of the cells were ever handed out
    firsts: Int64s
    sizes: Int64s
    filled: Int64s


class Leaders(NamedTuple):
    """The first `lengths[i]` of `cells[i]` are, in order, all of item `i`'s that rank above `bars[i]`."""

    cells: Int64s  # a row for each item, with one place to spare
    lengths: Int64s
    bars: Int64s
    wanted: int  # a list that is shorter than this has no bar


class Changes(NamedTuple):
    """By how much the pairs of one item change."""

    by_code: Int64s  # all zero between items
    is_met: Int32s  # likewise
    codes: Int32s


@lean_kernel
def apply(
    rows: Rows,
    holders: Holders,
    items: Int32s,
    name_ranks: Int32s,
    tables: Tables,
    leaders: Leaders,
    changes: Changes,
) -> bool:
    """Add rows, whose weights may be negative, to these items' counts. False if the cells ran out."""
    by_code, is_met, codes = changes
    cells, counts, dense_size = tables.cells, tables.counts, tables.dense_size
    for item in items:
        met = _gather(rows, holders, item, changes)
        rows.item_counts[item] += by_code[item]
        by_code[item] = 0
        listed, length = leaders.cells[item], 0
        for place in range(leaders.lengths[item]):  # those that change will be offered anew
            listed[length] = listed[place]
            length += by_code[unsigned(listed[place] & CODE_MASK)] == 0
        bar = leaders.bars[item]
        first, size, filled = tables.firsts[item], tables.sizes[item], tables.filled[item]
        for index in range(met):
            code, later = codes[unsigned(index)], codes[unsigned(min(index + _LOOK_AHEAD, met - 1))]
            change = by_code[unsigned(code)]
            by_code[unsigned(code)] = is_met[unsigned(code)] = 0
            if size < dense_size and 8 * (filled + 1) > 7 * size:
                first, size = _moved(tables, first, size, (filled + met - index) * 3 // 2 + 4)
                if first < 0:
                    return False
            if size == dense_size:
                prefetch(counts, 2 * first + later)
                count = counts[unsigned(2 * first + code)] = counts[unsigned(2 * first + code)] + change
            else:
                prefetch(cells, first + _home(later, size))
                count = _add(cells, first, size, code, change)
                filled += (count != 0) - (count != change)  # Plainly: is it held now, less was it before
            if count >= max(bar >> CODE_BITS, 1) and change != 0:
                length, bar = _offer(listed, length, bar, count << CODE_BITS | code, name_ranks)
        if bar and length < leaders.wanted:
            length = bar = 0
            for place in range(2 * size if size == dense_size else size):
                cell = (
                    counts[2 * first + place] << CODE_BITS | place
                    if size == dense_size
                    else cells[first + place]
                )
                if cell >> CODE_BITS >= max(bar >> CODE_BITS, 1):
                    length, bar = _offer(listed, length, bar, cell, name_ranks)
        tables.firsts[item], tables.sizes[item], tables.filled[item] = first, size, filled
        leaders.lengths[item], leaders.bars[item] = length, bar
    return True


@step
def _gather(rows: Rows, holders: Holders, item: int, changes: Changes) -> int:
    """Returns how many codes the item met."""
    by_code, is_met, codes = changes
    met = 0
    for row in holders.rows[holders.starts[item] : holders.starts[item + 1]]:
        weight = rows.weights[row]
        for at in range(unsigned(rows.starts[row]), unsigned(rows.starts[row + 1])):
            code = codes[unsigned(met)] = rows.items[at]
            met += 1 - is_met[unsigned(code)]  # Plainly: keep the code if it is new.
            is_met[unsigned(code)] = 1
            by_code[unsigned(code)] += weight
    return met


@step
def _home(code: int, size: int) -> int:
    return ((code * _GOLDEN & CODE_MASK) * size) >> CODE_BITS  # Plainly: hash / 2**32 * size


@step
def _place(cells: Int64s, first: int, size: int, code: int) -> int:
    """Where the code is in one table, or else belongs."""
    place = _home(code, size)
    while cells[unsigned(first + place)] != 0 and cells[unsigned(first + place)] & CODE_MASK != code:
        place = place + 1 if place + 1 < size else 0
    return place


@step
def _add(cells: Int64s, first: int, size: int, code: int, change: int) -> int:
    """Change a code's count in one hash table. Returns the new count."""
    place = _place(cells, first, size, code)
    count: int = (cells[unsigned(first + place)] >> CODE_BITS) + change
    if count:
        cells[unsigned(first + place)] = count << CODE_BITS | code
    elif change:
        _free(cells, first, size, place)
    return count


@step
def _free(cells: Int64s, first: int, size: int, gap: int) -> None:
    """Later cells move up, so that none is cut off from its home by a free place."""
    place = gap + 1 if gap + 1 < size else 0
    while cells[unsigned(first + place)] != 0:
        cell = cells[unsigned(first + place)]
        home = _home(cell & CODE_MASK, size)
        # Plainly: going round the table from its home, the gap comes before the cell.
        if (home <= gap) + (gap < place) + (place < home) == 2:
            cells[unsigned(first + gap)], gap = cell, place
        place = place + 1 if place + 1 < size else 0
    cells[unsigned(first + gap)] = 0


@rare_step
def _moved(tables: Tables, first: int, size: int, new_size: int) -> tuple[int, int]:
    """The first place and size of a larger copy of one table. The place is -1 if there is no room."""
    cells, new_first = tables.cells, tables.taken[0]
    if 2 * new_size > tables.dense_size:
        new_size = tables.dense_size
    if new_first + new_size > len(cells):
        return -1, 0
    tables.taken[0] += new_size
    for cell in cells[first : first + size]:
        if cell and new_size == tables.dense_size:
            tables.counts[2 * new_first + (cell & CODE_MASK)] = cell >> CODE_BITS
        elif cell:
            cells[new_first + _place(cells, new_first, new_size, cell & CODE_MASK)] = cell
    return new_first, new_size


@step
def _outranks(cell: int, rival: int, name_ranks: Int32s) -> bool:
    if (cell ^ rival) >> CODE_BITS:  # Plainly: the counts differ.
        return cell > rival
    return bool(name_ranks[unsigned(cell & CODE_MASK)] < name_ranks[unsigned(rival & CODE_MASK)])


@step
def _offer(listed: Int64s, length: int, bar: int, cell: int, name_ranks: Int32s) -> tuple[int, int]:
    """Put a cell in its place, if it has one. Returns the new length and bar."""
    if not _outranks(cell, bar, name_ranks):
        return length, bar
    place = length
    while place and _outranks(cell, listed[unsigned(place - 1)], name_ranks):
        listed[unsigned(place)] = listed[unsigned(place - 1)]
        place -= 1
    listed[unsigned(place)] = cell
    return (length + 1, bar) if length + 1 < len(listed) else (length, listed[unsigned(length)])
