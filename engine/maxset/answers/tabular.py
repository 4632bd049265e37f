"""Answers as Arrow tables, and as tables in a notebook."""

import math
from abc import ABC, abstractmethod
from html import escape
from typing import Any

import numpy as np
lazy import pyarrow as pa

from maxset.answers.serialising import Amounts, Column, Columns, Named, Nested, NumberLists
from maxset.baskets import Baskets
from maxset.columns import amounts, ragged, spelling
from maxset.extras import require_arrow

_ROWS_SHOWN = 20
_LONGEST_CELL = 300


class Tabular(ABC):
    @abstractmethod
    def columns(self) -> Columns: ...

    def to_arrow(self) -> pa.Table:
        """Items are lists of text, values are decimals, and a figure that is unknown or unbounded is null."""
        require_arrow("to_arrow")
        return pa.table({name: _array(column) for name, column in self.columns().items()})

    def _repr_html_(self) -> str:
        columns = self.columns()
        height = len(next(iter(columns.values())))
        texts = [_texts(column, min(height, _ROWS_SHOWN)) for column in columns.values()]
        rows = [_row("th", list(columns)), *(_row("td", list(row)) for row in zip(*texts, strict=True))]
        more = f"<p>and {height - _ROWS_SHOWN:,} more rows</p>" * (height > _ROWS_SHOWN)
        # The classes keep a notebook from reading the text between two dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(repr(self)[1:-1])}</p>'
            f"<table><thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody></table>{more}</div>"
        )


def _array(column: Column) -> pa.Array:
    assert not isinstance(column, Nested)
    match column:
        case Baskets():
            return pa.LargeListArray.from_arrays(
                column.starts, _array(Named(column.items, column.dictionary))
            )
        case Named():
            return pa.array(spelling.decode(column.names), pa.large_string()).take(column.codes)
        case NumberLists():
            return pa.LargeListArray.from_arrays(column.starts, column.numbers)
        case Amounts():
            whole = pa.array(column.amounts).cast(pa.decimal128(amounts.DIGITS, 0))
            return whole.view(pa.decimal128(amounts.DIGITS, amounts.PLACES))
    return pa.array(column, mask=~np.isfinite(column))


def _texts(column: Column, count: int) -> list[str]:
    """Its first cells."""
    assert not isinstance(column, Nested)
    match column:
        case Baskets():
            return list(map(", ".join, column.take(slice(count)).to_lists()))
        case Named():
            return spelling.decode(column.names, column.codes[:count])
        case NumberLists():
            numbers = list(map(str, column.numbers[: column.starts[count]].tolist()))
            return list(map(", ".join, ragged.split(column.starts[: count + 1], numbers)))
        case Amounts():
            return list(map(amounts.text_of, column.amounts[:count].tolist()))
    return list(map(_figure, column[:count].tolist()))


def _figure(number: Any) -> str:
    if not isinstance(number, float):
        return str(number)
    return "" if math.isnan(number) else f"{number:.1f}" if abs(number) >= 1000 else f"{number:.4g}"


def _row(tag: str, texts: list[str]) -> str:
    cut = (text[:_LONGEST_CELL] + "…" * (len(text) > _LONGEST_CELL) for text in texts)
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in cut)}</tr>"
