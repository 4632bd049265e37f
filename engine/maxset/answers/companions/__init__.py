"""What goes with each item, or with a cart. docs/companions.md tells how."""
