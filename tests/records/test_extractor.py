import random

import pytest

from maxset_topics.records import MAX_DEPTH, MAX_RECORD_BYTES, NO_TIME, REASONS, Extractor, Shape, ShapeError
from tests.records.reading import baskets, encoded, extract, labels, reasons


def test_the_default_record_is_an_object_with_items_or_a_bare_list():
    extracted = extract(
        [{"items": ["b", "a", "b"]}, [4011, "4011", "04011"], {"items": []}, ["x", None, " "]]
    )
    assert baskets(extracted) == [["a", "b"], ["04011", "4011"], [], ["x"]]


def test_each_record_is_a_basket_a_rejection_or_a_tombstone():
    records = [
        ["a"],
        b"till rebooted",
        None,
        {"items": "egg"},
        {"other": 1},
        [["x"]],
        b"",
        b'["a",NaN]',
        ["b"],
    ]
    extracted = extract(records)
    assert (baskets(extracted), extracted.origins.tolist(), extracted.tombstones) == (
        [["a"], ["b"]],
        [0, 8],
        1,
    )
    assert reasons(extracted) == {
        1: "not_json",
        3: "no_items",
        4: "no_items",
        5: "bad_items",
        6: "not_json",
        7: "not_json",
    }


def test_an_empty_batch():
    extracted = extract([], fields=("a",), time="t", group_by="g", basket_by="@key", where=("a=1",))
    assert len(extracted.baskets) == len(extracted.times) == len(extracted.groups) == len(extracted.ids) == 0


def test_long_numbers_keep_every_digit():
    numbers = [123456789012345678901234567890, 123456789012345678901234567891]
    assert baskets(extract([numbers])) == [list(map(str, numbers))]


def test_an_item_is_the_same_however_its_json_is_spelt():
    extracted = extract([b'["th\\u00e9", "th\xc3\xa9", 1e3, 1000, 1000.00, "a\\/b", "a/b", 1.50]'])
    assert baskets(extracted) == [["1.5", "1000", "a/b", "thé"]]


def test_a_bad_item_rejects_each_record_that_has_it_and_leaves_no_name():
    long = "x" * 4097
    extracted = extract([["a", long], ["b", None], [long, "c"], ["d"] * 100_001, [{}, "e"], ["b"]])
    assert (baskets(extracted), extracted.baskets.names) == ([["b"], ["b"]], ["b"])
    assert reasons(extracted) == dict.fromkeys([0, 2, 3, 4], "bad_items")


def test_framed_json_and_a_byte_order_mark_need_no_registry():
    records = [
        b'\0\0\0\0{{"items":["a"]}',
        b"\1" + bytes(16) + b'[ "b"]',
        b'\xef\xbb\xbf["c"]',
        b"\0\0\0\0\7\4o1",
    ]
    extracted = extract(records)
    assert (baskets(extracted), reasons(extracted)) == ([["a"], ["b"], ["c"]], {3: "needs_registry"})


@pytest.mark.parametrize(
    ("path", "record"),
    [
        ("skus[*]", {"skus": ["a", "b"]}),
        ("$.order.skus", {"order": {"skus": ["a", "b"]}}),
        ("order.skus", {"order.skus": ["a", "b"]}),
        ("a.b.c.d", {"a": {"x": 1}, "a.b": {"c.d": ["a", "b"]}}),
        ("line items[*].sku-id", {"line items": [{"sku-id": "a"}, {"sku-id": "b"}]}),
        ("lines[*].sku", {"lines": [{"sku": "a"}, {"fee": 1}, None, {"sku": None}, {"sku": "b"}]}),
        ("lines[*].product.sku", {"lines": [{"product": {"sku": "a"}}, {"product.sku": "b"}]}),
        ("lines[*].tags", {"lines": [{"tags": ["a"]}, {"tags": ["b"]}]}),
        ("boxes[*].lines[*].sku", {"boxes": [{"lines": [{"sku": "a"}]}, {"lines": [{"sku": "b"}]}]}),
        ("[*].sku", [{"sku": "a"}, {"sku": "b"}]),
        (
            "lines[?qty > `0`].sku",
            {"lines": [{"sku": s, "qty": q} for s, q in (("a", 1), ("x", 0), ("b", 2))]},
        ),
        ("keys(cart)", {"cart": {"a": 1, "b": 2}}),
    ],
)
def test_paths(path, record):
    assert baskets(extract([record], items=path)) == [["a", "b"]]


def test_a_misspelt_key_is_a_rejection_and_not_an_empty_basket():
    extracted = extract(
        [{"lines": [{"sku": "a"}]}, {"lines": []}, {"lines": [{"skew": None}]}], items="lines[*].skew"
    )
    assert (baskets(extracted), reasons(extracted)) == ([[], []], {0: "no_items"})


