"""Every item's companions the usual way: SciPy's sparse product, then a vectorised top-k."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from maxset import Baskets, Companions


class Pairs(NamedTuple):
    """Each item's best companions, by item and then by rank. Items are numbered in order of name."""

    items: NDArray[np.integer]
    companions: NDArray[np.integer]
    counts: NDArray[np.integer]
    scores: NDArray[np.floating]


def matrix_of(baskets: Baskets) -> tuple[sparse.csr_array, list[str]]:
    """A row for each basket and a column for each item, with the columns' names."""
    names, columns = np.unique(baskets.names, return_inverse=True)
    cells = np.ones(len(baskets.items), np.int32), columns[baskets.items].astype(np.int32)
    return sparse.csr_array((*cells, baskets.starts.astype(np.int32))), names.tolist()


def product(matrix: sparse.csr_array) -> sparse.csr_array:
    return matrix.T.tocsr() @ matrix


def best_pairs(together: sparse.csr_array, total: int, k: int, rank_by: str) -> Pairs:
    singles, lengths = together.diagonal().astype(np.int64), np.diff(together.indptr)
    items, companions, both = np.arange(len(singles)).repeat(lengths), together.indices, together.data
    scores = _scores(both, singles.repeat(lengths), singles.take(companions), total, rank_by)
    scores[items == companions] = 0
    floors = np.maximum(_kth_largest(scores, together.indptr, k), np.finfo(float).tiny)
    kept = np.flatnonzero(scores >= floors.repeat(lengths))
    kept = kept[np.lexsort((companions[kept], -scores[kept], items[kept]))]
    firsts = np.searchsorted(items[kept], np.arange(len(singles)))
    kept = kept[np.arange(len(kept)) - firsts[items[kept]] < k]
    return Pairs(items[kept], companions[kept], both[kept], scores[kept])


def agrees(result: Companions, names: list[str], pairs: Pairs) -> bool:
    lists = result.lists()
    return (
        result.complete
        and result.names() == names
        and np.array_equal(np.arange(len(result)).repeat(np.diff(lists.starts)), pairs.items)
        and np.array_equal(lists.items.searchsorted(lists.companions), pairs.companions)
        and np.array_equal(lists.counts, pairs.counts)
        and np.allclose(result.pair_figures(lists)["score"], pairs.scores, rtol=1e-12, atol=1e-8)
    )


def _scores(both: NDArray, given: NDArray, other: NDArray, total: int, rank_by: str) -> NDArray:
    if rank_by == "count":
        return both.astype(np.float64)
    if rank_by == "confidence":
        return both / given
    observed, expected = both * np.int64(total), given * other
    if rank_by == "lift":
        return observed / expected
    x_log_x = special.xlogy(np.arange(total + 1), np.arange(total + 1))  # a table is quicker than logarithms
    margin = x_log_x + x_log_x[::-1]
    only_given = given - both
    half = x_log_x.take(both) + x_log_x.take(only_given) + x_log_x.take(other - both)
    half += (
        x_log_x.take(total - other - only_given) - margin.take(given) - margin.take(other) + x_log_x[total]
    )
    return 2 * half * (observed > expected)


def _kth_largest(scores: NDArray, starts: NDArray, k: int) -> NDArray:
    """Of each row, or 0. Rows of about one length are padded and partitioned together, which beats a sort."""
    lengths, kth = np.diff(starts), np.zeros(len(starts) - 1)
    classes = np.where(lengths > k, np.ceil(4 * np.log2(lengths + 1)), 0)
    for size in np.unique(classes[classes > 0]):
        rows = np.flatnonzero(classes == size)
        places = np.arange(lengths[rows].max())
        block = scores.take(starts[rows, None] + places, mode="clip")
        block *= places < lengths[rows, None]
        block.partition(-k)
        kth[rows] = block[:, -k]
    return kth
