"""Runs a task beside the page's server."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

_PARTING_SECONDS = 2


@contextmanager
def in_background(task: Callable[[threading.Event], None]) -> Iterator[Future[None]]:
    """The task's event is set when the block ends. Unlike an executor, this never sits out an outage."""
    stop, outcome = threading.Event(), Future[None]()

    def run() -> None:
        try:
            task(stop)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield outcome
    finally:
        stop.set()
        thread.join(_PARTING_SECONDS)
