"""CloStream: all the closed itemsets of a window, kept up to date."""
