"""Reads a batch of Kafka records, or lines of JSON, into baskets."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from maxset_topics.records import decoding
from maxset_topics.records.batch import Batch
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.decoding import Decoder, Headers, header
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.joined import Joined
from maxset_topics.records.paths import Path
from maxset_topics.records.registry import Registry
from maxset_topics.records.selection import Extracted, bytes_text, select
from maxset_topics.records.shape import Shape

_NOTHING = b"null"  # stands in for a key or value that is absent or cannot be opened


class Extractor:
    """Takes baskets from records of one shape. A record's fate never depends on the others in its batch."""

    def __init__(self, shape: Shape, registry: Registry | None = None) -> None:
        self.shape = shape
        self._decoder = Decoder(shape.format, registry)
        self.registry = self._decoder.registry  # None where the format has no use for one

    @property
    def needs_headers(self) -> bool:
        """Whether `extract` must be given headers: for a path, or because they may hold schema ids."""
        return self.shape.needs_headers or self.registry is not None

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
        batch = Batch(len(values))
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
        return select(self.shape, batch)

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

    def _open_one_by_one(self, batch: Batch, values: Joined, headers: Sequence[Headers]) -> Documents:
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
        if not path.inner:
            return Column.of(list(map(bytes_text, keys)))
        texts = [_NOTHING] * len(keys)
        for row, (key, its_headers) in enumerate(zip(keys, headers, strict=True)):
            if key is not None:
                with suppress(Unusable):
                    texts[row] = self._decoder.open(key, header(its_headers, decoding.KEY_SCHEMA_HEADER))
        return path.find(Documents.parse(Joined.of(texts)))
