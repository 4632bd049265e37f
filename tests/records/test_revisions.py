"""Records as versions of rows: plain ones with tombstones, and Debezium's."""

import base64
import json
import random

import pytest

from maxset_topics.records import NO_TIME, Extractor, Registry, Shape
from tests.records.reading import (
    assert_alone_as_together,
    baskets,
    changes,
    damaged,
    encoded,
    extract,
    labels,
    reasons,
    table_of,
)
from tests.records.shapes import INSTANT
from tests.support.registry import LocalRegistry, avro_body, framed

UNCHANGED = "__debezium_unavailable_value"
KEY_AVRO = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "int"}]}


def event(op, after=None, before=None, table="orders"):
    return {"before": before, "after": after, "source": {"ts_ms": INSTANT, "table": table}, "op": op}


def with_schema(payload, schema=None):
    return {"schema": schema or {"type": "struct"}, "payload": payload}


def debezium(records, keys=None, **shape):
    keys = keys or [{"id": 1}] * len(records)
    return extract(records, keys, **{"unwrap": "debezium", "items": "skus", **shape})


@pytest.fixture(scope="module")
def registry():
    with LocalRegistry() as server:
        server.add(1, KEY_AVRO)
        server.add(2, 'syntax = "proto3"; message Key { int32 id = 1; }', "PROTOBUF")
        server.add(3, "long")
        yield server, Registry(server.url)


SEVENS = [
    {"id": 7},
    {"id": "7"},
    with_schema({"id": 7}),
    with_schema(7),
    b"7",
    b'"7"',
    b"Struct{id=7}",
    framed(1, avro_body(KEY_AVRO, {"id": 7})),
    framed(2, b"\0\x08\x07"),
    framed(3, b"\x0e"),
]


@pytest.mark.parametrize("upsert_by", ["id", "@key"])
def test_a_tombstone_names_its_row_however_its_key_is_written(registry, upsert_by):
    for keys in ([SEVENS[0], *SEVENS], *([key, key] for key in SEVENS)):
        records = [{"id": 7, "items": ["a"]}] + [None] * (len(keys) - 1)
        extracted = extract(records, keys, registry=registry[1], upsert_by=upsert_by)
        assert changes(extracted) == [("PUT", "7", ["a"])] + [("REMOVE", "7", [])] * (len(keys) - 1)


def test_a_compound_id_is_the_same_from_the_value_and_from_the_key():
    records, keys = (
        [{"b": 2, "a": "x", "items": []}, None, None],
        [{"b": 2, "a": "x"}] * 2 + [b"Struct{a=x,b=2}"],
    )
    for upsert_by in (("b", "a"), "@key", ("@key.a", "b")):
        assert labels(extract(records, keys, upsert_by=upsert_by).row_ids) == ['["x","2"]'] * 3


def test_the_topic_may_be_part_of_an_id():
    extractor = Extractor(Shape(upsert_by=("id", "@topic")), topic="t")
    extracted = extractor.extract([b'{"id": 7, "items": []}', None], [None, b"7"])
    assert labels(extracted.row_ids) == ['["t","7"]'] * 2


@pytest.mark.parametrize(
    "key", [None, b"", {"customer": 7}, {"id": None}, (7).to_bytes(8), b"\xff", b'{"id": 7']
)
def test_a_tombstone_whose_id_cannot_be_told_is_rejected(key):
    extracted = extract([None], [key], upsert_by="id")
    assert (len(extracted), reasons(extracted)) == (0, {0: "bad_row_id"})
    assert "deletes a row" in extracted.rejected[0].detail


