"""One row for each of Debezium's change events, whether in its envelope or flattened."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s
from maxset.encoding.tape import NULL, OBJECT
from maxset_topics.batch import NEVER
from maxset_topics.records import connect
from maxset_topics.records.column import Column
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.finder import Finder
from maxset_topics.records.opened import Opened
from maxset_topics.records.paths import Path
from maxset_topics.records.placeholders import are_placeholders, is_placeholder
from maxset_topics.records.record_columns import Extracted, RecordColumns
from maxset_topics.records.rows import Rows
from maxset_topics.records.shape import Shape

type Mask = NDArray[np.bool_]

_CREATE, _READ, _UPDATE, _DELETE, _TRUNCATE, _MESSAGE = _OPERATIONS = tuple("crudtm")
_UNKNOWN_OPERATION = Unusable("bad_encoding", f"the change event's op is none of {', '.join(_OPERATIONS)}")


class ChangeRows(Rows):
    """Paths start at the row as it now is, or with `$.` at the event. A deleted row has no values."""

    def __init__(self, opened: Opened) -> None:
        super().__init__(opened)
        self._events = events = _events(opened.documents)
        operations = Column.of_documents(events.member("op"))
        before, after = events.member("before"), events.member("after")

        def are(*wanted: str) -> Mask:
            return operations.holds([value in wanted for value in operations.values])

        # A flattened row may have a column called op too.
        sourced = events.member("source").first_bytes == OBJECT
        self._in_envelope = (operations.kinds > 0) & (before.present | after.present)
        self._in_envelope |= are(_DELETE, _TRUNCATE, _MESSAGE) & sourced
        flat = events.only(~self._in_envelope)
        self._truncates = self._in_envelope & are(_TRUNCATE)
        self._skipped = self._in_envelope & are(_MESSAGE) | _are_notices(flat)
        self._unknown = self._in_envelope & ~are(*_OPERATIONS)
        self._tombstones = events.first_bytes == NULL
        self._tombstones[opened.tombstones] = True
        self._deletes = self._in_envelope & are(_DELETE) | _are_deleted(flat)
        rows = after.where(self._in_envelope, flat)
        self._rows = rows.only(~(self._deletes | self._tombstones | self._truncates | self._skipped))
        self._finder, self._event_finder = Finder(self._rows), Finder(events)
        old = before.only(self._in_envelope & are(_UPDATE, _DELETE))
        self._old_finder = Finder(flat.where(self._deletes & ~self._in_envelope, old))

    @property
    def are_recognised(self) -> bool:
        """Whether any record shows itself to be Debezium's. Any other is taken for a flattened row."""
        return bool((self._in_envelope & ~self._unknown | self._events.member("__deleted").present).any())

    def start(self, shape: Shape) -> RecordColumns:
        return RecordColumns(
            self.size,
            unreadable=self.opened.unreadable
            | dict.fromkeys(np.flatnonzero(self._unknown).tolist(), _UNKNOWN_OPERATION),
            tombstones=np.flatnonzero(self._tombstones | self._deletes),
            skipped=np.flatnonzero(self._skipped),
            truncates=np.flatnonzero(self._truncates),
            unavailable={
                path.text: mask
                for path in shape.paths
                if not path.starts_at_record and (mask := self._placeholders(path)).any()
            },
        )

    def finish(self, extracted: Extracted) -> Extracted:
        """A connector writes many events in a millisecond, and notes in each when it came to it."""
        codes, values = Column.of_documents(self._events.member("ts_ns")).whole()
        moments = np.array(
            [each if type(each) is int and 0 < each < NEVER else 0 for each in values], np.int64
        )
        return super().finish(replace(extracted, sequence=moments.take(codes.take(extracted.origins))))

    def id_column(self, path: Path) -> Column:
        # Not read by its type, since a key may come without the schema that its value has.
        return self.column(path) if path.starts_at_record else self._finder.column(path)

    def old_id_column(self, path: Path) -> Column:
        return self.column(path) if path.starts_at_record else self._old_finder.column(path)

    def sample(self, rows: Int64s) -> list[Any]:
        return self._rows.take(rows).to_list()

    def sample_records(self, records: Int64s) -> list[Any]:
        return self._events.take(records).to_list()

    def _of_record(self, path: Path) -> Column:
        if path.source == "value":
            return self._event_finder.column(path)
        if path.source == "key":
            return self.opened.keys.id_column(path)
        return self.opened.column(path)

    def _of_row(self, path: Path) -> Column:
        column = self._finder.column(path)
        codes, types = self._types
        if path.to_map:
            if any(types):
                column = column.paired(codes.take(column.owners), types)
                column = column.mapped(lambda pair: (pair[1][0], _typed(pair[0], *pair[1])))
            return column.mapped(lambda pair: (pair[0], connect.read_struct(pair[1])))
        name = path.inner.removesuffix("[*]")
        if any(name in each for each in types):
            column = column.paired(codes.take(column.owners), types)
            return column.mapped(lambda pair: _typed(pair[0], name, pair[1]))
        return column.mapped(connect.read_struct) if dict in map(type, column.values) else column

    @cached_property
    def _types(self) -> tuple[NDArray[np.int32], list[dict[str, connect.Type]]]:
        """Each record's place among the schemas that come with JSON, and the types in each."""
        wrapped = self._events.roots != self.opened.documents.roots
        codes, schemas, _ = self.opened.documents.only(wrapped).member("schema").values()
        return codes, list(map(connect.column_types, schemas))

    def _placeholders(self, path: Path) -> Mask:
        if path.inner == "*":
            column = self._finder.column(path)
            return column.holds([is_placeholder(value) for _, value in column.values])
        masks = [are_placeholders(self._rows.member(key)) for key in path.first_keys]
        return np.any([np.zeros(self.size, np.bool_), *masks], axis=0)


def _events(documents: Documents) -> Documents:
    events = connect.payloads(documents)
    # Tools that drop the schema may leave the `payload`.
    inside = events.member("payload")
    return inside.where(
        inside.member("op").present & (events.token_counts == inside.token_counts + 2), events
    )


def _are_deleted(flat: Documents) -> Mask:
    marks, operations = (Column.of_documents(flat.member(key)) for key in ("__deleted", "__op"))
    marked = marks.holds([value == "true" or value is True for value in marks.values])
    return marked | operations.holds([value == _DELETE for value in operations.values])


def _are_notices(flat: Documents) -> Mask:
    """Heartbeats, the bounds of transactions, and changes of schema."""

    def have(key: str) -> Mask:
        return flat.member(key).present

    heartbeats = have("ts_ms") & (flat.token_counts == 3)
    transactions = have("status") & have("event_count") & have("data_collections")
    schemas = (flat.member("source").first_bytes == OBJECT) & (have("ddl") | have("tableChanges"))
    notices: Mask = heartbeats | transactions | schemas
    return notices


def _typed(types: dict[str, connect.Type], name: str, value: Any) -> Any:
    if name not in types:
        return connect.read_struct(value)
    return list(map(types[name].read, value)) if type(value) is list else types[name].read(value)
