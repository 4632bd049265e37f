"""Frames in each layout give the baskets that they were made from, or an error that says what to call."""

import random
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from maxset import BasketError, Baskets, MaxsetError, Window

TEXTS = ['"', "\\", "a,b", "é", "🍞", "x\n", " x", "null", "1.0", "04011", "y" * 70, "tea"]
NUMBERS = [0, 1, 2, -5, 4011, 2**53 + 1, 2**62]
MAKERS = {
    "pandas": lambda columns: pa.table(columns).to_pandas(integer_object_nulls=True).rename(index=str),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda columns: pl.from_arrow(pa.table(columns)),
    "arrow": lambda columns: pa.Table.from_batches(pa.table(columns).to_batches(7)),
    "stream": lambda columns: pa.table(columns).to_reader(7),
}
each_maker = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
each_seed = pytest.mark.parametrize("seed", range(2))  # text, then numbers


def random_baskets(seed, gaps=()):
    rng = random.Random(seed)
    pool = [*(NUMBERS if seed % 2 else TEXTS), *gaps]
    return [rng.choices(pool, k=rng.randrange(6)) for _ in range(rng.randrange(20, 60))]


def sets(baskets):
    return list(map(set, (baskets if isinstance(baskets, Baskets) else Baskets.encode(baskets)).to_lists()))


def ticks(baskets, tick):
    return {str(name): [tick(each.count(name)) for each in baskets] for name in set().union(*baskets)}


def list_columns(baskets):
    plain = pa.array(baskets)
    item, offsets = plain.type.value_type, plain.offsets
    padded = pa.array([[TEXTS[0] if item == pa.string() else 99], *baskets, baskets[0]])
    coded = pa.ListArray.from_arrays(padded.offsets, padded.values.dictionary_encode())[1:-1]
    yield from (plain, padded[1:-1], coded, plain.cast(pa.large_list(item)))
    yield pa.chunked_array([plain[:5], plain[:0], plain[5:]])
    yield pa.chunked_array(
        [coded[:5], pa.ListArray.from_arrays(offsets, plain.values.dictionary_encode("encode"))[5:]]
    )
    yield pa.array(baskets, pa.list_view(item))
    yield from (
        pl.Series(baskets),
        pl.from_arrow(coded),
        pl.Series(list(map(tuple, baskets)), dtype=pl.Object),
    )
    yield from (pd.Series(baskets), pd.Series(plain, dtype=pd.ArrowDtype(plain.type)))


@each_seed
def test_a_list_column_gives_what_lists_give(seed):
    baskets = random_baskets(seed, [None] if seed % 2 else [None, "", " "])
    expected = Baskets.encode(baskets)
    for column in list_columns(baskets):
        found = Baskets.encode(column)
        assert found.to_lists() == expected.to_lists()
        assert sorted(found.names) == sorted(expected.names)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[4011.0, 2.5, float("nan"), float("inf")], [4011.0]]),
        pa.array([[True, None], [False]]),
        pa.array([[Decimal("1.50")]]),
        pa.array([[None], []]),
        pa.array([[1, 2], [3, 1]], pa.list_(pa.uint8(), 2)),
        pa.array([], pa.list_(pa.string())),
        pa.chunked_array([], pa.list_(pa.string())),
        pa.array([["tea"], None, ["é" * 2049], ["jam"], None]),
        pa.array([[], [["tea"]]]),
        pa.array([[{"sku": "tea"}], []]),
        pa.array([[b"tea"], []]),
        pa.array([range(100_001), [1]], pa.list_(pa.int32())),
        pa.array(["tea", "jam"]),
    ],
    ids=lambda column: str(column.type),
)
def test_other_types_and_bad_baskets_are_judged_as_in_lists(column):
    (found, refusals), (expected, reasons) = Baskets.sift(column), Baskets.sift(column.to_pylist())
    assert (found.to_lists(), refusals) == (expected.to_lists(), reasons)


