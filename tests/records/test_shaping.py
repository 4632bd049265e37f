"""Comparisons, prefixes, ranges, maps, short names, lookups, and JSON inside strings."""

import json
import operator
import random

import pytest

from maxset_topics.records import MAX_DEPTH, Extractor, Shape, ShapeError
from tests.records.reading import assert_alone_as_together, baskets, damaged, extract, reasons


def passing(values, *where):
    return [
        values[row] for row in extract([{"a": each, "items": []} for each in values], where=where).origins
    ]


@pytest.mark.parametrize(
    ("sign", "compare"), [(">", operator.gt), (">=", operator.ge), ("<", operator.lt), ("<=", operator.le)]
)
@pytest.mark.parametrize("bound", [500, -1.5, 2**53 + 1])
def test_numbers_compare_as_numbers_even_as_text(sign, compare, bound):
    numbers = [99, 500, 500.0, 503, 1000, -2, -1.5, 1e30, 2**53, 2**53 + 1, 2**70]
    values = [*numbers, *map(str, numbers), None, True, "many", "", "nan", "1_000", {"b": 600}]
    kept = [number for number in numbers if compare(number, bound)]
    assert passing(values, f"a {sign} {bound}") == [*kept, *map(str, kept)]
    assert passing(numbers, f"a{sign}{bound}") == kept


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["a=ab*"], ["ab", "abc", "ab*", "ab,c", ["z", "abd"]]),
        (['a="ab*"'], ["ab*"]),
        (['a="ab,"*'], ["ab,c"]),
        (["a=5*,b"], ["b", 503]),
        (["a!=ab*", "a!=b"], [503, 404, None]),
        (["a!=*"], [None]),
        (["a>=400", "a<500"], [404]),
    ],
)
def test_prefixes_and_several_conditions(where, kept):
    assert passing(["ab", "abc", "ab*", "ab,c", "b", 503, 404, None, ["z", "abd"]], *where) == kept


def test_ranges_hold_their_lower_edge_and_not_their_upper():
    values = [-5, 99.9, 100, "100", " 499.5 ", 500, 10**30, [1, 600], None, "", "timeout", "1,5", {"b": 1}]
    extracted = extract([{"ms": value} for value in values], fields=("ms=100..500",))
    assert baskets(extracted) == [
        *[["ms=..100"]] * 2,
        *[["ms=100..500"]] * 3,
        *[["ms=500.."]] * 2,
        ["ms=..100", "ms=500.."],
        [],
        [],
        ["ms=timeout"],
    ]
    assert reasons(extracted) == {11: "bad_items", 12: "bad_items"}


@pytest.mark.parametrize(
    ("field", "items"),
    [
        ("labels.*", ["labels.env=prod", "labels.tier=prod"]),
        ("l=labels.*", ["l.env=prod", "l.tier=prod"]),
        ("=labels.*", ["env=prod", "tier=prod"]),
        ("text.*", ["text.level=warn", "text.n=1"]),
        ("deep.*", ["deep.a.b=1", "deep.c=x", "deep.c=y"]),
        ("pods[*].labels.*", ["pods[*].labels.app=cart", "pods[*].labels.app=pay"]),
        ("ms.*=10..", ["ms.db=..10", "ms.total=10.."]),
        ("slow=ms.total=-1..0.5..20", ["slow=20.."]),
        ("env=labels.env", ["env=prod"]),
        ("apps=pods[?labels.app == 'pay'].labels.app", ["apps=pay"]),
        ("labels.env == 'prod'", ["labels.env == 'prod'=true"]),
        ("text.level", ["text.level=warn"]),
        ("text", ['text={"level": "warn", "n": 1}']),
        ("none.*", []),
    ],
)
def test_fields(field, items):
    record = {
        "labels": {"env": "prod", "tier": "prod", "unset": None},
        "text": json.dumps({"level": "warn", "n": 1}),
        "deep": {"a": {"b": 1}, "c": ["x", "y"]},
        "pods": [{"labels": {"app": "cart"}}, {"labels": {"app": "pay"}}],
        "ms": {"db": 3, "total": 20},
        "none": None,
    }
    assert baskets(extract([record], fields=(field,))) == [items]


