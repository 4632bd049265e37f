"""Avro bodies as documents."""

import json
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any

import fastavro
import msgspec
from fastavro import _read_py
from fastavro.read import LOGICAL_READERS

from maxset.columns.interner import Spans
from maxset_topics.records.avro_batches import AvroBatches, TooIntricate
from maxset_topics.records.connect import UNITS_PER_MILLISECOND, Type
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable

_KINDS = ("null", "boolean", "int", "long", "float", "double", "bytes", "string", "array", "map")
_NAMED_KINDS = ("record", "error", "enum", "fixed")
_LAYOUT_KEYS = ("type", "name", "namespace", "precision", "scale")


class AvroReader:
    """Turns a body written with the schema `text` into a document of JSON's types."""

    def __init__(self, text: str, references: dict[str, str]) -> None:
        named: dict[str, Any] = {}
        for reference in references.values():
            fastavro.parse_schema(_essentials(json.loads(reference)), named)
        # fastavro remembers references only for a record. One of a single field is encoded as that is.
        field = {"name": "body", "type": _essentials(json.loads(text))}
        wrapper: Any = fastavro.parse_schema(
            {"type": "record", "name": "MaxsetBody", "fields": [field]}, named
        )
        self._wrapper, self._schema = wrapper, wrapper["fields"][0]["type"]
        for each in named.values():
            each.update(each.get("unchecked", {}))
        self._survey = _Survey(named)
        self._survey.takes_space(self._schema, ())
        self._batches: AvroBatches | None = None
        if not self._survey.recursive:
            with suppress(TooIntricate):
                self._batches = AvroBatches(self._schema, named, self._read)

    def __call__(self, body: bytes) -> Any:
        return self._read(self._schema, body)

    def read_all(self, bodies: Spans) -> Documents | None:
        return self._batches.documents(bodies) if self._batches else None

    def _read(self, schema: Any, body: bytes) -> Any:
        # The compiled reader recurses on the C stack, which a deep enough record would overflow.
        read: Any = _read_py.schemaless_reader if self._survey.recursive else fastavro.schemaless_reader
        stream, wrapper = BytesIO(body), self._wrapper | {"fields": [{"name": "body", "type": schema}]}
        try:
            document = read(stream, wrapper, handle_unicode_errors="replace")["body"]  # as Java reads it
            if self._survey.has_rich_values:
                document = msgspec.to_builtins(document)
        except RecursionError:
            raise Unusable("too_deep", "the record is nested too deeply") from None
        except Exception:  # damaged input surfaces as nearly any built-in error
            raise Unusable("bad_encoding", "the record does not match its Avro schema") from None
        if stream.tell() != len(body):
            raise Unusable("bad_encoding", "the record is longer than its Avro schema describes")
        return document


def _essentials(schema: Any) -> Any:
    """Only what decoding needs. fastavro checks defaults, symbols and more, which Java lets pass."""
    if not isinstance(schema, dict):
        return list(map(_essentials, schema)) if isinstance(schema, list) else schema
    kind = schema["type"]
    if kind not in _KINDS + _NAMED_KINDS:
        return _essentials(kind)
    kept = {key: schema[key] for key in _LAYOUT_KEYS if key in schema}
    if kind in ("record", "error"):
        kept["fields"] = [
            {"name": each["name"], "type": _essentials(each["type"])} for each in schema["fields"]
        ]
    elif inner := {"array": "items", "map": "values"}.get(kind):
        kept[inner] = _essentials(schema[inner])
    elif kind == "enum":
        kept |= {"symbols": ["A"], "unchecked": {"symbols": schema["symbols"]}}
    elif kind == "fixed":
        kept |= {"size": 1, "unchecked": {"size": schema["size"]}}
    is_date = schema.get("connect.name") == "io.debezium.time.Date"
    logical = "date" if is_date else schema.get("logicalType")
    if strict := LOGICAL_READERS.get(f"{kind}-{logical}"):
        kept["logicalType"] = f"maxset-{logical}"  # the table is shared with any other user of fastavro
        LOGICAL_READERS[f"{kind}-maxset-{logical}"] = _lenient(strict, str(logical))
    elif kind == "long" and (name := schema.get("connect.name")) in UNITS_PER_MILLISECOND:
        kept["logicalType"] = name
        LOGICAL_READERS[f"long-{name}"] = lambda value, *_: Type(name).read(value)
    return kept


def _lenient(strict: Callable[..., Any], logical: str) -> Callable[..., Any]:
    """A value that Python has no object for must not cost the record, which may not even need it."""

    def read(value: Any, writer_schema: Any, reader_schema: Any) -> Any:
        try:
            return strict(value, writer_schema, reader_schema)
        except ValueError, ArithmeticError, KeyError, TypeError:
            # A bare number would be taken for a time in some other unit.
            return f"{logical}({value})" if isinstance(value, int) else value

    return read


class _Survey:
    """Walks a parsed schema for the features that need care."""

    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._records: dict[str, bool] = {}
        self.recursive = False
        self.has_rich_values = False  # times, decimals, UUIDs or bytes, which become text

    def takes_space(self, schema: Any, parents: tuple[str, ...]) -> bool:
        """Whether a value of this schema has at least one byte."""
        if isinstance(schema, list):
            for branch in schema:
                self.takes_space(branch, parents)
            return True
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind = schema["type"]
        self.has_rich_values |= "logicalType" in schema or kind in ("bytes", "fixed")
        if kind in ("record", "error"):
            return self._record_takes_space(schema, parents)
        if kind == "array" and not self.takes_space(schema["items"], parents):
            raise ValueError("a few bytes could claim an endless array of values that take no space")
        if kind == "map":
            self.takes_space(schema["values"], parents)
        return bool(kind != "null" and schema.get("size") != 0)

    def _record_takes_space(self, schema: Any, parents: tuple[str, ...]) -> bool:
        name = schema["name"]
        if name in parents:
            self.recursive = True
            return True
        if name not in self._records:
            sized = [self.takes_space(field["type"], (*parents, name)) for field in schema["fields"]]
            self._records[name] = any(sized)
        return self._records[name]
