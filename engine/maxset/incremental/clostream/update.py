"""Counts one basket after another into the Closed Table, or out of it.

Both directions start alike: the closed sets that share an item with the basket are put in groups by what
they share. Each group stands for one intersection, which is closed while the basket is in the window.
The groups are the nodes of a trie that grows as the Cid List of each item is read, so no intersection is
ever built or hashed, and a basket may have any length.
"""

from typing import NamedTuple

import numpy as np

from maxset.columns import Int32s, Int64s
from maxset.native.jit import kernel, step

NONE = -1
_LEAST_CAPACITY = 4


class Sets(NamedTuple):
    """The Closed Table, by cid. A set's items are the Cid Lists that name it."""

    counts: Int64s  # 0 marks a free cid
    sizes: Int32s
    groups: Int32s  # 0 between baskets
    free: Int32s  # a stack of the free cids
    free_count: Int64s  # one number


class CidLists(NamedTuple):
    """Item `i` is in the sets `cids[firsts[i]:firsts[i] + lengths[i]]`."""

    firsts: Int64s
    lengths: Int64s
    capacities: Int64s
    cids: Int32s
    used: Int64s  # one number: where the unclaimed part of `cids` starts


class _Groups(NamedTuple):
    """Group `g` shares `item[g]` and all that `parent[g]` shares. Group 0 shares nothing."""

    parent: Int32s
    item: Int32s
    size: Int32s
    newest_child: Int32s
    exact: Int32s  # the member that is the intersection itself, or NONE
    larger_count: Int64s  # the highest count among the other members
    members: Int32s  # of all groups


@kernel
def add(sets: Sets, lists: CidLists, starts: Int64s, items: Int32s, copies: Int64s) -> tuple[int, int, int]:
    """Add baskets until one does not fit. Returns how many did, and the cids and list space it needs."""
    groups = _new_groups(1024)
    for index in range(len(copies)):
        basket = items[starts[index] : starts[index + 1]]
        if len(basket) == 0:
            continue
        listed = _listed(lists, basket)
        if listed >= len(groups.parent):
            groups = _new_groups(2 * listed)
        last = _group(sets, lists, basket, groups)

        new_sets = new_entries = 0
        for group in range(1, last + 1):
            if _is_new(groups, group, len(basket)):
                new_sets += 1
                new_entries += groups.size[group]
        # A list that doubles again and again claims less than four times its final length.
        space = _LEAST_CAPACITY * (listed + new_entries) if new_sets else 0
        if new_sets > sets.free_count[0] or lists.used[0] + space > len(lists.cids):
            return index, new_sets, space

        for group in range(1, last + 1):
            if groups.exact[group] != NONE:
                sets.counts[groups.exact[group]] += copies[index]
            elif _is_new(groups, group, len(basket)):
                sets.free_count[0] -= 1
                cid = sets.free[sets.free_count[0]]
                sets.counts[cid] = groups.larger_count[group] + copies[index]
                sets.sizes[cid] = groups.size[group]
                _enlist(lists, cid, groups, group)
    return len(copies), 0, 0


@kernel
def remove(sets: Sets, lists: CidLists, starts: Int64s, items: Int32s, copies: Int64s) -> None:
    """Remove baskets that were added.

    Only the closed sets inside the basket lose count. One stops being closed when it falls to the count
    of a superset, and such a superset shares exactly that set with the basket: it is in the same group.
    """
    groups = _new_groups(1024)
    for index in range(len(copies)):
        basket = items[starts[index] : starts[index + 1]]
        listed = _listed(lists, basket)
        if listed >= len(groups.parent):
            groups = _new_groups(2 * listed)
        free_before = sets.free_count[0]
        for group in range(1, _group(sets, lists, basket, groups) + 1):
            cid = groups.exact[group]
            if cid != NONE:
                sets.counts[cid] -= copies[index]
                if sets.counts[cid] == groups.larger_count[group]:
                    sets.counts[cid] = 0
                    sets.free[sets.free_count[0]] = cid
                    sets.free_count[0] += 1
        if sets.free_count[0] > free_before:
            _delist_free(sets.counts, lists, basket)


@kernel
def _new_groups(room: int) -> _Groups:
    columns = np.empty((6, room), np.int32)
    larger_count = np.empty(room, np.int64)
    return _Groups(columns[0], columns[1], columns[2], columns[3], columns[4], larger_count, columns[5])


@step
def _listed(lists: CidLists, basket: Int32s) -> int:
    """The entries in the Cid Lists of the basket's items, with one more each for the basket itself."""
    total = len(basket)
    for item in basket:
        total += lists.lengths[item]
    return total


@step
def _group(sets: Sets, lists: CidLists, basket: Int32s, groups: _Groups) -> int:
    """Group the closed sets by what they share with the basket. Returns the last group's number."""
    parent, last_item, size, newest_child, exact, larger_count, members = groups
    counts, sizes, group_of = sets.counts, sets.sizes, sets.groups
    size[0] = newest_child[0] = 0
    last = whole = member_count = 0
    for item in basket:
        # The whole basket gets a group even if no set holds it, since it is closed (Lemma 1).
        earlier = last
        last += 1
        parent[last], newest_child[whole] = whole, last
        whole = last
        for cid in lists.cids[lists.firsts[item] : lists.firsts[item] + lists.lengths[item]].view(np.uint32):
            group = np.uint32(group_of[cid])
            members[member_count] = cid
            member_count += int(group == 0)
            if newest_child[group] <= earlier:
                last += 1
                parent[last], newest_child[group] = group, last
            group_of[cid] = newest_child[group]
        for child in range(earlier + 1, last + 1):
            last_item[child], size[child] = item, size[parent[child]] + 1
            newest_child[child], exact[child], larger_count[child] = 0, NONE, 0

    for cid in members[:member_count].view(np.uint32):
        group = np.uint32(group_of[cid])
        group_of[cid] = 0
        if counts[cid] > larger_count[group]:
            if sizes[cid] == size[group]:
                exact[group] = cid
            else:
                larger_count[group] = counts[cid]
    return last


@step
def _is_new(groups: _Groups, group: int, basket_size: int) -> bool:
    """Whether the group stands for a set that only the new basket makes closed."""
    is_intersection = groups.larger_count[group] > 0 or groups.size[group] == basket_size
    return bool(is_intersection and groups.exact[group] == NONE)


@step
def _enlist(lists: CidLists, cid: int, groups: _Groups, group: int) -> None:
    """Put a new set in the Cid List of each item that its group shares."""
    firsts, lengths, capacities, cids, used = lists
    while group:
        item = groups.item[group]
        if lengths[item] == capacities[item]:
            for at in range(lengths[item]):
                cids[used[0] + at] = cids[firsts[item] + at]
            firsts[item], capacities[item] = used[0], max(2 * lengths[item], _LEAST_CAPACITY)
            used[0] += capacities[item]
        cids[firsts[item] + lengths[item]] = cid
        lengths[item] += 1
        group = groups.parent[group]


@step
def _delist_free(counts: Int64s, lists: CidLists, basket: Int32s) -> None:
    for item in basket:
        cids = lists.cids[lists.firsts[item] : lists.firsts[item] + lists.lengths[item]].view(np.uint32)
        kept = 0
        for cid in cids:
            cids[kept] = cid
            kept += counts[cid] > 0
        lists.lengths[item] = kept
