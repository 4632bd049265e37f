"""Seeded synthetic baskets after the IBM Quest model (Agrawal and Srikant, 1994)."""

import numpy as np


def quest(
    baskets: int,
    basket_size: float = 10,
    pattern_size: float = 4,
    items: int = 1_000,
    patterns: int = 2_000,
    seed: int = 0,
) -> list[list[str]]:
    """Baskets filled from a pool of weighted, overlapping patterns, each pick losing some of its items.

    T10I4D100K is `quest(100_000, 10, 4)`. Another seed gives other patterns over the same item names.
    """
    random = np.random.default_rng(seed)
    pool = _patterns(random, patterns, pattern_size, items)
    sizes = np.array([len(pattern) for pattern in pool])
    popularity = random.exponential(size=patterns)
    popularity /= popularity.sum()
    corruption = random.normal(0.5, 0.1, patterns).clip(0, 0.9)

    wanted_ends = np.cumsum(1 + random.poisson(basket_size - 1, baskets))
    pick_count = int(wanted_ends[-1] / max(1, 0.8 * (popularity @ sizes - 1.5))) + 100
    picks = random.choice(patterns, pick_count, p=popularity)
    # A pick loses a geometric number of items on average; which ones is decided item by item.
    loss = np.minimum((random.geometric(1 - corruption[picks]) - 1) / sizes[picks], 0.7)
    owner = np.repeat(np.arange(pick_count), sizes[picks])
    kept = random.random(len(owner)) >= loss[owner]
    stream, owner = np.concatenate([pool[pick] for pick in picks])[kept], owner[kept]

    # Baskets end between picks, so a pattern is never split, and one long pick can fill several of them.
    ends = np.searchsorted(owner, owner[np.minimum(wanted_ends, len(owner)) - 1], side="right").tolist()
    names = np.array([str(item) for item in range(items)], dtype=object)[stream].tolist()
    return [list(dict.fromkeys(names[start:end])) for start, end in zip([0, *ends], ends, strict=False)]


def _patterns(random: np.random.Generator, count: int, mean_size: float, items: int) -> list[np.ndarray]:
    """Each pattern takes some items from the one before it, and the rest by the items' own weights."""
    weights = np.cumsum(random.exponential(size=items))
    pool = [np.empty(0, np.int64)]
    for size in 1 + random.poisson(mean_size - 1, count):
        shared = random.permutation(pool[-1])[: int(size * min(1, random.exponential(0.25)))]
        fresh = np.searchsorted(weights, random.random(size - len(shared)) * weights[-1])
        pool.append(np.union1d(shared, fresh))
    return pool[1:]
