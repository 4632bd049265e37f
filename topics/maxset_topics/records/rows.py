"""What paths start at and baskets are made from: whole records, or the elements of a list in each."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s, ragged
from maxset.encoding.tape import ABSENT, OBJECT
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.errors import Rejection, Unusable
from maxset_topics.records.finder import Finder
from maxset_topics.records.opened import Opened
from maxset_topics.records.paths import Path
from maxset_topics.records.record_columns import Extracted, RecordColumns
from maxset_topics.records.shape import Shape

MAX_ELEMENTS = 100_000
_TOO_MANY = Unusable("too_large", f"the record has more than {MAX_ELEMENTS:,} elements")


class Rows:
    """One row for each record. Shapes share the rows and their columns, so neither may be changed."""

    def __init__(self, opened: Opened) -> None:
        self.opened = opened
        self.size = opened.size
        self._columns: dict[object, Column] = {}

    def column(self, path: Path) -> Column:
        if (wanted := (path.text, path.route, path.with_gaps)) not in self._columns:
            self._columns[wanted] = self._of_record(path) if path.starts_at_record else self._of_row(path)
        return self._columns[wanted]

    def id_column(self, path: Path) -> Column:
        """For a part of a row's id, in which a key must read alike however it is encoded."""
        return self._for_rows(self.opened.keys.id_column(path)) if path.source == "key" else self.column(path)

    def old_id_column(self, path: Path) -> Column | None:
        """The same for the row as it was before, if records tell that."""
        return None

    def start(self, shape: Shape) -> RecordColumns:
        """With no columns yet, but what is known of each row."""
        return RecordColumns(self.size, {}, dict(self.opened.unreadable), self.opened.tombstones)

    def finish(self, extracted: Extracted) -> Extracted:
        """From what became of the rows to what became of their records."""
        return extracted

    def records_of(self, rows: Int64s) -> Int64s:
        return rows

    def sample(self, rows: Int64s) -> list[Any]:
        """These rows as Python objects."""
        return self.sample_records(rows)

    def sample_records(self, records: Int64s) -> list[Any]:
        """These records as Python objects, as `$.` finds them."""
        return self.opened.documents.take(records).to_list()

    def _of_record(self, path: Path) -> Column:
        return self._for_rows(self.opened.column(path))

    def _of_row(self, path: Path) -> Column:
        return self.opened.column(path)

    def _for_rows(self, of_records: Column) -> Column:
        return of_records


class ManyRows(Rows):
    """Some rows for each record, in order. A record with no elements has one row, to stand in for it."""

    def __init__(self, opened: Opened, starts: Int64s, faults: dict[int, Unusable]) -> None:
        """`starts` has the first element of each record. Those of a record with a fault are left out."""
        super().__init__(opened)
        counts = ragged.lengths_of(starts)
        faults = faults | dict.fromkeys(np.flatnonzero(counts > MAX_ELEMENTS).tolist(), _TOO_MANY)
        is_sound = np.ones(opened.size, np.bool_)
        is_sound[list(faults)] = False
        self._kept, counts = is_sound.repeat(counts), counts * is_sound
        self._is_empty = counts == 0
        self._gaps = ragged.starts_of(counts)[:-1][self._is_empty]
        self._firsts = ragged.starts_of(np.maximum(counts, 1))
        self._records = np.arange(opened.size).repeat(np.maximum(counts, 1))
        self.size = len(self._records)
        self._faults = self._by_row(faults)

    def start(self, shape: Shape) -> RecordColumns:
        opened, skipped = self.opened, np.zeros(self.size, np.bool_)
        unreadable, tombstones = self._by_row(opened.unreadable), self._firsts[opened.tombstones]
        skipped[self._firsts[:-1][self._is_empty]] = True
        skipped[[*unreadable, *self._faults]] = skipped[tombstones] = False
        return RecordColumns(
            self.size, {}, unreadable, tombstones, np.flatnonzero(skipped), self._faults, self._records
        )

    def finish(self, extracted: Extracted) -> Extracted:
        return replace(
            extracted,
            origins=self._records.take(extracted.origins),
            rejected=list(map(self._of_its_record, extracted.rejected)),
            record_count=self.opened.size,
        )

    def records_of(self, rows: Int64s) -> Int64s:
        return np.unique(self._records.take(rows))

    def _with_stand_ins[Index: np.integer[Any]](self, of_elements: NDArray[Index]) -> NDArray[Index]:
        return np.insert(of_elements[self._kept], self._gaps, ABSENT) if len(self._gaps) else of_elements

    def _for_rows(self, of_records: Column) -> Column:
        return of_records.spread(self._records, self._records)

    def _by_row(self, by_record: dict[int, Unusable]) -> dict[int, Unusable]:
        return dict(zip(self._firsts[list(by_record)].tolist(), by_record.values(), strict=True))

    def _of_its_record(self, rejection: Rejection) -> Rejection:
        row, reason, detail = rejection
        record = int(self._records[row])
        which = "" if self._is_empty[record] else f" (element {row - self._firsts[record] + 1})"
        return Rejection(record, reason, detail + which)


class ElementRows(ManyRows):
    """One row for each element of the list at a path. An object in place of the list is its one element."""

    def __init__(self, opened: Opened, path: Path) -> None:
        documents, (kinds, starts, tokens) = opened.finder.elements(path)
        singles = np.flatnonzero(kinds == Kind.SINGLE)
        scalars = singles[documents.tape.first_bytes(tokens[starts[singles]]) != OBJECT]
        faults: dict[int, Unusable] = {}
        for records, reason, detail in (
            (np.flatnonzero(kinds == Kind.ABSENT), "no_items", f"the record has nothing at {path.inner}"),
            (scalars, "no_items", f"the value at {path.inner} is not a list"),
            (
                np.flatnonzero(kinds == Kind.UNREADABLE),
                "not_json",
                "the record has bad UTF-8 or a huge number",
            ),
        ):
            faults |= dict.fromkeys(records.tolist(), Unusable(reason, detail))
        super().__init__(opened, starts, faults)
        self._documents = documents._replace(roots=self._with_stand_ins(tokens))
        self._finder = Finder(self._documents)

    def sample(self, rows: Int64s) -> list[Any]:
        return self._documents.take(rows).to_list()

    def _of_row(self, path: Path) -> Column:
        return self._finder.column(path)
