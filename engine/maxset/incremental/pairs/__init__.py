"""The count of every pair, and each item's commonest companions, kept from one view to the next."""
