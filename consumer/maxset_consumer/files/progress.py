"""Shows on standard error that long work is moving."""

import threading
import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

_QUIET_SECONDS = 1.0  # short work shows nothing
_LOG_SECONDS = 5.0
_BAR_WIDTH = 20


class Progress:
    """One line that is redrawn on a terminal. Elsewhere, a new line every few seconds."""

    def __init__(self) -> None:
        self.status = "Starting"
        self._console = Console(stderr=True)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def reading(self, lines: int, fraction: float | None, verb: str = "Reading", unit: str = "lines") -> None:
        self.status = f"{verb}: {lines:,} {unit}"
        if fraction is not None:
            self.status += f", {fraction:.0%} [{'#' * round(fraction * _BAR_WIDTH):-<{_BAR_WIDTH}}]"

    def _show(self) -> None:
        start = time.monotonic()

        def line() -> Text:
            return Text(f"{self.status} ({time.monotonic() - start:.0f} s)")

        if not self._console.is_terminal:
            while not self._done.wait(_LOG_SECONDS):
                self._console.print(line())
        elif not self._done.wait(_QUIET_SECONDS):
            with Live(get_renderable=line, console=self._console, transient=True, redirect_stdout=False):
                self._done.wait()
