"""The search against brute force and against known answers."""

import os
import random
import subprocess
import sys
from itertools import combinations
from math import comb
from pathlib import Path

import numpy as np
import pytest

from benchmarks import datasets
from maxset import Window
from maxset.columns import Bag
from maxset.query import KINDS
from maxset.search import collector
from tests.engine.search_cases import (
    as_dict,
    check,
    check_with_random_weights,
    random_baskets,
    random_constraints,
    rows_of,
    run,
)
from tests.support import data
from tests.support.brute import brute, ordered


@pytest.mark.parametrize("kind", KINDS)
def test_equals_brute_force(kind):
    for seed in range(60):
        chance = random.Random(seed)
        baskets = random_baskets(chance)
        check(baskets, kind, chance.choice([1, 2, 3, len(baskets) // 5 + 1, len(baskets), len(baskets) + 1]))


@pytest.mark.parametrize("kind", KINDS)
def test_constraints_equal_brute_force(kind):
    for seed in range(120):
        chance = random.Random(seed)
        baskets = random_baskets(chance)
        check(
            baskets,
            kind,
            chance.choice([1, 2, 4, len(baskets) // 5 + 1]),
            **random_constraints(chance, baskets),
        )


@pytest.mark.parametrize("kind", KINDS)
def test_thousands_of_rows_equal_brute_force(kind):
    for seed in range(6):
        chance = random.Random(seed)
        baskets = random_baskets(chance, large=True)
        fields = random_constraints(chance, baskets) if seed % 2 else {}
        check(baskets, kind, chance.choice([2, 9, 40]) + 30 * (kind == "minimal_infrequent"), 3, **fields)


@pytest.mark.parametrize("kind", KINDS)
def test_irregular_weights_equal_brute_force(kind):
    for seed in range(66):
        check_with_random_weights(random.Random(seed), kind, large=seed >= 60, threads=1 + seed % 2)


@pytest.mark.parametrize("kind", ["maximal", "closed", "frequent"])
@pytest.mark.parametrize("min_count", [3, 400])
def test_many_dense_rows_equal_a_count_of_every_subset(kind, min_count):
    """Enough rows for bitsets to be folded and merged. Here an itemset is the bits of a number."""
    holds = np.random.default_rng(min_count).random((40_000, 16)) < np.linspace(0.03, 0.9, 16)
    bits, itemsets = 1 << np.arange(16), np.arange(2**16)
    counts = np.bincount(holds @ bits, minlength=2**16)
    for bit in bits:
        counts[itemsets & bit == 0] += counts[itemsets & bit != 0]
    best_extension = np.max([np.where(itemsets & bit, 0, counts[itemsets | bit]) for bit in bits], axis=0)
    bound = {"maximal": min_count, "closed": counts, "frequent": np.inf}[kind]
    wanted = itemsets[(counts >= min_count) & (best_extension < bound) & (itemsets > 0)]

    found = run(rows_of([row.nonzero()[0].tolist() for row in holds]), kind, min_count)
    numbers = np.add.reduceat(bits[found.items], found.starts[:-1])
    assert sorted(numbers) == list(wanted) and list(found.counts) == list(counts[numbers])


def test_every_form_of_rows_gives_the_same_sets_with_the_jit_off():
    done = subprocess.run(
        [sys.executable, "-m", "tests.engine.search_interpreted"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("name", sorted({row.dataset for row in datasets.expected()}) or ["none"])
def test_public_data_gives_the_known_answers(name):
    window = Window()
    window.extend(data.load(name))
    view = window.view()
    rows = view.table.packed_rows(Bag(view.arrivals))
    for known in (row for row in datasets.expected() if row.dataset == name):
        found = run(rows, known.kind, known.min_count)
        assert (len(found.counts), found.counts.sum()) == (known.itemsets, known.count_sum), known


@pytest.mark.parametrize("kind", KINDS)
def test_threads_find_the_same_sets(kind):
    holds = np.random.default_rng(1).random((3000, 60)) < np.linspace(0.02, 0.5, 60)
    rows = rows_of([row.nonzero()[0].tolist() for row in holds])
    alone = as_dict(run(rows, kind, 70, threads=1))
    assert len(alone) > 10_000
    for threads in (2, 7):
        assert as_dict(run(rows, kind, 70, threads=threads)) == alone
    best = sorted(alone.values())[-500:]
    assert sorted(run(rows, kind, 70, threads=4, top=500).counts)[-500:] == best


@pytest.mark.parametrize("kind", ["maximal", "closed"])
def test_huge_baskets_are_not_taken_apart(kind):
    first, second = range(100_000), range(50_000, 150_000)
    short = [[150_000 + number % 500, 151_000 + number] for number in range(5000)]
    found = as_dict(run(rows_of([first, second, *short]), kind, 1, min_size=3))
    shared = {frozenset(range(50_000, 100_000)): 2} if kind == "closed" else {}
    assert found == {frozenset(first): 1, frozenset(second): 1} | shared


def test_a_walk_thousands_of_levels_deep():
    found = run(rows_of([range(3000)]), "frequent", 1, min_size=3000)
    assert as_dict(found) == {frozenset(range(3000)): 1}


def test_top_does_not_list_every_tie():
    found = as_dict(run(rows_of([range(60)] * 3), "frequent", 1, top=5))
    assert found.keys() == {frozenset(s) for size in (59, 60) for s in combinations(range(60), size)}


def test_max_size_lists_the_subsets_of_a_long_basket():
    found = run(rows_of([range(200)] * 2), "maximal", 2, max_size=2)
    assert len(as_dict(found)) == comb(200, 2) and set(np.diff(found.starts)) == {2}


def test_counts_beyond_32_bits():
    rows, scale = rows_of([[0, 1], [0, 1], [0, 2], [1]]), 3 * 2**32 + 1
    heavy = rows._replace(weights=rows.weights * scale, item_counts=rows.item_counts * scale)
    assert as_dict(run(heavy, "maximal", scale + 1)) == {frozenset([0, 1]): 2 * scale}


@pytest.mark.parametrize("kind", KINDS)
def test_ties_that_are_broken_during_the_search_equal_brute_force(kind, monkeypatch):
    monkeypatch.setattr(collector, "_MOST_TIES", -1)
    monkeypatch.setattr(collector.TopCollector, "sets_wanted", 1)
    for seed in range(300):
        chance = random.Random(seed)
        baskets = [
            [str(item) for item in basket] for basket in random_baskets(chance)[: chance.choice([2, 99])]
        ]
        fields = random_constraints(chance, baskets) | {"top": chance.choice([1, 2, 5, 20])}
        window, min_count = Window(), chance.choice([1, 1, 2])
        weight = chance.choice([1, 1, 3**25])
        window.extend(baskets, weights=[weight] * len(baskets))
        result = window.mine(kind, min_count=min_count * weight, threads=1 + seed % 2, **fields)
        expected = ordered(brute(baskets, kind, min_count, **fields))[: fields["top"]]
        assert result.complete
        assert [each[:2] for each in result] == [(items, count * weight) for items, count in expected], seed
