"""Waiting for a condition, and not for a time."""

import time


def wait_until(condition, what, timeout=60, pause=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
    return value
