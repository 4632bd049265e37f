"""Random logs and spans from OpenTelemetry's own SDK and encoders, with the flat fields of each."""

from opentelemetry.exporter.otlp.json.common import log_encoder as json_logs
from opentelemetry.exporter.otlp.json.common import trace_encoder as json_spans
from opentelemetry.exporter.otlp.proto.common import log_encoder as protobuf_logs
from opentelemetry.exporter.otlp.proto.common import trace_encoder as protobuf_spans
from opentelemetry.logs import LogRecord, SeverityNumber
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode

from tests.records.shapes import INSTANT

NAMES = ["zone", "http.status", "http.method", 'é"\\', "status", "tags"]
VALUES = ["a", 'q"\\\n\0é😀', "", 503, 0, -1, 2**63 - 1, -(2**63), 0.1, 2.0, 1e300, True, False, ("x", "y")]


def encode_logs(logs, encoding):
    if encoding == "json":
        return json_logs.encode_logs(logs).to_json().encode()
    return protobuf_logs.encode_logs(logs).SerializeToString()


def encode_spans(spans, encoding):
    if encoding == "json":
        return json_spans.encode_spans(spans).to_json().encode()
    return protobuf_spans.encode_spans(spans).SerializeToString()


def log(resource, scope=None, **fields):
    return ReadableLogRecord(LogRecord(**fields), Resource(resource), scope)


def random_logs(rng):
    """Pairs of a log record and its flat fields, in the order in which an encoder writes them."""
    for resource, scope, own, flat in _places(rng):
        time, severity = INSTANT * 10**6 + rng.randrange(10**12), rng.choice(list(SeverityNumber)[1:])
        fields = {rng.choice(["timestamp", "observed_timestamp"]): time, "body": rng.choice(["up", "down"])}
        text = rng.choice([None, "Warning"])
        record = log(resource, scope, attributes=own, severity_number=severity, severity_text=text, **fields)
        yield record, flat | {"time": time, "severity": text or severity.name, "body": fields["body"]}


def random_spans(rng):
    for resource, scope, own, flat in _places(rng):
        start, micros = INSTANT * 10**6 + rng.randrange(10**12), rng.randrange(10**6)
        name, kind, code = (
            rng.choice(["GET /", "pay"]),
            rng.choice(list(SpanKind)),
            rng.choice(list(StatusCode)),
        )
        context = SpanContext(rng.getrandbits(128), rng.getrandbits(64), is_remote=False)
        events = [Event("exception", {"exception.type": "Timeout"}, start)] * rng.randrange(2)
        span = ReadableSpan(
            name,
            context,
            resource=Resource(resource),
            attributes=own,
            events=events,
            kind=kind,
            status=Status(code),
            start_time=start,
            end_time=start + 1000 * micros,
            instrumentation_scope=scope,
        )
        yield (
            span,
            flat
            | {
                "time": start,
                "name": name,
                "kind": kind.name,
                "status": code.name,
                "duration_ms": micros / 1000,
                "trace_id": f"{context.trace_id:032x}",
                "events[*].exception.type": ["Timeout"] * len(events),
            },
        )


def _places(rng):
    def attributes():
        return {name: rng.choice(VALUES) for name in rng.sample(NAMES, rng.randrange(4))}

    for service in range(rng.randint(1, 3)):
        resource = attributes() | {"service.name": f"s{service}"}
        for library in range(rng.randint(1, 2)):
            scope = InstrumentationScope(f"lib{library}", attributes=attributes())
            for _ in range(rng.randint(1, 4)):
                own = attributes()
                merged = resource | dict(scope.attributes) | own
                yield resource, scope, own, merged | {"scope.name": scope.name, "*": merged}
