"""A batch of Avro bodies through the kernel, against fastavro on each body."""

import json
import random
from io import BytesIO
from itertools import count

import fastavro
import msgspec
import pytest

from maxset_topics.records import Unusable
from maxset_topics.records.avro import AvroReader
from maxset_topics.records.joined import Joined

TEXTS = ["", "tea", 'a"\\\n\0', "é€😀", "x" * 300]
LONGS = [0, -1, 64, 2**63 - 1, -(2**63), 1_700_000_000_000]
LEAVES = [
    ("boolean", [True, False]),
    ("int", [0, -65, 2**31 - 1]),
    ("long", LONGS),
    ("float", [0.1, -2.0]),
    ("double", [1e300, 2.5, float("nan")]),
    ("string", TEXTS),
    ("bytes", [b"", b"\xff\0"]),
    ({"type": "long", "logicalType": "timestamp-millis"}, LONGS),
    ({"type": "int", "logicalType": "date"}, [0, 20_000]),
    ({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}, [b"\1\2", b"\xff"]),
]


def random_schema(rng, depth, names):
    """A schema, and a function that makes values of it."""
    kind, name = rng.choice(["leaf", "leaf", "enum", "fixed"]), f"N{next(names)}"
    if depth:
        kind = rng.choice([kind, "record", "record", "array", "map", "union"])
    if kind == "leaf":
        schema, values = rng.choice(LEAVES)
        return schema, lambda: rng.choice(values)
    if kind == "enum":
        return {"type": kind, "name": name, "symbols": ["A", "B", "C"]}, lambda: rng.choice("ABC")
    if kind == "fixed":
        return {"type": kind, "name": name, "size": 3}, lambda: rng.randbytes(3)
    inner, make = random_schema(rng, depth - 1, names)
    if kind == "array":
        return {"type": kind, "items": inner}, lambda: [make() for _ in range(rng.randrange(4))]
    if kind == "map":
        return {"type": kind, "values": inner}, lambda: {key: make() for key in rng.sample(TEXTS, 2)}
    if kind == "union":
        return inner if type(inner) is list else ["null", inner], lambda: rng.choice([None, make()])
    other, make_other = random_schema(rng, depth - 1, names)
    again = inner["name"] if type(inner) is dict and "name" in inner else "null"
    fields = [{"name": key, "type": each} for key, each in (("a", inner), ("é", other), ("c", again))]
    return (
        {"type": kind, "name": name, "fields": fields},
        lambda: {"a": make(), "é": make_other(), "c": None if again == "null" else make()},
    )


def at_once(reader, bodies):
    return repr(reader.read_all(Joined.of(bodies).spans(0)).to_list())


def one_by_one(reader, bodies):
    return repr(msgspec.json.decode(msgspec.json.encode(list(map(reader, bodies)))))


def outcome(read, reader, body):
    try:
        return read(reader, [body])
    except Unusable:
        return None


def test_a_batch_gives_what_each_body_does_and_accepts_no_more():
    refused = accepted = 0
    for seed in range(150):
        rng, bodies = random.Random(seed), []
        schema, make = random_schema(rng, 4, count())
        reader = AvroReader(json.dumps(schema), {})
        for _ in range(12):
            fastavro.schemaless_writer(stream := BytesIO(), schema, make())
            bodies.append(stream.getvalue())
        assert at_once(reader, bodies) == one_by_one(reader, bodies), schema
        for body in bodies:
            place = rng.randrange(len(body))
            damaged = body[:place] + rng.randbytes(rng.choice([0, 1, 1, 2])) + body[place + 1 :]
            found = outcome(at_once, reader, damaged)
            assert found in (None, outcome(one_by_one, reader, damaged)), (schema, damaged)
            refused, accepted = refused + (found is None), accepted + (found is not None)
    assert min(refused, accepted) > 300


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"\x02\x02a\x03\x08\x02b\x02c\x00", ["a", "b", "c"]),  # two blocks, the second with its size
        (b"\x04\x04\xe2\x82\x02\xac\x00", ["\ufffd", "\ufffd"]),  # half a letter in each
    ],
)
def test_bodies_that_fastavro_does_not_write(body, expected):
    reader = AvroReader('{"type": "array", "items": "string"}', {})
    assert at_once(reader, [body]) == one_by_one(reader, [body]) == repr([expected])


@pytest.mark.parametrize(
    ("kind", "units"),
    [
        ({"logicalType": "timestamp-millis"}, 1),
        ({"logicalType": "timestamp-micros"}, 10**3),
        ({"logicalType": "local-timestamp-millis"}, 1),
        ({"logicalType": "local-timestamp-micros"}, 10**3),
        ({"connect.name": "io.debezium.time.Timestamp"}, 1),
        ({"connect.name": "io.debezium.time.NanoTimestamp"}, 10**6),
    ],
)
@pytest.mark.parametrize("odd", [[], [0], [-1], [2**63 - 1]], ids=["usual", "1970", "1969", "far"])
def test_timestamps_are_spelt_alike_at_once_and_one_by_one(kind, units, odd):
    rng, bodies = random.Random(0), []
    for step in (1, units, 1000 * units):  # fractions of each length, and none
        for number in [
            rng.randrange(10**11, 9 * 10**12) * units // step * step + step for _ in range(20)
        ] + odd:
            fastavro.schemaless_writer(stream := BytesIO(), "long", number)
            bodies += [stream.getvalue()] * 2
    reader = AvroReader(json.dumps({"type": "long", **kind}), {})
    assert at_once(reader, bodies) == one_by_one(reader, bodies)


def test_a_schema_that_doubles_at_each_level_is_read_one_by_one():
    schema = {"type": "enum", "name": "N0", "symbols": ["A"]}
    for level in range(1, 30):
        fields = [{"name": "a", "type": ["null", schema]}, {"name": "b", "type": ["null", schema["name"]]}]
        schema = {"type": "record", "name": f"N{level}", "fields": fields}
    reader = AvroReader(json.dumps(schema), {})
    assert reader.read_all(Joined.of([b"\0\0"]).spans(0)) is None
    assert reader(b"\0\0") == {"a": None, "b": None}
