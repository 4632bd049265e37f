"""The depth-first walk: one kernel for every kind of itemset."""

from maxset.columns import Int64s
from maxset.columns.packed import PackedRows
from maxset.native.jit import lean_kernel, step
from maxset.search import costs, dense, packing, sparse, state, ties
from maxset.search.node import is_wanted, offer, report, sort_tail
from maxset.search.state import BORDER, FREE, FREQUENT, MAXIMAL, Record, SparseTable, Walk, reserve


@lean_kernel
def advance(
    walk: Walk, rows: PackedRows, root: SparseTable, budget: int, cancelled: Int64s, idle: Int64s
) -> None:
    """Walk on until it is over, the work budget is spent, or the caller has something to do.

    `root` is the table of frame 1, which threads share. With no budget, visit one node.
    """
    status = walk.status[0]
    own = SparseTable(walk.cells, walk.occurrences)
    status.work = status.blocked = 0
    while status.depth >= 0:
        parent = walk.frames[status.depth]
        if parent.next < parent.tail or walk.candidates[parent.next].count < status.floor:
            status.depth -= 1
            continue
        found = status.found
        has_children = _visit(walk, own if status.depth > 1 else root, parent)
        node = walk.frames[status.depth + int(has_children)]
        if has_children and not node.width:
            _prepare_table(walk, rows, node)
        if has_children and node.width and not status.blocked:
            _prepare_bitsets(walk, node)
        if status.blocked:
            status.found = found
            return
        parent.next -= parent.stride
        status.depth += int(has_children)
        status.work += 20
        if status.work > budget or status.found >= status.pause_at or cancelled[0]:
            return
        if idle[0] and status.work > status.share_after:
            return


@step
def _visit(walk: Walk, table: SparseTable, parent: Record) -> bool:
    """Make the frame of the parent's next child, and report its set. Returns whether it has children."""
    status, chosen = walk.status[0], walk.candidates[parent.next]
    mode, is_root = status.mode, status.depth == 0
    if not is_wanted(status, parent.length + parent.end - parent.next, chosen.count):
        return False
    if len(walk.last) and chosen.count == status.floor and not is_root and ties.loses_tie(walk, parent):
        return False
    _reserve_for_child(walk, parent)
    if status.blocked:
        return False
    node = walk.frames[status.depth + 1]
    _start_child(parent, node, chosen.count)

    if is_root:
        for position in range(parent.next + 1, parent.end):
            other = walk.candidates[position]
            node.end = offer(walk, node, node.end, other.id, other.id, other.count)
    else:
        walk.head[parent.length] = chosen.id
        is_leaf = node.length == status.max_size or parent.next == parent.end - 1
        if not (is_leaf and mode in (FREQUENT, FREE)):  # those need nothing but the count they have
            if parent.width:
                is_new = dense.find_candidates(walk, parent, node)
            else:
                is_new = sparse.find_candidates(walk, table, parent, node)
            if not is_new:
                return False

    if mode != BORDER and (mode != MAXIMAL or node.first == node.end):
        report(walk, node.length, node.count)
    if node.tail == node.end or not is_wanted(status, node.length + node.end - node.tail, node.count):
        return False
    if node.length + int(mode == BORDER) >= status.max_size:
        status.met_larger = 1
        return False
    if len(walk.last):
        ties.sort_tail_by_name(walk, node)
    else:
        sort_tail(walk.candidates, node.tail, node.end)
    node.next = node.end - 1
    return True


@step
def _reserve_for_child(walk: Walk, parent: Record) -> None:
    status, needs = walk.status[0], walk.needs
    item_count = parent.end - parent.first
    sets, longest = 1, parent.length + item_count + 1
    if status.mode == BORDER:
        sets, longest = item_count, parent.length + 2
    reserve(status, needs, state.FRAMES, len(walk.frames), status.depth + 2)
    reserve(status, needs, state.CANDIDATES, len(walk.candidates), parent.end + item_count + 1)
    reserve(status, needs, state.WORDS, len(walk.words), parent.words_used + 2 * parent.width)
    reserve(status, needs, state.FOUND_STARTS, len(walk.found_starts), status.found + sets + 1)
    reserve(status, needs, state.FOUND_COUNTS, len(walk.found_counts), status.found + sets)
    found_items = walk.found_starts[status.found] + sets * longest
    reserve(status, needs, state.FOUND_ITEMS, len(walk.found_items), found_items)


@step
def _start_child(parent: Record, node: Record, count: int) -> None:
    node.length, node.count, node.stride = parent.length + 1, count, 1
    node.first = node.tail = node.end = parent.end + parent.next - parent.first  # room for those before it
    node.width, node.shifts, node.words_used = parent.width, parent.shifts, parent.words_used
    node.cells_used, node.occurrences_used = parent.cells_used, parent.occurrences_used


@step
def _prepare_table(walk: Walk, rows: PackedRows, node: Record) -> None:
    """Give the child of a sparse node its own rows, in the form that suits them."""
    if walk.status[0].depth == 0:
        sparse.load_rows(walk, rows, node)
        if walk.status[0].blocked:
            return
    else:
        sparse.filter_rows(walk, node)
        if costs.has_many_rows_without_tail(walk, node):
            sparse.drop_rows_without_tail(walk, node)
    if costs.suits_bitsets(walk, node):
        packing.pack_rows(walk, node)
    else:
        sparse.index_rows(walk, node)


@step
def _prepare_bitsets(walk: Walk, node: Record) -> None:
    if walk.status[0].mode == MAXIMAL:
        dense.take_frequent_suffix(walk, node)
    narrowing = costs.choose_narrowing(walk, node) if node.next >= node.tail else costs.KEEP
    if narrowing == costs.FOLD:
        packing.fold_rows(walk, node)
    elif narrowing == costs.MERGE:
        packing.merge_rows(walk, node)
