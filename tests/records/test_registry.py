import json
import random
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from google.protobuf import descriptor_pool, json_format, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from maxset_topics.records import Extractor, Registry, RegistryUnavailable, Shape, ShapeError
from tests.records.shapes import ORDER_AVRO
from tests.support.registry import LocalRegistry, avro_body, framed

BODY = avro_body(ORDER_AVRO, {"order_id": "o1", "skus": ["TEA", "JAM"]})
LINE_FILE = """
name: "line.proto" package: "shop" syntax: "proto3"
message_type { name: "Line" field { name: "sku_id" number: 1 type: TYPE_INT64 } }
"""
SALE_FILE = """
name: "sale.proto" package: "shop" syntax: "proto3"
dependency: "line.proto" dependency: "google/protobuf/timestamp.proto"
enum_type { name: "Channel" value { name: "WEB" number: 0 } value { name: "TILL" number: 1 } }
message_type {
  name: "Order"
  field { name: "order_id" number: 1 type: TYPE_STRING }
  field { name: "skus" number: 2 type: TYPE_STRING label: LABEL_REPEATED }
}
message_type {
  name: "Events"
  nested_type {
    name: "Sale"
    field { name: "lines" number: 1 type_name: ".shop.Line" label: LABEL_REPEATED }
    field { name: "at" number: 2 type_name: ".google.protobuf.Timestamp" }
    field { name: "channel" number: 3 type_name: ".shop.Channel" }
    field { name: "gift" number: 4 type: TYPE_BOOL }
    field { name: "tags" number: 5 type_name: ".shop.Events.Sale.TagsEntry" label: LABEL_REPEATED }
    field { name: "replaces" number: 6 type_name: ".shop.Events.Sale" }
    nested_type {
      name: "TagsEntry" options { map_entry: true }
      field { name: "key" number: 1 type: TYPE_STRING }
      field { name: "value" number: 2 type: TYPE_STRING }
    }
  }
}
"""
PROTOBUF_BODY = b"\n\x02o1\x12\x03TEA\x12\x03JAM"


@pytest.fixture
def server():
    with LocalRegistry() as registry:
        registry.add(7, ORDER_AVRO)
        line, sale = (text_format.Parse(text, FileDescriptorProto()) for text in (LINE_FILE, SALE_FILE))
        registry.add(80, line, "PROTOBUF", subject="line")
        registry.add(8, sale, "PROTOBUF", references=[("line.proto", "line")])
        registry.add(9, {"type": "object"}, "JSON")
        yield registry


def extractor(server, **shape):
    return Extractor(Shape(**{"items": "skus", **shape}), Registry(server.url))


def reasons(extracted):
    return [rejection.reason for rejection in extracted.rejected]


def test_one_topic_may_mix_formats_with_ids_in_the_prefix_or_a_header(server):
    text = json.dumps({"skus": ["TEA", "JAM"]}).encode()
    in_prefix = [
        framed(7, BODY),
        framed(8, b"\0" + PROTOBUF_BODY),
        framed(9, text),
        framed(9, b" " + text),
        text,
    ]
    in_header = {b"\1" + uuid.UUID(int=7).bytes: BODY, b"\1" + uuid.UUID(int=8).bytes + b"\0": PROTOBUF_BODY}
    headers = [None] * len(in_prefix) + [[("__value_schema_id", value)] for value in in_header]
    reader = extractor(server)
    assert reader.needs_headers
    extracted = reader.extract([*in_prefix, *in_header.values()], headers=headers)
    assert extracted.baskets.to_lists() == [["TEA", "JAM"]] * 7


def test_a_schema_is_fetched_once_and_framed_json_needs_none(server):
    reader = extractor(server)
    for _ in range(2):
        assert len(reader.extract([framed(7, BODY), framed(7, BODY), framed(9, b'{"skus":[]}')]).baskets) == 3
    assert server.requests == ["/schemas/ids/7"]


def test_the_local_registry_speaks_to_confluents_own_client(server):
    assert SchemaRegistryClient({"url": server.url}).get_schema(7) == Schema(
        json.dumps(ORDER_AVRO), "AVRO", []
    )


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500, 503, 200])
def test_an_outage_rejects_nothing(server, status):
    reader = extractor(server)
    server.outage = status
    with pytest.raises(RegistryUnavailable, match=server.url):
        reader.extract([framed(7, BODY)])
    server.outage = None
    assert reader.extract([framed(7, BODY)]).baskets.to_lists() == [["TEA", "JAM"]]


def test_a_registry_that_is_down_is_named_without_its_password():
    with LocalRegistry() as server:
        url = server.url.replace("//", "//me:hunter2@")
    with pytest.raises(RegistryUnavailable, match="ConnectError") as raised:
        Registry(url).ping()
    assert "hunter2" not in str(raised.value)


