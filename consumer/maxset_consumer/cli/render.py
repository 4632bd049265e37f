"""Prints snapshots and changes as tables, JSON lines or CSV. Users' text never drives the terminal."""

import csv
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import msgspec
from msgspec.structs import asdict
from pydantic import Field, NonNegativeInt, model_validator
from rich.console import Console

import maxset
from maxset_consumer.settings import Settings
from maxset_consumer.settings.questions import seeks_companions
from maxset_consumer.tables import (
    UNSAFE,
    Line,
    as_segments,
    caveats,
    change_line,
    printable,
    snapshot_lines,
    spreadsheet_cell,
)
from maxset_topics.messages import Change, Companion, Incident, Snapshot
from maxset_topics.parts import to_json

type Spelling = Callable[[Sequence[str]], object]

_SNAPSHOT_COLUMNS = (
    *("time_ms", "scope", "partition", "group", "baskets", "complete", "type", "items", "count", "support"),
    *("boundary", "valid_for", "consequent", "confidence", "lift", "leverage", "conviction"),
)
_EXPLANATION_COLUMNS = ("primary", "score", "matching", "baseline_matching", "expected", "share")
_COMPANION_COLUMNS = ("rank", "score", "at_least")
_OPTIONAL_COLUMNS = ("baseline_count", *_EXPLANATION_COLUMNS, *_COMPANION_COLUMNS, "value")
_CHANGE_COLUMNS = (
    *("time_ms", "scope", "partition", "group", "change", "items"),
    *("old_count", "new_count", "old_baskets", "new_baskets"),
)

with warnings.catch_warnings(action="ignore"):  # pydantic keeps a deprecated method called json

    class OutputSettings(Settings):
        """Output"""

        json: bool = Field(False, description="Print everything, one JSON object a line.")  # type: ignore[assignment]
        csv: bool = Field(False, description="Print everything as CSV that is safe in a spreadsheet.")
        rows: NonNegativeInt = Field(20, description="Most rows in a table, or 0 for all.")

        @model_validator(mode="after")
        def _one_format(self) -> Self:
            if self.json and self.csv:
                raise ValueError("choose --json or --csv, not both")
            return self


class Printer:
    """Prints any number of snapshots, or any number of changes, in the chosen format."""

    def __init__(self, settings: OutputSettings) -> None:
        self.settings = settings
        self._console = Console()
        self._csv: csv.DictWriter[str] | None = None
        self._first = True

    def snapshot(self, snapshot: Snapshot) -> None:
        if self.settings.json:
            print_json(to_json(snapshot))
        elif self.settings.csv:
            self._print_csv(_snapshot_columns(snapshot), snapshot_rows(snapshot, spreadsheet_cell), snapshot)
            notice_caveats(snapshot)
        else:
            gap = [] if self._first else [Line("")]
            cut = (Line(text, "bold red") for text in _rules_listed(snapshot))
            self._print_lines([*gap, *snapshot_lines(snapshot, self.settings.rows), *cut])
        self._first = False

    def heading(self, text: str) -> None:
        """A line above the next table."""
        if not self.settings.csv:
            self._print_lines([*[Line("")] * (not self._first), Line(text, "bold underline")])
            self._first = True

    def change(self, change: Change | Incident) -> None:
        if self.settings.json:
            print_json(msgspec.json.encode(change))
        elif self.settings.csv:
            self._print_csv(_CHANGE_COLUMNS, _change_rows(change), change)
        else:
            self._print_lines([change_line(change)])
        self._first = False

    def _print_lines(self, lines: Iterable[Line]) -> None:
        self._console.print(as_segments(lines), crop=False)

    def _print_csv(
        self, columns: Sequence[str], rows: Iterable[dict[str, Any]], message: Snapshot | Change | Incident
    ) -> None:
        """The first message decides the columns. Named analyses may each have others, so they get all."""
        if self._csv is None:
            if message.analysis:
                columns = [
                    *dict.fromkeys(
                        ["analysis", *columns, *(_OPTIONAL_COLUMNS if isinstance(message, Snapshot) else ())]
                    )
                ]
            self._csv = csv.DictWriter(sys.stdout, columns, extrasaction="ignore", lineterminator="\n")
            self._csv.writeheader()
        self._csv.writerows(rows)
        sys.stdout.flush()


