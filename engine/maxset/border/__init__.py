"""Counts kept between snapshots, so that the next one costs only what changed."""


class Borders:
    nbytes = 0