def test_an_expression_that_fails_on_a_record_finds_nothing():
    records = [{"a": [1, 2]}, {"a": "text"}, {"a": [10**4300 - 1] * 2}]
    extracted = extract(records, fields=("sum(a)",))
    assert (baskets(extracted), reasons(extracted)) == ([["sum(a)=3"]], {1: "no_items", 2: "no_items"})


def test_fields():
    records = [
        {"service.name": "cart", "http": {"status": 503}, "cached": False, "zone": None, "tags": ["eu", 1]},
        {"service": {"name": "cart"}, "http": None, "cached": 0, "zone": "", "tags": "eu"},
        {"http": {"status": 503.0}, "cached": 0.5},
        {"unrelated": 1},
        {"tags": [{"deep": 1}]},
    ]
    extracted = extract(records, fields=("service.name", "http.status", "cached", "zone", "tags"))
    assert baskets(extracted) == [
        ["cached=false", "http.status=503", "service.name=cart", "tags=1", "tags=eu"],
        ["cached=0", "service.name=cart", "tags=eu"],
        ["cached=0.5", "http.status=503"],
    ]
    assert reasons(extracted) == {3: "no_items", 4: "bad_items"}


def test_fields_join_the_items_and_exclusion_covers_both():
    record = {"items": ["tea", "bag"], "env": "prod", "till": 4}
    extracted = extract([record], items="items", fields=("env", "till"), exclude=("bag", "env=prod"))
    assert baskets(extracted) == [["tea", "till=4"]]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (["op=r,c"], [0, 1]),
        (["op=r", "op=c"], [0, 1]),
        (["op = r, c", "paid=true"], [0]),
        (["op!=r"], [1, 2, 3]),
        (["paid=1"], [1]),
        (["tags=x=y"], [2]),
        (['op="u,v"'], [2]),
        (["length(tags[?@ == 'z'])=1"], [2]),
    ],
)
def test_where(where, rows):
    records = [{"op": "r", "paid": True}, {"op": "c", "paid": 1}, {"op": "u,v", "tags": ["x=y", "z"]}, {}]
    extracted = extract([{**record, "items": []} for record in records], where=tuple(where))
    assert (extracted.origins.tolist(), extracted.filtered, extracted.rejected) == (rows, 4 - len(rows), [])


def test_a_record_that_its_header_rules_out_need_not_be_readable():
    headers = [[("type", b"ping"), ("type", b"order")], [("type", b"ping")], None, [("type", b"order")]]
    extracted = extract([["a"], b"<xml/>", ["b"], b"<xml/>"], headers=headers, where=("@header.type=order",))
    assert (baskets(extracted), extracted.filtered, reasons(extracted)) == ([["a"]], 2, {3: "not_json"})


def test_labels_come_from_keys_and_values():
    keys = [b"s1", b"\xff\x01", None, b"s2", b"s" * 2000, b"s3"]
    records = [{"sku": "a", "id": 1}, {"sku": None, "id": "1"}, {"sku": "c", "id": 2}, {"sku": "d"}]
    records += [{"sku": "e", "id": 3}, {"id": 3}]
    extracted = extract(records, keys, items="sku", group_by="@key", basket_by="id")
    assert baskets(extracted) == [["a"], []]
    assert (labels(extracted.groups), labels(extracted.ids)) == (["s1", "0xff01"], ["1", "1"])
    assert reasons(extracted) == {2: "bad_group", 3: "bad_basket_id", 4: "bad_group", 5: "no_items"}


def test_a_path_into_a_json_key():
    extracted = extract([["a"], ["b"]], [b'{"store": 7}', b"not json"], group_by="@key.store")
    assert (labels(extracted.groups), reasons(extracted)) == (["7"], {1: "bad_group"})


INSTANT = 1773480600000


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        *[(value, INSTANT) for value in (1773480600, 1773480600.0, INSTANT, str(INSTANT), INSTANT * 1000)],
        ("1773480600000000000", INSTANT),
        (1773480600000999999, INSTANT),
        (1773480600.123, INSTANT + 123),
        ("1773480600.123", INSTANT + 123),
        ("2026-03-14T09:30:00Z", INSTANT),
        ("2026-03-14T09:30:00.000000000Z", INSTANT),
        ("2026-03-14T05:30:00-04:00", INSTANT),
        ("2026-03-14T09:30:00+0000", INSTANT),
        ("2026/3/14 9:30 UTC", INSTANT),
        (None, NO_TIME),
        (" ", NO_TIME),
    ],
)
def test_time_spellings(spelling, expected):
    extracted = extract([{"items": [], "ts": spelling}], time="ts")
    assert (extracted.times.tolist(), extracted.zoneless) == ([expected], 0)


def test_a_time_with_no_zone_is_utc_and_is_counted():
    extracted = extract([{"items": [], "ts": "2026-03-14 09:30:00"}, {"items": []}], time="ts")
    assert (extracted.times.tolist(), extracted.zoneless) == ([INSTANT, NO_TIME], 1)


