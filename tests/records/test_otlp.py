import json
import random

import pytest
from google.protobuf import json_format
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from maxset_topics.records import Extractor, Shape
from tests.records import telemetry
from tests.records.reading import assert_alone_as_together, baskets, damaged, extract, reasons
from tests.records.telemetry import encode_logs, encode_spans, log, random_logs, random_spans

OWN = (
    "severity",
    "body",
    "name",
    "kind",
    "duration_ms",
    "trace_id",
    "scope.name",
    "events[*].exception.type",
)
FIELDS = ("service.name", "zone", "http.status", "status", "tags", *OWN)
SIGNALS = {"logs": (random_logs, encode_logs), "spans": (random_spans, encode_spans)}
both_encodings = pytest.mark.parametrize("encoding", ["json", "protobuf"])


def items(flat, names):
    def spelt(value):
        whole = type(value) is float and value.is_integer()
        return value if type(value) is str else json.dumps(int(value) if whole else value)

    values = {name: flat[name] if type(flat[name]) in (list, tuple) else [flat[name]] for name in flat}
    return sorted(f"{name}={spelt(each)}" for name in names for each in values.get(name, ()) if each != "")


def payloads(rng, count, encodings, signals=tuple(SIGNALS)):
    values, expected = [], []
    for row in range(count):
        make, encode = SIGNALS[rng.choice(signals)]
        records, flats = zip(*make(rng), strict=True)
        values.append(encode(records, rng.choice(encodings)))
        expected += [(row, flat) for flat in flats]
    return values, expected


@pytest.mark.parametrize("encodings", [["json"], ["protobuf"], ["json", "protobuf"]], ids="+".join)
@pytest.mark.parametrize("signals", [["logs"], ["spans"], ["logs", "spans"]], ids="+".join)
def test_each_log_record_and_span_is_a_basket_of_its_flat_fields(encodings, signals):
    values, expected = payloads(random.Random(1), 40, encodings, signals)
    extracted = extract(values, unwrap="otlp", fields=FIELDS, time="time")
    assert baskets(extracted) == [items(flat, FIELDS) for _, flat in expected]
    assert extracted.origins.tolist() == [row for row, _ in expected]
    assert extracted.times.tolist() == [flat["time"] // 10**6 for _, flat in expected]

    everything = extract(values, unwrap="otlp", fields=("*",))
    assert baskets(everything) == [items(flat["*"], flat["*"]) for _, flat in expected]
    prefixed = extract(values, unwrap="otlp", fields=("http.*",))
    assert baskets(prefixed) == [items(flat, ["http.status", "http.method"]) for _, flat in expected]


@both_encodings
@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("zone", ["zone=own"]),
        ("resource.zone", ["resource.zone=wide"]),
        ("resource.*", ["resource.zone=wide"]),
        ("body.user.id", ["body.user.id=7"]),
        ("body.*", ["body.user.id=7"]),
        ("order.lines[*].sku", ["order.lines[*].sku=JAM", "order.lines[*].sku=TEA"]),
        ("digest", ["digest=AP8="]),
        ("ratio", ["ratio=NaN"]),
        ("severity", ["severity=ERROR"]),
        ("attributes.severity", ["attributes.severity=own"]),
        ("severity_number", ["severity_number=17"]),
        ("timeUnixNano", ["timeUnixNano=5"]),
        ("n=length(zone)", ["n=3"]),
    ],
)
def test_ways_to_name_a_value(encoding, field, expected):
    attributes = {"zone": "own", "severity": "own", "digest": b"\0\xff", "ratio": float("nan")}
    attributes["order"] = {"lines": [{"sku": "TEA"}, {"sku": "JAM"}]}
    severity = telemetry.SeverityNumber.ERROR
    record = log(
        {"zone": "wide"},
        attributes=attributes,
        body='{"user":{"id":7}}',
        severity_number=severity,
        timestamp=5,
    )
    assert baskets(extract([encode_logs([record], encoding)], unwrap="otlp", fields=(field,))) == [expected]


