"""OpenTelemetry's logs and traces in Protobuf, rewritten as its JSON so that one reader serves both."""

from maxset.columns.interner import Spans
from maxset.encoding.transcoding import (
    BOOLEAN,
    BYTES,
    FIXED64,
    INTEGER,
    MESSAGE,
    TEXT,
    Field,
    Schema,
    as_json,
)
from maxset_topics.records.joined import NULL, Joined


def _many(name: str, message: str) -> Field:
    return Field(name, MESSAGE, message, repeated=True)


_ATTRIBUTES = _many("attributes", "KeyValue")
_RESOURCE, _SCOPE = Field("resource", MESSAGE, "Resource"), Field("scope", MESSAGE, "Scope")
_TRACE_ID, _SPAN_ID = Field("traceId", BYTES, size=16), Field("spanId", BYTES, size=8)
_MESSAGES = {
    "Logs": {1: _many("resourceLogs", "ResourceLogs")},
    "Traces": {1: _many("resourceSpans", "ResourceSpans")},
    "ResourceLogs": {1: _RESOURCE, 2: _many("scopeLogs", "ScopeLogs")},
    "ResourceSpans": {1: _RESOURCE, 2: _many("scopeSpans", "ScopeSpans")},
    "ScopeLogs": {1: _SCOPE, 2: _many("logRecords", "LogRecord")},
    "ScopeSpans": {1: _SCOPE, 2: _many("spans", "Span")},
    "Resource": {1: _ATTRIBUTES},
    "Scope": {1: Field("name", TEXT), 2: Field("version", TEXT), 3: _ATTRIBUTES},
    "LogRecord": {
        1: Field("timeUnixNano", FIXED64),
        2: Field("severityNumber", INTEGER),
        3: Field("severityText", TEXT),
        5: Field("body", MESSAGE, "AnyValue"),
        6: _ATTRIBUTES,
        9: _TRACE_ID,
        10: _SPAN_ID,
        11: Field("observedTimeUnixNano", FIXED64),
        12: Field("eventName", TEXT),
    },
    "Span": {
        1: _TRACE_ID,
        2: _SPAN_ID,
        4: Field("parentSpanId", BYTES, size=8),
        5: Field("name", TEXT),
        6: Field("kind", INTEGER),
        7: Field("startTimeUnixNano", FIXED64),
        8: Field("endTimeUnixNano", FIXED64),
        9: _ATTRIBUTES,
        11: _many("events", "Event"),
        15: Field("status", MESSAGE, "Status"),
    },
    "Event": {2: Field("name", TEXT), 3: _ATTRIBUTES},
    "Status": {2: Field("message", TEXT), 3: Field("code", INTEGER)},
    "KeyValue": {1: Field("key", TEXT), 2: Field("value", MESSAGE, "AnyValue")},
    # Two of these names are not OTLP's: such values are finished in Python, once for each distinct one.
    "AnyValue": {
        1: Field("stringValue", TEXT),
        2: Field("boolValue", BOOLEAN),
        3: Field("intValue", INTEGER),
        4: Field("doubleBits", FIXED64),
        5: Field("arrayValue", MESSAGE, "ArrayValue"),
        6: Field("kvlistValue", MESSAGE, "KeyValueList"),
        7: Field("bytesHex", BYTES),
    },
    "ArrayValue": {1: _many("values", "AnyValue")},
    "KeyValueList": {1: _many("values", "KeyValue")},
}
# Nothing names the signal, but a span starts with bytes where a log record has a number.
_SCHEMA = Schema.of(_MESSAGES, roots=("Logs", "Traces"))
_FIRST_TAG = 1 << 3 | 2

SCALAR_KEYS = frozenset(
    field.name
    for name in ("LogRecord", "Span")
    for field in _MESSAGES[name].values()
    if field.kind != MESSAGE
)


def transcoded(values: Joined) -> Joined:
    """Those values that are such Protobuf, as JSON, and the others as they are."""
    if not ((values.first_bytes == _FIRST_TAG) | (values.sizes == 0)).any():
        return values
    firsts = values.marks[:-1] + 1
    data, sizes = as_json(_SCHEMA, Spans(values.data, firsts, values.marks[1:]))
    texts = Joined([data[:-1].tobytes()], sizes)
    if (null := values.sizes == NULL).any():
        return Joined.of([None if is_null else text for is_null, text in zip(null, texts, strict=True)])
    return texts
