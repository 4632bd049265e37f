"""The time of day. Drivers read it, and tell the pipeline."""

import time


def wall_ms() -> int:
    return time.time_ns() // 1_000_000
