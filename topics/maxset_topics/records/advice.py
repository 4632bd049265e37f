"""What a person who is attaching to a topic should know of its records, in words."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxset.columns import Int64s, ragged
from maxset_topics.records.census import KeyCensus, take_census
from maxset_topics.records.debezium import ChangeRows
from maxset_topics.records.decoding import Headers
from maxset_topics.records.extractor import Extractor
from maxset_topics.records.fields import Field
from maxset_topics.records.formats import Unwrap
from maxset_topics.records.proposal import list_of_events, propose, ranged
from maxset_topics.records.rows import Rows
from maxset_topics.records.shape import Shape

_MOST_ROWS = 2000
_SHOWN_KEYS = 40
_ENVELOPES = {"otlp": "OpenTelemetry logs or traces", "debezium": "Debezium change events"}


def advise(
    extractor: Extractor,
    values: Sequence[bytes | None],
    keys: Sequence[bytes | None] | None = None,
    headers: Sequence[Headers] | None = None,
) -> list[str]:
    """With no paths for the items: the keys that the records have, and settings. Else, doubts about fields.

    It names keys, and quotes no value.
    """
    shape = extractor.shape
    sample = _Sample(extractor, values, keys, headers)
    lines = []
    envelope = None if shape.unwrap or shape.each else sample.envelope()
    if envelope:
        lines.append(f"the records are {_ENVELOPES[envelope]}, which --unwrap {envelope} reads")
    if shape.lookup and not extractor.extract(values, keys, headers).categorised:
        lines.append("no item of these records is in the lookup")
    if shape.default_items_path:
        parted = Shape(format=shape.format, each=shape.each, unwrap=shape.unwrap)
        return [*lines, *_survey(sample, sample.unwrapped(envelope) if envelope else parted)]
    rows, chosen = sample.rows(shape)
    lines += [doubt for field in shape.parsed_fields for doubt in _doubts(field, rows, chosen)]
    return [*lines, *_shared_lists(shape, rows)]


class _Sample:
    """The records, to be read in several ways."""

    def __init__(self, extractor: Extractor, *records: Any) -> None:
        self._new_extractor = partial(Extractor, registry=extractor.registry, topic=extractor.topic)
        self._format = extractor.shape.format
        self._records = records
        self._shared: dict[Any, Any] = {}

    def rows(self, shape: Shape) -> tuple[Rows, Int64s]:
        """Also some of them that hold something, spread evenly."""
        values, keys, headers = self._records
        rows = self._new_extractor(shape).rows(values, keys, headers, self._shared)
        batch = rows.start(shape)
        batch.reject(batch.unreadable | batch.misshapen)
        chosen = np.flatnonzero(batch.open)
        return rows, chosen[:: len(chosen) // _MOST_ROWS + 1]

    def census(self, shape: Shape) -> tuple[list[KeyCensus], int]:
        rows, chosen = self.rows(shape)
        return take_census(rows.sample(chosen)), len(chosen)

    def unwrapped(self, envelope: Unwrap) -> Shape:
        return Shape(unwrap=envelope, format="auto" if envelope == "otlp" else self._format)

    def envelope(self) -> Unwrap | None:
        if len(self.rows(self.unwrapped("otlp"))[1]):
            return "otlp"
        rows, _ = self.rows(self.unwrapped("debezium"))
        return "debezium" if isinstance(rows, ChangeRows) and rows.are_recognised else None


def _survey(sample: _Sample, shape: Shape) -> Iterator[str]:
    keys, count = sample.census(shape)
    if not shape.each and not shape.unwrap and (events := list_of_events(keys)):
        yield f"each record holds many events, at {events}"
        shape = replace(shape, each=events)
        keys, count = sample.census(shape)
    if not keys:
        return
    yield f"keys in {count:,} {'elements' if shape.each else 'records'}:"
    width = min(max(len(key.path) for key in keys[:_SHOWN_KEYS]), 40)
    for key in keys[:_SHOWN_KEYS]:
        yield f"  {key.path[:200]:<{width}}  in {key.records / count:4.0%}  {_variety(key)}"
    if len(keys) > _SHOWN_KEYS:
        yield f"  and {len(keys) - _SHOWN_KEYS:,} more"
    proposed = dict(propose(keys))
    if "items" not in proposed and "fields" not in proposed:
        yield "no key looks like items or fields: give --items or --fields"
        return
    settings = {"unwrap": shape.unwrap, "each": shape.each, **proposed}
    yield "try " + " ".join(f"--{name} {shlex.quote(value)}" for name, value in settings.items() if value)


def _variety(key: KeyCensus) -> str:
    if key.is_constant:
        return "constant"
    kind = ("number" if key.is_numeric else "value") + "s" * (len(key.values) > 1)
    return f"{len(key.values):,} {kind}{', nearly unique' if key.is_nearly_unique else ''}"


def _doubts(field: Field, rows: Rows, chosen: Int64s) -> Iterator[str]:
    if field.path.source == "topic":
        return
    column = rows.column(field.path).take(chosen)
    keys: dict[str, KeyCensus] = {}
    for values in ragged.split(column.starts, [column.values[code] for code in column.codes.tolist()]):
        own = defaultdict(list)
        for key, value in values if field.path.to_map else (("", value) for value in values):
            if value is not None:
                own[f"{field.path.text.removesuffix('*')}{key}"].append(value)
        for path, its_values in own.items():
            keys.setdefault(path, KeyCensus(path)).add(its_values)
    for key in list(keys.values())[: 10 * _SHOWN_KEYS]:
        if key.is_constant and key.records == len(chosen):
            yield f"{key.path} has one value in all {key.records:,} records, so it would join every itemset"
        elif key.is_nearly_unique and not field.edges:
            cure = f"try ranges, as in --fields {edges}" if (edges := ranged(key)) else "leave it out"
            yield f"{key.path} is nearly unique, with {len(key.values):,} values: {cure}"


def _shared_lists(shape: Shape, rows: Rows) -> Iterator[str]:
    """Fields of different elements would be counted as if they had come together."""
    by_list = defaultdict(list)
    for path in map(shape.path, dict.fromkeys(shape.item_sources)):
        holder, mark, rest = path.text.partition("[*]")
        if rest and path.route and ragged.lengths_of(rows.column(path).starts).max(initial=0) > 1:
            by_list[holder + mark].append(path)
    for holder, paths in by_list.items():
        if len(paths) > 1:
            names = " and ".join(path.text for path in paths)
            inner = ",".join(path.text.removeprefix(holder).removeprefix(".") for path in paths)
            cure = f"; for a basket each, give --each {shlex.quote(holder)} --fields {shlex.quote(inner)}"
            cure *= not (shape.each or shape.unwrap)
            yield f"{names} run through one list, so values of different elements share a basket{cure}"
