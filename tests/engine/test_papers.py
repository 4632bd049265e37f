"""The plain versions of the papers' algorithms, which the experiments time, give the right answers."""

import random

import pytest

from benchmarks.papers.cfi_stream import CfiStream
from benchmarks.papers.clostream import CloStream
from benchmarks.papers.max_fism import MaxFism
from benchmarks.papers.mfi_trans_sw import MfiTransSw
from benchmarks.papers.moment import Moment
from tests.support.brute import brute


def stream(seed):
    rng = random.Random(seed)
    density = rng.uniform(0.2, 0.8)
    return [[item for item in "ABCDEFG" if rng.random() < density] for _ in range(40)]


@pytest.mark.parametrize(
    ("algorithm", "kind"), [(MaxFism, "maximal"), (Moment, "closed"), (MfiTransSw, "frequent")]
)
def test_a_sliding_algorithm_equals_brute_force_after_each_basket(algorithm, kind):
    for seed in range(48):
        baskets, size, min_count = stream(seed), 3 + seed % 11, 1 + seed % 4
        miner = algorithm(size, min_count)
        for end, basket in enumerate(baskets, 1):
            miner.add(basket)
            assert miner.mine() == brute(baskets[max(0, end - size) : end], kind, min_count), (seed, end)


@pytest.mark.parametrize("algorithm", [CloStream, CfiStream])
def test_a_landmark_algorithm_equals_brute_force_after_each_basket(algorithm):
    for seed in range(15):
        baskets, miner = stream(seed), algorithm()
        for end, basket in enumerate(baskets, 1):
            miner.add(basket)
            assert miner.mine() == brute(baskets[:end], "closed", 1), (seed, end)


def test_max_fism_ends_example_1_with_the_lists_of_figure_4():
    miner = MaxFism(size=8, min_count=2)
    for basket in ["BD", "ABC", "ABC", "BC", "ABC", "ACD", "ABC", "AB"]:
        miner.add(basket)
    assert miner.mine() == {frozenset("ABC"): 4, frozenset("D"): 2}
    assert set(map(miner.spell, miner.infrequent)) == {frozenset("AD"), frozenset("BD"), frozenset("CD")}
