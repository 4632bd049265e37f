"""Reads a batch of Kafka records, or lines of JSON, into baskets."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from maxset_topics.records import decoding
from maxset_topics.records.batch import Batch, Column
from maxset_topics.records.decoding import JSON_ERRORS, Decoder, Headers, header
from maxset_topics.records.errors import Unusable
from maxset_topics.records.paths import MISSING, Path
from maxset_topics.records.projection import Projection, Unsupported
from maxset_topics.records.registry import Registry
from maxset_topics.records.selection import Extracted, bytes_text, select
from maxset_topics.records.shape import Shape
from maxset_topics.records.verbatim import Verbatim


class Extractor:
    """Takes baskets from records of one shape. A record's fate never depends on the others in its batch."""

    def __init__(self, shape: Shape, registry: Registry | None = None) -> None:
        self.shape = shape
        self._decoder = Decoder(shape.format, registry)
        self.registry = self._decoder.registry  # None where the format has no use for one
        self._paths = [path for path in shape.paths if path.source == "value"]
        self._bare_list = shape.items is None and not shape.fields
        self._projection: Projection | None = None
        with suppress(Unsupported):
            self._projection = Projection(self._paths, bare_list=self._bare_list)
        self._verbatim: Verbatim | None = None
        with suppress(Unsupported):
            self._verbatim = Verbatim(shape, self._decoder)

    @property
    def needs_keys(self) -> bool:
        return self.shape.needs_keys

    @property
    def needs_headers(self) -> bool:
        """Whether `extract` must be given headers: for a path, or because they may hold schema ids."""
        return self.shape.needs_headers or self.registry is not None

    def extract(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers] | None = None,
    ) -> Extracted:
        """Raises only `RegistryUnavailable`; a bad record becomes a `Rejection`."""
        if self._verbatim and (baskets := self._verbatim.read(values)):
            return Extracted(baskets.without(self.shape.exclude), np.arange(len(values)))
        if self.registry is not None:
            self.registry.forget_failures()
        keys = keys or [None] * len(values)
        headers = headers or [None] * len(values)
        batch = Batch(np.arange(len(values)), {})
        if not self._read_all_at_once(batch, values, headers):
            self._read_one_by_one(batch, values, headers)
        for path in self.shape.paths:
            if path.source == "header":
                batch.columns[path.text] = [bytes_text(header(each, path.inner)) for each in headers]
            elif path.source == "key":
                batch.columns[path.text] = self._read_keys(path, keys, headers)
        return select(self.shape, batch)

    def _read_all_at_once(
        self, batch: Batch, values: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> bool:
        """The usual batch, whose records are all sound and written alike, needs no decision for each."""
        if not values or not all(values):
            return False
        if self.registry and any(
            header(each, decoding.VALUE_SCHEMA_HEADER) for each in filter(None, headers)
        ):
            return False
        try:
            bodies, read = self._decoder.open_alike(cast(Sequence[bytes], values))
            if read is None and self._projection is not None:
                batch.columns = self._projection.columns(list(map(self._projection.decode, bodies)))
            else:
                documents = list(map(read or decoding.parse_json, bodies))
                batch.columns = {path.text: self._find(path, documents) for path in self._paths}
        except (Unusable, *JSON_ERRORS):
            return False
        return True

    def _read_one_by_one(
        self, batch: Batch, values: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> None:
        projection, open_value = self._projection, self._decoder.open
        structs = [projection and projection.blank] * len(values)
        documents: dict[int, Any] = {}
        for row, (value, its_headers) in enumerate(zip(values, headers, strict=True)):
            if value is None:
                batch.tombstones.append(row)
                continue
            try:
                opened = open_value(
                    value, header(its_headers, decoding.VALUE_SCHEMA_HEADER) if its_headers else None
                )
                if type(opened) is not bytes:
                    documents[row] = opened
                elif projection is None:
                    documents[row] = decoding.parse_json(opened)
                else:
                    try:
                        structs[row] = projection.decode(opened)
                    except JSON_ERRORS:
                        documents[row] = decoding.parse_json(opened)
            except Unusable as fault:
                batch.unreadable[row] = Unusable(fault.reason, fault.detail)
        if projection is None:
            batch.columns = {path.text: [MISSING] * len(values) for path in self._paths}
        else:
            batch.columns = projection.columns(structs)
        for path in self._paths:
            for row, value in zip(documents, self._find(path, list(documents.values())), strict=True):
                batch.columns[path.text][row] = value

    def _find(self, path: Path, documents: list[Any]) -> Column:
        if self._bare_list and path.text == self.shape.items_path:
            documents = [{path.text: each} if type(each) is list else each for each in documents]
        return path.find_all(documents)

    def _read_keys(self, path: Path, keys: Sequence[bytes | None], headers: Sequence[Headers]) -> Column:
        if not path.inner:
            return list(map(bytes_text, keys))
        column = [MISSING] * len(keys)
        for row, (key, its_headers) in enumerate(zip(keys, headers, strict=True)):
            if key is not None:
                with suppress(Unusable):
                    document = self._decoder.document(key, header(its_headers, decoding.KEY_SCHEMA_HEADER))
                    column[row] = path.find(document)
        return column
