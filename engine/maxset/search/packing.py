"""Lays a node's rows out as bitsets, and narrows the bitsets when few of their rows are left.

All rows in one word of a bitset have the same weight, a power of two, so a weighted count needs only a shift.
"""

import numpy as np

from maxset.columns import Int64s
from maxset.columns.interner import MIXER
from maxset.native.bitsets import BLOCK, WORD_BITS, swap_bits
from maxset.native.intrinsics import bit_count, copy, lowest_bit, rotate, signed
from maxset.native.jit import step
from maxset.search.cells import POWER_BITS, POWER_MASK, format_of
from maxset.search.state import CLOSED, WORDS, Indices, Record, Walk, reserve

SCRATCH = WORD_BITS * BLOCK  # words at the start of the array, where a block of 64 bitsets is transposed
_MOST_SLOT_BITS = 16


@step
def pack_rows(walk: Walk, node: Record) -> None:
    """Turn the node's table into bitsets. A row takes a slot for each bit that is set in its digit."""
    status, words = walk.status[0], walk.words
    cells = walk.cells[node.cells_used : node.cells_used + node.cell_count]
    shift, weight_mask = format_of(status)
    slots = node.row_count if status.digit_bits == 1 else _bits_of_digits(cells, weight_mask)
    end_power = min(signed(cells[-1] & POWER_MASK) + status.digit_bits, status.weight_bits)
    powers = end_power - signed(cells[0] & POWER_MASK)  # each may start a word of its own
    width = _whole_blocks(slots // WORD_BITS + min(powers, slots))
    start, end = node.words_used, node.words_used + (node.end - node.first + 2) * width
    reserve(status, walk.needs, WORDS, len(words), end + width)
    if status.blocked:
        return
    _fill(words, start, end, 0)
    _lay_out(walk, node, width)
    bitsets, slot = words[node.bits :], 0
    while len(cells):
        power, alike = signed(cells[0] & POWER_MASK), _of_first_power(cells)
        for bit in range(min(status.digit_bits, end_power - power)):
            slot += -slot & WORD_BITS - 1  # Plainly: go on to the start of the next word.
            _fill(words, node.shifts + slot // WORD_BITS, node.bits, power + bit)
            for at in range(alike):
                cell = signed(cells[at])
                is_set = cell >> POWER_BITS + bit & 1
                # Plainly: if is_set: bitsets[item][slot] = True
                bitsets[np.uint64((cell >> shift) * width + (slot >> 6))] |= is_set << (slot & 63)
                slot += is_set & int(cell <= weight_mask)
        cells = cells[alike:]


@step
def _bits_of_digits(cells: Indices, weight_mask: int) -> int:
    bits = 0
    for at in range(len(cells)):
        cell = signed(cells[at])
        bits += bit_count(cell >> POWER_BITS) * int(cell <= weight_mask)
    return bits


@step
def _of_first_power(cells: Indices) -> int:
    """How many cells have it, by a binary search."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) >> 1
        if (cells[middle] ^ cells[0]) & POWER_MASK:
            high = middle
        else:
            low = middle
    return high


@step
def fold_rows(walk: Walk, node: Record) -> None:
    """Narrow bitsets that hold few of the node's rows: rotate each word into the gaps of those before it."""
    status, words, width = walk.status[0], walk.words, node.width
    plan = node.words_used + (node.end - node.first + 2) * width
    reserve(status, walk.needs, WORDS, len(words), plan + 5 * width)
    if status.blocked:
        return
    sources, masks, turns = words[plan:], words[plan + width :], words[plan + 2 * width :]
    targets, keeps = words[plan + 3 * width :], words[plan + 4 * width :]
    bits, shifts, new_shifts = node.bits, node.shifts, node.words_used
    moves = 0
    for word in range(width):
        sources[moves], masks[moves] = word, words[bits + word]
        moves += int(words[bits + word] != 0)
    target, taken, power = -1, 0, -1
    for move in range(moves):
        # Plainly: bit t of clashes says that turn t is ruled out. All are, if the weights differ.
        clashes, rest = signed(-int(words[shifts + sources[move]] != power)), masks[move]
        while rest:
            # Plainly: rule out each turn that puts this row on a taken bit.
            clashes |= rotate(taken, -lowest_bit(rest))
            rest &= rest - 1  # Plainly: drop the lowest set bit.
        keeps[move] = -int(clashes != -1)  # Plainly: all ones if some turn fits the present word, else 0.
        turns[move] = lowest_bit(~clashes)
        # Plainly: taken = (taken if it fits else 0) | the turned mask
        taken = taken & keeps[move] | rotate(masks[move], turns[move])
        # Plainly: if it does not fit: target += 1
        target, power = target + 1 + keeps[move], words[shifts + sources[move]]
        targets[move], words[new_shifts + target] = target, power

    width = _whole_blocks(target + 1)
    for position in range(node.first, node.end):
        old = words[walk.candidates[position].place :]
        new, folded = words[new_shifts + (position - node.first + 2) * width :], 0
        _fill(new, width - BLOCK, width, 0)
        for move in range(moves):
            # Plainly: as for `taken`, with the rows of this item.
            folded = folded & keeps[move] | rotate(old[np.uint64(sources[move])] & masks[move], turns[move])
            new[np.uint64(targets[move])] = folded
    _fill(words, new_shifts + target + 1, new_shifts + width, 0)
    _lay_out(walk, node, width)
    status.work += moves * (node.end - node.first)


@step
def merge_rows(walk: Walk, node: Record) -> None:
    """Narrow the bitsets of a node with at most 64 candidates: keep only its own rows, equal ones as one."""
    status, words = walk.status[0], walk.words
    item_count, most_rows = node.end - node.first, min(node.count, WORD_BITS * node.width) + 2
    slot_bits = 1
    while 1 << slot_bits < 2 * most_rows and slot_bits < min(item_count + 3, _MOST_SLOT_BITS):
        slot_bits += 1
    widest = node.width + WORD_BITS  # merging adds no rows, but each power may start a word of its own
    start = node.words_used + (item_count + 2) * widest
    end = start + 2 * most_rows + max(1 << slot_bits, WORD_BITS * (widest + BLOCK))
    reserve(status, walk.needs, WORDS, len(words), end)
    if status.blocked:
        return
    masks, weights, spare = words[start:], words[start + most_rows :], words[start + 2 * most_rows :]
    row_count = _collect_rows(walk, node, masks, weights, spare[: 1 << slot_bits])
    status.work += 200 * node.width

    any_bits = power = width = 0
    for row in range(1, row_count):
        any_bits |= weights[row]
    while any_bits >> power:
        slot = WORD_BITS * width
        for row in range(1, row_count):
            spare[np.uint64(_staged(slot))] = masks[row]
            slot += weights[row] >> power & 1  # Plainly: keep the row if its weight has this power.
        end = -(-slot // WORD_BITS)  # Plainly: ceil(slot / 64)
        for unused in range(slot, WORD_BITS * (end if any_bits >> power > 1 else _whole_blocks(end))):
            spare[np.uint64(_staged(unused))] = 0
        _fill(words, node.words_used + width, node.words_used + end + BLOCK, power)
        width, power = end, power + 1
    _lay_out(walk, node, _whole_blocks(width))
    for word in range(0, node.width, BLOCK):
        squares = spare[WORD_BITS * word :]
        _transpose(squares)
        for number in range(item_count):
            copy(words, node.bits + (number + 1) * node.width + word, squares, BLOCK * number, BLOCK)


@step
def _staged(slot: int) -> int:
    """Where a row's mask must be for `_transpose` to move it to that bit of the bitsets."""
    # Plainly: slot // 512 * 512 + slot % 64 * 8 + slot // 64 % 8
    return (slot & -SCRATCH) + (slot & WORD_BITS - 1) * BLOCK + (slot >> 6 & BLOCK - 1)


@step
def _collect_rows(walk: Walk, node: Record, masks: Int64s, weights: Int64s, slots: Int64s) -> int:
    """Write the rows as masks of items with weights, from index 1 on, and return where they end.

    A slot remembers only the last row that hashed to it. So a few equal rows stay apart, which is harmless.
    """
    words, item_count = walk.words, node.end - node.first
    tail_mask = signed(-1) << (node.tail - node.first)  # Plainly: the bits of the tail items.
    # Of other branches' items, closed sets ask only whether all rows have them, so rows may differ there.
    key_mask = tail_mask if walk.status[0].mode == CLOSED else signed(-1)
    last_slot, end = len(slots) - 1, 1
    unused_bits = WORD_BITS - bit_count(last_slot)
    _fill(slots, 0, len(slots), 0)
    masks[0] = weights[0] = 0
    for block in range(0, node.width, BLOCK):
        for number in range(item_count):
            copy(words, BLOCK * number, words, walk.candidates[node.first + number].place + block, BLOCK)
        _fill(words, BLOCK * item_count, SCRATCH, 0)
        _transpose(words)
        for lane in range(BLOCK):
            rows, weight = words[node.bits + block + lane], 1 << words[node.shifts + block + lane]
            while rows:
                mask = words[np.uint64(BLOCK * lowest_bit(rows) + lane)]
                rows &= rows - 1  # Plainly: drop the lowest set bit.
                # Plainly: hash(key) % len(slots)
                slot = np.uint64(((mask & key_mask) * MIXER) >> unused_bits & last_slot)
                row = np.uint64(slots[slot])
                if (masks[row] ^ mask) & key_mask == 0:  # Plainly: the two keys are equal.
                    masks[row] &= mask
                    weights[row] += weight
                elif mask & tail_mask:
                    slots[slot], masks[end], weights[end] = end, mask, weight
                    end += 1
    return end


@step
def _lay_out(walk: Walk, node: Record, width: int) -> None:
    """Take the next words for the node's shifts, its own bitset, and then its candidates' bitsets."""
    node.width, node.shifts, node.bits = width, node.words_used, node.words_used + width
    _fill(walk.words, node.bits, node.bits + width, -1)
    for number in range(node.end - node.first):
        walk.candidates[node.first + number].place = node.bits + (number + 1) * width
    node.words_used += (node.end - node.first + 2) * width


@step
def _transpose(squares: Int64s) -> None:
    """Mirror eight interleaved squares of 64 by 64 bits in their diagonals, swapping ever smaller corners."""
    side, low_bits = WORD_BITS // 2, 0xFFFFFFFF
    while side:
        for pair in range(WORD_BITS // 2):
            upper = pair + (pair & -side)  # Plainly: pair // side * 2 * side + pair % side
            swap_bits(squares, BLOCK * upper, BLOCK * (upper + side), side, low_bits)
        side //= 2
        low_bits ^= low_bits << side  # Plainly: runs of `side` ones and `side` zeros, in turn.


@step
def _whole_blocks(words: int) -> int:
    return words + (-words & BLOCK - 1)  # Plainly: ceil(words / BLOCK) * BLOCK


@step
def _fill(words: Int64s, start: int, end: int, value: int) -> None:
    for at in range(end - start):
        words[np.uint64(start + at)] = value
