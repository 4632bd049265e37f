"""Shows on standard error that long work is moving."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

_QUIET_SECONDS = 1.0  # short work shows nothing
_REDRAW_SECONDS = 0.25
_LOG_SECONDS = 5.0
_BAR_WIDTH = 20


class Progress:
    """One line that is redrawn on a terminal. Elsewhere, a new line every few seconds."""

    def __init__(self) -> None:
        self.status = "Starting"
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._drawing = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._live.stop()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the line away while something else is printed."""
        with self._drawing:
            self._live.stop()
            yield

    def reading(self, lines: int, fraction: float | None, verb: str = "Reading", unit: str = "lines") -> None:
        self.status = f"{verb}: {lines:,} {unit}"
        if fraction is not None:
            self.status += f", {fraction:.0%} [{'#' * round(fraction * _BAR_WIDTH):-<{_BAR_WIDTH}}]"

    def _show(self) -> None:
        start, is_terminal = time.monotonic(), self._console.is_terminal
        self._done.wait(_QUIET_SECONDS)
        while not self._done.wait(_REDRAW_SECONDS if is_terminal else _LOG_SECONDS):
            line = Text(f"{self.status} ({time.monotonic() - start:.0f} s)", no_wrap=is_terminal)
            with self._drawing:
                if is_terminal:
                    self._live.start()
                    self._live.update(line, refresh=True)
                else:
                    self._console.print(line)
