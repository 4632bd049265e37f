"""Run with the JIT off, where NumPy checks each index and the choice of form can be left to chance."""

import random
import sys

import numba

from maxset.query import KINDS
from maxset.search import collector, costs, pool, walker
from tests.engine.search_cases import check, check_with_random_weights, random_baskets, random_constraints


def main(seeds):
    assert numba.config.DISABLE_JIT
    form = random.Random(0)
    walker._WORK_BEFORE_SHARING = 0
    collector._MOST_TIES = -1
    pool._WORK_PER_SECOND = 10_000
    costs.suits_bitsets = lambda walk, node: form.random() < 0.4
    costs.choose_narrowing = lambda walk, node: form.choice(
        [costs.KEEP, costs.FOLD, costs.MERGE if node.end - node.first <= 64 else costs.KEEP]
    )
    for seed in range(seeds):
        for kind in KINDS:
            chance = random.Random(seed)
            baskets = random_baskets(chance)
            fields = random_constraints(chance, baskets) if seed % 2 else {}
            check(baskets, kind, chance.choice([5, 12, len(baskets) // 5 + 1]), 1 + seed % 3, **fields)
        check_with_random_weights(chance, KINDS[seed % len(KINDS)], threads=1 + seed % 3)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 24)
