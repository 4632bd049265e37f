from decimal import Decimal

import numpy as np
import pytest

from maxset.query import Query, QueryError


@pytest.mark.parametrize(
    ("support", "baskets", "count"),
    [(0.07, 100, 7), (0.071, 100, 8), (1, 9, 9), (1e-9, 5, 1), (0.5, 0, 1), (Decimal("0.29"), 100, 29)],
)
def test_the_threshold_is_exact_in_decimals(support, baskets, count):
    assert Query(min_support=support).threshold(baskets) == count


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "give min_support, min_count or top"),
        ({"min_support": 0.1, "min_count": 2}, "not both"),
        ({"min_support": 5}, "at most 1"),
        ({"min_support": float("nan")}, "min_support"),
        ({"min_support": "0.1"}, "min_support"),
        ({"min_count": 0}, "min_count"),
        ({"min_count": 2.5}, "min_count"),
        ({"min_count": True}, "min_count"),
        ({"min_count": 10**30}, "at most"),
        ({"min_count": 2, "kind": "max"}, "kind must be one of"),
        ({"min_count": 2, "min_size": 3, "max_size": 2}, "below min_size"),
        ({"min_count": 2, "containing": "milk"}, "list of items"),
        ({"min_count": 2, "containing": [None]}, "containing"),
        ({"min_count": 2, "threads": 10_000}, "threads"),
        ({"min_count": 2, "timeout": 0}, "timeout"),
        ({"min_count": 2, "support": 0.1}, "no 'support'"),
        ({"top": 5, "kind": "maximal"}, "depend on the threshold"),
    ],
)
def test_a_meaningless_query_names_its_fault(fields, cause):
    with pytest.raises(QueryError, match=cause):
        Query.of(**fields)


def test_top_alone_asks_for_closed_sets():
    assert Query.of(top=5, kind=None) == Query("closed", top=5)
    assert Query.of(top=5, min_count=2).kind == "maximal"


def test_equal_queries_are_one_key():
    query = Query(min_count=np.int64(2), containing=["b", 7, "b"])
    assert {query} == {Query(min_count=2, containing=("7", "b"))}
