"""The demo's display: one live screen on a terminal, and plain tables anywhere else."""

import math
import time
from collections import deque
from collections.abc import Iterable

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from maxset_consumer.tables import Line, as_segments, change_line, snapshot_lines
from maxset_topics.messages import Change, Incident, Snapshot

_ITEMSETS = 12
_CHANGES = 12
_PLAIN_EVERY_SECONDS = 4


class PlainScreen:
    """Prints a table every few seconds, and each change and remark as it comes."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._unprinted: Snapshot | None = None
        self._printed_at = -math.inf

    def remark(self, text: str) -> None:
        self._print([Line(f"== {text}"), Line("")])

    def snapshot(self, snapshot: Snapshot) -> None:
        self._unprinted = snapshot
        if time.monotonic() - self._printed_at >= _PLAIN_EVERY_SECONDS:
            self._print_table()

    def changes(self, changes: list[Change | Incident]) -> None:
        self._print([*map(change_line, changes), Line("")])

    def close(self) -> None:
        self._print_table()

    def _print_table(self) -> None:
        if self._unprinted:
            self._print([*snapshot_lines(self._unprinted, _ITEMSETS), Line("")])
            self._unprinted, self._printed_at = None, time.monotonic()

    def _print(self, lines: Iterable[Line]) -> None:
        self._console.print(as_segments(lines), crop=False)


class LiveScreen:
    """Redraws the latest table and changes in place."""

    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False)
        self._remark = ""
        self._table: list[Line] = []
        self._changes: deque[Change | Incident] = deque(maxlen=_CHANGES)
        self._live.start()

    def remark(self, text: str) -> None:
        self._remark = text
        self._draw()

    def snapshot(self, snapshot: Snapshot) -> None:
        self._table = list(snapshot_lines(snapshot, _ITEMSETS))
        self._draw()

    def changes(self, changes: list[Change | Incident]) -> None:
        self._changes.extendleft(changes)
        self._draw()

    def close(self) -> None:
        self._live.stop()

    def _draw(self) -> None:
        feed = [*map(change_line, self._changes)] or [Line("none yet", "dim")]
        heading = Line("Changes, newest first", "bold")
        lines = [Line(self._remark, "bold magenta"), Line(""), *self._table, Line(""), heading, *feed]
        texts = [Text(text, style, no_wrap=True) for text, style in lines[: self._live.console.height - 1]]
        self._live.update(Group(*texts), refresh=True)


def open_screen() -> PlainScreen | LiveScreen:
    console = Console()
    return LiveScreen(console) if console.is_interactive else PlainScreen(console)
