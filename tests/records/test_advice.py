import random
import shlex

import pytest

from maxset_topics.records import Extractor, Shape, advise
from tests.records.reading import encoded, extract
from tests.records.shapes import INSTANT, ISO
from tests.records.telemetry import encode_logs, log


def advice(make, **shape):
    return advise(Extractor(Shape(**shape)), values(make), keys(), None)


def values(make):
    rng = random.Random(1)
    return [encoded(make(rng, number)) for number in range(100)]


def keys():
    return [b"%d" % number for number in range(100)]


def request(rng, number):
    return {
        "request_id": f"secret{number}",
        "env": "prod",
        "service": rng.choice("abc"),
        "http": {"status": rng.choice([200, 503])},
        "latency_ms": 10.5 * number,
        "ts": INSTANT + number,
    }


def order(rng, number):
    return {"no": number, "at": ISO, "lines": [{"sku": sku, "qty": 1} for sku in rng.sample("abcd", 2)]}


def audit(rng, _):
    return {"Records": [{"user": rng.choice("ab"), "action": rng.choice("xy")} for _ in range(3)]}


def change(rng, number):
    return {"op": "c", "before": None, "after": {"id": number, "skus": rng.sample("abcd", 2)}, "source": {}}


def telemetry(rng, number):
    record = log(
        {"service.name": rng.choice("ab")}, attributes={"zone": rng.choice("xy")}, timestamp=INSTANT * 10**6
    )
    return encode_logs([record], "protobuf" if number % 2 else "json")


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (request, "--fields service,http.status,latency_ms=500..900 --time ts"),
        (order, "--items 'lines[*].sku' --time at"),
        (lambda rng, n: {"order_id": n // 3, "sku": rng.choice("abc")}, "--items sku --basket-by order_id"),
        (lambda rng, _: {"tags": rng.sample("abcd", 2)}, "--items tags"),
        (audit, "--each 'Records[*]' --fields user,action"),
        (change, "--unwrap debezium --items skus"),
        (telemetry, "--unwrap otlp --fields zone,service.name --time time"),
    ],
)
def test_the_proposed_settings_take_every_record(make, settings):
    assert advice(make)[-1] == f"try {settings}"
    words = shlex.split(settings)
    shape = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    shape["fields"] = tuple(filter(None, shape.get("fields", "").split(",")))
    extracted = extract(values(make), keys(), **shape)
    assert (len(set(extracted.origins.tolist())), extracted.rejected) == (100, [])


def test_keys_are_listed_without_their_values():
    assert [" ".join(line.split()) for line in advice(request)[:5]] == [
        "keys in 100 records:",
        "request_id in 100% 100 values, nearly unique",
        "env in 100% constant",
        "service in 100% 3 values",
        "http.status in 100% 2 numbers",
    ]


def test_constant_and_nearly_unique_fields_are_pointed_out():
    expected = [
        "request_id is nearly unique, with 100 values: leave it out",
        "env has one value in all 100 records, so it would join every itemset",
        "latency_ms is nearly unique, with 100 values: try ranges, as in --fields latency_ms=500..900",
    ]
    assert advice(request, fields=("request_id", "env", "service", "latency_ms")) == expected
    assert advice(request, fields=("*",))[:3] == expected
    assert advice(request, fields=("service", "latency_ms=100..500")) == []


def test_fields_that_run_through_one_list_are_pointed_out():
    [line] = advice(audit, fields=("Records[*].user", "Records[*].action"))
    assert line.endswith("give --each 'Records[*]' --fields user,action")
    assert advice(audit, fields=("Records[*].user",)) == []
    assert advice(audit, each="Records", fields=("user", "action")) == []


def test_an_envelope_is_pointed_out_even_with_paths():
    assert "--unwrap debezium" in advice(change, items="after.skus")[0]


def test_a_lookup_that_lists_no_item_is_pointed_out():
    assert advice(order, items="lines[*].sku", lookup={"a": ["first"]}) == []
    assert advice(order, items="lines[*].sku", lookup={"first": ["z"]}) == [
        "no item of these records is in the lookup"
    ]


def test_records_with_no_keys_get_no_advice():
    assert advise(Extractor(Shape()), [None, b"junk", b"", b"5"]) == advise(Extractor(Shape()), []) == []
