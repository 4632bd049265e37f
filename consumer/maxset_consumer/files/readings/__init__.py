"""The ways in which a table can be read."""
