"""Paths over a whole batch of JSON text, against following each parsed document by hand."""

import json
import random

import pytest
from numba.core import event

import maxset
from maxset_topics.records import Extractor, Shape, Unusable
from maxset_topics.records.column import Kind
from maxset_topics.records.documents import Documents
from maxset_topics.records.finder import Finder
from maxset_topics.records.joined import Joined
from maxset_topics.records.paths import Path

MISSING = object()
KEYS = ["a", "b", "a.b", "é", "abcdef", "abcdefg", "abcdefgh", "abcdefgx", 'q"', ""]
SCALARS = ["x", "", "a", 'a"]}\\', "é:,", "[{", "y" * 20, None, True, False, 0, -12, 1.5, 1e30, 2**70]


def descend(node, keys):
    if not keys:
        return node
    for taken in range(1, len(keys) + 1):
        if type(node) is dict and (key := ".".join(keys[:taken])) in node:
            found = descend(node[key], keys[taken:])
            if found is not MISSING:
                return found
    return MISSING


def follow(node, legs):
    node = descend(node, legs[0])
    if len(legs) == 1:
        return node
    if type(node) is not list:
        return MISSING
    found = [value for element in node if (value := follow(element, legs[1:])) is not MISSING]
    if node and not found:
        return MISSING
    return [leaf for value in found for leaf in (value if type(value) is list else [value])]


def random_text(rng, depth):
    """Valid JSON with spaces anywhere, repeated keys, and any spelling of a text."""

    def spelt(value):
        if type(value) is str and rng.random() < 0.1:
            return '"{}"'.format("".join(f"\\u{ord(letter):04x}" for letter in value))
        return json.dumps(value, ensure_ascii=rng.random() < 0.5)

    def spaced(text):
        return rng.choice(["", "", " ", "\n\t"]) + text + rng.choice(["", "", " ", "\r\n"])

    kind = rng.random() if depth else 1
    if kind < 0.5:
        keys = rng.choices(KEYS[:3], k=rng.randrange(4)) + rng.choices(KEYS, k=rng.randrange(3))
        return spaced(
            "{" + ",".join(f"{spaced(spelt(key))}:{random_text(rng, depth - 1)}" for key in keys) + "}"
        )
    if kind < 0.8:
        return spaced(
            "[" + spaced(",".join(random_text(rng, depth - 1) for _ in range(rng.randrange(4)))) + "]"
        )
    return spaced(spelt(rng.choice(SCALARS)))


TEXTS = [random_text(random.Random(seed), 4) for seed in range(3000)]


@pytest.mark.parametrize(
    "text",
    ["a", "é", "abcdef", "abcdefg", "abcdefgh", "a.b", "a.b.a", "a[*].b", "a.b[*].a.b", "[*].a", "a[*][*].b"],
)
def test_a_path_finds_what_following_it_by_hand_does(text):
    path = Path(text)
    column = Finder(Documents.parse(Joined.of([each.encode() for each in TEXTS]))).column(path)
    codes, values = column.whole()
    found = [
        MISSING if kind == Kind.ABSENT else values[code]
        for kind, code in zip(column.kinds, codes, strict=True)
    ]
    expected = [follow(json.loads(each), path.route.legs) for each in TEXTS]
    assert list(map(repr, found)) == list(map(repr, expected))
    assert sum(value not in (MISSING, []) for value in expected) > 3


@pytest.mark.parametrize(
    "texts",
    [
        [b'["a"', b'"b"]', b'["c"],["d"]'],
        [b'["a"],["b"]'],
        [b'["a', b'b"]', b"1,2"],
        [b'["a"]],[["b"]'],
        [b" "],
        [b""],
    ],
)
def test_broken_records_cannot_mend_each_other(texts):
    with pytest.raises(Unusable):
        Documents.parse(Joined.of(texts))
    extracted = Extractor(Shape()).extract([*texts, b'["z"]'])
    assert extracted.baskets.to_lists() == [["z"]]
    assert [rejection.reason for rejection in extracted.rejected] == ["not_json"] * len(texts)


@pytest.mark.parametrize("bad", [b'"\xff"', b"1e999"])
def test_a_value_that_cannot_be_read_matters_only_where_a_path_reads(bad):
    records = [b'{"items":["a",%b]}' % bad, b'{"items":["b"],"note":%b,"\xff\\n":1}' % bad]
    for shape in (Shape(), Shape("items[?@]")):
        extracted = Extractor(shape).extract(records)
        assert extracted.baskets.to_lists() == [["b"]]
        assert [rejection[:2] for rejection in extracted.rejected] == [(0, "not_json")]
    searched = Extractor(Shape("sort(items)")).extract([*records, b'{"items":["c"]}'])
    assert searched.baskets.to_lists() == [["c"]]
    assert [rejection.reason for rejection in searched.rejected] == ["not_json"] * 2


def test_no_shape_compiles_anything_after_warming_up():
    maxset.warm_up()
    shape = Shape(
        "a[*].b", fields=("a.b", "keys(@)", "a[?b > a || !b].a"), where=("b!=x",), time="é", group_by="@key"
    )
    with event.install_recorder("numba:compile") as compiled:
        for each in (shape, Shape(exclude=("x",))):
            assert Extractor(each).extract([text.encode() for text in TEXTS], [b"k"] * len(TEXTS)).baskets
    assert [record.data["dispatcher"] for _, record in compiled.buffer] == []
