"""The definitions of the four kinds, written to be obviously right. Shares no code with the engine."""

from collections import Counter
from itertools import combinations


def copies_of(baskets):
    """Baskets come as a list, or as a `Counter` of frozen sets with their weights."""
    return baskets if isinstance(baskets, Counter) else Counter(map(frozenset, baskets))


def subset_counts(baskets, max_size=None):
    """The count of every non-empty itemset that occurs in a basket."""
    counts = Counter()
    for basket, copies in copies_of(baskets).items():
        for size in range(1, min(len(basket), max_size or len(basket)) + 1):
            for subset in combinations(basket, size):
                counts[frozenset(subset)] += copies
    return counts


def brute(baskets, kind, min_count, *, top=None, min_size=1, max_size=None, containing=()):
    """{itemset: count}. With `top`, every set whose count reaches that of the top-th best is kept."""
    counts = subset_counts(baskets, max_size)
    frequent = {itemset: count for itemset, count in counts.items() if count >= min_count}
    if kind == "minimal_infrequent":
        found = _minimal_infrequent(counts, frequent, max_size)
    else:
        found = dict(frequent)
        for itemset, count in frequent.items():
            for subset in (itemset - {item} for item in itemset):
                if kind == "maximal" or (kind == "closed" and frequent.get(subset) == count):
                    found.pop(subset, None)
    found = {s: count for s, count in found.items() if len(s) >= min_size and s >= set(containing)}
    if top is not None and len(found) > top:
        least = sorted(found.values(), reverse=True)[top - 1]
        found = {itemset: count for itemset, count in found.items() if count >= least}
    return found


def _minimal_infrequent(counts, frequent, max_size):
    items = set().union(*counts)
    candidates = {base | {item} for base in [frozenset(), *frequent] for item in items} - frequent.keys()
    return {
        itemset: counts[itemset]
        for itemset in candidates
        if len(itemset) <= (max_size or len(itemset))
        and (len(itemset) == 1 or all(itemset - {item} in frequent for item in itemset))
    }


def ordered(found):
    """(items, count) pairs in the order of a result: count down, size down, then items."""
    pairs = [(tuple(sorted(itemset)), count) for itemset, count in found.items()]
    return sorted(pairs, key=lambda pair: (-pair[1], -len(pair[0]), pair[0]))
