"""Works out what a batch with ids does, row by row: the latest version of an id wins."""

from typing import NamedTuple

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Bytes, Flags, Int32s, Int64s
from maxset.native.jit import lean_kernel
from maxset.store.arrivals import Arrivals
from maxset.store.groups import Chains, join, leave
from maxset.store.incoming import REMOVE, SAME_ITEMS

NO_CUTOFFS = np.empty(0, np.int64)
_NO_VALUES = np.empty(0, np.int64)
_NO_GROUPS = np.empty(0, np.int32)
_NO_CHAINS = Chains(np.empty((0, 0), np.int32), _NO_GROUPS)


class Revised(NamedTuple):
    """What a batch did. The numbers of entries hold until the store is settled."""

    first: int  # row `r` became the entry `first + r`, which may be dead
    actions: Bytes  # as carried out: a row that put nothing in is a removal
    replaced: Int32s  # for each row, the entry of the version that it took out, or -1
    died: Int32s  # entries, the batch's own among them


class Resolved(NamedTuple):
    """A batch that needs no earlier versions: each `same_items` row has its items, or is a removal."""

    baskets: Baskets
    removals: Flags


class Versions(NamedTuple):
    """One cell for each id asked about. It is 0 where the id is not `held`, or was given no such value."""

    held: Flags
    positions: Int64s
    times: Int64s  # in milliseconds


class _Entries(NamedTuple):
    alive: Flags
    rows: Int32s
    ids: Int32s
    groups: Int32s
    times: Int64s
    values: Int64s


def revise(
    arrivals: Arrivals,
    latest: Int32s,
    chains: Chains | None,
    actions: Bytes,
    size: int | None,
    cutoffs: Int64s,
) -> Revised:
    """Carry out the actions of the last entries, which have just been appended.

    `size` bounds each group, or the whole. A row finds no version whose time is up to its cutoff, if any.
    The caller must tell `arrivals` of the entries that died.
    """
    columns, count = arrivals.columns, len(actions)
    groups, times = columns.get("groups", _NO_GROUPS), columns.get("times", NO_CUTOFFS)
    values = columns.get("values", _NO_VALUES)
    entries = _Entries(arrivals.alive, columns["rows"], columns["ids"], groups, times, values)
    revised = Revised(
        arrivals.tail - count, actions.copy(), np.empty(count, np.int32), np.empty(2 * count, np.int32)
    )
    limits = (arrivals.head, arrivals.count - count, size or arrivals.tail)
    deaths = _revise(entries, latest, chains or _NO_CHAINS, cutoffs, limits, revised)
    return revised._replace(died=revised.died[:deaths])


@lean_kernel
def _revise(
    entries: _Entries,
    latest: Int32s,
    chains: Chains,
    cutoffs: Int64s,
    limits: tuple[int, int, int],
    revised: Revised,
) -> int:
    alive, rows, ids, groups, times, values = entries
    first, actions, replaced, died = revised
    oldest, held, size = limits
    deaths = 0
    for row in range(len(actions)):
        entry = first + row
        earlier, latest[ids[entry]] = latest[ids[entry]], entry
        is_found = earlier >= 0 and alive[earlier]
        replaced[row] = earlier if is_found else -1
        if is_found:
            alive[earlier], died[deaths] = False, earlier
            deaths, held = deaths + 1, held - 1
            if len(groups):
                leave(chains, groups[earlier])
        if actions[row] == SAME_ITEMS:
            if is_found and (not len(cutoffs) or times[earlier] > cutoffs[row]):
                rows[entry] = rows[earlier]
                if len(values):
                    values[entry] = values[earlier]
            else:
                actions[row] = REMOVE
        leaving = -1
        if actions[row] == REMOVE:
            leaving = entry
        elif len(groups):
            leaving = join(chains, alive, groups[entry], entry, size)
        elif held < size:
            held += 1
        else:
            while not alive[oldest]:
                oldest += 1
            leaving = oldest
        if leaving >= 0:
            alive[leaving], died[deaths] = False, leaving
            deaths += 1
    return deaths
