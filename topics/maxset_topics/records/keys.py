"""The keys of a batch of records: as text, as documents, and as the ids of rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s
from maxset_topics.records import connect, decoding
from maxset_topics.records.column import Column
from maxset_topics.records.decoding import Decoder, Headers, header
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.finder import Finder
from maxset_topics.records.joined import Joined
from maxset_topics.records.paths import Path
from maxset_topics.records.values import bytes_text, text_of

_STRUCT = b"Struct{"  # how Kafka Connect's StringConverter writes a key that has columns
_MAY_BE_DOCUMENT = re.compile(rb'\s*[{\["]|\xef\xbb\xbf|Struct\{')
_FIRST_BYTES = np.isin(np.arange(256), list(b'{[" \t\r\n\xefS\0\1'))
_NEXT_COLUMN = re.compile(r",(?=\w+=)")


class Keys:
    def __init__(self, decoder: Decoder, keys: Sequence[bytes | None], headers: Sequence[Headers]) -> None:
        self._decoder = decoder
        self._keys = keys
        self._headers = headers

    def take(self, rows: Int64s) -> Keys:
        chosen = rows.tolist()
        return Keys(
            self._decoder, [self._keys[row] for row in chosen], [self._headers[row] for row in chosen]
        )

    def column(self, path: Path) -> Column:
        if path.inner:
            return self._finder.column(path)
        if self._decoder.registry is None:
            return self._texts
        # Only a key that was written with a schema is decoded.
        framed = np.array(list(map(self._has_schema, range(len(self._keys)))), np.bool_)
        return Finder(self.documents.only(framed)).follow(connect.WHOLE).otherwise(self._texts)

    def named(self, path: Path) -> Column:
        """What the keys hold at a path, with or without the `payload` that Kafka Connect puts around it."""
        return Finder(connect.payloads(self.documents)).column(path).otherwise(self._finder.column(path))

    @cached_property
    def contents(self) -> Column:
        """Each key as one value: what it holds if it is a document, or else its text."""
        decoded = Column.of_documents(connect.payloads(self.documents))
        return decoded if decoded.kinds.all() else decoded.otherwise(self._texts)

    def ids(self) -> Column:
        """Equal for one row however its key is encoded, and to the id that its columns give in a value."""
        return self.contents.mapped(_id_of) if dict in map(type, self.contents.values) else self.contents

    def id_column(self, path: Path) -> Column:
        return self.named(path) if path.inner else self.ids()

    def are_opaque(self) -> NDArray[np.bool_]:
        """Which keys are neither a document nor plain text."""
        texts = ((key or b"").decode(errors="surrogateescape") for key in self._keys)
        odd = [not text.isprintable() or text.startswith(("{", "[")) for text in texts]
        return np.array(odd, np.bool_) & ~self.documents.present

    @cached_property
    def documents(self) -> Documents:
        """Absent for a key that is null, plain text or a bare number, or cannot be opened."""
        keys = Joined.of(self._keys)
        if self._decoder.registry and any(map(_schema_header, filter(None, self._headers))):
            return self._open_one_by_one(np.flatnonzero(keys.sizes >= 0))
        rows = np.flatnonzero((keys.sizes > 0) & _FIRST_BYTES[keys.first_bytes])
        if len(rows) and self._may_be_document(rows[0]):
            with suppress(Unusable):
                return self._decoder.open_alike(keys.take(rows), "key").placed(rows, len(keys))
        return self._open_one_by_one(rows)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.documents)

    @cached_property
    def _texts(self) -> Column:
        return Column.of(list(map(bytes_text, self._keys)))

    def _has_schema(self, row: int) -> bool:
        return bool(_schema_header(self._headers[row]) or decoding.has_schema_id(self._keys[row] or b""))

    def _may_be_document(self, row: int) -> bool:
        return bool(_MAY_BE_DOCUMENT.match(self._keys[row] or b"")) or self._has_schema(row)

    def _open_one_by_one(self, rows: Int64s) -> Documents:
        texts = {}
        for row in filter(self._may_be_document, rows.tolist()):
            key = self._keys[row] or b""
            with suppress(Unusable, UnicodeDecodeError):
                if key.startswith(_STRUCT) and key.endswith(b"}"):
                    columns = _NEXT_COLUMN.split(key[len(_STRUCT) : -1].decode())
                    texts[row] = msgspec.json.encode(dict(each.partition("=")[::2] for each in columns))
                else:
                    texts[row] = self._decoder.open(key, _schema_header(self._headers[row]), "key")
        opened = np.array(list(texts), np.int64)
        return Documents.parse(Joined.of(list(texts.values()))).placed(opened, len(self._keys))


def _schema_header(headers: Headers) -> bytes | None:
    return header(headers, decoding.KEY_SCHEMA_HEADER)


def _id_of(key: Any) -> Any:
    if type(key) is not dict:
        return key
    if len(key) == 1:
        return next(iter(key.values()))
    return [text_of(key[name]) for name in sorted(key)] or None
