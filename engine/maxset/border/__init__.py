"""Counts kept between snapshots, so that the next one costs only what changed."""

from maxset.border.choice import Borders

__all__ = ["Borders"]