@pytest.mark.parametrize("spelling", ["03/04/2026", 20260314, "20260314093000", -1, 1e300, True, [1], "soon"])
def test_an_unclear_time_is_rejected(spelling):
    assert reasons(extract([{"items": [], "ts": spelling}], time="ts")) == {0: "bad_time"}


def test_a_time_format_settles_the_order_of_day_and_month():
    extracted = extract([{"items": [], "ts": "14/03/2026 09:30"}], time="ts", time_format="%d/%m/%Y %H:%M")
    assert extracted.times.tolist() == [INSTANT]


def test_limits_on_size_and_nesting():
    def nested(depth):
        return b'{"items":["a"],"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    brackets_in_text = {"items": ["a"], "x": '\\"[{' * 1000}
    large = b'["a"]' + b" " * (MAX_RECORD_BYTES - 5)
    records = [nested(MAX_DEPTH), nested(MAX_DEPTH + 1), b"[" * 10**6, brackets_in_text, large, large + b" "]
    assert reasons(extract(records)) == {1: "too_deep", 2: "too_deep", 5: "too_large"}


@pytest.mark.parametrize(
    "shape",
    [
        {"items": "lines["},
        {"items": ""},
        {"where": ("op",)},
        {"where": ("op=",)},
        {"format": "xml"},
        {"fields": "a,b"},
        {"time_format": "%Y"},
        {"time": "t", "time_format": "%Q"},
    ],
)
def test_a_wrong_shape_is_refused(shape):
    with pytest.raises(ShapeError):
        Shape(**shape)


def random_value(rng, depth):
    kind = rng.random() if depth else 1
    if kind < 0.5:
        return {
            key: random_value(rng, depth - 1)
            for key in rng.sample(["a", "b", "a.b", "items"], rng.randint(1, 4))
        }
    if kind < 0.75:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return rng.choice(["secret", "x", "", None, True, 1, 1.0, 0.5, 2**70, INSTANT, "2026-03-14 09:30"])


def random_record(rng):
    record = bytearray(encoded(random_value(rng, 3)) or b"null")
    if rng.random() < 0.1:
        record[rng.randrange(len(record))] = rng.randrange(256)
    return None if rng.random() < 0.02 else bytes(record)


def outcomes(extracted, first_row=0):
    columns = [baskets(extracted), [] if extracted.times is None else extracted.times.tolist()]
    columns += [labels(column) for column in (extracted.groups, extracted.ids) if column is not None]
    found = {
        first_row + row: [column[place] for column in columns if column]
        for place, row in enumerate(extracted.origins.tolist())
    }
    return found | {first_row + row: reason for row, reason, _ in extracted.rejected}


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"where": ("a.b!=x",), "time": "b"},
        {"items": "a[*].b"},
        {"items": "a.b[*].a", "group_by": "b"},
        {"items": "a[*].a.b", "fields": ("a[*].b",)},
        {"fields": ("a.b", "b", "items")},
        {"items": "a.b", "basket_by": "b", "where": ("items=true,1,x",)},
        {"items": "sort(a)", "time": "max(b)"},
    ],
    ids=str,
)
def test_a_record_fares_the_same_alone_and_in_a_batch(shape):
    rng = random.Random(5)
    records = [random_record(rng) for _ in range(1500)]
    extractor = Extractor(Shape(**shape))
    together = extractor.extract(records)
    assert len(together.baskets) > 0
    assert len(together.origins) + len(together.rejected) + together.filtered + together.tombstones == len(
        records
    )
    assert all(reason in REASONS and "secret" not in detail for _, reason, detail in together.rejected)

    alone = {}
    for row, record in enumerate(records):
        alone |= outcomes(extractor.extract([record]), row)
    assert alone == outcomes(together)


def test_a_compound_id_is_a_list_in_the_order_of_its_paths_and_a_single_one_is_plain():
    records = [b'{"sku": "TEA", "till": 7, "day": "Mon"}', b'{"sku": "TEA", "till": 7}']
    records.append(b'{"sku": "TEA", "till": "%b", "day": "%b"}' % (b"x" * 600, b"x" * 600))
    for paths in (("till", "day"), ("day", "till")):
        extracted = Extractor(Shape("sku", basket_by=paths)).extract(records)
        assert extracted.ids.to_lists() == [['["Mon","7"]']]
        assert [each.reason for each in extracted.rejected] == ["bad_basket_id"] * 2
    assert Extractor(Shape("sku", basket_by=("till",))).extract(records[:1]).ids.to_lists() == [["7"]]
    assert len(Extractor(Shape("sku", basket_by=("till", "day"))).extract([]).ids) == 0


def test_a_number_that_may_be_a_debezium_date_is_not_taken_for_seconds():
    def extract(time_format):
        return Extractor(Shape(time="day", time_format=time_format)).extract([b'{"items": [], "day": 20526}'])

    assert "give --time-format days or epoch" in extract(None).rejected[0].detail
    assert extract("days").times.tolist() == [1773446400000]
    assert extract("epoch").times.tolist() == [20526000]
