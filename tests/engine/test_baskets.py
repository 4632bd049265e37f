import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from maxset.baskets import BasketError, Baskets
from maxset.columns import ragged

AWKWARD = ['"', "\\", "a,b", "]", "[x", "{}", "é", "日本", "🍞", "a\0b", "x\n", " x", "null", "1.0", "y" * 70]


def random_lists(seed, count=300):
    rng = random.Random(seed)
    names = AWKWARD + [f"{'n' * rng.randrange(20)}{index}" for index in range(rng.choice([3, 5000]))]
    return [rng.sample(names, rng.randrange(12)) for _ in range(count)]


@pytest.mark.parametrize("count", [0, 1, 300, 5000])
def test_any_text_comes_back_unchanged(count):
    lists = random_lists(count, count)
    batch = Baskets.encode(iter(lists))
    assert batch.to_lists() == lists
    assert sorted(batch.names) == sorted({item for basket in lists for item in basket})
    assert Baskets.from_columns(batch.columns()).to_lists() == lists


@pytest.mark.parametrize(
    ("basket", "items"),
    [
        ([4011, "4011", 4011.0, np.int64(4011), Decimal(4011), "04011"], ["4011", "04011"]),
        ([None, "", " ", "\t\n", "\u00a0", "\u3000", float("nan"), pd.NA, "tea"], ["tea"]),
        ([True, "true", -1, 2.5, 2**70], ["true", "-1", "2.5", str(2**70)]),
        ({"tea"}, ["tea"]),
        (np.array(["tea", "jam"]), ["tea", "jam"]),
        ([np.str_("tea")], ["tea"]),
        (range(2), ["0", "1"]),
        (["\n" * 4095 + "x"], ["\n" * 4095 + "x"]),
    ],
)
def test_items_are_text(basket, items):
    assert Baskets.encode([basket]).to_lists() == [items]


def nested(depth):
    basket = []
    for _ in range(depth):
        basket = [basket]
    return basket


@pytest.mark.parametrize(
    ("basket", "reason"),
    [
        ("secret", "not_a_list"),
        (b"secret", "not_a_list"),
        (7, "not_a_list"),
        (None, "not_a_list"),
        ({"secret": ["]"]}, "not_a_list"),
        (["secret", ["x"]], "bad_item"),
        ([{"secret": 1}, "x"], "bad_item"),
        (["secret", object()], "bad_item"),
        (["secret\ud800"], "bad_item"),
        (nested(1000), "bad_item"),
        (["secret", "é" * 2049], "item_too_long"),
        (["secret", *range(100_000)], "too_many_items"),
    ],
    ids=range(12),
)
def test_a_bad_basket_is_named_and_its_neighbours_are_kept(basket, reason):
    lists = [["egg"]] * 3000 + [basket, ["ham", "egg"]]
    batch, [(index, given_reason, detail)] = Baskets.sift(lists)
    assert (index, given_reason) == (3000, reason)
    assert "secret" not in detail
    assert batch.to_lists() == [["egg"]] * 3000 + [["ham", "egg"]]
    assert batch.names == ["egg", "ham"]
    with pytest.raises(BasketError, match=r"^basket 3000: "):
        Baskets.encode(lists)


@pytest.mark.parametrize("baskets", ["tea", 3, None, {"a": ["tea"]}])
def test_a_batch_must_be_a_list(baskets):
    with pytest.raises(BasketError, match="expected a list of baskets"):
        Baskets.encode(baskets)


def test_labels_have_one_item_a_row():
    column = ["b", "", "b", " ", *AWKWARD] * 6000
    labels = Baskets.labels(column)
    assert [labels.names[code] for code in labels.items] == column
    assert Baskets.from_columns(labels.take(slice(4)).columns()).to_lists() == [["b"], [""], ["b"], [" "]]
    with pytest.raises(BasketError, match="a label must be text"):
        Baskets.labels(["a", None])


def test_take_concat_without_and_combine():
    lists, others = random_lists(1), random_lists(2)
    batch = Baskets.encode(lists)
    for chosen in [slice(5, 50, 3), [7, 0, 7], [], np.arange(300) % 7 == 0]:
        expected = [lists[index] for index in np.arange(300)[chosen]]
        assert batch.take(chosen).to_lists() == expected
        assert set(batch.take(chosen).names) == set().union(*expected)
    joined = Baskets.concat([batch, Baskets.encode([]), Baskets.encode(others)])
    assert joined.to_lists() == lists + others
    assert len(set(joined.names)) == len(joined.names)
    assert batch.without(AWKWARD).to_lists() == [[x for x in basket if x not in AWKWARD] for basket in lists]
    combined = batch.combine(np.arange(300) % 9, 10).to_lists()
    assert list(map(sorted, combined)) == [sorted(set().union(*lists[code::9])) for code in range(9)] + [[]]
    assert batch.to_lists() == lists
    with pytest.raises(IndexError):
        batch.take([-1])


@pytest.mark.parametrize(
    ("lengths", "codes", "names"),
    [
        ([3], [0, 1], b'["a","b"]'),
        ([3, -1], [0, 1], b'["a","b"]'),
        ([2], [0, 2], b'["a","b"]'),
        ([2], [0, -1], b'["a","b"]'),
        ([2], [0, 1], b'["a","a"]'),
        ([2], [0, 1], b'["a",null]'),
        ([2], [0, 1], b'["a","b'),
        ([2], [0, 1], b'"ab"'),
    ],
)
def test_damaged_columns_are_refused(lengths, codes, names):
    columns = [np.array(lengths, np.int32), np.array(codes, np.int32), np.frombuffer(names, np.uint8)]
    with pytest.raises(BasketError, match="damaged"):
        Baskets.from_columns(columns)
    with pytest.raises(BasketError, match="damaged"):
        Baskets.from_columns(columns[:2])


def test_lists_of_any_length_are_mapped_and_sorted():
    rng = np.random.default_rng(0)
    lists = [rng.permutation(70)[:length] for length in rng.permutation(70)]
    starts, mapping = ragged.starts_of([*map(len, lists)]), rng.permutation(70).astype(np.int32)
    mapped = ragged.map_sorted(starts, np.concatenate(lists).astype(np.int32), mapping)
    assert ragged.split(starts, mapped.tolist()) == [sorted(mapping[each].tolist()) for each in lists]
