"""A run of a file's baskets, with what is known of each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int64s


@dataclass(frozen=True)
class Chunk:
    """Columns of one length. Those that the settings do not ask for are None."""

    baskets: Baskets
    lines: Int64s  # where each basket is in the file, counting from 1
    times: Int64s | None = None  # epoch milliseconds
    groups: Baskets | None = None
    ids: Baskets | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, indices: Int64s) -> Self:
        columns: list[Any] = [None if column is None else column.take(indices) for column in self._columns()]
        return type(self)(*columns)

    @classmethod
    def concat(cls, chunks: Sequence[Self]) -> Self:
        def join(parts: Sequence[Any]) -> Any:
            if parts[0] is None:
                return None
            return Baskets.concat(parts) if isinstance(parts[0], Baskets) else np.concatenate(parts)

        return cls(*map(join, zip(*(chunk._columns() for chunk in chunks), strict=True)))

    def _columns(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]