def test_a_version_that_is_filtered_or_unusable_removes_its_row():
    good = {"state": "paid", "items": ["a"], "shop": "s", "ts": INSTANT}
    records = [
        good | {"id": 1},
        {"id": 2, "state": "void"},
        good | {"id": 3, "items": [["a"]]},
        good | {"id": 4, "shop": None},
        good,
        {"state": "void"},
        b"{",
    ]
    extracted = extract(records, upsert_by="id", where=("state=paid",), group_by="shop", time="ts")
    assert changes(extracted) == [("PUT", "1", ["a"]), *(("REMOVE", row_id, []) for row_id in "234")]
    assert reasons(extracted) == {2: "bad_items", 3: "bad_group", 4: "bad_row_id", 6: "not_json"}
    assert (labels(extracted.groups), extracted.filtered) == (["s", "", "s", ""], 2)
    assert extracted.times.tolist() == [INSTANT, NO_TIME, INSTANT, INSTANT]


def test_elements_may_be_rows():
    records = [{"all": [{"id": 1, "items": ["a"]}, {"id": 2, "gone": True}]}, None]
    extracted = extract(records, [b"1", b"1"], each="all", upsert_by="id", where=("gone!=true",))
    assert changes(extracted) == [("PUT", "1", ["a"]), ("REMOVE", "2", [])]
    assert reasons(extracted) == {1: "bad_row_id"}


def random_history(rng, table):
    """Changes `table` at random, and gives the key and event of each change."""
    for _ in range(400):
        number, old = rng.randrange(12), None
        row = {
            "id": number,
            "skus": rng.sample("abcd", rng.randrange(4)),
            "state": rng.choice(["paid", "new"]),
        }
        action = rng.random()
        if action < 0.01:
            table.clear()
            yield None, {"source": {}, "op": "t"}
        elif action < 0.1:
            yield {"serverName": "db"}, rng.choice(NOTICES)
        elif action < 0.35 and (old := table.pop(number, None)):
            yield {"id": number}, event("d", before=rng.choice([old, {"id": number, "skus": None}]))
            if rng.random() < 0.5:
                yield {"id": number}, None
        else:
            op = rng.choice("ur") if number in table else "c"
            table[number] = row
            yield {"id": number}, event(op, row)


NOTICES = [
    {"ts_ms": INSTANT},
    {
        "status": "BEGIN",
        "id": "571:53195829",
        "ts_ms": INSTANT,
        "event_count": None,
        "data_collections": None,
    },
    {"source": {}, "databaseName": "shop", "ddl": "ALTER TABLE orders ADD note text", "tableChanges": []},
    {"source": {}, "op": "m", "message": {"prefix": "p", "content": ""}},
]


def flattened(value):
    if value is None or value.get("op") not in tuple("crud"):
        return value
    return (value["after"] or value["before"]) | {"__deleted": json.dumps(value["op"] == "d")}


@pytest.mark.parametrize("upsert_by", [None, "id"])
@pytest.mark.parametrize("form", [lambda value: value, flattened], ids=["envelope", "flattened"])
@pytest.mark.parametrize("wrap", [lambda value: value, with_schema], ids=["bare", "schema"])
def test_following_the_changes_gives_the_table(upsert_by, form, wrap):
    for seed in range(5):
        table = {}
        keys, values = zip(*random_history(random.Random(seed), table), strict=True)
        extracted = debezium(
            [value and wrap(form(value)) for value in values],
            [key and wrap(key) for key in keys],
            upsert_by=upsert_by,
            where=("state=paid",),
        )
        paid = {str(number): sorted(row["skus"]) for number, row in table.items() if row["state"] == "paid"}
        assert (table_of(extracted), extracted.rejected) == (paid, [])
        assert extracted.skipped == sum(value in NOTICES for value in values)


def test_the_event_is_reached_by_dollar_and_a_delete_has_only_its_time():
    records = [{"payload": event("c", {"skus": ["a"], "ts": INSTANT})}, event("d", before={"ts": 0})]
    extracted = debezium(records, fields=("$.op",), time="$.source.ts_ms")
    assert changes(extracted) == [("PUT", "1", ["a", "op=c"]), ("REMOVE", "1", [])]
    assert extracted.times.tolist() == [INSTANT] * 2
    assert debezium(records, time="ts").times.tolist() == [INSTANT, NO_TIME]


