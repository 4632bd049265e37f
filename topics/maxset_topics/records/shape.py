"""Where a record keeps its items, time and labels, and which records count."""

import csv
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple, get_args

from maxset_topics.records.errors import ShapeError
from maxset_topics.records.formats import Format
from maxset_topics.records.paths import Path

# The path ends at the first equals sign outside brackets and quotes.
_CONDITION = re.compile(r'((?:[^=!\["]|\[[^\]]*\]|"[^"]*")+)(!?=)=?(.*)')


class Condition(NamedTuple):
    """Keeps the records that have one of `values` at `path` or, if `negated`, none of them."""

    path: Path
    values: frozenset[str]
    negated: bool


@dataclass(frozen=True)
class Shape:
    """How to read a record. With no settings it is `{"items": [...]}` or a bare list."""

    items: str | None = None
    fields: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    time: str | None = None
    group_by: str | None = None
    basket_by: str | tuple[str, ...] | None = None  # several paths make a compound id
    format: Format = "auto"
    time_format: str | None = None  # for strptime, where times are neither ISO 8601 nor epoch numbers

    def __post_init__(self) -> None:
        if self.format not in get_args(Format):
            raise ShapeError(f"format must be one of {', '.join(get_args(Format))}, not {self.format!r}")
        for name in ("fields", "where", "exclude"):
            if isinstance(getattr(self, name), str):
                raise ShapeError(f"{name} takes a list, not one text")
        if self.time_format is not None:
            self._check_time_format(self.time_format)
        _ = self.paths  # parses every path and condition

    @property
    def items_path(self) -> str | None:
        """Where the items are; None if they come from fields alone."""
        return self.default_items_path or self.items

    @property
    def default_items_path(self) -> str | None:
        """Where they are if no setting says so. The record may then be a bare list too."""
        return "items" if self.items is None and not self.fields else None

    @property
    def id_paths(self) -> tuple[str, ...]:
        """Sorted, so that an id is the same in whatever order its paths were given."""
        given = (self.basket_by,) if isinstance(self.basket_by, str) else self.basket_by or ()
        return tuple(sorted(set(given)))

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """All must hold. Several on one path pool their values."""
        pooled: dict[tuple[str, bool], set[str]] = {}
        for text in self.where:
            match = _CONDITION.fullmatch(text)
            if match is None or not match[3].strip():
                raise ShapeError(f"where takes PATH=VALUE, PATH=A,B or PATH!=VALUE, not {text!r}")
            values = next(csv.reader([match[3].strip()], skipinitialspace=True))
            pooled.setdefault((match[1].strip(), match[2] == "!="), set()).update(values)
        return tuple(
            Condition(Path(path), frozenset(values), negated) for (path, negated), values in pooled.items()
        )

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        """Every place that is read, once."""
        texts = [self.items_path, *self.fields, self.time, self.group_by, *self.id_paths]
        texts += [condition.path.text for condition in self.conditions]
        return tuple(Path(text) for text in dict.fromkeys(texts) if text is not None)

    @property
    def needs_headers(self) -> bool:
        """Whether a path reads a header. `Extractor.needs_headers` also knows about schema ids."""
        return any(path.source == "header" for path in self.paths)

    def _check_time_format(self, time_format: str) -> None:
        if self.time is None:
            raise ShapeError("a time format needs the path of the time too")
        try:
            datetime.strptime(datetime(2000, 1, 1, tzinfo=UTC).strftime(time_format), time_format)
        except ValueError, re.error:
            raise ShapeError(f"{time_format!r} is not a time format like '%d/%m/%Y %H:%M'") from None
