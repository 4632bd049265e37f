"""`--value`: each item with its own value, however the record spells them."""

from decimal import Decimal
from io import BytesIO

import fastavro
import pytest

from maxset.columns.amounts import decimals_of
from maxset_topics import segments
from maxset_topics.records import Extractor, Registry, Shape, ShapeError
from tests.records.reading import encoded, extract, reasons
from tests.support.registry import LocalRegistry, framed

LINES = [
    {"total": 100, "qty": 1},
    {"sku": "tea", "total": 0.1, "qty": 1},
    {"sku": "bag", "qty": 1},
    None,
    {"sku": None, "total": 7, "qty": 1},
    {"sku": "tea", "total": "0.2", "qty": 1},
    {"sku": "jam", "total": -3, "qty": 1},
]


def worth(batch):
    values = iter(decimals_of(batch.baskets.values))
    return [{item: str(next(values)) for item in basket} for basket in batch.baskets.to_lists()]


@pytest.mark.parametrize(
    "lines", ["lines[*]", "lines[]", "lines[?qty>`0`]", "o[*].lines[*]", "o[].lines[?qty]"]
)
def test_values_stay_beside_their_items_where_elements_lack_either(lines):
    records = [{"lines": each, "o": [{}, {"lines": each}]} for each in (LINES, [], LINES[2:3], LINES[-1:])]
    found = extract(records, items=f"{lines}.sku", value=f"{lines}.total")
    assert worth(found) == [{"tea": "0.3", "bag": "0", "jam": "-3"}, {}, {"bag": "0"}, {"jam": "-3"}]
    assert worth(segments.decode(segments.encode(found))) == worth(found)


def test_a_shape_without_values_does_not_lend_its_column():
    records, shared, lines = [encoded({"lines": LINES})], {}, "lines[?qty]"
    Extractor(Shape(items=f"{lines}.sku")).extract(records, shared=shared)
    found = Extractor(Shape(items=f"{lines}.sku", value=f"{lines}.total")).extract(records, shared=shared)
    assert worth(found) == [{"tea": "0.3", "bag": "0", "jam": "-3"}]


def test_two_lists_go_side_by_side_and_bad_values_reject_their_record():
    totals = [[1, 2, 4], [1, 2], 3, [1, 2, "x"], [1, 2, 0.1234567], [1, 2, [4]], None, [None, 2, "4e1"]]
    found = extract([{"items": ["a", None, "b"], "totals": each} for each in totals], value="totals")
    assert worth(found) == [{"a": "1", "b": "4"}, {"a": "0", "b": "0"}, {"a": "0", "b": "40"}]
    assert reasons(found) == dict.fromkeys(range(1, 6), "bad_value")


def test_categories_add_up_and_fields_and_excluded_items_are_worth_nothing():
    found = extract(
        [{"lines": LINES, "shop": "x"}],
        items="lines[*].sku",
        value="lines[*].total",
        fields=("shop",),
        exclude=("bag",),
        lookup={"tea": ["food"], "jam": ["food"]},
    )
    assert worth(found) == [{"shop=x": "0", "food": "-2.7"}]


def test_avro_decimals_keep_every_digit():
    total = {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 8}
    fields = [{"name": "sku", "type": "string"}, {"name": "total", "type": total}]
    schema = {"type": "record", "name": "Line", "fields": fields}
    fastavro.schemaless_writer(
        body := BytesIO(), schema, {"sku": "tea", "total": Decimal("-999999999.000001")}
    )
    with LocalRegistry() as server:
        server.add(7, schema)
        shape = {"items": "sku", "value": "total", "basket_by": "sku"}
        found = extract([framed(7, body.getvalue())], registry=Registry(server.url), **shape)
    assert worth(found) == [{"tea": "-999999999.000001"}]


def test_debezium_decimals_are_read_by_their_scale():
    decimal = {
        "field": "total",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "2"},
    }
    rows = [
        {"id": 1, "order": 1, "sku": "tea", "total": each} for each in ("BOI=", {"scale": 3, "value": "BOI="})
    ]
    records = [{"schema": {"fields": [decimal]}, "payload": rows[0]}, rows[1]]
    found = extract(records, unwrap="debezium", upsert_by="id", basket_by="order", items="sku", value="total")
    assert decimals_of(found.baskets.values) == [Decimal("12.5"), Decimal("1.25")]


@pytest.mark.parametrize(
    "shape",
    [
        {"items": "lines[*].sku", "value": "total"},
        {"items": "lines[*].sku", "value": "taxes[*].total"},
        {"items": "lines[?qty].sku", "value": "lines[*].total"},
        {"items": "sort(skus)", "value": "totals"},
        {"items": "skus", "value": "totals.*"},
        {"fields": ("sku",), "value": "total"},
        {"value": "totals", "lookup": {"tea": ["drink", "hot"]}},
    ],
)
def test_what_could_give_a_wrong_sum_is_refused(shape):
    with pytest.raises(ShapeError, match="--value"):
        Shape(**shape)
