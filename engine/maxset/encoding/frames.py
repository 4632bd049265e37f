"""The columns of a pandas, Polars or Arrow frame, behind one face."""

import sys
from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np
lazy import pyarrow as pa

from maxset.columns import Int64s
from maxset.encoding import arrow, lists
from maxset.errors import BasketError
from maxset.extras import require_arrow


class ArrowSource(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


def is_pandas(given: object, kind: str) -> bool:
    """Known without importing pandas."""
    return isinstance(given, getattr(sys.modules.get("pandas"), kind, ()))


def is_arrow(given: object) -> bool:
    return hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__")


def is_frame(given: object) -> bool:
    return is_pandas(given, "DataFrame") or (is_arrow(given) and len(getattr(given, "shape", ())) == 2)


def is_arrow_backed(given: Any) -> bool:
    """Python objects gain nothing from Arrow, which would refuse or change some."""
    return is_arrow(given) and not _lacks_arrow_type(given)


def imported(given: Any) -> pa.ChunkedArray:
    """Anything that speaks Arrow's C interface. A frame comes as one column of structs."""
    if is_pandas(given, "Series"):  # for which NaN is null, and which has no stream before pandas 3
        given = pa.array(given)
    return pa.chunked_array(given if hasattr(given, "__arrow_c_stream__") else [pa.array(given)])


class Frame:
    """A pandas frame is converted a column at a time, since Arrow refuses some and adds the index."""

    def __init__(self, given: Any) -> None:
        require_arrow("reading a frame")
        if is_pandas(given, "DataFrame"):
            names, columns, self.height = list(given.columns), [each for _, each in given.items()], len(given)
        elif "Object" in map(str, getattr(given, "dtypes", ())):  # Polars would export their addresses
            raise BasketError("a Polars column of Python objects has no Arrow type: give that column alone")
        elif is_arrow(given) and pa.types.is_struct((rows := imported(given)).type):
            names, columns, self.height = rows.type.names, rows.flatten(), len(rows)
        else:
            raise BasketError(f"expected a pandas, Polars or Arrow frame, not {type(given).__name__}")
        self._columns: dict[Hashable, Any] = dict(zip(names, columns, strict=True))
        self.names = list(self._columns)
        if len(self.names) < len(names):
            raise BasketError("two of the frame's columns have the same name")

    def check_has(self, names: list[Hashable]) -> None:
        for name in names:
            if name not in self._columns:
                raise BasketError(f"the frame has no column {name!r}, only {listed(self.names)}")

    def has_lists(self, name: Hashable) -> bool:
        if _holds_objects(column := self._columns[name]):
            return any(map(lists.is_collection, column.dropna().head(1)))
        return not _lacks_arrow_type(column) and arrow.is_list(imported(column).type)

    def cells(self, name: Hashable) -> arrow.Cells:
        if _holds_objects(column := self._columns[name]):
            return arrow.cells_of_objects(column.where(column.notna(), None).tolist())
        return arrow.cells_of(self.column(name))

    def column(self, name: Hashable) -> pa.ChunkedArray:
        """Without any dictionary."""
        column = self._columns[name]
        try:
            column = imported(column.sparse.to_dense() if _is_sparse(column) else column)
        except pa.ArrowException, OverflowError:
            raise BasketError(f"column {name!r} must hold values of one type") from None
        return arrow.decoded(column)

    def stored(self, name: Hashable) -> tuple[Int64s | None, pa.ChunkedArray]:
        """The rows that a sparse column stores, if the rest are zero or null, and their cells."""
        column = self._columns[name]
        if _is_sparse(column) and not pa.scalar(column.array.fill_value, from_pandas=True).as_py():
            rows = column.array.sp_index.to_int_index().indices.astype(np.int64)
            return rows, pa.chunked_array([pa.array(column.array.sp_values, from_pandas=True)])
        return None, self.column(name)


def listed(names: list[Hashable]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _lacks_arrow_type(column: Any) -> bool:
    if is_pandas(column, "Series"):
        return not is_pandas(column.dtype, "ArrowDtype")
    return str(getattr(column, "dtype", "")) == "Object"  # Polars'


def _holds_objects(column: Any) -> bool:
    return is_pandas(column, "Series") and column.dtype == object


def _is_sparse(column: Any) -> bool:
    return is_pandas(getattr(column, "dtype", None), "SparseDtype")
