"""CloStream: a window that keeps all its closed itemsets up to date."""
