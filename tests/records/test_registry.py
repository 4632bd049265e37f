import json
import random
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from google.protobuf import descriptor_pool, json_format, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from maxset_consumer.settings import WorkerSettings
from maxset_topics.records import Extractor, Registry, RegistryUnavailable, Shape, ShapeError
from tests.records.shapes import ORDER_AVRO, ORDER_PROTOBUF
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
    assert (extracted.origins.tolist(), reasons(extracted)) == ([0], ["too_deep", "bad_schema"])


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


def with_field(field):
    return {**ORDER_AVRO, "fields": [*ORDER_AVRO["fields"], {"name": "odd", **field}]}


@pytest.mark.parametrize(
    ("kind", "logical", "value", "text"),
    [
        ("long", "timestamp-millis", 253402300800000, "timestamp-millis(253402300800000)"),
        ("long", "timestamp-micros", -(2**63), f"timestamp-micros({-(2**63)})"),
        ("long", "local-timestamp-millis", 2**62, f"local-timestamp-millis({2**62})"),
        ("int", "date", 2**31 - 1, "date(2147483647)"),
        ("int", "time-millis", 86_400_000, "time-millis(86400000)"),
        ("string", "uuid", "", None),
        ("string", "uuid", "n/a", "n/a"),
        ("bytes", "decimal", b"abc", "YWJj"),  # with no precision, which Java reads as plain bytes
    ],
)
def test_an_avro_value_that_python_lacks_rejects_only_as_a_time(server, kind, logical, value, text):
    server.add(50, with_field({"type": ["null", {"type": kind, "logicalType": logical}]}))
    records = [framed(50, BODY + avro_body(["null", kind], value))]
    assert extractor(server).extract(records).baskets.to_lists() == [["TEA", "JAM"]]
    (basket,) = extractor(server, fields=("odd",)).extract(records).baskets.to_lists()
    assert set(basket) - {"TEA", "JAM"} == ({f"odd={text}"} if text else set())
    assert reasons(extractor(server, time="odd").extract(records)) == ["bad_time"] * bool(text)


@pytest.mark.parametrize(
    ("field", "encoded", "text"),
    [
        ({"type": ["string", "null"], "default": 3}, b"\0\2a", "a"),
        ({"type": "int", "default": "none", "aliases": "even"}, b"\4", "2"),
        ({"type": {"type": "enum", "name": "E", "symbols": ["THÉ", "CAFÉ"], "default": "X"}}, b"\2", "CAFÉ"),
        ({"type": {"type": "fixed", "name": "F", "size": 3, "logicalType": "decimal"}}, b"abc", "YWJj"),
        ({"type": ["null", {"type": "Order"}]}, b"\0", None),
        ({"type": "string"}, b"\4a\xff", "a\ufffd"),
    ],
)
def test_avro_that_java_reads(server, field, encoded, text):
    server.add(51, with_field(field))
    (basket,) = extractor(server, fields=("odd",)).extract([framed(51, BODY + encoded)]).baskets.to_lists()
    assert set(basket) == {"TEA", "JAM"} | ({f"odd={text}"} if text else set())


def test_a_debezium_date_in_avro_is_days(server):
    server.add(52, with_field({"type": {"type": "int", "connect.name": "io.debezium.time.Date"}}))
    extracted = extractor(server, time="odd").extract([framed(52, BODY + avro_body("int", 20526))])
    assert extracted.times.tolist() == [datetime(2026, 3, 14, tzinfo=UTC).timestamp() * 1000]


def test_ids_and_references_are_those_of_the_topics_context(server):
    skus = {"type": "array", "items": "Sku"}
    for context, symbol in (("", "WRONG"), (":.eu:", "TEA")):
        server.add(60, {"type": "enum", "name": "Sku", "symbols": [symbol]}, subject=f"{context}sku")
    server.add(7, skus, subject=":.eu:sales-value", references=[("Sku", "sku")])
    server.add(7, "string", subject=":.keys:sales-key")
    settings = WorkerSettings(bootstrap="unused", topic="sales", group_by="@key", registry_url=server.url)
    extracted = settings.extractor("sales").extract([framed(7, b"\2\0\0")], [framed(7, b"\4s7")])
    assert (extracted.baskets.to_lists(), extracted.groups.names) == ([["TEA"]], ["s7"])


def test_protobuf_source_as_kafka_connect_registers_it(server):
    source = """syntax = "proto3"; import "confluent/type/decimal.proto"; import "google/type/date.proto";
        message Value {
          string order_id = 1 [(confluent.field_meta) = {params: [{key: "connect.type", value: "x"}]}];
          repeated string skus = 2;
          confluent.type.Decimal price = 3;
          google.type.Date day = 4;
        }"""
    server.add(61, source, "PROTOBUF")
    assert extractor(server).extract([framed(61, b"\0" + PROTOBUF_BODY)]).baskets.to_lists() == [
        ["TEA", "JAM"]
    ]


def test_protobuf_source_that_protoc_refuses_is_asked_for_once_in_compiled_form(server, capfd):
    source = 'syntax = "proto3"; option (unknown) = 1; message Order { repeated string skus = 2; }'
    server.add(62, source, "PROTOBUF", serialized=text_format.Parse(ORDER_PROTOBUF, FileDescriptorProto()))
    server.add(63, source, "PROTOBUF")
    reader, records = extractor(server), [framed(number, b"\0" + PROTOBUF_BODY) for number in (62, 63)]
    for _ in range(2):
        extracted = reader.extract(records)
        assert (extracted.baskets.to_lists(), reasons(extracted)) == ([["TEA", "JAM"]], ["bad_schema"])
    assert (len(server.requests), capfd.readouterr().err) == (4, "")


def test_an_import_cannot_write_outside_its_folder(server, tmp_path):
    server.add(64, 'syntax = "proto3";', "PROTOBUF", subject="empty")
    server.add(65, "message A {}", "PROTOBUF", references=[(str(tmp_path / "a.proto"), "empty")])
    assert reasons(extractor(server).extract([framed(65, b"\0")])) == ["bad_schema"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("compression", [b"\0", b"\5"])
def test_glues_framing_is_named(server, compression):
    record = b"\3" + compression + uuid.uuid4().bytes + BODY
    for reader in (Extractor(Shape()), extractor(server), extractor(server, format="avro")):
        assert "AWS Glue" in reader.extract([record]).rejected[0].detail
