"""The public data sets, for tests that skip without them."""

import functools

import pytest

from benchmarks import datasets


def folder():
    return datasets.folder() or pytest.skip("MAXSET_DATA does not name the folder of the public data sets")


@functools.lru_cache(maxsize=1)
def load(name):
    """The baskets of a data set, as lists of text. They are shared: do not change them."""
    folder()
    return datasets.load(name)
