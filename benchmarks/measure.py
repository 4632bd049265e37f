"""One measured figure, and how to take it."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    """A suite is a module of this package whose `run()` yields these."""

    name: str
    value: float
    unit: str
    target: float | None = None
    lower_is_better: bool = False
    detail: str = ""

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return bool(self.value <= self.target if self.lower_is_better else self.value >= self.target)


def timed[Value](
    work: Callable[[], Value], clock: Callable[[], float] = time.process_time
) -> tuple[float, Value]:
    """The seconds that `work` takes, of CPU unless told otherwise, and its result.

    The garbage collector is paused: its passes over the loaded data would be charged to whichever side
    makes more Python objects.
    """
    gc.disable()
    try:
        start = clock()
        value = work()
        return clock() - start, value
    finally:
        gc.enable()


def check(agrees: bool, what: str) -> None:
    """Stop at a wrong answer, whose timing would mean nothing."""
    if not agrees:
        raise AssertionError(f"the answers differ: {what}")
