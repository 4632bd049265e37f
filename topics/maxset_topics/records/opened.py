"""A batch of records, decoded once for all the shapes that read it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import msgspec

from maxset_topics.records import decoding
from maxset_topics.records.column import Column
from maxset_topics.records.decoding import Decoder, Headers, header
from maxset_topics.records.documents import JSON_ERRORS, Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.joined import Joined
from maxset_topics.records.paths import Path
from maxset_topics.records.selection import bytes_text

_NOTHING = b"null"  # stands in for a key or value that is absent or cannot be opened


class Opened:
    """The records' documents, and each column that has been asked for. Neither may be changed."""

    def __init__(
        self,
        decoder: Decoder,
        values: Sequence[bytes | None] | Joined,
        keys: Sequence[bytes | None] | None,
        headers: Sequence[Headers] | None,
    ) -> None:
        if decoder.registry is not None:
            decoder.registry.forget_failures()
        values = values if isinstance(values, Joined) else Joined.of(values)
        self._decoder = decoder
        self._keys = keys or [None] * len(values)
        self._columns: dict[tuple[str, bool], Column] = {}
        self.size = len(values)
        self.headers = headers or [None] * len(values)
        self.unreadable: dict[int, Unusable] = {}  # by row
        self.tombstones: list[int] = []
        self.documents = self._open_all_at_once(values) or self._open_one_by_one(values)

    def column(self, path: Path, *, or_bare_list: bool = False) -> Column:
        if (wanted := (path.text, or_bare_list)) not in self._columns:
            self._columns[wanted] = self._read(path, or_bare_list)
        return self._columns[wanted]

    @cached_property
    def key_documents(self) -> Documents:
        texts = [_NOTHING] * self.size
        for row, (key, headers) in enumerate(zip(self._keys, self.headers, strict=True)):
            if key is not None:
                with suppress(Unusable):
                    texts[row] = self._decoder.open(key, header(headers, decoding.KEY_SCHEMA_HEADER), "key")
        return Documents.parse(Joined.of(texts))

    def _read(self, path: Path, or_bare_list: bool) -> Column:
        if path.source == "value":
            return path.find(self.documents, or_bare_list=or_bare_list)
        if path.source == "header":
            return Column.of([bytes_text(header(each, path.inner)) for each in self.headers])
        if path.inner:
            return path.find(self.key_documents)
        if self._decoder.registry is None:
            return Column.of(list(map(bytes_text, self._keys)))
        return Column.of(list(map(self._whole_key, self._keys, self.headers, strict=True)))

    def _open_all_at_once(self, values: Joined) -> Documents | None:
        """The usual batch, whose records are all sound and written alike, needs no decision for each."""
        if not values or values.sizes.min() <= 0:
            return None
        if self._decoder.registry and any(
            header(each, decoding.VALUE_SCHEMA_HEADER) for each in filter(None, self.headers)
        ):
            return None
        try:
            return self._decoder.open_alike(values)
        except Unusable:
            return None

    def _open_one_by_one(self, values: Joined) -> Documents:
        texts, open_value = [_NOTHING] * len(values), self._decoder.open
        for row, (value, headers) in enumerate(zip(values, self.headers, strict=True)):
            if value is None:
                self.tombstones.append(row)
                continue
            try:
                texts[row] = open_value(
                    value, header(headers, decoding.VALUE_SCHEMA_HEADER) if headers else None
                )
            except Unusable as fault:
                self.unreadable[row] = Unusable(fault.reason, fault.detail)
        return Documents.parse(Joined.of(texts))

    def _whole_key(self, key: bytes | None, headers: Headers) -> object:
        """What a key holds, if it was written with a schema. Any other is text."""
        schema_header = header(headers, decoding.KEY_SCHEMA_HEADER)
        if key is not None and (schema_header or decoding.has_schema_id(key)):
            with suppress(Unusable, *JSON_ERRORS):
                return msgspec.json.decode(self._decoder.open(key, schema_header, "key"))
        return bytes_text(key)
