"""Companions by count, from plain counting."""

from collections import Counter, defaultdict
from itertools import permutations


def by_count(baskets, k):
    """{item: (its count, all baskets, [(companion, count)])}"""
    counts, together = Counter(item for basket in baskets for item in basket), defaultdict(Counter)
    for basket in baskets:
        for item, other in permutations(basket, 2):
            together[item][other] += 1
    return {
        item: (count, len(baskets), sorted(together[item].items(), key=lambda pair: (-pair[1], pair[0]))[:k])
        for item, count in counts.items()
    }


def lists_of(messages):
    """The same form, of `ItemCompanions` by key."""
    return {
        key: (each.count, each.baskets, [(other.item, other.count) for other in each.companions])
        for key, each in messages.items()
    }
