import json
import random

import pytest

from maxset_topics.records import Extractor, Registry, Shape, ShapeError
from tests.records.reading import (
    assert_alone_as_together,
    baskets,
    damaged,
    encoded,
    extract,
    labels,
    reasons,
)
from tests.records.shapes import INSTANT
from tests.support.registry import LocalRegistry, avro_body, framed


def random_batch(rng):
    events = [
        {
            "user": rng.choice("abc"),
            "code": rng.randrange(600),
            "ts": INSTANT + n,
            "tags": rng.sample("xyz", 2),
        }
        for n in range(rng.randrange(5))
    ]
    return {
        "account": rng.choice(["a1", "a2"]),
        "zones": rng.sample("pq", rng.randrange(3)),
        "events": events,
    }


@pytest.mark.parametrize("each", ["events[*]", "events", "$.events", "events[?user]", "text"])
def test_each_element_is_a_basket_with_what_it_takes_from_its_record(each):
    rng = random.Random(1)
    records = [random_batch(rng) for _ in range(200)]
    records = [record | {"text": json.dumps(record["events"])} for record in records]
    shape = {"items": "tags", "fields": ("user", "$.zones"), "time": "ts", "group_by": "$.account"}
    extracted = extract(records, each=each, where=("code>=100",), **shape)
    events = [(row, record, event) for row, record in enumerate(records) for event in record["events"]]
    kept = [(row, record, event) for row, record, event in events if event["code"] >= 100]
    assert baskets(extracted) == [
        sorted([*event["tags"], f"user={event['user']}", *(f"zones={zone}" for zone in record["zones"])])
        for _, record, event in kept
    ]
    assert extracted.origins.tolist() == [row for row, _, _ in kept]
    assert extracted.times.tolist() == [event["ts"] for _, _, event in kept]
    assert labels(extracted.groups) == [record["account"] for _, record, _ in kept]
    assert (extracted.filtered, extracted.rejected) == (len(events) - len(kept), [])
    assert extracted.skipped == sum(not record["events"] for record in records)


def test_a_bad_element_is_rejected_alone_and_a_bad_record_once():
    records = [
        {"all": [["a"], 5, {"items": ["b"]}, [["c"]]]},
        {},
        {"all": 5},
        b"{",
        None,
        {"all": {"items": []}},
    ]
    extracted = extract(records, each="all")
    assert (baskets(extracted), extracted.origins.tolist()) == ([["a"], ["b"], []], [0, 0, 5])
    assert [(row, detail) for row, _, detail in extracted.rejected][:4] == [
        (0, "the record has nothing at items (element 2)"),
        (0, "an item must be text or a number, not a list or an object (element 4)"),
        (1, "the record has nothing at all"),
        (2, "the value at all is not a list"),
    ]
    assert (reasons(extracted)[3], extracted.tombstones, extracted.record_count) == ("not_json", 1, 6)


def test_a_record_that_a_filter_rules_out_needs_no_list():
    records = [{"type": "ping"}, {"type": "audit", "all": [["a"]]}, b"<xml/>"]
    extracted = extract(records, [b"k", b"k", b"other"], each="all", where=("$.type=audit", "@key=k"))
    assert (baskets(extracted), extracted.filtered, extracted.rejected) == ([["a"]], 2, [])


@pytest.mark.parametrize(
    ("each", "record"),
    [
        ("[*]", [{"id": 1}, {"id": 2}]),
        ("a[*].b[*]", {"a": [{"b": [{"id": 1}]}, {"b": []}, {"b": [{"id": 2}]}]}),
        ("a.*", {"a": {"x": {"id": 1}, "y": {"id": 2}}}),
        ("a", {"a": ['{"id": 1}', '{"id": 2}']}),
    ],
)
def test_places_for_the_elements(each, record):
    assert baskets(extract([record], each=each, fields=("id",))) == [["id=1"], ["id=2"]]


def test_a_field_of_the_record_keeps_its_dollar_if_the_element_has_one_of_that_name():
    extracted = extract([{"id": 1, "all": [{"id": 2}]}], each="all", fields=("id", "$.id"))
    assert baskets(extracted) == [["$.id=1", "id=2"]]


def test_elements_cannot_multiply_a_long_list_of_their_record():
    records = [{"tags": ["x"] * 2000, "all": [{}] * count} for count in (600, 2)]
    extracted = extract(records, each="all", items="$.tags")
    assert (reasons(extracted), baskets(extracted)) == ({0: "too_large"}, [["x"]] * 2)


def test_a_record_with_too_many_elements_is_rejected_once():
    extracted = extract([[["a"]], [[]] * 100_001, [], [["b"]]], each="[*]")
    assert [each[:2] for each in extracted.rejected] == [(1, "too_large")]
    assert (baskets(extracted), extracted.origins.tolist()) == ([["a"], ["b"]], [0, 3])


def test_avro():
    event = {"type": "record", "name": "Event", "fields": [{"name": "user", "type": "string"}]}
    schema = {"type": "array", "items": event}
    with LocalRegistry() as server:
        server.add(1, schema)
        value = framed(1, avro_body(schema, [{"user": "ann"}, {"user": "bob"}]))
        extracted = extract([value], registry=Registry(server.url), each="[*]", fields=("user",))
    assert baskets(extracted) == [["user=ann"], ["user=bob"]]


@pytest.mark.parametrize(
    ("shape", "unmatched"),
    [
        ({"each": "evnets[*]", "fields": ("$.account",)}, ("$.evnets[*]", "$.events")),
        ({"each": "events", "fields": ("account", "user")}, ("account", "$.account")),
        ({"each": "events", "fields": ("usre", "code")}, ("usre", "user")),
    ],
)
def test_a_misspelt_path_is_named(shape, unmatched):
    rng, extractor = random.Random(1), Extractor(Shape(**shape))
    extractor.extract([encoded(random_batch(rng)) for _ in range(9)])
    assert extractor.unmatched_paths() == [unmatched]


@pytest.mark.parametrize(
    "shape",
    [{"each": "@key.a"}, {"each": "a["}, {"each": "a", "unwrap": "otlp"}, {"each": "a", "upsert_by": "$.id"}],
)
def test_a_wrong_shape_is_refused(shape):
    with pytest.raises(ShapeError):
        Shape(**shape)


@pytest.mark.parametrize("each", ["events", "events[?user]", "*"])
def test_damaged_records_spoil_only_themselves(each):
    rng = random.Random(2)
    records = [damaged(rng, random_batch(rng), 0.06) for _ in range(200)] + [
        None,
        b"{",
        b'{"events":["\xff"]}',
    ]
    fields = ("user", "$.zones", "code=100..500", "*", "length(tags)")
    assert_alone_as_together(records, each=each, fields=fields, where=("$.account!=a2",))
