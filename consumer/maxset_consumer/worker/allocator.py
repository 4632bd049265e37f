"""Hands freed memory back to the system."""

import ctypes

# glibc keeps what each thread has freed for that thread, so a growing window leaves much behind.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def give_back() -> None:
    if _trim:
        _trim(0)
