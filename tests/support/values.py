"""Baskets with values, and a brute force in Decimal."""

from decimal import Decimal
from itertools import combinations

ITEMS = "abcdef"


def random_lines(rng):
    """With repeats, refunds, blanks and nulls."""
    return [
        (rng.choice([*ITEMS, None, " "]), Decimal(rng.randint(-500, 5000)).scaleb(-rng.choice([0, 2, 6])))
        for _ in range(rng.randint(0, 6))
    ]


def columns(baskets):
    return [[item for item, _ in lines] for lines in baskets], [[v for _, v in lines] for lines in baskets]


def brute(weighted, min_count=1):
    """Each frequent set's count and value, from pairs of a basket's lines and its weight."""
    found = {}
    for lines, weight in weighted:
        held = sorted({item for item, _ in lines} & set(ITEMS))
        for size in range(1, len(held) + 1):
            for items in combinations(held, size):
                count, value = found.get(items, (0, 0))
                found[items] = count + weight, value + weight * sum(v for item, v in lines if item in items)
    return {items: pair for items, pair in found.items() if pair[0] >= min_count}
