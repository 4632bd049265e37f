"""Reads a batch of Kafka records, or lines of JSON, into baskets."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from maxset_topics.records.column import Column, Kind
from maxset_topics.records.decoding import Decoder, Headers
from maxset_topics.records.errors import Unusable
from maxset_topics.records.joined import Joined
from maxset_topics.records.opened import Opened
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.registry import Registry
from maxset_topics.records.selection import Extracted, select
from maxset_topics.records.shape import Shape
from maxset_topics.records.unmatched import PathTally, UnmatchedPath, keys_of


class Extractor:
    """Takes baskets from records of one shape. A record's fate never depends on the others in its batch."""

    def __init__(self, shape: Shape, registry: Registry | None = None, topic: str | None = None) -> None:
        self.shape = shape
        self.topic = topic
        self._decoder = Decoder(shape.format, registry)
        self.registry = self._decoder.registry  # None where the format has no use for one
        self._tally = PathTally(shape.paths)

    @property
    def needs_headers(self) -> bool:
        """Whether `extract` must be given headers: for a path, or because they may hold schema ids."""
        return self.shape.needs_headers or self.registry is not None

    def unmatched_paths(self) -> list[UnmatchedPath]:
        """The paths that no record has had so far. It is cheap to ask, from any thread."""
        return self._tally.report()

    def extract(
        self,
        values: Sequence[bytes | None] | Joined,
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers] | None = None,
        shared: dict[Any, Any] | None = None,
    ) -> Extracted:
        """Raises only `RegistryUnavailable`; a bad record becomes a `Rejection`.

        Extractors that are given the same records and the same dict, empty at first, decode them only once.
        """
        shared = {} if shared is None else shared
        decoded_alike = (self.shape.format, self.registry and self.registry.address)
        if decoded_alike not in shared:
            shared[decoded_alike] = Opened(self._decoder, values, keys, headers)
        opened: Opened = shared[decoded_alike]
        batch = RecordColumns(opened.size, {}, dict(opened.unreadable), opened.tombstones)
        for path in self.shape.paths:
            if path.source == "topic":
                column = Column.same(self.topic, opened.size)
            else:
                column = opened.column(path, or_bare_list=path.text == self.shape.default_items_path)
            if path.source == "value":
                fault = Unusable("not_json", f"the value at {path.text} is not UTF-8, or too large a number")
                batch.unreadable |= dict.fromkeys(
                    np.flatnonzero(column.kinds == Kind.UNREADABLE).tolist(), fault
                )
            batch.columns[path.text] = column
        if self._tally.waiting:
            self._tally.note(batch.columns)
        if room := self._tally.room:
            unread = {*batch.tombstones, *batch.unreadable}
            rows = [row for row in range(0, batch.size, batch.size // room + 1) if row not in unread]
            if rows:
                self._tally.sample(len(rows), self._real_paths(rows, opened))
        return select(self.shape, batch)

    def _real_paths(self, rows: list[int], opened: Opened) -> Iterator[str]:
        yield from {f"@header.{name}" for row in rows for name, _ in opened.headers[row] or ()}
        if any(path.source == "key" and path.inner for path in self._tally.waiting):
            yield from keys_of(opened.key_documents.take(rows), "@key")
        yield from keys_of(opened.documents.take(rows))
