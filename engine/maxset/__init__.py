"""Exact frequent itemsets over a sliding window of baskets."""

# Lazy, so that a program which only reads snapshots never waits for Numba to load.
lazy from maxset.answers.companions.cart import Suggestion, Suggestions
lazy from maxset.answers.companions.result import Companion, Companions, ItemCompanions
lazy from maxset.answers.companions.sending import Sent, Update, update_for
lazy from maxset.answers.explaining.result import Explanation, Explanations
lazy from maxset.answers.incidents import IncidentEvent, IncidentState, IncidentWatch
lazy from maxset.answers.result import Itemset, Result
lazy from maxset.answers.rules import Rule, Rules
lazy from maxset.answers.view import View
lazy from maxset.baskets import BasketError, Baskets
lazy from maxset.closed_table import ClosedTable
lazy from maxset.errors import MaxsetError
lazy from maxset.incremental.clostream.closed_sets import TableFullError
lazy from maxset.query import Cancel, Cancelled, Query, QueryError
lazy from maxset.search.walker import SearchTooLarge
lazy from maxset.store.incoming import WindowError
lazy from maxset.times import TimeError
lazy from maxset.warming import is_compiled, warm_up
lazy from maxset.window import Window

__all__ = [
    "BasketError",
    "Baskets",
    "Cancel",
    "Cancelled",
    "ClosedTable",
    "Companion",
    "Companions",
    "Explanation",
    "Explanations",
    "IncidentEvent",
    "IncidentState",
    "IncidentWatch",
    "ItemCompanions",
    "Itemset",
    "MaxsetError",
    "Query",
    "QueryError",
    "Result",
    "Rule",
    "Rules",
    "SearchTooLarge",
    "Sent",
    "Suggestion",
    "Suggestions",
    "TableFullError",
    "TimeError",
    "Update",
    "View",
    "Window",
    "WindowError",
    "is_compiled",
    "update_for",
    "warm_up",
]
