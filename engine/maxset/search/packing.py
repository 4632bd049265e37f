"""Lays a node's rows out as bitsets, and judges when that pays.

A row of weight 5 takes two bits: one among the words that count once, and one among those that count four
times. So weighted counts need nothing but a shift.
"""

import numpy as np

from maxset.columns import Int64s
from maxset.jit import step
from maxset.search.bits import BLOCK
from maxset.search.state import CLOSED, WORDS, Record, Walk, reserve

WORD_BITS = 64
SCRATCH = 2 * WORD_BITS  # words at the start of the array: a cursor for each power of two, and a square
_SQUARE = WORD_BITS
_MIXER = -0x61C8864680B583EB
_DENSE_BONUS = 2.0
_WIDTH_WORTH_MERGING = 16
_COUNTS_WORTH_MERGING = 3000.0


@step
def suits_bitsets(walk: Walk, node: Record, first_row: int) -> bool:
    """Compare rough costs of visiting the node's children. Bitsets also serve the levels below."""
    rows = node.rows_used - first_row
    entries = walk.starts[node.rows_used] - walk.starts[first_row]
    tail_weight = 0
    for position in range(node.tail, node.end):
        tail_weight += walk.candidates[position].count
    visits = min(entries, rows * (tail_weight / node.count + 1))
    with_lists = visits * (10 + 2.5 * entries / rows) + 100 * (node.end - node.tail)
    with_bitsets = (node.end - node.first) * (node.end - node.tail + 4) * (1.5 + rows / 512)
    return bool(with_bitsets < _DENSE_BONUS * with_lists)


@step
def pack_rows(walk: Walk, node: Record, first_row: int) -> None:
    """Turn the node's lists into bitsets."""
    words = walk.words
    columns = _lay_out(walk, node, walk.weights[first_row : node.rows_used])
    if walk.status[0].blocked:
        return
    width = node.width
    _fill(words, columns, node.words_used, 0)
    for row in range(first_row, node.rows_used):
        items, weight, power = walk.items[walk.starts[row] : walk.starts[row + 1]], walk.weights[row], 0
        while weight:
            if weight & 1:
                slot = words[power]
                words[power] = slot + 1
                target, bit = words[columns + (slot >> 6) :], 1 << (slot & 63)
                for index in range(len(items)):
                    target[np.uint64(items[index] * width)] |= bit
            weight, power = weight >> 1, power + 1
    node.rows_used = first_row