def test_a_flattened_row_may_have_columns_named_like_the_envelope():
    row = {"op": "d", "source": "web", "payload": {"op": "c"}, "ts_ms": 1, "status": "END", "skus": ["a"]}
    assert changes(debezium([row])) == [("PUT", "1", ["a"])]


def test_an_update_that_changes_the_id_removes_the_old_one():
    records = [
        event("u", {"no": new, "skus": ["a"]}, {"no": old}) for old, new in ((1, 1), (1, 2), (None, 3))
    ]
    extracted = debezium(records, [None] * 3, upsert_by="no")
    assert changes(extracted) == [
        ("PUT", "1", ["a"]),
        ("REMOVE", "1", []),
        ("PUT", "2", ["a"]),
        ("PUT", "3", ["a"]),
    ]
    assert extracted.origins.tolist() == [0, 1, 1, 2]


def test_rows_without_a_key_and_unknown_operations_are_rejected():
    extracted = debezium([event("c", {"skus": []}), event("x", {"skus": []})], [None, None])
    assert reasons(extracted) == {0: "bad_row_id", 1: "bad_encoding"}
    assert "--upsert-by" in extracted.rejected[0].detail


def test_only_a_filter_on_its_source_stops_a_truncate():
    records = [event("t"), event("t", table="returns")]
    extracted = debezium(records, [None] * 2, where=("$.source.table=orders", "state=paid", "$.op=c,r,u"))
    assert (changes(extracted), extracted.filtered) == ([("TRUNCATE", "", [])], 1)


@pytest.mark.parametrize("items", ["skus", "skus[*].sku", "skus.*", "skus[?qty].sku"])
@pytest.mark.parametrize(
    "placeholder",
    [
        UNCHANGED,
        [UNCHANGED],
        base64.b64encode(UNCHANGED.encode()).decode(),
        list(UNCHANGED.encode()),
        list(map(float, UNCHANGED.encode())),
        ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
        {UNCHANGED: UNCHANGED},
        f'{{"{UNCHANGED}":"{UNCHANGED}"}}',
    ],
)
def test_an_unchanged_large_column_keeps_the_items(items, placeholder):
    extracted = debezium([event("u", {"skus": placeholder, "shop": "s"})], items=items, group_by="shop")
    assert (changes(extracted), extracted.rejected) == ([("PUT_KEEPING_ITEMS", "1", [])], [])
    assert labels(extracted.groups) == ["s"]


def test_values_that_only_start_like_the_placeholder_are_items():
    records = [event("u", {"skus": skus}) for skus in ([95, 95], [UNCHANGED, "a"], [])]
    assert [effect for effect, _, _ in changes(debezium(records))] == ["PUT"] * 3


def test_a_placeholder_that_leaves_the_row_in_doubt_is_reported():
    row = {"skus": ["a"], "note": UNCHANGED, "state": "new"}
    for shape, expected in [
        ({"fields": ("note",)}, [("PUT_KEEPING_ITEMS", "1", [])]),
        ({"fields": ("*",), "items": None}, [("PUT_KEEPING_ITEMS", "1", [])]),
        ({"where": ("note=gift",)}, []),
        ({"group_by": "note"}, []),
    ]:
        extracted = debezium([event("u", row)], **shape)
        assert (changes(extracted), reasons(extracted)) == (expected, {0: "unavailable_value"})
    extracted = debezium([event("u", row)], where=("note=gift", "state=paid"))
    assert (changes(extracted), extracted.rejected) == ([("REMOVE", "1", [])], [])


