"""A frozen window, and what is made of its search: ordered itemsets, rules, validity, counts and JSON."""
