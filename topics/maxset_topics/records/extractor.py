"""Reads a batch of Kafka records, or lines of JSON, into baskets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
import numpy as np

from maxset_topics.records import decoding
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.decoding import Decoder, Headers, header
from maxset_topics.records.documents import JSON_ERRORS, Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.joined import Joined
from maxset_topics.records.paths import Path
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.registry import Registry
from maxset_topics.records.selection import Extracted, bytes_text, select
from maxset_topics.records.shape import Shape
from maxset_topics.records.unmatched import PathTally, UnmatchedPath, keys_of

_NOTHING = b"null"  # stands in for a key or value that is absent or cannot be opened


class Extractor:
    """Takes baskets from records of one shape. A record's fate never depends on the others in its batch."""

    def __init__(self, shape: Shape, registry: Registry | None = None) -> None:
        self.shape = shape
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
    ) -> Extracted:
        """Raises only `RegistryUnavailable`; a bad record becomes a `Rejection`."""
        if self.registry is not None:
            self.registry.forget_failures()
        values = values if isinstance(values, Joined) else Joined.of(values)
        keys = keys or [None] * len(values)
        headers = headers or [None] * len(values)
        batch = RecordColumns(len(values))
        documents = self._open_all_at_once(values, headers) or self._open_one_by_one(batch, values, headers)
        for path in self.shape.paths:
            if path.source == "header":
                column = Column.of([bytes_text(header(each, path.inner)) for each in headers])
            elif path.source == "key":
                column = self._read_keys(path, keys, headers)
            else:
                column = path.find(documents, or_bare_list=path.text == self.shape.default_items_path)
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
                self._tally.sample(len(rows), self._real_paths(rows, documents, keys, headers))
        return select(self.shape, batch)

    def _real_paths(
        self, rows: list[int], documents: Documents, keys: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> Iterator[str]:
        headers = [headers[row] for row in rows]
        yield from {f"@header.{name}" for each in headers for name, _ in each or ()}
        if any(path.source == "key" and path.inner for path in self._tally.waiting):
            yield from keys_of(self._open_keys([keys[row] for row in rows], headers), "@key")
        yield from keys_of(documents._replace(roots=documents.roots.take(rows)))

    def _open_all_at_once(self, values: Joined, headers: Sequence[Headers]) -> Documents | None:
        """The usual batch, whose records are all sound and written alike, needs no decision for each."""
        if not values or values.sizes.min() <= 0:
            return None
        if self.registry and any(
            header(each, decoding.VALUE_SCHEMA_HEADER) for each in filter(None, headers)
        ):
            return None
        try:
            return self._decoder.open_alike(values)
        except Unusable:
            return None

    def _open_one_by_one(self, batch: RecordColumns, values: Joined, headers: Sequence[Headers]) -> Documents:
        texts, open_value = [_NOTHING] * len(values), self._decoder.open
        for row, (value, its_headers) in enumerate(zip(values, headers, strict=True)):
            if value is None:
                batch.tombstones.append(row)
                continue
            try:
                texts[row] = open_value(
                    value, header(its_headers, decoding.VALUE_SCHEMA_HEADER) if its_headers else None
                )
            except Unusable as fault:
                batch.unreadable[row] = Unusable(fault.reason, fault.detail)
        return Documents.parse(Joined.of(texts))

    def _read_keys(self, path: Path, keys: Sequence[bytes | None], headers: Sequence[Headers]) -> Column:
        if path.inner:
            return path.find(self._open_keys(keys, headers))
        if self.registry is None:
            return Column.of(list(map(bytes_text, keys)))
        return Column.of(list(map(self._whole_key, keys, headers, strict=True)))

    def _open_keys(self, keys: Sequence[bytes | None], headers: Sequence[Headers]) -> Documents:
        texts = [_NOTHING] * len(keys)
        for row, (key, its_headers) in enumerate(zip(keys, headers, strict=True)):
            if key is not None:
                with suppress(Unusable):
                    texts[row] = self._decoder.open(
                        key, header(its_headers, decoding.KEY_SCHEMA_HEADER), "key"
                    )
        return Documents.parse(Joined.of(texts))

    def _whole_key(self, key: bytes | None, headers: Headers) -> object:
        """What a key holds, if it was written with a schema. Any other is text."""
        schema_header = header(headers, decoding.KEY_SCHEMA_HEADER)
        if key is not None and (schema_header or decoding.has_schema_id(key)):
            with suppress(Unusable, *JSON_ERRORS):
                return msgspec.json.decode(self._decoder.open(key, schema_header, "key"))
        return bytes_text(key)
