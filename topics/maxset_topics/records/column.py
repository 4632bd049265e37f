"""What each record of a batch holds at one path."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Bytes, Int32s, Int64s, ragged
from maxset.encoding.tape import NOTHING, SEVERAL, SINGLE, Elements, Tape, elements
from maxset_topics.records.documents import Documents


class Kind:
    """A record that has no such place is ABSENT, which is not the same as holding null there."""

    ABSENT, SINGLE, LIST, UNREADABLE = NOTHING, SINGLE, SEVERAL, SEVERAL + 1


class Column(NamedTuple):
    """Record `r` has the values at `codes[starts[r]:starts[r + 1]]`: a list's elements, or a single one.

    Records share their values, so that the rules of a shape run once for each distinct one.
    """

    kinds: Bytes
    starts: Int64s
    codes: Int32s
    values: list[Any]

    @classmethod
    def of(cls, values: list[Any]) -> Column:
        """From one Python object for each record."""
        tape, roots = Documents.of(values)
        return cls.of_tokens(tape, elements(tape, roots))

    @classmethod
    def same(cls, value: str | None, size: int) -> Column:
        """One text for all records, or with None, nothing."""
        if value is None:
            return cls(np.zeros(size, np.uint8), np.zeros(size + 1, np.int64), np.empty(0, np.int32), [])
        kinds = np.full(size, Kind.SINGLE, np.uint8)
        return cls(kinds, np.arange(size + 1), np.zeros(size, np.int32), [value])

    @classmethod
    def of_tokens(cls, tape: Tape, found: Elements) -> Column:
        kinds, starts, tokens = found
        codes, values, unreadable = Documents(tape, tokens).values()
        if unreadable:
            kinds[ragged.sums(starts, np.isin(codes, unreadable)) > 0] = Kind.UNREADABLE
        return cls(kinds, starts, codes, values)

    @classmethod
    def join(cls, columns: Sequence[Column]) -> Column:
        """For each record, one list of its values in all the columns."""
        if len(columns) == 1:
            return columns[0]
        starts = np.sum([column.starts for column in columns], axis=0)
        codes, cursors = np.empty(starts[-1], np.int32), starts[:-1].copy()
        values: list[Any] = []
        for column in columns:
            lengths = ragged.lengths_of(column.starts)
            places = (cursors - column.starts[:-1]).repeat(lengths) + np.arange(len(column.codes))
            codes[places] = column.codes + len(values)
            cursors += lengths
            values += column.values
        return cls(np.full(len(cursors), Kind.LIST, np.uint8), starts, codes, values)

    def take(self, rows: ragged.Indices) -> Column:
        """These records, and only their values."""
        starts, codes = ragged.take(self.starts, self.codes, rows)
        codes, used = ragged.renumber(codes, len(self.values))
        return Column(self.kinds.take(rows), starts, codes, list(map(self.values.__getitem__, used.tolist())))

    def holds(self, flags: list[bool]) -> NDArray[np.bool_]:
        """Which records have any of the flagged values."""
        return ragged.sums(self.starts, np.array(flags, np.bool_).take(self.codes)) > 0

    def whole(self) -> tuple[Int32s, list[Any]]:
        """One code for each record, and their values: a list is one value here, and an absent one is None."""
        single = self.kinds == Kind.SINGLE
        if single.all():
            return self.codes, self.values
        codes = np.full(len(single), len(self.values), np.int32)
        codes[single] = self.codes[self.starts[:-1][single]]
        rows = np.flatnonzero(self.kinds == Kind.LIST)
        codes[rows] += np.arange(1, len(rows) + 1, dtype=np.int32)
        starts, inside = ragged.take(self.starts, self.codes, rows)
        return codes, [*self.values, None, *ragged.split(starts, [self.values[code] for code in inside])]
