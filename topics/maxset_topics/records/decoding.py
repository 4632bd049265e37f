"""From a record's bytes to valid JSON: limits, Schema Registry framing and the binary formats."""

import codecs
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import msgspec
import numpy as np

from maxset.columns.interner import Spans
from maxset_topics.records.documents import MAX_DEPTH, Documents, check_json
from maxset_topics.records.errors import ShapeError, Unusable
from maxset_topics.records.formats import Format
from maxset_topics.records.joined import Joined
from maxset_topics.records.registry import Part, Reader, Registry

MAX_RECORD_BYTES = 16 * 2**20
VALUE_SCHEMA_HEADER = "__value_schema_id"
KEY_SCHEMA_HEADER = "__key_schema_id"

Headers = Sequence[tuple[str, bytes | str | None]] | None

_ID_LENGTHS = {b"\0": 5, b"\1": 17}  # a marker byte, then a four-byte id or a GUID
_GLUE_PREFIXES = (b"\3\0", b"\3\5")  # a version, then whether the body is compressed
_SURELY_JSON = (b'{"', b'["')


@runtime_checkable
class _BatchReader(Protocol):
    def read_all(self, bodies: Spans) -> Documents | None:
        """None if this schema's bodies can be read only one by one."""


class Decoder:
    """Opens keys and values in one format. Each method raises `Unusable` for a bad record."""

    def __init__(self, format: Format, registry: Registry | None) -> None:
        if format in ("avro", "protobuf") and registry is None:
            raise ShapeError(f"format {format} needs the URL of a Schema Registry")
        self._format = format
        self.registry = None if format == "json" else registry

    def open(self, data: bytes, schema_header: bytes | None, part: Part = "value") -> bytes:
        """The document in `data`, as valid JSON."""
        _check_size(len(data))
        if schema_header:
            length = _ID_LENGTHS.get(schema_header[:1], 0)
            schema_id, indexes, body = schema_header[:length], schema_header[length:], data
        elif data.startswith(_GLUE_PREFIXES):
            raise Unusable(
                "bad_encoding", "the record is framed for AWS Glue Schema Registry, which is not supported"
            )
        else:
            length = _ID_LENGTHS.get(data[:1], 0)
            schema_id, indexes, body = data[:length], b"", data[length:]
        read = self._reader(schema_id if len(schema_id) == length else b"", body, part)
        if read is not None:
            return msgspec.json.encode(read(indexes + body))
        text = body.removeprefix(codecs.BOM_UTF8)
        check_json(text)
        return text

    def open_alike(self, values: Joined, part: Part = "value") -> Documents:
        """The documents in values that have no schema header. If `Unusable`, open them one by one."""
        _check_size(int(values.sizes.max()))
        first = values.text(0)
        length = _ID_LENGTHS.get(first[:1], 0)
        schema_id = first[:length]
        if length and not (len(schema_id) == length and _are_framed_alike(values, schema_id)):
            raise Unusable("bad_encoding", "the records are not framed alike")
        read = self._reader(schema_id, first[length:], part)
        if read is None:
            return Documents.parse(Joined.of(values.texts(length)) if length else values, MAX_DEPTH)
        at_once = read.read_all(values.spans(length)) if isinstance(read, _BatchReader) else None
        return at_once or Documents.of(list(map(read, values.texts(length))))

    def _reader(self, schema_id: bytes, body: bytes, part: Part) -> Reader | None:
        if self._format in ("avro", "protobuf"):
            if not schema_id:
                raise Unusable("bad_encoding", "the record has no schema id in its prefix or a header")
        elif not schema_id or self._format == "json" or body.startswith(_SURELY_JSON):
            return None
        if self.registry is not None:
            return self.registry.reader(schema_id, part)
        if body.lstrip().startswith((b"{", b"[")):
            return None
        raise Unusable("needs_registry", "the record is Avro or Protobuf: give a Schema Registry URL")


def has_schema_id(data: bytes) -> bool:
    """Whether it starts as if it had. Ids count from 1, which rules out small binary numbers."""
    length = _ID_LENGTHS.get(data[:1], 0)
    return len(data) > length and any(data[1:length])


def _are_framed_alike(values: Joined, schema_id: bytes) -> bool:
    look_like_json = np.any([values.have(start, len(schema_id)) for start in _SURELY_JSON], axis=0)
    return bool(values.have(schema_id).all() and (look_like_json == look_like_json[0]).all())


def _check_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise Unusable("too_large", f"the record is larger than {MAX_RECORD_BYTES:,} bytes")


def header(headers: Headers, name: str) -> bytes | None:
    """The last header of that name, as Kafka's own clients read it."""
    for key, value in reversed(headers or ()):
        if key == name:
            return value.encode() if isinstance(value, str) else value
    return None
