"""For each item, a table of how often it has met the others, and a list of its leaders.

A *cell* is a count and an item's code in one number, count * 2**32 + code. A table is a hash table of cells,
with 0 in the free places, until it grows to `dense_size`. It then has a 32-bit count for every code.
"""

from typing import NamedTuple

import numpy as np

from maxset.columns import Int32s, Int64s, Rows
from maxset.columns.holders import Holders
from maxset.native.intrinsics import prefetch, unsigned
from maxset.native.jit import lean_kernel, rare_step, step

CODE_BITS = 32
CODE_MASK = (1 << CODE_BITS) - 1
_GOLDEN = 0x9E3779B1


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
    codes: Int32s  # those that it met
    cells: Int64s  # those that may lead

    @staticmethod
    def of(code_count: int) -> Changes:
        wide, narrow = np.zeros((2, code_count + 1), np.int64), np.zeros((2, code_count + 1), np.int32)
        return Changes(wide[0], narrow[0], narrow[1], wide[1])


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
    is_met = changes.is_met
    for item in items:
        listed, length, bar = leaders.cells[item], 0, leaders.bars[item]
        least, found = max(bar >> CODE_BITS, 1), 0
        if tables.sizes[item] < tables.dense_size:
            found = _update_hashed(rows, holders, item, tables, changes, least)
            if found < 0:
                return False
        if tables.sizes[item] == tables.dense_size:  # perhaps only now
            found = _update_dense(rows, holders, item, tables, changes, least)
        for cell in leaders.cells[item, : leaders.lengths[item]]:  # those that changed are offered anew
            listed[length] = cell
            length += 1 - is_met[unsigned(cell & CODE_MASK)]
        for cell in changes.cells[:found]:
            is_met[unsigned(cell & CODE_MASK)] = 0
            if cell >> CODE_BITS >= least:
                length, bar = _offer(listed, length, bar, cell, name_ranks)
        if bar and length < leaders.wanted:
            length, bar = _draw(tables, item, listed, name_ranks)
        leaders.lengths[item], leaders.bars[item] = length, bar
    return True


@rare_step
def _update_dense(
    rows: Rows, holders: Holders, item: int, tables: Tables, changes: Changes, least: int
) -> int:
    """Returns how many changed cells count or counted `least`. They are listed, and marked, in `changes`."""
    _, is_met, _, cells = changes
    counts, found = tables.counts[2 * tables.firsts[item] :], 0
    for row in holders.rows[holders.starts[item] : holders.starts[item + 1]]:
        weight = rows.weights[row]
        rows.item_counts[item] += weight
        notable = least - max(weight, 0)
        for at in range(unsigned(rows.starts[row]), unsigned(rows.starts[row + 1])):
            code = unsigned(rows.items[at])
            was = counts[code]
            counts[code] = was + weight
            if was >= notable and not is_met[code]:
                is_met[code], cells[found] = 1, code
                found += 1
    counts[item] = 0
    for index in range(found):
        cells[index] |= counts[cells[index]] << CODE_BITS
    return found


@rare_step
def _update_hashed(
    rows: Rows, holders: Holders, item: int, tables: Tables, changes: Changes, least: int
) -> int:
    """Like `_update_dense`, or -1 if there is no room. If it makes the table dense, it counts nothing."""
    by_code, is_met, codes, cells = changes
    met = _gather(rows, holders, item, changes)
    if 4 * (tables.filled[item] + met) > 3 * tables.sizes[item] and not _grow(tables, item, met):
        return -1
    first, size, filled, found = tables.firsts[item], tables.sizes[item], tables.filled[item], 0
    if size == tables.dense_size:
        for code in codes[:met]:
            by_code[code] = is_met[code] = 0
        return 0
    rows.item_counts[item] += by_code[item]
    by_code[item] = 0
    for code in codes[:met]:
        prefetch(tables.cells, first + _home(code, size))
    for code in codes[:met]:
        change, by_code[unsigned(code)] = by_code[unsigned(code)], 0
        count = _add(tables.cells, first, size, code, change)
        filled += (count != 0) - (count != change)  # Plainly: whether it is held, less whether it was.
        cells[unsigned(found)] = count << CODE_BITS | code
        is_notable = is_met[unsigned(code)] = max(count, count - change) >= least
        found += is_notable
    tables.filled[item] = filled
    return found


@rare_step
def _draw(tables: Tables, item: int, listed: Int64s, name_ranks: Int32s) -> tuple[int, int]:
    """List an item's leaders anew from its table. Returns the length and the bar."""
    first, size = tables.firsts[item], tables.sizes[item]
    length, bar, least = 0, 0, 1
    if size == tables.dense_size:
        counts = tables.counts[2 * first : 2 * (first + size)]
        for code in range(len(name_ranks)):
            if counts[code] >= least:
                length, bar = _offer(listed, length, bar, counts[code] << CODE_BITS | code, name_ranks)
                least = max(bar >> CODE_BITS, 1)
    else:
        for cell in tables.cells[first : first + size]:
            if cell >= max(bar & ~CODE_MASK, 1):  # Plainly: its count is at least the bar's, and not 0.
                length, bar = _offer(listed, length, bar, cell, name_ranks)
    return length, bar


@step
def _gather(rows: Rows, holders: Holders, item: int, changes: Changes) -> int:
    """Returns how many codes the item met."""
    by_code, is_met, codes, _ = changes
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
def _grow(tables: Tables, item: int, more: int) -> bool:
    """Move a hash table to a place with room for so many more cells. False if there is none."""
    cells, first, size = tables.cells, tables.taken[0], 2 * (tables.filled[item] + more)
    if 3 * size > tables.dense_size:  # a dense table is much quicker, and worth some more memory
        size = tables.dense_size
    if first + size > len(cells):
        return False
    for cell in cells[tables.firsts[item] : tables.firsts[item] + tables.sizes[item]]:
        if cell and size == tables.dense_size:
            tables.counts[2 * first + (cell & CODE_MASK)] = cell >> CODE_BITS
        elif cell:
            cells[first + _place(cells, first, size, cell & CODE_MASK)] = cell
    tables.firsts[item], tables.sizes[item], tables.taken[0] = first, size, first + size
    return True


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
