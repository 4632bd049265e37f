"""Drives the pipeline over input that is all there: a file, or a stretch of a topic. Its order is free."""
