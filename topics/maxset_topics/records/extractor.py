"""Reads a batch of Kafka records, or lines of JSON, into baskets."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from maxset.columns import Int64s
from maxset_topics.records.column import EXCESS, Column, Kind
from maxset_topics.records.decoding import Decoder, Headers
from maxset_topics.records.errors import Unusable
from maxset_topics.records.joined import Joined
from maxset_topics.records.opened import Opened
from maxset_topics.records.paths import Path
from maxset_topics.records.record_columns import Extracted, RecordColumns
from maxset_topics.records.registry import Registry
from maxset_topics.records.row_ids import read_row_ids
from maxset_topics.records.rows import ElementRows, Rows
from maxset_topics.records.selection import select
from maxset_topics.records.shape import Shape
from maxset_topics.records.unmatched import PathTally, UnmatchedPath, keys_of
lazy from maxset_topics.records.debezium import ChangeRows
lazy from maxset_topics.records.otlp import SignalRows
lazy from maxset_topics.records.otlp_protobuf import transcoded

type Values = Sequence[bytes | None] | Joined


class Extractor:
    """Takes baskets from records of one shape. A record's fate never depends on the others in its batch."""

    def __init__(self, shape: Shape, registry: Registry | None = None, topic: str | None = None) -> None:
        self.shape = shape
        self.topic = topic
        # OTLP's schema is known, and its records carry no id.
        self._decoder = Decoder("json" if shape.unwrap == "otlp" else shape.format, registry)
        self.registry = self._decoder.registry  # None where the format has no use for one
        self._tally = PathTally([*filter(None, [shape.each_path]), *shape.paths])

    @property
    def needs_headers(self) -> bool:
        """Whether `extract` must be given headers: for a path, or because they may hold schema ids."""
        return self.shape.needs_headers or self.registry is not None

    def unmatched_paths(self) -> list[UnmatchedPath]:
        """The paths that no record has had so far. It is cheap to ask, from any thread."""
        return self._tally.report()

    def extract(
        self,
        values: Values,
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers] | None = None,
        shared: dict[Any, Any] | None = None,
    ) -> Extracted:
        """Raises only `RegistryUnavailable`; a bad record becomes a `Rejection`.

        Extractors that are given the same records and the same dict, empty at first, decode them only once.
        """
        shape, rows = self.shape, self.rows(values, keys, headers, shared)
        batch = rows.start(shape)
        if shape.row_id_paths:
            batch.row_ids, batch.old_row_ids = read_row_ids(shape, rows, batch.tombstones)
        for path in shape.paths:
            if path.text in batch.row_ids and path.text not in shape.basket_paths:
                column = batch.row_ids[path.text]
            else:
                column = Column.same(self.topic, rows.size) if path.source == "topic" else rows.column(path)
            batch.columns[path.text] = column
            _note_faults(batch, path, column)
        if self._tally.waiting:
            self._look_for_paths(rows, batch)
        return rows.finish(select(shape, batch))

    def rows(
        self,
        values: Values,
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers] | None = None,
        shared: dict[Any, Any] | None = None,
    ) -> Rows:
        """The records decoded and taken apart, but not yet read."""
        shape, shared = self.shape, {} if shared is None else shared
        decoding = (shape.format, self.registry and self.registry.address, shape.unwrap == "otlp")
        if decoding not in shared:
            values = values if isinstance(values, Joined) else Joined.of(values)
            values = transcoded(values) if shape.unwrap == "otlp" else values
            shared[decoding] = Opened(self._decoder, values, keys, headers), {}
        opened, by_parting = shared[decoding]
        if (parting := (shape.unwrap, shape.each)) not in by_parting:
            by_parting[parting] = self._take_apart(opened)
        rows: Rows = by_parting[parting]
        return rows

    def _take_apart(self, opened: Opened) -> Rows:
        if self.shape.each_path:
            return ElementRows(opened, self.shape.each_path)
        if self.shape.unwrap:
            return SignalRows(opened) if self.shape.unwrap == "otlp" else ChangeRows(opened)
        return Rows(opened)

    def _look_for_paths(self, rows: Rows, batch: RecordColumns) -> None:
        each = self.shape.each_path
        is_awaited = each is not None and each in self._tally.waiting
        self._tally.note(
            ({each.text: rows.opened.column(each)} if each and is_awaited else {}) | batch.columns
        )
        if room := self._tally.room:
            readable = batch.open.copy()
            readable[list(batch.unreadable)] = False
            if len(chosen := np.flatnonzero(readable)):
                chosen = chosen[:: len(chosen) // room + 1]
                self._tally.sample(len(chosen), self._real_paths(rows, chosen))

    def _real_paths(self, rows: Rows, chosen: Int64s) -> Iterator[str]:
        opened, records = rows.opened, rows.records_of(chosen)
        yield from {f"@header.{name}" for row in records.tolist() for name, _ in opened.headers[row] or ()}
        if any(path.source == "key" and path.inner for path in self._tally.waiting):
            yield from keys_of(opened.keys.documents.take(records).to_list(), "@key")
        yield from keys_of(rows.sample(chosen))
        if self.shape.each or self.shape.unwrap == "debezium":
            yield from keys_of(rows.sample_records(records), "$")


def _note_faults(batch: RecordColumns, path: Path, column: Column) -> None:
    if column.kinds.max(initial=0) < Kind.UNREADABLE:
        return
    faults = {Kind.EXCESSIVE: EXCESS}
    if path.source == "value":
        detail = f"the value at {path.text} is not UTF-8, or too large a number"
        faults[Kind.UNREADABLE] = Unusable("not_json", detail)
    for kind, fault in faults.items():
        batch.unreadable |= dict.fromkeys(np.flatnonzero(column.kinds == kind).tolist(), fault)
