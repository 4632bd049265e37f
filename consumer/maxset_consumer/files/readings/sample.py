"""A table's first rows, and a way to read them, as the settings that do so."""

import shlex
from dataclasses import dataclass
from typing import Any, NamedTuple

from maxset_consumer.files import headers
from maxset_consumer.files.headers import ID_NAMES, ITEM_NAMES, Row, known, name_of, places_of
from maxset_consumer.files.layout import named_columns
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.settings.base import flag

_SEPARATORS = (",", ";", "|", " ")


class Reading(NamedTuple):
    words: str
    changes: dict[str, Any]

    def then(self, other: Reading) -> Reading:
        return Reading(", ".join(filter(None, (self.words, other.words))), self.changes | other.changes)

    def __str__(self) -> str:
        def spelt(name: str, value: Any) -> str:
            if isinstance(value, bool):
                return flag(name if value else f"no_{name}")
            return f"{flag(name)} {shlex.quote(','.join(value) if isinstance(value, tuple) else str(value))}"

        flags = " ".join(spelt(*change) for change in self.changes.items())
        return f"{self.words} ({flags})" if flags else self.words


AS_IT_IS = Reading("", {})


@dataclass(frozen=True)
class Table:
    header: Row  # empty if it has none
    body: list[Row]
    settings: FileSettings

    @property
    def taken(self) -> list[int]:
        """The columns that the settings give another use, or none."""
        names = [*named_columns(self.settings.shape()), *self.settings.ignore_columns]
        header = self.header or [""] * max(map(len, self.body))
        return [place for name in names for place in places_of(name, header)]

    @property
    def free(self) -> list[int]:
        taken, width = self.taken, len(self.header) or max(map(len, self.body))
        return [place for place in range(width) if place not in taken]

    def name(self, place: int) -> str:
        return name_of(place, self.header)

    def reading(self, words: str, ignored: list[int] | None = None, **changes: Any) -> Reading:
        if ignored:
            names = tuple(map(self.name, sorted(ignored)))
            words += f", leaving out column {' and '.join(names)}"
            changes["ignore_columns"] = (*self.settings.ignore_columns, *names)
        # Columns that go by name need no word about the header.
        is_plain = (
            self.header and "layout" not in changes and headers.words_among([changes.get("items", "0")])
        )
        return Reading(words, changes if is_plain else changes | {"header": bool(self.header)})


def has_usual_names(row: Row) -> bool:
    return known(ID_NAMES, row) is not None and known(ITEM_NAMES, row) is not None


def separators_in(cells: Row) -> list[str]:
    """Spaces are in most names, so they count only if no other mark is there."""
    marks = [mark for mark in _SEPARATORS if any(mark in cell for cell in cells)]
    return [mark for mark in marks if mark != " "] or marks
