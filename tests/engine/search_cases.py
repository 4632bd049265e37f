"""Random baskets and queries for the search, and its comparison with brute force."""

from collections import Counter
from itertools import pairwise

import numpy as np

from maxset.budget import Budget
from maxset.columns.packed import PackedRows, pack
from maxset.query import Query
from maxset.search import SearchTask, search
from tests.support.brute import brute, ordered


def rows_of(baskets, spare_ids=0):
    """Baskets of item ids as rows, with one row that has left the window."""
    weights = baskets.copy() if isinstance(baskets, Counter) else Counter(map(tuple, baskets))
    id_count = max((max(row, default=0) for row in weights), default=0) + 1 + spare_ids
    weights.setdefault(tuple(range(id_count))[-5:], 0)
    starts = np.cumsum([0, *map(len, weights)])
    items = np.array([item for row in weights for item in row], np.int32)
    weights = np.array(list(weights.values()))
    counts = np.zeros(id_count, np.int64)
    np.add.at(counts, items, weights.repeat(np.diff(starts)))
    # Every width of id gets its turn.
    id_type = np.promote_types(np.min_scalar_type(id_count), f"u{1 << len(baskets) % 3}")
    return PackedRows(starts * id_type.itemsize, pack(items, id_type), id_type.itemsize, weights, counts)


def run(rows, kind, min_count, containing=(), cancel=None, **fields):
    query = Query(kind, min_count=min_count, **fields)
    budget = Budget(query.max_itemsets, cancel, query.timeout)
    task = SearchTask(query, min_count, np.array(containing, np.int32), budget)
    return search(rows, task, lambda: np.arange(len(rows.item_counts), dtype=np.int32))


def as_dict(found):
    starts, items = found.starts.tolist(), found.items.tolist()
    sets = [frozenset(items[start:end]) for start, end in pairwise(starts)]
    assert len(set(sets)) == len(sets) and sum(map(len, sets)) == len(items)
    return dict(zip(sets, found.counts.tolist(), strict=True))


def random_baskets(chance, large=False):
    """Noisy copies of a few patterns, some of them repeated, over few items or many."""
    item_count = chance.choice([12, 40, 300] if large else [3, 8, 12, 20, 45])
    patterns = [chance.sample(range(item_count), chance.randint(0, min(item_count, 7))) for _ in range(12)]
    patterns = patterns[: chance.randint(1, 12)]
    everywhere = [item_count] * (chance.random() < 0.2)
    keep, baskets = chance.choice([0.6, 0.9, 1]), []
    for _ in range(2500 if large else chance.choice([1, 5, 30, 120])):
        items = [item for item in chance.choice(patterns) if chance.random() < keep]
        items += chance.choices(range(item_count), k=chance.randint(0, 3)) + everywhere
        baskets += [list(dict.fromkeys(items))] * chance.choice([1, 1, 1, 1, 2, 7])
    return baskets


def check_with_random_weights(chance, kind, large=False, threads=1):
    """Weights of one digit to three, some of them round, so that digits and whole powers are missing."""
    baskets, bits = random_baskets(chance, large), chance.choice([7, 20, 30, 48])
    fields = random_constraints(chance, baskets) if chance.random() < 0.3 else {}
    weights = Counter()
    for basket in baskets:
        zeros = chance.choice([0, 0, 0, bits // 2])
        weights[frozenset(basket)] = (chance.getrandbits(bits - zeros) or 1) << zeros
    share = chance.choice([5, 12] if kind == "minimal_infrequent" else [5, 30, 400])
    check(weights, kind, weights.total() // share + 1, threads, **fields)


def random_constraints(chance, baskets):
    basket = chance.choice(baskets) + chance.choice(baskets)[:1]
    fields = {
        "top": chance.choice([1, 3, 20, 400]),
        "min_size": chance.randint(1, 3),
        "max_size": chance.randint(1, 5),
        "containing": sorted(set(chance.sample(basket, min(len(basket), chance.randint(1, 3))))),
    }
    fields = {name: value for name, value in fields.items() if chance.random() < 0.45}
    if "max_size" in fields:
        fields["max_size"] = max(fields["max_size"], fields.get("min_size", 1))
    return fields


def check(baskets, kind, min_count, threads=1, **fields):
    found = run(rows_of(baskets, spare_ids=2), kind, min_count, threads=threads, **fields)
    top = fields.get("top")
    assert found.limit is None
    assert ordered(as_dict(found))[:top] == ordered(brute(baskets, kind, min_count, **fields))[:top]
