"""The ways in which a table can hold baskets. One that could be read in two ways is refused."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from maxset.columns import Int32s, Int64s
from maxset.encoding import arrow, lists
from maxset.encoding.frames import Frame, imported, is_arrow_backed, is_frame, listed
from maxset.errors import BasketError
from maxset.extras import has_arrow

type Names = Hashable | Iterable[Hashable]
type _Kind = Literal["nulls", "flags", "bits", "quantities"]


class _Ticks(NamedTuple):
    """The rows of a one-hot column that hold its item."""

    rows: Int64s
    kind: _Kind


def encode(given: Any) -> lists.Encoded:
    """A frame, a column of lists, or any iterable of baskets."""
    if is_frame(given):
        return encode_frame(given)
    if is_arrow_backed(given) and has_arrow():  # or else a Polars column can still be iterated
        column = imported(given)
        return encode_frame(column) if pa.types.is_struct(column.type) else arrow.encode(column)
    return lists.encode(as_rows(given))


def as_rows(given: Any, what: str = "baskets") -> Iterable[Any]:
    """Something whose iteration gives its rows, as Python objects."""
    if is_frame(given):
        raise BasketError(f"expected a list of {what}, not a frame: give one of its columns")
    if not lists.is_collection(given):
        raise BasketError(f"expected a list of {what}, not {type(given).__name__}")
    if what == "baskets" and _may_be_one_hot(given):
        raise BasketError(
            "this matrix looks one-hot, but its columns have no names: use Baskets.from_frame("
            "pandas.DataFrame(matrix, columns=names), quantities=True), "
            "or matrix.tolist() if its cells are items"
        )
    rows: Iterable[Any] = given.to_pylist() if hasattr(given, "to_pylist") else given
    return rows


def encode_frame(
    given: Any,
    items: Names = None,
    basket_by: Names = None,
    ignore: Names = None,
    one_hot: bool = False,
    quantities: bool = False,
) -> lists.Encoded:
    frame = Frame(given)
    named, keys, ignored = map(_as_list, (items, basket_by, ignore))
    frame.check_has(named + keys + ignored)
    if named and (one_hot or quantities):
        raise BasketError(f"give items or {'one_hot' if one_hot else 'quantities'}, not both")
    names = named or [name for name in frame.names if name not in keys + ignored]
    if not names:
        raise BasketError("the frame has no column of items")
    if named or (len(names) == 1 and not (one_hot or quantities) and frame.has_lists(names[0])):
        columns = [frame.cells(name) for name in names]
        if len(columns) == 1 and not keys:
            return columns[0].encoded()
        rows = [np.arange(frame.height).repeat(each.lengths) for each in columns]
        places, values = arrow.joined((each.places, each.values) for each in columns)
        owners = np.concatenate(rows)
    else:
        holders = _holders(frame, names, one_hot, quantities)
        values = [name for name, held in holders.items() if len(held)]
        places = np.arange(len(values), dtype=np.int32).repeat([len(holders[name]) for name in values])
        owners = np.concatenate(list(holders.values()))
    count = frame.height
    if keys:
        baskets, count = _baskets_of_rows(frame, keys)
        owners = baskets.take(owners).astype(np.int64)
    lengths = np.bincount(owners, minlength=count)
    return arrow.Cells(lengths, places.take(owners.argsort(kind="stable")), values).encoded()


def _as_list(names: Any) -> list[Hashable]:
    return [] if names is None else list(names) if lists.is_collection(names) else [names]


def _may_be_one_hot(given: Any) -> bool:
    """An item is in a basket once, so more zeros than rows stand for what is absent."""
    if hasattr(given, "tocsr"):  # SciPy's
        return True
    if not (isinstance(given, np.ndarray) and given.ndim == 2 and given.size and given.dtype.kind in "biufO"):
        return False
    if given.dtype.kind == "O":
        given = np.array([cell if isinstance(cell, Real | np.bool_) else 2 for cell in given.flat]).reshape(
            given.shape
        )
    zeros, ones, gaps = (np.count_nonzero(cells) for cells in (given == 0, given == 1, given != given))
    return bool(zeros > len(given) or 0 < zeros + ones == given.size - gaps)


def _holders(frame: Frame, names: list[Hashable], one_hot: bool, quantities: bool) -> dict[Hashable, Int64s]:
    """The rows that hold each column's item. A column that is unlike the others may be an id or a count."""
    ticks = {name: each for name in names if (each := _ticks(frame, name))}
    plain: set[_Kind] = {"flags" if any(each.kind == "flags" for each in ticks.values()) else "bits"}
    fitting = {"flags", "bits", "quantities"} if quantities else {"flags", "bits"} if one_hot else plain
    odd = [name for name in names if name not in ticks or ticks[name].kind not in (*fitting, "nulls")]
    if odd and quantities:
        raise BasketError(f"quantities are numbers of 0 or more, unlike {listed(odd)}: use ignore=[...]")
    if odd:
        calls = [f"items={name!r} for its lists" for name in odd if frame.has_lists(name)][:3] or [
            "items=ITEM, basket_by=ID for a row for each item",
            "items=[...] for an item in each cell",
            "one_hot=True, ignore=[...] for a column for each item, ignoring any id or count",
            "quantities=True, ignore=[...] for the same with quantities",
        ]
        raise BasketError(
            f"the frame may be read in several ways, because of {listed(odd)}: "
            f"call Baskets.from_frame(frame, ...) with {'; or '.join(calls)}"
        )
    return {name: each.rows for name, each in ticks.items()}


def _ticks(frame: Frame, name: Hashable) -> _Ticks | None:
    if frame.has_lists(name):
        return None
    try:
        rows, cells = frame.stored(name)
    except BasketError:  # its values are of several types
        return None
    kind = cells.type
    if pa.types.is_null(kind):
        found = _Ticks(np.empty(0, np.int64), "nulls")
    elif pa.types.is_boolean(kind):
        found = _Ticks(_flagged(cells), "flags")
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        numbers = (cells.cast(pa.float64()) if pa.types.is_decimal(kind) else cells).to_numpy()
        if (numbers < 0).any():
            return None
        held = np.flatnonzero(numbers > 0)
        found = _Ticks(held, "bits" if (numbers[held] == 1).all() else "quantities")
    else:
        return None
    return found if rows is None else found._replace(rows=rows[found.rows])


def _flagged(flags: pa.ChunkedArray) -> Int64s:
    rows: Int64s = pc.indices_nonzero(flags.combine_chunks()).to_numpy().view(np.int64)
    return rows


def _baskets_of_rows(frame: Frame, keys: list[Hashable]) -> tuple[Int32s, int]:
    """Each row's basket, numbered in order of first appearance, and how many there are."""
    baskets, count = None, 0
    for name in keys:
        if frame.has_lists(name) or pa.types.is_nested((column := frame.column(name)).type):
            raise BasketError(f"column {name!r} must hold one id in each row")
        if len(missing := _flagged(pc.is_null(column, nan_is_null=True))):
            raise BasketError(f"row {missing[0]} has no {name!r}, so it is in no basket")
        codes, distinct = _numbered(column)
        if baskets is not None:
            codes, distinct = _numbered(pa.chunked_array([baskets.astype(np.int64) * distinct + codes]))
        baskets, count = codes, distinct
    assert baskets is not None
    return baskets, count


def _numbered(column: pa.ChunkedArray) -> tuple[Int32s, int]:
    coded = column.dictionary_encode().combine_chunks()
    return coded.indices.to_numpy(), len(coded.dictionary)