TYPED = {
    "day": ("io.debezium.time.Date", "int", 20526, 20526 * 86_400_000),
    "millis": ("io.debezium.time.Timestamp", "long", INSTANT, INSTANT),
    "micros": ("io.debezium.time.MicroTimestamp", "long", INSTANT * 1000 + 7, INSTANT),
    "nanos": ("io.debezium.time.NanoTimestamp", "long", INSTANT * 10**6, INSTANT),
    "early": ("io.debezium.time.MicroTimestamp", "long", 10**12, 10**9),
    "zoned": ("io.debezium.time.ZonedTimestamp", "string", "2026-03-14T10:30:00.000000+01:00", INSTANT),
}
PRICE = (-1250).to_bytes(2, signed=True)


def typed_json():
    fields = [{"field": column, "name": name} for column, (name, *_) in TYPED.items()]
    fields += [
        {"field": "price", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    ]
    price = base64.b64encode(PRICE).decode()
    row = {column: value for column, (_, _, value, _) in TYPED.items()}
    row |= {"price": price, "rate": {"scale": 3, "value": price}}
    return with_schema(event("c", row), {"fields": [{"field": "after", "fields": fields}]})


def record_schema(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def typed_avro(server):
    row = record_schema(
        "Value",
        **{column: {"type": kind, "connect.name": name} for column, (name, kind, *_) in TYPED.items()},
        price={"type": "bytes", "logicalType": "decimal", "scale": 2, "precision": 9},
        rate=record_schema("VariableScaleDecimal", scale="int", value="bytes"),
    )
    schema = record_schema("Envelope", before=["null", row], after=["null", "Value"], op="string")
    server.add(4, schema)
    values = {column: value for column, (_, _, value, _) in TYPED.items()}
    return framed(
        4, avro_body(schema, event("c", values | {"price": PRICE, "rate": {"scale": 3, "value": PRICE}}))
    )


@pytest.mark.parametrize("encoding", ["json", "avro"])
def test_times_and_decimals_are_read_as_the_schema_tells(registry, encoding):
    server, client = registry
    record = typed_json() if encoding == "json" else typed_avro(server)
    shape = {"registry": client, "items": None, "where": ("price<-12",)}
    expected = {"day=2026-03-14", "price=-12.50", "rate=-1.250"}
    for column, (*_, time) in TYPED.items():
        extracted = debezium([record], fields=("day", "price", "rate"), time=column, **shape)
        assert (baskets(extracted), extracted.times.tolist()) == ([sorted(expected)], [time])
    assert expected < set(*baskets(debezium([record], fields=("*",), **shape)))


def test_protobuf_events(registry):
    server, client = registry
    source = """syntax = "proto3";
        message Envelope { Value before = 1; Value after = 2; string op = 3;
            message Value { int32 id = 1; repeated string skus = 2; } }"""
    server.add(5, source, "PROTOBUF")
    create, delete = b"\x12\x05\x08\x07\x12\x01a\x1a\x01c", b"\x0a\x02\x08\x07\x1a\x01d"
    records, keys = [framed(5, b"\0" + create), framed(5, b"\0" + delete), None], [SEVENS[8]] * 3
    for upsert_by in (None, "id"):
        extracted = debezium(records, keys, registry=client, upsert_by=upsert_by)
        assert changes(extracted) == [("PUT", "7", ["a"]), ("REMOVE", "7", []), ("REMOVE", "7", [])]


@pytest.mark.parametrize("unwrap", [None, "debezium"])
@pytest.mark.parametrize("upsert_by", ["@key", "id", ("id", "state")])
def test_damaged_records_spoil_only_themselves(unwrap, upsert_by):
    rng, schema = random.Random(4), typed_json()["schema"]
    keys, values = [], []
    for key, value in list(random_history(rng, {}))[:150]:
        if unwrap and value:
            value = rng.choice([value, typed_json(), with_schema(value, schema), flattened(value)])
        keys.append(rng.choice([damaged(rng, key, 0.1), encoded(rng.choice(SEVENS))]))
        values.append(damaged(rng, value if unwrap else flattened(value), 0.05))
    fields = ("state", "price", "day", "*")
    assert_alone_as_together(values, keys, unwrap=unwrap, upsert_by=upsert_by, fields=fields, time="early")
