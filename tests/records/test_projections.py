"""Filters and projections over a whole batch, against the jmespath library on each document."""

import json
import random

import pytest

from maxset_topics.records.column import Kind
from maxset_topics.records.documents import Documents
from maxset_topics.records.finder import Finder
from maxset_topics.records.joined import Joined
from maxset_topics.records.paths import Path

NUMBERS = [0, 1, 1.0, -1, 2, 2.5, 2**70]
ODD = ["", "x", "xy", "2", '{"a":1}', None, True, False, [], {}, [0], [[1], None], {"a": None}]
OPERANDS = ["a", "b", "c.a", "c.b", "@", '"c.a"', "missing"]
FORMS = [
    "l[?{}].a",
    "l[?{}]",
    "l[?{}].c.b",
    "[?{}].a",
    "c.l[?{}].b",
    "l[?{}].l[]",
    "l[?{}].l[].a",
    "l[].l[?{}].a[]",
    "l[?{}].l[?{}][].b",
    "(l[?{}])[?{}].a",
    "map(&c.a, l[?{}][])",
]


def random_value(rng, depth):
    if rng.random() < 0.15:
        return rng.choice(ODD)
    if not depth:
        return rng.choice(NUMBERS)
    found = {key: random_value(rng, 0) for key in ("a", "b", "c.a")} | {"c": random_value(rng, depth - 1)}
    found["l"] = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {
        key: value if rng.random() < 0.9 else rng.choice(ODD)
        for key, value in found.items()
        if rng.random() < 0.9
    }


def random_test(rng, depth):
    def operand():
        literal = f"`{json.dumps(rng.choice(rng.choice([NUMBERS, NUMBERS, ODD])))}`"
        return rng.choice([rng.choice(OPERANDS), rng.choice(OPERANDS[:2]), literal])

    if depth and rng.random() < 0.6:
        form = rng.choice(["{} && {}", "{} || {}", "!({})", "({}) && ({})", "({}) == `true`"])
        return form.format(random_test(rng, depth - 1), random_test(rng, depth - 1))
    comparison = f"{{}} {rng.choice(['==', '!=', '<', '<=', '>', '>='])} {{}}"
    others = ["{}", "!{}", "type({}) == 'number'", "contains(`[1, 2]`, {})", "l[?{}]", "length({}) > `1`"]
    return rng.choice([comparison, rng.choice(others)]).format(operand(), operand())


@pytest.mark.parametrize("form", FORMS)
def test_a_filter_finds_what_the_library_does(form):
    rng, filled = random.Random(form), 0
    documents = [random_value(rng, 3) for _ in range(60)]
    documents += [each.get("l") for each in documents[:20] if type(each) is dict]
    finder = Finder(Documents.parse(Joined.of([json.dumps(each).encode() for each in documents])))
    for _ in range(100):
        path = Path(form.format(random_test(rng, 2), random_test(rng, 1)))
        assert path.projection, path.text
        column, expected = finder.column(path), list(map(path.search, documents))
        assert repr(column.to_list()) == repr(expected), path.text
        assert (column.kinds == Kind.ABSENT).tolist() == [each is None for each in expected], path.text
        filled += sum(map(bool, expected))
    assert filled > 100


@pytest.mark.parametrize("text", ["l[*].l[?b]", "l[?a] | [0]", "l[?a].[a, b]", "sort(l[?a].a)", "l[0].a"])
def test_other_expressions_are_left_to_the_library(text):
    document = {"l": [{"a": 2, "b": 3, "l": [{"b": 1}]}, {"a": 1}]}
    path = Path(text)
    assert path.projection is None
    assert Finder(Documents.of([document])).column(path).to_list() == [path.search(document)] != [None]
