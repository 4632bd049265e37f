"""OTLP's typed values and enumerations, as plain ones."""

import base64
import math
import struct
from typing import Any

from maxset_topics.records.values import number_of

SPAN_KINDS = ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
STATUS_CODES = ("UNSET", "OK", "ERROR")
SEVERITIES = (
    "UNSPECIFIED",
    *(
        level + step
        for level in ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
        for step in ("", "2", "3", "4")
    ),
)


def plain(value: Any) -> Any:
    """What an `AnyValue` holds. One that is malformed holds nothing."""
    if type(value) is not dict:
        return None
    for kind, inner in value.items():
        match kind, inner:
            case ("stringValue", str()) | ("boolValue", bool()) | ("bytesValue", str()):
                return inner
            case "intValue" | "doubleValue", str() | int() | float():
                return inner if (number := number_of(inner)) is None else _finite(number)
            case "doubleBits", int() if -(2**63) <= inner < 2**63:
                return _finite(struct.unpack("d", struct.pack("q", inner))[0])
            case "bytesHex", str() if not inner.strip("0123456789abcdef") and len(inner) % 2 == 0:
                return base64.b64encode(bytes.fromhex(inner)).decode()
            case "arrayValue", dict():
                return list(map(plain, _objects(inner.get("values"))))
            case "kvlistValue", dict():
                return _plain_map(inner.get("values"))
    return None


def plain_events(events: Any) -> list[dict[str, Any]]:
    return [_plain_map(event.get("attributes")) | {"name": event.get("name")} for event in _objects(events)]


def symbol(symbols: tuple[str, ...], value: Any) -> Any:
    """An enumeration's number as its name. Some writers give the name, with that of its type before it."""
    if type(value) is str:
        return value.rpartition("_")[2]
    return symbols[value] if type(value) is int and 0 <= value < len(symbols) else value


def severity_number(value: Any) -> Any:
    return SEVERITIES.index(name) if (name := symbol(SEVERITIES, value)) in SEVERITIES else value


def _finite(number: float) -> Any:
    """The others are spelt as OTLP's JSON spells them."""
    if type(number) is int or math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _objects(values: Any) -> list[dict[str, Any]]:
    return [value for value in values if type(value) is dict] if type(values) is list else []


def _plain_map(pairs: Any) -> dict[str, Any]:
    return {str(pair.get("key", "")): plain(pair.get("value")) for pair in _objects(pairs)}
