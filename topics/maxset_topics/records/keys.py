"""The keys of a batch of records: as text, as documents, and as the ids of rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from maxset.columns import Int64s
from maxset.encoding.tape import OBJECT
from maxset_topics.records import connect, decoding
from maxset_topics.records.column import Column
from maxset_topics.records.decoding import Decoder, Headers, header
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.finder import Finder
from maxset_topics.records.joined import Joined
from maxset_topics.records.paths import WHOLE, Path
from maxset_topics.records.values import bytes_text, text_of

_STRUCT = b"Struct{"  # how Kafka Connect's StringConverter writes a key that has columns
_MAY_BE_DOCUMENT = re.compile(rb'[\s{\["]|\xef\xbb\xbf|Struct\{')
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
        return Finder(self.documents.only(framed)).follow(WHOLE).otherwise(self._texts)

    def named(self, path: Path) -> Column:
        """What the keys hold at a path, with or without the `payload` that Kafka Connect puts around it."""
        if not self.documents.present.any():
            return Column.same(None, len(self._keys))
        found = Finder(connect.payloads(self.documents)).column(path)
        return found if found.kinds.all() else found.otherwise(self._finder.column(path))

    def ids(self) -> Column:
        """Equal for one row however its key is encoded, and to the id that its columns give in a value."""
        keys = connect.payloads(self.documents)
        # Plainly `_id_of`, but the usual key of one column needs no Python object.
        one_column = (keys.first_bytes == OBJECT) & (keys.token_counts == 3)
        ids = self._or_text(keys._replace(roots=keys.roots + 2 * one_column.astype(np.int32)))
        return ids.mapped(_id_of) if dict in map(type, ids.values) else ids

    def bare_ids(self) -> Column:
        """The keys that are only an id, with no name. One in a binary form could never equal a value's."""
        column = self._or_text(connect.payloads(self.documents))
        is_scalar = column.holds([type(key) in (int, float, str) for key in column.values])
        texts = ((key or b"").decode(errors="surrogateescape") for key in self._keys)
        is_text = np.array(
            [text.isprintable() and not text.startswith(("{", "[")) for text in texts], np.bool_
        )
        return column.only(is_scalar & (is_text | self.documents.present))

    def id_column(self, path: Path) -> Column:
        return self.named(path) if path.inner else self.ids()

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

    def _or_text(self, documents: Documents) -> Column:
        if not documents.present.any():
            return self._texts
        decoded = Column.of_documents(documents)
        return decoded if decoded.kinds.all() else decoded.otherwise(self._texts)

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
