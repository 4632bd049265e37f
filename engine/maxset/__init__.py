"""Exact frequent itemsets over a sliding window of baskets."""

from maxset.baskets import BasketError, Baskets
from maxset.clostream.lattice import TableFullError
from maxset.clostream.table import ClosedTable
from maxset.errors import MaxsetError
from maxset.query import Cancel, Cancelled, Query, QueryError
from maxset.result import Itemset, Result
from maxset.rules import Rule, Rules
from maxset.search.walker import SearchTooLarge
from maxset.times import TimeError
from maxset.view import View
from maxset.warming import is_compiled, warm_up
from maxset.window import Window, WindowError

__all__ = [
    "BasketError",
    "Baskets",
    "Cancel",
    "Cancelled",
    "ClosedTable",
    "Itemset",
    "MaxsetError",
    "Query",
    "QueryError",
    "Result",
    "Rule",
    "Rules",
    "SearchTooLarge",
    "TableFullError",
    "TimeError",
    "View",
    "Window",
    "WindowError",
    "is_compiled",
    "warm_up",
]