def print_json(encoded: bytes) -> None:
    """Print encoded JSON as one line, escaping the control characters that JSON lets through."""
    if not encoded.isascii() or b"\x7f" in encoded:
        encoded = UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()
    sys.stdout.buffer.writelines((encoded, b"\n"))
    sys.stdout.buffer.flush()


def notice(text: str) -> None:
    """Tell the user something that is not part of the result."""
    print(printable(text), file=sys.stderr, flush=True)


def notice_caveats(snapshot: Snapshot) -> None:
    for caveat in (*caveats(snapshot), *_rules_listed(snapshot)):
        notice(caveat)


def compile_kernels(*, basics_only: bool = False) -> None:
    """On a first run, compile the kernels now and say why there is a wait."""
    if not maxset.is_compiled(basics_only=basics_only):
        notice("First run: compiling the mining kernels. This takes up to half a minute, and happens once.")
        maxset.warm_up(basics_only=basics_only)


def _rules_listed(snapshot: Snapshot) -> Iterator[str]:
    if (snapshot.rules_found or 0) > len(snapshot.rules):
        yield f"The snapshot has the best {len(snapshot.rules):,} of {snapshot.rules_found:,} rules found."


def _snapshot_columns(snapshot: Snapshot) -> list[str]:
    looking_back = ["baseline_count"] * bool(snapshot.baseline)
    explained = _EXPLANATION_COLUMNS if snapshot.explained else ()
    ranked = _COMPANION_COLUMNS if seeks_companions(snapshot.question) else ()
    has_values = any(row.get("value") is not None for row in snapshot_rows(snapshot, spreadsheet_cell))
    worth = ["value"] * (has_values or snapshot.question.rank_by == "value")
    return [*dict.fromkeys([*_SNAPSHOT_COLUMNS, *looking_back, *explained, *ranked, *worth])]


def snapshot_rows(snapshot: Snapshot, cell: Spelling) -> Iterator[dict[str, Any]]:
    """All its lists as one table, in which `cell` spells each list of items."""
    cover = {
        name: value for name, value in _fields(snapshot).items() if name in ("analysis", *_SNAPSHOT_COLUMNS)
    }
    for label, itemsets in (("itemset", snapshot.itemsets), ("count", snapshot.counts)):
        yield from (cover | asdict(each) | {"type": label, "items": cell(each.items)} for each in itemsets)
    for rule in snapshot.rules:
        sides = {"items": cell(rule.antecedent), "consequent": cell(rule.consequent)}
        yield cover | asdict(rule) | sides | {"type": "rule"}
    for each in snapshot.explanations or ():
        counts = {"count": each.baskets, "baseline_count": each.baseline_baskets}
        yield asdict(each) | cover | counts | {"type": "explanation", "items": cell(each.items)}
    for item in snapshot.companions or ():
        yield from _ranked_rows(
            cover | {"type": "companion", "items": cell([item.item])}, item.companions, cell
        )
    for row in _ranked_rows(cover | {"type": "suggestion"}, snapshot.suggestions or (), cell):
        yield row | {"items": cell(row["given"])}


def _ranked_rows(
    common: dict[str, Any], companions: Iterable[Companion], cell: Spelling
) -> Iterator[dict[str, Any]]:
    for rank, each in enumerate(companions, 1):
        yield common | asdict(each) | {"rank": rank, "consequent": cell([each.item])}


def _change_rows(change: Change | Incident) -> Iterator[dict[str, Any]]:
    if isinstance(change, Change):
        yield _fields(change) | {"items": spreadsheet_cell(change.items)}
    else:
        yield from (_fields(change) | {"items": spreadsheet_cell(cause)} for cause in change.causes)


def _fields(message: Snapshot | Change | Incident) -> dict[str, Any]:
    texts = {"analysis": message.analysis or None, "partition": message.partition, "group": message.group}
    return asdict(message) | {
        name: text if text is None else spreadsheet_cell([str(text)]) for name, text in texts.items()
    }
