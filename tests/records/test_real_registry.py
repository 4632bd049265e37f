"""Against Apicurio Registry, which serves Protobuf as source whatever form is asked for."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import any_pb2, timestamp_pb2

from maxset_topics.records import Extractor, Registry, Shape
from tests.records.shapes import ORDER_AVRO
from tests.support.apicurio import apicurio
from tests.support.kafka import create_topic
from tests.support.registry import avro_body, framed
from tests.support.subscriber import Sender, Subscriber, itemsets
from tests.support.workers import Workers

pytestmark = pytest.mark.server

LINE = 'syntax = "proto3"; package shop; message Line { string sku = 1; }'
SALE = """
syntax = "proto3";
package shop;
import "shop/line.proto";
import "google/protobuf/any.proto";
import "google/protobuf/timestamp.proto";
message Unused {}
message Sale {
  repeated Line lines = 1;
  google.protobuf.Timestamp at = 2;
  google.protobuf.Any extra = 3;
  map<string, string> tags = 4;
}
"""


def field(number, content):
    """A short length-delimited Protobuf field."""
    content = content if isinstance(content, bytes) else content.SerializeToString()
    return bytes([number << 3 | 2, len(content)]) + content


LINES = field(1, field(1, b"TEA")) + field(1, field(1, b"JAM"))


@pytest.fixture(scope="module")
def url():
    with apicurio() as url:
        yield url


@pytest.fixture(scope="module")
def client(url):
    return SchemaRegistryClient({"url": url})


@pytest.fixture(scope="module")
def sale(client):
    """Frames the fields of a Sale, which is the second message of its file."""
    client.register_schema("line", Schema(LINE, "PROTOBUF"))
    schema = Schema(SALE, "PROTOBUF", [SchemaReference("shop/line.proto", "line", 1)])
    schema_id = client.register_schema("sales-value", schema)
    return lambda *fields: framed(schema_id, b"\2\2" + b"".join(fields))


def extractor(url, **shape):
    return Extractor(Shape(**shape), Registry(url, topic="sales"))


def test_protobuf_source_with_imports(url, sale):
    record = sale(
        LINES,
        field(2, timestamp_pb2.Timestamp(seconds=1773480600)),
        field(4, field(1, b"a") + field(2, b"b")),
    )
    extracted = extractor(url, items="lines[*].sku", fields=("tags.a",), time="at").extract([record])
    assert sorted(extracted.baskets.to_lists()[0]) == ["JAM", "TEA", "tags.a=b"]
    assert extracted.times.tolist() == [1773480600000]


def test_protobuf_fields_without_a_json_form_matter_only_where_they_are_read(url, sale):
    foreign = field(3, any_pb2.Any(type_url="type.googleapis.com/other.Thing", value=b"\x08\x01"))
    known = field(3, any_pb2.Any(type_url="type.googleapis.com/shop.Line", value=field(1, b"GIFT")))
    records = [
        sale(LINES, foreign),
        sale(LINES, known),
        sale(LINES, field(2, timestamp_pb2.Timestamp(seconds=2**40))),
    ]
    baskets = extractor(url, items="lines[*].sku", fields=("extra.sku",)).extract(records).baskets.to_lists()
    assert list(map(sorted, baskets)) == [["JAM", "TEA"], ["JAM", "TEA", "extra.sku=GIFT"], ["JAM", "TEA"]]
    timed = extractor(url, items="lines[*].sku", time="at").extract(records)
    assert [rejection[:2] for rejection in timed.rejected] == [(2, "bad_time")]


def test_what_confluents_avro_serializer_writes_as_value_and_primitive_key(url, client):
    def written(schema, value, part):
        serialize = AvroSerializer(client, json.dumps(schema), conf={"subject.name.strategy.type": "TOPIC"})
        return serialize(value, SerializationContext(f"orders-{type(value).__name__}", part))

    value = written(ORDER_AVRO, {"order_id": "o1", "skus": ["TEA"]}, MessageField.VALUE)
    keys = [written("string", "s7", MessageField.KEY), written("long", 4011, MessageField.KEY)]
    keys += [b"plain", (255).to_bytes(8), framed(999, b"\xff")]
    extracted = extractor(url, items="skus", group_by="@key").extract([value] * 5, keys)
    assert extracted.groups.to_lists() == [
        ["s7"],
        ["4011"],
        ["plain"],
        ["0x00000000000000ff"],
        ["0x00000003e7ff"],
    ]


def test_ids_that_the_registry_lacks_or_cannot_parse_are_rejected(url):
    records = [framed(999, b"x"), framed(2**32 - 1, b"x"), b"\1" * 30]
    assert [each.reason for each in extractor(url).extract(records).rejected] == ["unknown_schema"] * 3


def test_a_worker_mines_a_topic_of_protobuf_and_avro(url, client, sale, real_bootstrap, name):
    line = {"type": "record", "name": "Line", "fields": [{"name": "sku", "type": "string"}]}
    avro = {
        "type": "record",
        "name": "Sale",
        "fields": [{"name": "lines", "type": {"type": "array", "items": line}}],
    }
    avro_id = client.register_schema(f"{name}-value", Schema(json.dumps(avro), "AVRO"))
    records = [sale(LINES), framed(avro_id, avro_body(avro, {"lines": [{"sku": "TEA"}, {"sku": "JAM"}]}))]
    create_topic(real_bootstrap, name, 1)
    ends = Sender(real_bootstrap, name).send_all(records * 2)
    with (
        Workers(
            real_bootstrap, name, topic=name, every=0.2, items="lines[*].sku", registry_url=url
        ) as workers,
        Subscriber(real_bootstrap, name) as subscriber,
    ):
        workers.start().wait_ready()
        assert itemsets(subscriber.wait_snapshot(ends=ends)) == {frozenset(["TEA", "JAM"]): 4}
