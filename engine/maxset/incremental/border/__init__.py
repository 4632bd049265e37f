"""The frequent itemsets and their negative border, counted from one snapshot to the next."""