def test_properties_reach_the_client():
    with LocalRegistry(password="me:hunter2") as server:
        Registry(server.url, {"basic.auth.user.info": "me:hunter2", "timeout": "2"}).ping()
        with pytest.raises(RegistryUnavailable, match="401"):
            Registry(server.url).ping()
        with pytest.raises(ShapeError, match="colour"):
            Registry(server.url, {"colour": "red"})


def test_an_unknown_id_is_rejected_until_it_is_registered(server):
    reader = extractor(server)
    assert reasons(reader.extract([framed(70, BODY)] * 3)) == ["unknown_schema"] * 3
    assert len(server.requests) == 1
    server.add(70, ORDER_AVRO)
    assert len(reader.extract([framed(70, BODY)]).baskets) == 1


def test_junk_that_looks_like_a_guid_cannot_hold_up_a_topic(server):
    assert reasons(extractor(server).extract([b"\1" * 30])) == ["unknown_schema"]


def test_a_binary_format_needs_a_registry_and_framing(server):
    with pytest.raises(ShapeError, match="Schema Registry"):
        Extractor(Shape(format="avro"))
    assert reasons(extractor(server, format="avro").extract([BODY, b'{"skus":[]}'])) == ["bad_encoding"] * 2


def test_avro_references_unions_and_logical_types(server):
    line = {"type": "record", "name": "shop.Line", "fields": [{"name": "sku", "type": ["null", "string"]}]}
    price = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}

    def sale(line_type):
        types = {"lines": {"type": "array", "items": line_type}, "price": price}
        types["at"] = {"type": "long", "logicalType": "timestamp-micros"}
        return {
            "type": "record",
            "name": "Sale",
            "fields": [{"name": n, "type": t} for n, t in types.items()],
        }

    server.add(20, line, subject="shop/line")
    server.add(21, sale("shop.Line"), references=[("shop.Line", "shop/line")])
    record = {"lines": [{"sku": "TEA"}, {"sku": None}], "price": Decimal("1.50")}
    body = avro_body(sale(line), {**record, "at": datetime(2026, 3, 14, 9, 30, tzinfo=UTC)})
    extracted = extractor(server, items="lines[*].sku", fields=("price",), time="at").extract(
        [framed(21, body)]
    )
    assert sorted(extracted.baskets.to_lists()[0]) == ["TEA", "price=1.50"]
    assert extracted.times.tolist() == [1773480600000]


def test_an_avro_key(server):
    extracted = extractor(server, group_by="@key.order_id").extract([framed(7, BODY)], [framed(7, BODY)])
    assert extracted.groups.names == ["o1"]


def test_avro_that_would_overflow_the_stack_or_never_end_is_rejected(server):
    link = {"name": "next", "type": ["null", "Order"]}
    server.add(30, {**ORDER_AVRO, "fields": [link, *ORDER_AVRO["fields"]]})
    server.add(31, {"type": "array", "items": "null"})
    records = [framed(30, b"\2\0" + BODY * 2), framed(30, b"\2" * 10**6), framed(31, b"\xfe" * 8 + b"\1")]
    extracted = extractor(server).extract(records)
    assert (extracted.rows.tolist(), reasons(extracted)) == ([0], ["too_deep", "bad_schema"])


def test_protobuf_imports_nested_messages_enums_maps_and_defaults(server):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in (LINE_FILE, SALE_FILE):
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    sale = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Events.Sale"))
    content = {"lines": [{"sku_id": 4011}, {}], "at": "2026-03-14T09:30:00Z", "tags": {"store": "s7"}}
    body = json_format.ParseDict(content, sale()).SerializeToString()
    fields = ("channel", "gift", "tags.store", "replaces.gift")
    reader = extractor(server, items="lines[*].sku_id", fields=fields, time="at")
    extracted = reader.extract([framed(8, b"\4\2\0" + body), framed(8, b"\2\x10" + body)])
    assert sorted(extracted.baskets.to_lists()[0]) == [
        "0",
        "4011",
        "channel=WEB",
        "gift=false",
        "tags.store=s7",
    ]
    assert (extracted.times.tolist(), reasons(extracted)) == ([1773480600000], ["bad_encoding"])


def test_a_schema_that_cannot_be_parsed(server):
    server.add(40, {"type": "no-such-type"})
    assert reasons(extractor(server).extract([framed(40, BODY)])) == ["bad_schema"]


def test_no_damaged_body_raises(server):
    rng = random.Random(1)
    records = []
    for _ in range(4000):
        schema_id, body = rng.choice([(7, BODY), (8, b"\0" + PROTOBUF_BODY)])
        place = rng.randrange(len(body))
        records.append(framed(schema_id, body[:place] + rng.randbytes(rng.randrange(9)) + body[place + 1 :]))
    records += [framed(7, BODY)[:length] for length in range(len(BODY) + 5)]
    extracted = extractor(server).extract(records)
    assert len(extracted.baskets) + len(extracted.rejected) == len(records)
    assert "bad_encoding" in reasons(extracted)
