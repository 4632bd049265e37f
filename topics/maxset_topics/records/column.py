"""What each record of a batch holds at one path."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Bytes, Int32s, Int64s, ragged
from maxset.encoding.tape import ABSENT, NOTHING, SEVERAL, SINGLE, Elements, Tape, elements
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable

MAX_REPEATED_VALUES = 1_000_000  # that the elements of one record may together take from its lists
EXCESS = Unusable("too_large", f"the record's elements have over {MAX_REPEATED_VALUES:,} values at one path")
_MOST_PAIRS_IN_TABLE = 1 << 20


class Kind:
    """A record that has no such place is ABSENT, which is not the same as holding null there."""

    ABSENT, SINGLE, LIST, UNREADABLE, EXCESSIVE = NOTHING, SINGLE, SEVERAL, SEVERAL + 1, SEVERAL + 2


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
    def singles(cls, present: NDArray[np.bool_], codes: ragged.Indices, values: list[Any]) -> Column:
        """One value, even if it is a list, for each record that is present."""
        return cls(
            present.astype(np.uint8), ragged.starts_of(present.view(np.uint8)), codes.astype(np.int32), values
        )

    @classmethod
    def same(cls, value: str | None, size: int) -> Column:
        """One text for all records, or with None, nothing."""
        if value is None:
            return cls.singles(np.zeros(size, np.bool_), np.zeros(0, np.int32), [])
        return cls.singles(np.ones(size, np.bool_), np.zeros(size, np.int32), [value])

    @classmethod
    def of_documents(cls, documents: Documents) -> Column:
        """Each as one value, even if it is a list."""
        present = (documents.roots != ABSENT).view(np.uint8)
        found = Elements(present, ragged.starts_of(present), documents.roots[present > 0])
        return cls.of_tokens(documents.tape, found)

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

    @property
    def owners(self) -> Int64s:
        """The record that each code belongs to."""
        return np.arange(len(self.kinds)).repeat(ragged.lengths_of(self.starts))

    def take(self, rows: ragged.Indices) -> Column:
        """These records, and only their values."""
        starts, codes = ragged.take(self.starts, self.codes, rows)
        codes, used = ragged.renumber(codes, len(self.values))
        return Column(self.kinds.take(rows), starts, codes, list(map(self.values.__getitem__, used.tolist())))

    def spread(self, rows: ragged.Indices, records: Int64s | None = None) -> Column:
        """Like `take`, where a row may be ABSENT. Given each one's record, too many copies are EXCESSIVE."""
        size = len(self.kinds)
        kinds = np.append(self.kinds, np.array([Kind.ABSENT, Kind.EXCESSIVE], np.uint8))
        starts = np.append(self.starts, [self.starts[-1]] * 2)
        rows = np.where(rows == ABSENT, size, rows)
        if records is not None and (lengths := ragged.lengths_of(starts)).max() > 1:
            rows[are_excessive(lengths.take(rows), records)] = size + 1
        return Column(kinds, starts, self.codes, self.values).take(rows)

    def only(self, rows: NDArray[np.bool_]) -> Column:
        """The other records become absent."""
        return self if rows.all() else self.spread(np.where(rows, np.arange(len(rows)), ABSENT))

    def otherwise(self, other: Column) -> Column:
        """Records that are absent here have what they have in `other`."""
        if self.kinds.all() or not other.kinds.any():
            return self
        if not self.kinds.any():
            return other
        both = Column(
            np.concatenate([self.kinds, other.kinds]),
            ragged.join_starts([self.starts, other.starts]),
            np.concatenate([self.codes, other.codes + np.int32(len(self.values))]),
            self.values + other.values,
        )
        return both.take(np.arange(len(self.kinds)) + len(self.kinds) * (self.kinds == Kind.ABSENT))

    def mapped(self, convert: Callable[[Any], Any]) -> Column:
        return self._replace(values=list(map(convert, self.values)))

    def expanded(self, lists: Sequence[Sequence[Any]]) -> Column:
        """With each of `values` replaced by those in its list."""
        bounds = ragged.starts_of(np.fromiter(map(len, lists), np.int64, len(lists)))
        starts, codes = ragged.take(bounds, np.arange(bounds[-1], dtype=np.int32), self.codes)
        return Column(self.kinds, starts.take(self.starts), codes, list(chain.from_iterable(lists)))

    def keeping(self, kept: NDArray[np.bool_]) -> Column:
        """With only these of its codes."""
        return self._replace(
            starts=ragged.starts_of(kept.view(np.uint8)).take(self.starts), codes=self.codes[kept]
        )

    def paired(self, places: ragged.Indices, keys: Sequence[Any]) -> Column:
        """Each value as a pair of a key and itself. Each code has its key's place in `places`."""
        width = max(len(self.values), 1)
        numbers = places.astype(np.int64) * width + self.codes
        distinct: ragged.Indices
        if len(keys) * width <= _MOST_PAIRS_IN_TABLE:
            codes, distinct = ragged.renumber(numbers.astype(np.int32), len(keys) * width)
        else:
            distinct, inverse = np.unique(numbers, return_inverse=True)
            codes = inverse.astype(np.int32)
        firsts = map(keys.__getitem__, (distinct // width).tolist())
        seconds = map(self.values.__getitem__, (distinct % width).tolist())
        return Column(self.kinds, self.starts, codes, list(zip(firsts, seconds, strict=True)))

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

    def to_list(self) -> list[Any]:
        """`whole`, with a Python object for each record."""
        codes, values = self.whole()
        return list(map(values.__getitem__, codes.tolist()))


def are_excessive(counts: Int64s, records: Int64s) -> NDArray[np.bool_]:
    """Given each row's number of values and its record, the rows of the records that have too many."""
    return np.bincount(records, np.maximum(counts - 1, 0)).take(records) > MAX_REPEATED_VALUES
