"""Which combinations of items account for an excess of matching baskets."""