@step
def suits_merging(walk: Walk, node: Record) -> bool:
    """Whether enough counting lies below the node, were its items independent, to pay for `merge_rows`."""
    if node.width <= _WIDTH_WORTH_MERGING or node.end - node.first > WORD_BITS:
        return False
    tail = node.end - node.tail
    share = walk.candidates[node.tail + tail // 2].count / node.count
    count, sets, counts = float(node.count), 1.0, 0.0
    for size in range(tail):
        if count < walk.status[0].min_count:
            break
        sets *= (tail - size) / (size + 1)
        counts += sets
        count *= share
    return bool(counts > _COUNTS_WORTH_MERGING)


@step
def merge_rows(walk: Walk, node: Record) -> None:
    """Give a node of at most 64 candidates narrower bitsets: only its own rows, and equal ones as one."""
    status, words = walk.status[0], walk.words
    width, item_count = node.width, node.end - node.first
    most_rows = min(node.count, WORD_BITS * width)
    slot_bits = 1
    while 1 << slot_bits < 2 * most_rows and slot_bits <= item_count:
        slot_bits += 1
    # Merging never adds bits, but each power of two may start a word of its own.
    widest = width + WORD_BITS
    masks = node.words_used + (item_count + 2) * widest
    weights, slots = masks + most_rows, masks + 2 * most_rows
    reserve(status, walk.needs, WORDS, len(words), slots + max(1 << slot_bits, WORD_BITS * widest))
    if status.blocked:
        return

    row_count = _collect_distinct(walk, node, masks, weights, slots, slot_bits)
    _lay_out(walk, node, words[weights : weights + row_count])
    _fill(words, slots, slots + WORD_BITS * node.width, 0)
    for row in range(row_count):
        weight, power = words[weights + row], 0
        while weight:
            words[slots + words[power]] |= words[masks + row] * (weight & 1)
            words[power] += weight & 1
            weight, power = weight >> 1, power + 1
    for word in range(node.width):
        square = words[slots + WORD_BITS * word :]
        _transpose(square)
        for number in range(item_count):
            words[walk.candidates[node.first + number].place + word] = square[number]
    status.work += 400 * width


@step
def _collect_distinct(walk: Walk, node: Record, masks: int, weights: int, slots: int, slot_bits: int) -> int:
    """Write each distinct row as a mask of its items and a weight. Returns how many there are."""
    words, square = walk.words, walk.words[_SQUARE:]
    tail_mask = np.int64(-1) << (node.tail - node.first)
    # Of other branches' items, closed sets ask only whether all rows have them, so rows may differ there.
    key_mask = tail_mask if walk.status[0].mode == CLOSED else np.int64(-1)
    last_slot, row_count = (1 << slot_bits) - 1, 0
    _fill(words, slots, slots + last_slot + 1, -1)
    for word in range(node.width):
        rows, weight = words[node.bits + word], 1 << words[node.shifts + word]
        if not rows:
            continue
        for number in range(node.end - node.first):
            square[number] = words[walk.candidates[node.first + number].place + word] & rows
        _fill(square, node.end - node.first, WORD_BITS, 0)
        _transpose(square)
        kept = 0
        for row in range(WORD_BITS):
            square[kept] = square[row]
            kept += int(square[row] & tail_mask != 0)
        for mask in square[:kept]:
            slot = ((mask & key_mask) * _MIXER) >> (WORD_BITS - slot_bits) & last_slot
            while words[slots + slot] >= 0 and (words[masks + words[slots + slot]] ^ mask) & key_mask:
                slot = (slot + 1) & last_slot
            row = words[slots + slot]
            if row < 0:
                words[slots + slot], words[masks + row_count], words[weights + row_count] = (
                    row_count,
                    mask,
                    weight,
                )
                row_count += 1
            else:
                words[masks + row] &= mask
                words[weights + row] += weight
    return row_count


@step
def _lay_out(walk: Walk, node: Record, weights: Int64s) -> int:
    """Place the bitsets for rows of these weights, and point each power's cursor at its first bit.

    Returns where the candidates' bitsets start.
    """
    words, any_bits = walk.words, 0
    for weight in weights:
        any_bits |= weight
    powers = width = 0
    while any_bits >> powers:
        rows = 0
        for row in range(len(weights)):
            rows += weights[row] >> powers & 1
        words[powers] = WORD_BITS * width
        width += -(-rows // WORD_BITS)
        powers += 1
    width = -(-width // BLOCK) * BLOCK
    node.width, node.bits, node.shifts = width, node.words_used, node.words_used + width
    columns = node.shifts + width
    node.words_used = columns + (node.end - node.first) * width
    reserve(walk.status[0], walk.needs, WORDS, len(words), node.words_used + width)
    if not walk.status[0].blocked:
        _fill(words, node.bits, node.shifts, -1)
        for power in range(powers):
            _fill(words, node.shifts + words[power] // WORD_BITS, columns, power)
        for number in range(node.end - node.first):
            walk.candidates[node.first + number].place = columns + number * width
    return int(columns)


@step
def _transpose(square: Int64s) -> None:
    """Mirror 64 words of 64 bits in their diagonal, by swapping ever smaller corners."""
    _swap_corners(square, 32, 0x00000000FFFFFFFF)
    _swap_corners(square, 16, 0x0000FFFF0000FFFF)
    _swap_corners(square, 8, 0x00FF00FF00FF00FF)
    _swap_corners(square, 4, 0x0F0F0F0F0F0F0F0F)
    _swap_corners(square, 2, 0x3333333333333333)
    _swap_corners(square, 1, 0x5555555555555555)


@step
def _swap_corners(square: Int64s, side: int, low_bits: int) -> None:
    for pair in range(WORD_BITS // 2):
        upper = pair + (pair & -side)
        change = (square[upper] >> side ^ square[upper + side]) & low_bits
        square[upper] ^= change << side
        square[upper + side] ^= change


@step
def _fill(words: Int64s, start: int, end: int, value: int) -> None:
    part = words[start:end]
    for at in range(len(part)):
        part[at] = value
