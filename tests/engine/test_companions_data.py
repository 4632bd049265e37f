"""Every item's companions on real baskets, against a sparse matrix product."""

import numpy as np
import pytest

from benchmarks import sparse_product
from maxset import Baskets, Window
from maxset.query import RANKINGS
from tests.support import data


def assert_equals_the_product(window, held):
    matrix, names = sparse_product.matrix_of(held)
    together = sparse_product.product(matrix)
    for rank_by in RANKINGS:
        expected = sparse_product.best_pairs(together, len(held), 10, rank_by)
        assert sparse_product.agrees(window.companions(10, rank_by=rank_by), names, expected), rank_by


@pytest.mark.parametrize("name", ["retail", "online-retail"])
def test_every_list_equals_the_sparse_product(name):
    baskets = Baskets.encode(data.load(name))
    size, step = len(baskets), len(baskets) // 100
    window, ids = Window(size), np.arange(size)
    window.extend(baskets, ids=ids)
    assert_equals_the_product(window, baskets)

    for turn in range(3):
        new = size + np.arange(turn * step, (turn + 1) * step)
        window.extend(baskets.take(new * 7 % size), ids=new)
        window.remove(gone := ids[turn::250])
        ids = np.setdiff1d(np.append(ids, new)[-size:], gone)
        window.companions(10, rank_by="count")
    assert_equals_the_product(window, baskets.take(np.where(ids < size, ids, ids * 7 % size)))
    assert window.updates == 5  # once in each turn, and for two of the rankings