@both_encodings
def test_a_bad_log_record_is_rejected_alone(encoding):
    records = [log({}, attributes=each) for each in ({"a": 1}, {"a": {"b": 1}}, {"z": 1}, {"a": 2})]
    extracted = extract([encode_logs(records, encoding)], unwrap="otlp", fields=("a",))
    assert baskets(extracted) == [["a=1"], ["a=2"]]
    assert [(each.reason, each.detail[-11:]) for each in extracted.rejected] == [
        ("bad_items", "(element 2)"),
        ("no_items", "(element 3)"),
    ]


def test_what_is_not_logs_or_traces_is_rejected_and_an_empty_request_is_skipped():
    metric = {"name": "requests", "gauge": {"data_points": [{"as_int": 1}]}}
    metrics = MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}])
    good = encode_logs([log({"a": 1})], "protobuf")
    values = [metrics.SerializeToString(), json_format.MessageToDict(metrics), good[:-1], {"items": []}]
    values += [b"", {}, {"resourceLogs": [{"scopeLogs": None}]}, None, good]
    extracted = extract(values, unwrap="otlp", fields=("a",))
    assert reasons(extracted) == dict.fromkeys(range(4), "bad_encoding")
    assert (extracted.skipped, extracted.tombstones, extracted.origins.tolist()) == (3, 1, [8])


def test_protobuf_fields_may_come_in_any_order_and_unknown_ones_are_skipped():
    def sized(number, body):
        return bytes([number << 3 | 2, len(body)]) + body

    def attribute(name):
        return sized(6, sized(2, sized(1, b"v")) + sized(1, name))

    record = attribute(b"a") + sized(3, b"INFO") + b"\xf8\x07\x01" + attribute(b"b")
    value = sized(1, sized(2, sized(2, record)))
    assert len(LogsData.FromString(value).resource_logs[0].scope_logs[0].log_records[0].attributes) == 2
    assert (
        baskets(extract([value + value], unwrap="otlp", fields=("*", "severity")))
        == [["a=v", "b=v", "severity=INFO"]] * 2
    )


def test_protobuf_that_is_nested_too_deeply_or_grows_much_as_json():
    def nested(levels):
        return [nested(levels - 1)] if levels else "x"

    deep = LogsData()
    value = deep.resource_logs.add().scope_logs.add().log_records.add().body
    for _ in range(60):
        value = value.array_value.values.add()
    growing = encode_logs([log({"a": "\0" * 600}, body=nested(20))], "protobuf")
    extracted = extract([deep.SerializeToString(), growing], unwrap="otlp", fields=("a",))
    assert (reasons(extracted), baskets(extracted)) == ({0: "bad_encoding"}, [["a=" + "\0" * 600]])


def test_a_resource_cannot_multiply_a_long_list_by_many_log_records():
    resource = {"a": ["x"] * 2000}
    values = [encode_logs([log(resource)] * count, "protobuf") for count in (600, 2)]
    for field in ("a", "*"):
        extracted = extract(values, unwrap="otlp", fields=(field,))
        assert (reasons(extracted), baskets(extracted)) == ({0: "too_large"}, [["a=x"]] * 2)


def test_damaged_records_spoil_only_themselves():
    rng = random.Random(2)
    values = [damaged(rng, json.loads(value), 0.02) for value in payloads(rng, 60, ["json"])[0]]
    for value in payloads(rng, 120, ["protobuf"])[0]:
        at = rng.randrange(len(value))
        values.append(value[:at] + rng.randbytes(1) + value[at + rng.randrange(2) :])
    assert_alone_as_together(values, unwrap="otlp", fields=(*FIELDS, "*", "severity_number"), time="time")


def test_a_misspelt_attribute_is_named():
    extractor = Extractor(Shape(unwrap="otlp", fields=("service.nmae", "severity")))
    extractor.extract(payloads(random.Random(3), 3, ["protobuf"], ["logs"])[0])
    assert extractor.unmatched_paths() == [("service.nmae", "service.name")]
