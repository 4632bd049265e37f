"""Made-up records in the shapes of real topics, with their settings and their baskets."""

from dataclasses import dataclass
from typing import Any

INSTANT = 1773480600000
ISO = "2026-03-14T09:30:00Z"
BOTH = ["JAM", "TEA"]
ORDER_AVRO = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "order_id", "type": "string"},
        {"name": "skus", "type": {"type": "array", "items": "string"}},
    ],
}
ORDER_PROTOBUF = """name: "order.proto" syntax: "proto3" message_type { name: "Order"
    field { name: "order_id" number: 1 type: TYPE_STRING }
    field { name: "skus" number: 2 type: TYPE_STRING label: LABEL_REPEATED } }"""


@dataclass
class Record:
    value: Any
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None
    partition: int = 0


@dataclass
class Case:
    settings: dict[str, Any]
    records: list[Record]
    baskets: list[list[str]]


def change(op, after, before=None):
    source = {"connector": "postgresql", "table": "orders", "ts_ms": INSTANT}
    return {"before": before, "after": after, "op": op, "source": source, "ts_ms": INSTANT + 40}


def order_change(op, number, skus):
    row = {"id": number, "skus": skus, "created_at": INSTANT * 1000}
    schema = {"type": "struct", "name": "shop.public.orders.Envelope", "fields": []}
    payload = change(op, row) if skus else change(op, None, before={"id": number})
    return Record({"schema": schema, "payload": payload}, b'{"id": %d}' % number)


def tracked(event, message_id):
    products = [
        {"product_id": "p1", "sku": "TEA", "quantity": 2},
        {"product_id": "p2", "sku": "JAM", "quantity": 1},
    ]
    envelope = {"type": "track", "event": event, "messageId": message_id, "anonymousId": "a1"}
    properties = {"order_id": "o1", "products": products}
    return Record({**envelope, "timestamp": "2026-03-14T09:30:00.000Z", "properties": properties})


def cloud_event(kind):
    headers = {
        "content-type": "application/json",
        "ce_specversion": "1.0",
        "ce_type": f"example.order.{kind}",
    }
    headers |= {"ce_source": "/tills/7", "ce_id": "e1", "ce_time": ISO}
    return Record(
        {"order_id": "o1", "skus": ["TEA", "JAM"]}, headers=[(k, v.encode()) for k, v in headers.items()]
    )


LOG_LINE = {"@timestamp": ISO, "service.name": "cart", "http": {"status": 503}, "cached": False, "zone": None}
LOG_LINE |= {"tags": ["canary", "eu"], "trace_id": "f00d", "latency_ms": 812.4}

CASES = {
    "one order a record": Case(
        {"items": "items[*]", "time": "ts", "group_by": "store"},
        [Record({"order_id": "o1", "store": "s7", "ts": ISO, "items": ["TEA", "JAM", "TEA"]})],
        [BOTH],
    ),
    "line items": Case(
        {"items": "sku", "basket_by": "order_id", "time": "ts"},
        [
            Record({"order_id": order, "sku": sku, "qty": 1, "ts": INSTANT + delay}, order.encode())
            for delay, (order, sku) in enumerate([("o1", "TEA"), ("o2", "SOAP"), ("o1", "JAM")])
        ],
        [BOTH, ["SOAP"]],
    ),
    "line items with a compound id": Case(
        {"items": "sku", "basket_by": ["store", "receipt"], "time": "ts"},
        [
            Record({"store": store, "receipt": receipt, "sku": sku, "ts": INSTANT})
            for store, receipt, sku in [(1, 11, "TEA"), (11, 1, "SOAP"), (1, 11, "JAM")]
        ],
        [BOTH, ["SOAP"]],
    ),
    "Debezium orders": Case(
        {"items": "payload.after.skus[*]", "time": "payload.after.created_at", "where": "payload.op=r,c"},
        [
            order_change("r", 1, ["TEA"]),
            order_change("c", 2, ["SOAP"]),
            order_change("u", 1, ["TEA", "JAM"]),
            order_change("d", 2, None),
            Record(None, b'{"id": 2}'),
        ],
        [["SOAP"], ["TEA"]],
    ),
    "Debezium order lines": Case(
        {"items": "after.sku", "basket_by": "after.order_id", "time": "source.ts_ms"},
        [
            Record(change("c", {"id": 11, "order_id": 1, "sku": "TEA"}), b'{"id": 11}', partition=0),
            Record(change("c", {"id": 12, "order_id": 1, "sku": "JAM"}), b'{"id": 12}', partition=3),
        ],
        [BOTH],
    ),
    "Debezium, flattened": Case(
        {"items": "skus[*]", "where": "__deleted=false"},
        [
            Record({"id": 1, "skus": ["TEA", "JAM"], "__deleted": "false"}),
            Record({"id": 2, "skus": ["SOAP"], "__deleted": "true"}),
        ],
        [BOTH],
    ),
    "Segment": Case(
        {"items": "properties.products[*].sku", "time": "timestamp", "where": "event=Order Completed"},
        [tracked("Checkout Started", "m1"), tracked("Order Completed", "m2")],
        [BOTH],
    ),
    "CloudEvents": Case(
        {"items": "skus[*]", "time": "@header.ce_time", "where": "@header.ce_type=example.order.placed"},
        [cloud_event("placed"), cloud_event("shipped")],
        [BOTH],
    ),
    "flat log": Case(
        {"fields": "service.name,http.status,cached,zone,tags", "time": "@timestamp"},
        [Record(LOG_LINE)],
        [["cached=false", "http.status=503", "service.name=cart", "tags=canary", "tags=eu"]],
    ),
    "alerts": Case(
        {"items": "alertname", "basket_by": "cluster", "basket_bucket": "5m", "time": "ts"},
        [
            Record({"alertname": alert, "cluster": "c1", "ts": INSTANT + delay})
            for alert, delay in [("DiskFull", 0), ("DbSlow", 20_000), ("CertExpiry", 900_000)]
        ],
        [["CertExpiry"], ["DbSlow", "DiskFull"]],
    ),
}
