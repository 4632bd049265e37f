"""What is made of a search: ordered itemsets, rules, validity, counts and their JSON."""