@each_maker
@each_seed
def test_lists_lines_and_cells(make, seed):
    baskets = random_baskets(seed)
    expected, ids = sets(baskets), list(range(len(baskets)))
    assert sets(make({"basket": baskets})) == expected
    assert sets(Baskets.from_frame(make({"id": ids, "basket": baskets}), items="basket")) == expected

    cells = {f"item {at}": [each[at] if at < len(each) else None for each in baskets] for at in range(5)}
    assert sets(Baskets.from_frame(make(cells), items=list(cells))) == expected

    lines = [(id, item) for id in ids for item in baskets[id] or [None]]
    random.Random(seed).shuffle(lines)
    orders, items = map(list, zip(*lines, strict=True))
    in_order = [expected[id] for id in dict.fromkeys(orders)]
    shops = pa.array([f"shop {id % 3}" for id in orders]).dictionary_encode()
    long = {"order": orders, "shop": shops, "receipt": [str(id // 3) for id in orders], "sku": items}
    for key in ("order", ["shop", "receipt"]):
        assert sets(Baskets.from_frame(make(long), items="sku", basket_by=key)) == in_order

    for unclear in ({"id": ids, "basket": baskets}, cells, {"order": orders, "sku": items}):
        with pytest.raises(BasketError, match=r"Baskets\.from_frame.*items="):
            Window().extend(make(unclear))


@each_maker
@each_seed
def test_one_hot(make, seed):
    baskets = random_baskets(seed)
    expected = sets(baskets)
    for tick in (bool, lambda n: min(n, 1), lambda n: 1.0 if n else None, lambda n: True if n else None):
        columns = ticks(baskets, tick)
        assert sets(make(columns)) == expected
        for extra in (list(range(len(baskets))), ["text"] * len(baskets)):
            with pytest.raises(BasketError, match=r"because of 'id'.*one_hot=True, ignore"):
                Baskets.encode(make({"id": extra} | columns))
            with pytest.raises(BasketError, match="because of 'id'"):
                Baskets.from_frame(make({"id": extra} | columns), one_hot=True)
            assert (
                sets(Baskets.from_frame(make({"id": extra} | columns), one_hot=True, ignore="id")) == expected
            )
    amounts = ticks(baskets, lambda n: 2.5 * n)
    with pytest.raises(BasketError, match="quantities=True"):
        Baskets.encode(make(amounts))
    assert sets(Baskets.from_frame(make(amounts), quantities=True)) == expected


@each_seed
def test_sparse_frames_and_matrices(seed):
    baskets = random_baskets(seed)
    dense = pd.DataFrame(ticks(baskets, bool) | {"unsold": [False] * len(baskets)})
    for kind, fill in ((bool, False), (bool, True), (int, 0), (float, np.nan)):
        found = Baskets.encode(dense.astype(kind).astype(pd.SparseDtype(kind, fill)))
        assert sets(found) == sets(baskets) and "unsold" not in found.names
    flags = dense.to_numpy()
    assert sets(pd.DataFrame.sparse.from_spmatrix(sparse.csr_matrix(flags), columns=list(dense))) == sets(
        baskets
    )
    for matrix in (flags, flags * 1, flags * 3.0, np.where(flags, 1, np.nan), flags.astype(object)):
        with pytest.raises(BasketError, match="no names"):
            Window().extend(matrix)
        assert sets(Baskets.from_frame(pd.DataFrame(matrix, columns=list(dense)), quantities=True)) == sets(
            baskets
        )
    with pytest.raises(BasketError, match="no names"):
        Window().extend(sparse.csr_array(flags))


def test_arrays_of_items_and_mixed_objects_are_baskets():
    assert sets(np.array([[0, 1], [0, 2]])) == [{"0", "1"}, {"0", "2"}]
    window = Window()
    window.extend([[0, 1], [1]])
    assert window.view().counts(np.array([[0, 1]])) == [1]
    mixed = pd.DataFrame({"basket": [{"tea"}, [4011, "jam"], np.nan]})
    assert sets(Baskets.from_frame(mixed, items="basket")) == [{"tea"}, {"4011", "jam"}, set()]


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (
            pl.DataFrame({"id": [1, None], "sku": ["a", "b"]}),
            {"items": "sku", "basket_by": "id"},
            "row 1 has no",
        ),
        (pl.DataFrame({"id": [np.nan], "sku": ["a"]}), {"items": "sku", "basket_by": "id"}, "row 0 has no"),
        (pd.DataFrame({"id": [1, "a"], "sku": ["a", "b"]}), {"items": "sku", "basket_by": "id"}, "one type"),
        (pl.DataFrame({"id": [[1]], "sku": ["a"]}), {"items": "sku", "basket_by": "id"}, "one id"),
        (pl.DataFrame({"sku": ["a"]}), {"items": "item"}, "no column 'item', only 'sku'"),
        (pl.DataFrame({"sku": ["a"]}), {"items": "sku", "one_hot": True}, "not both"),
        (pl.DataFrame({"tea": [2, -1]}), {"quantities": True}, "unlike 'tea'"),
        (pl.DataFrame({"tea": [True, False], "id": [0, 1]}), {}, "because of 'id'"),
        (pl.DataFrame([pl.Series("basket", [{"a"}], pl.Object)]), {}, "Python objects"),
        (pd.DataFrame([[True, False]], columns=["tea", "tea"]), {}, "same name"),
        (pd.DataFrame(), {}, "no column of items"),
        ([["tea"]], {}, "not list"),
    ],
)
def test_what_has_no_reading_is_refused(frame, options, cause):
    with pytest.raises(BasketError, match=cause):
        Baskets.from_frame(frame, **options)


def test_the_other_arguments_of_extend_may_be_arrow_columns():
    table = pa.table({"items": [["tea", "jam"], ["tea"]], "worth": [[1.5, 2], [0.1]], "shop": ["a", "b"]})
    window = Window()
    window.extend(table["items"], groups=table["shop"], values=table["worth"])
    assert window.group_sizes() == {"a": 1, "b": 1}
    assert [each.value for each in window.mine(min_count=2)] == [Decimal("1.6")]
    with pytest.raises(BasketError, match="not a frame"):
        window.extend(pl.DataFrame({"a": [1, 0], "b": [0, 1]}), values=[[1, 1], [1, 1]])


def test_without_pyarrow_columns_still_go_in_and_the_rest_names_the_extra(monkeypatch):
    columns, frame = [pl.Series([["tea"]]), pd.Series([["tea"]])], pl.DataFrame({"tea": [True]})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    window = Window()
    for column in columns:
        window.extend(column)
    result = window.mine(min_count=2)
    assert "<td>tea</td>" in result._repr_html_()
    for call in (lambda: window.extend(frame), result.to_arrow):
        with pytest.raises(MaxsetError, match=r"maxset\[tables\]"):
            call()
