"""Work that waits for the brokers, on a thread of its own so that the agent never does."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Background[Outcome]:
    """Does one piece of work at a time, and calls `on_done` after each."""

    def __init__(self, name: str, on_done: Callable[[], None] = lambda: None) -> None:
        self._on_done = on_done
        self._thread = ThreadPoolExecutor(1, name)
        self._running: Future[Outcome] | None = None
        self._started_ms = 0

    def start(self, work: Callable[[], Outcome], now_ms: int, every_ms: int = 0) -> None:
        """Unless it is busy, or started work less than `every_ms` ago."""
        if not self._running and abs(now_ms - self._started_ms) >= every_ms:
            self._running, self._started_ms = self._thread.submit(work), now_ms
            self._running.add_done_callback(lambda _: self._on_done())

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    def outcome(self) -> Outcome | None:
        """That of the last work, once. Its error is raised here."""
        if not (self._running and self._running.done()):
            return None
        running, self._running = self._running, None
        return running.result()

    def close(self) -> None:
        self._thread.shutdown()
