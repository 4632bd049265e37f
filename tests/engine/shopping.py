"""Baskets with habits in them, and plain ways to read an answer."""

import random

from maxset import Window


def pairs(result):
    return [(itemset.items, itemset.count) for itemset in result]


def shoppers(rng, count, first_item=0, items=40, habit=4):
    """Baskets of a few habits and some noise."""
    habits = [random.Random(first_item + index).sample(range(items), habit) for index in range(12)]
    return [
        {f"i{first_item + item}" for item in rng.choice(habits) if rng.random() < 0.8}
        | {f"i{first_item + rng.randrange(items)}" for _ in range(rng.randrange(3))}
        for _ in range(count)
    ]


def fresh(baskets, **query):
    window = Window()
    window.extend(baskets)
    return pairs(window.mine(**query))
