"""Where a record keeps its items, time and labels, and which records count."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, get_args
from unicodedata import normalize

from maxset_topics.records.conditions import Condition, parse_conditions
from maxset_topics.records.errors import ShapeError
from maxset_topics.records.fields import Field, parse_fields
from maxset_topics.records.formats import Format, Unwrap
from maxset_topics.records.paths import Path, go_together

_ACCENT_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")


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
    each: str | None = None  # the list whose elements are the baskets
    unwrap: Unwrap | None = None
    lookup: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)  # items' categories
    upsert_by: str | tuple[str, ...] | None = None  # the id of the row that a record is a version of
    weight: str | None = None  # how many baskets a record stands for
    mark: tuple[str, ...] = ()  # conditions; the baskets that meet all of them are marked
    value: str | None = None  # what each item is worth

    def __post_init__(self) -> None:
        if self.format not in get_args(Format):
            raise ShapeError(f"format must be one of {', '.join(get_args(Format))}, not {self.format!r}")
        for name in ("fields", "where", "exclude"):
            if isinstance(getattr(self, name), str):
                raise ShapeError(f"{name} takes a list, not one text")
        if self.time_format is not None:
            self._check_time_format(self.time_format)
        _ = self.paths  # parses every path, field and condition
        self._check_parting()
        if self.value is not None:
            self._check_value(self.value)
        if self.weight and self.basket_by:
            raise ShapeError("--weight is of a whole basket, and does not go with --basket-by")
        if self.mark and self.basket_by and self.row_id_paths:
            raise ShapeError("--explain does not go with lines that are revised; ask for it in a request")

    @property
    def items_path(self) -> str | None:
        """Where the items are; None if they come from fields alone."""
        return self.default_items_path or self.items

    @property
    def default_items_path(self) -> str | None:
        """Where they are if no setting says so. The record may then be a bare list too."""
        return "items" if self.items is None and not self.fields else None

    @cached_property
    def id_paths(self) -> tuple[str, ...]:
        """The parts of a basket's id."""
        return _sorted(self.basket_by)

    @cached_property
    def row_id_paths(self) -> tuple[str, ...]:
        """The parts of a row's id. There are none unless records revise each other."""
        return _sorted(self.upsert_by or ("@key" if self.unwrap == "debezium" else None))

    @cached_property
    def each_path(self) -> Path | None:
        return None if self.each is None else Path(f"$.{self.each.removeprefix('$.')}", to_list=True)

    @cached_property
    def parsed_fields(self) -> tuple[Field, ...]:
        return parse_fields(self.fields)

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """All must hold."""
        return parse_conditions(self.where)

    @cached_property
    def mark_conditions(self) -> tuple[Condition, ...]:
        return parse_conditions(self.mark, "explain")

    @cached_property
    def replacements(self) -> Mapping[str, Sequence[str]]:
        """The lookup, in which an excluded item gives no category. An accent may be written either way."""
        respelt = {normalize(form, item): self.lookup[item] for item in self.lookup for form in _ACCENT_FORMS}
        return {**respelt, **self.lookup, **dict.fromkeys(self.exclude, ())}

    @property
    def item_sources(self) -> list[str]:
        """The paths that items come from, and their values."""
        listed = [path for path in (self.items_path, self.value) if path is not None]
        return [*listed, *(each.path.text for each in self.parsed_fields)]

    @cached_property
    def basket_paths(self) -> list[str]:
        """All that are read, but for a row's id."""
        texts = [*self.item_sources, self.time, self.group_by, *self.id_paths, self.weight]
        texts += [each.path.text for each in (*self.conditions, *self.mark_conditions)]
        return [text for text in texts if text is not None]

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        """Every place that is read, once."""
        return tuple(
            Path(
                text,
                to_list=text in (self.items_path, self.value) and not self.id_paths,
                with_gaps=self.value is not None and text in (self.items_path, self.value),
                or_bare_list=text == self.default_items_path,
            )
            for text in dict.fromkeys([*self.basket_paths, *self.row_id_paths])
        )

    def path(self, text: str) -> Path:
        return next(path for path in self.paths if path.text == text)

    @property
    def needs_headers(self) -> bool:
        """Whether a path reads a header. `Extractor.needs_headers` also knows about schema ids."""
        return any(path.source == "header" for path in self.paths)

    def _check_parting(self) -> None:
        if self.unwrap not in (None, *get_args(Unwrap)):
            raise ShapeError(f"unwrap must be one of {', '.join(get_args(Unwrap))}, not {self.unwrap!r}")
        if self.unwrap == "otlp" and self.format == "avro":
            raise ShapeError("OTLP is JSON or Protobuf, and never Avro")
        if self.each is not None and (Path(self.each).source != "value" or self.unwrap or not self.each_path):
            raise ShapeError("--each takes a path in the record's value, and does not go with --unwrap")
        ids = [self.path(text) for text in self.row_id_paths]
        if ids and (self.each or self.unwrap == "otlp") and all(path.starts_at_record for path in ids):
            raise ShapeError("a record's elements would replace each other: give --upsert-by a path in them")

    def _check_value(self, value: str) -> None:
        if self.items_path is None:
            raise ShapeError("--value needs --items: the items of --fields are worth nothing")
        if not go_together(self.items_path, value):
            raise ShapeError(
                "--items and --value must be keys of the same elements, as lines[*].sku and lines[*].total "
                "are, or else two plain paths"
            )
        if any(len(categories) > 1 for categories in self.lookup.values()):
            raise ShapeError(
                "--value needs a lookup with one category an item, or a sum would count it twice"
            )

    def _check_time_format(self, time_format: str) -> None:
        if self.time is None:
            raise ShapeError("a time format needs the path of the time too")
        try:
            datetime.strptime(datetime(2000, 1, 1, tzinfo=UTC).strftime(time_format), time_format)
        except ValueError, re.error:
            raise ShapeError(f"{time_format!r} is not a time format like '%d/%m/%Y %H:%M'") from None


def _sorted(paths: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """So that an id is the same in whatever order its paths were given."""
    return tuple(sorted({paths} if isinstance(paths, str) else set(paths or ())))
