"""Exact frequent itemsets over a sliding window of baskets."""