def test_elsewhere_than_in_fields_a_map_gives_its_values():
    records = [{"m": {"a": "tea", "b": "jam"}}, {"m": {"a": "egg"}}]
    assert baskets(extract(records, items="m.*", where=("m.*=jam",))) == [["jam", "tea"]]


def test_many_distinct_keys_and_values():
    maps = [{f"k{number}": f"v{number}", "k": number} for number in range(1500)]
    expected = [sorted(f"{key}={value}" for key, value in each.items()) for each in maps]
    assert baskets(extract(maps, fields=("*",))) == expected


def quoted_at_random(rng, value):
    if type(value) is dict:
        value = {key: quoted_at_random(rng, each) for key, each in value.items()}
    elif type(value) is list:
        value = [quoted_at_random(rng, each) for each in value]
    else:
        return value
    return rng.choice(["", " ", "\n"]) + json.dumps(value) if rng.random() < 0.4 else value


def test_a_path_goes_on_into_strings_that_hold_json_at_any_depth():
    rng = random.Random(1)
    records = [
        {"a": {"lines": [{"sku": f'é"{rng.randrange(9)}'} for _ in range(rng.randrange(3))], "tags": ["t"]}}
        for _ in range(300)
    ]
    for shape in ({"items": "a.lines[*].sku", "fields": ("a.tags[*]",)}, {"items": "a.tags"}):
        quoted = extract([quoted_at_random(rng, record) for record in records], **shape)
        assert (baskets(quoted), quoted.rejected) == (baskets(extract(records, **shape)), [])


def test_a_string_that_only_looks_like_json_holds_nothing():
    texts = [
        '{"b": ["x"]}',
        "[INFO] up",
        '{"b": ["y"]',
        '{"b":' + "[" * MAX_DEPTH + "]" * MAX_DEPTH + "}",
        "{",
    ]
    extracted = extract([{"a": text} for text in texts], items="a.b")
    assert (baskets(extracted), reasons(extracted)) == ([["x"]], dict.fromkeys(range(1, 5), "no_items"))


def test_a_misspelt_key_inside_a_string_is_named():
    extractor = Extractor(Shape(fields=("log.levle",)))
    extractor.extract([json.dumps({"log": '{"level": 1}'}).encode()])
    assert extractor.unmatched_paths() == [("log.levle", "log.level")]


def test_a_lookup_replaces_the_items_that_it_lists():
    lookup = {
        "tea": ["drinks"],
        "4011": ["fruit", "4011"],
        "ale": ["drinks"],
        "bag": ["other"],
        "s=1": ["open"],
    }
    records = [["tea", "ale", "jam"], [4011, None], ["bag", "ale"], [["tea"]]]
    extracted = extract(
        [{"items": each, "s": 1} for each in records],
        items="items",
        fields=("s",),
        lookup=lookup,
        exclude=("bag",),
    )
    assert baskets(extracted) == [["drinks", "jam", "open"], ["4011", "fruit", "open"], ["drinks", "open"]]
    assert reasons(extracted) == {3: "bad_items"}
    assert baskets(extract([["caf\xe9"], ["cafe\u0301"]], lookup={"cafe\u0301": ["hot"]})) == [["hot"]] * 2
    assert baskets(extract([["tea", "jam"]], lookup=lookup, exclude=("drinks",))) == [["jam"]]


@pytest.mark.parametrize(
    "shape",
    [
        *({"where": (text,)} for text in ("a>", "a>=x", "a<1,2", ">5")),
        *({"fields": (text,)} for text in ("a=5..1", "a=1..1", "a=1..x", "a=..", "a=1...5", "=a", "a=b=c")),
    ],
    ids=str,
)
def test_a_wrong_shape_is_refused(shape):
    with pytest.raises(ShapeError):
        Shape(**shape)


def test_damaged_records_spoil_only_themselves():
    rng = random.Random(3)
    record = {"a": {"n": 5, "m": {"x": 1, "y": [2, 30]}}, "b": [{"c": "tea"}, {"c": "jam"}]}
    records = [quoted_at_random(rng, damaged(rng, record, 0.08)) for _ in range(300)]
    fields = ("a.n=1..9", "a.m.*=2..", "a.*")
    assert_alone_as_together(records, items="b[*].c", fields=fields, where=("a.n<9",), lookup={"tea": ["t"]})
