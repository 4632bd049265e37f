"""The records of the companions topic: their keys, and their values as JSON or Avro."""

from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import msgspec

from maxset.columns.amounts import PLACES
from maxset_topics.messages import KeyedCompanions, Snapshot

_COUNT = "double"  # a fraction in a damped window, and a sink's column has one type


def _record(name: str, **types: Any) -> dict[str, Any]:
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return {"type": "record", "name": name, "namespace": "maxset", "fields": fields}


_COMPANION = _record(
    "Companion", item="string", count=_COUNT, confidence="double", lift="double", score="double"
)
_VALUE = {"type": "bytes", "logicalType": "decimal", "precision": 19, "scale": PLACES}
_COMPANION["fields"].append({"name": "value", "type": ["null", _VALUE], "default": None})
AVRO_SCHEMA = _record(
    "KeyedCompanions",
    version="int",
    **dict.fromkeys(("analysis", "partition", "group"), ("null", "string")),
    item="string",
    count=_COUNT,
    baskets=_COUNT,
    companions={"type": "array", "items": _COMPANION},
)


def avro_record(value: bytes) -> Any:
    """The JSON of `KeyedCompanions` as Avro takes it. No value passes through a float."""
    return msgspec.to_builtins(msgspec.json.decode(value, type=KeyedCompanions), builtin_types=[Decimal])


def key_prefix(analysis: str, label: str | None = None) -> str:
    """What comes before the item in a key. `label` is the window's group or partition."""
    escaped = "" if label is None else label.replace("%", "%25").replace("/", "%2F") + "/"
    return f"{analysis}/{escaped}" if analysis else escaped


def split_label(key: str) -> tuple[str, str] | None:
    """The label and the item of a key without its analysis, if it has both."""
    escaped, _, item = key.partition("/")
    label = unquote(escaped)
    return (label, item) if item and key_prefix("", label) + item == key else None


def label_of(cover: Snapshot) -> str | None:
    return cover.group if cover.partition is None else str(cover.partition)


def keyed_values(cover: Snapshot, rows: list[bytes]) -> list[bytes]:
    """Turn the JSON of `ItemCompanions` into that of `KeyedCompanions`."""
    partition = None if cover.partition is None else str(cover.partition)
    whose = {"version": 1, "analysis": cover.analysis or None, "partition": partition, "group": cover.group}
    opening = msgspec.json.encode(whose)[:-1] + b","
    return [opening + row[1:] for row in rows]
