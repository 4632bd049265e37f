"""One row for each log record or span of OpenTelemetry's batches, with its attributes as flat fields."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from maxset.columns import Int32s, Int64s, ragged
from maxset.encoding.tape import ABSENT, NULL, OBJECT, Elements, elements
from maxset_topics.records import otlp_values
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.finder import Finder
from maxset_topics.records.opened import Opened
from maxset_topics.records.otlp_protobuf import SCALAR_KEYS
from maxset_topics.records.otlp_values import plain, symbol
from maxset_topics.records.paths import WHOLE, Keys, Path, Route
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.rows import ManyRows
from maxset_topics.records.shape import Shape
from maxset_topics.records.values import any_nested

_NOT_OTLP = Unusable("bad_encoding", "the record is not OTLP logs or traces, in JSON or Protobuf")


class SignalRows(ManyRows):
    """A name is one of the row's own fields, or else an attribute of the row, its scope or its resource."""

    def __init__(self, opened: Opened) -> None:
        requests = opened.documents
        lists = _either(requests, "resourceLogs", "resourceSpans")
        by_request, resources = _listed(lists)
        by_resource, scopes = _listed(_either(resources, "scopeLogs", "scopeSpans"))
        by_scope, rows = _listed(_either(scopes, "logRecords", "spans"))
        is_empty = (requests.first_bytes == OBJECT) & (requests.token_counts == 1)
        faults = dict.fromkeys(np.flatnonzero(~lists.present & ~is_empty).tolist(), _NOT_OTLP)
        super().__init__(opened, by_scope.take(by_resource.take(by_request)), faults)
        self._rows = rows._replace(roots=self._with_stand_ins(rows.roots))
        misfits = self._rows.present & (self._rows.first_bytes != OBJECT)
        self._faults |= dict.fromkeys(np.flatnonzero(misfits).tolist(), _NOT_OTLP)
        self._is_span = requests.member("resourceSpans").present.take(self._records) & self._rows.present
        scope_of = _owners(by_scope)
        self._levels = {
            "attributes": _Level(self._rows, None),
            "scope": _Level(scopes.member("scope"), self._with_stand_ins(scope_of)),
            "resource": _Level(
                resources.member("resource"), self._with_stand_ins(_owners(by_resource).take(scope_of))
            ),
        }
        self._own_fields: dict[str, Callable[[], Column]] = {
            "time": lambda: self._time("timeUnixNano", "startTimeUnixNano", "observedTimeUnixNano"),
            "severity": self._severity,
            "severity_number": lambda: self._set("severityNumber").mapped(otlp_values.severity_number),
            "body": lambda: self._set("body").mapped(plain),
            "event_name": lambda: self._set("eventName"),
            "name": lambda: self._set("name"),
            "kind": lambda: self._set("kind").mapped(partial(symbol, otlp_values.SPAN_KINDS)),
            "status": self._status,
            "status_message": lambda: _set(self._rows.member("status").member("message")),
            "duration_ms": self._duration,
            "events": self._events,
            "trace_id": lambda: self._set("traceId"),
            "span_id": lambda: self._set("spanId"),
            "parent_span_id": lambda: self._set("parentSpanId"),
            "scope.name": lambda: _set(self._levels["scope"].member("name")),
            "scope.version": lambda: _set(self._levels["scope"].member("version")),
        }

    def start(self, shape: Shape) -> RecordColumns:
        batch = super().start(shape)
        batch.unreadable |= {
            row: _NOT_OTLP for row, why in batch.unreadable.items() if why.reason == "not_json"
        }
        return batch

    def sample(self, rows: Int64s) -> list[Any]:
        flat = [dict(pairs or ()) for pairs in self._attributes(()).take(rows).to_list()]
        for name, read in self._own_fields.items():
            for fields, value in zip(flat, read().take(rows).to_list(), strict=True):
                if value is not None:
                    fields[name] = value
        return flat

    def _of_row(self, path: Path) -> Column:
        if path.route is None:
            return Finder(Documents.of(self.sample(np.arange(self.size)))).column(path)
        found = Column.same(None, self.size)
        for column in self._candidates(path.route):
            if (found := found.otherwise(column)).kinds.all():
                break
        return found

    def _candidates(self, route: Route) -> Iterator[Column]:
        """Each way to read the route as a name and a path into its value, the longest name first."""
        keys, *legs = route.legs
        for taken in range(len(keys), 0, -1):
            for column in self._named(keys[:taken]):
                if column.kinds.any():
                    rest = route._replace(legs=(keys[taken:], *legs), or_bare_list=False)
                    yield _followed(column, rest, self._records)
        if route.to_map and not legs:
            yield self._attributes(keys)

    def _named(self, keys: Keys) -> Iterator[Column]:
        name = ".".join(keys)
        if name in self._own_fields:
            yield self._own_fields[name]()
        tokens = reduce(_first_present, (level.attribute(name) for level in self._levels.values()))
        yield Column.of_documents(tokens).mapped(plain)
        if keys[0] in self._levels:
            yield Column.of_documents(self._levels[keys[0]].attribute(".".join(keys[1:]))).mapped(plain)
        if name in SCALAR_KEYS:
            yield self._set(name)

    def _attributes(self, keys: Keys) -> Column:
        """Those whose names start with these keys, as pairs of the rest of the name and the value."""
        levels = list(self._levels.values())
        if keys and keys[0] in self._levels:
            levels, keys = [self._levels[keys[0]]], keys[1:]
        columns = [level.attributes("".join(f"{key}." for key in keys), self._records) for level in levels]
        joined = Column.join(columns)._replace(kinds=np.maximum.reduce([column.kinds for column in columns]))
        names = {name: place for place, (name, _) in enumerate(joined.values)}
        if len(names) == sum(len({name for name, _ in column.values}) for column in columns):
            return joined
        # Of attributes with one name, the row's own comes first and wins.
        places = np.array([names[name] for name, _ in joined.values]).take(joined.codes)
        kept = np.zeros(len(places), np.bool_)
        kept[np.unique(joined.owners * len(joined.values) + places, return_index=True)[1]] = True
        return joined.keeping(kept)

    def _set(self, key: str) -> Column:
        return _set(self._rows.member(key))

    def _time(self, *keys: str) -> Column:
        """The first of them that is set. JSON has these numbers as text."""
        found = Column.same(None, self.size)
        for key in keys:
            if not found.kinds.all():
                column = Column.of_documents(self._rows.member(key))
                try:
                    column = column.mapped(int)
                except ValueError, TypeError:
                    column = column.mapped(_whole_number)
                found = found.otherwise(_unless_empty(column))
        return found

    def _duration(self) -> Column:
        starts, ends = (_nanoseconds(self._time(key)) for key in ("startTimeUnixNano", "endTimeUnixNano"))
        known = (starts > 0) & (starts <= ends)
        return Column.singles(known, np.arange(known.sum()), ((ends - starts)[known] / 1e6).tolist())

    def _severity(self) -> Column:
        text = self._set("severityText")
        if text.kinds.all():
            return text
        return text.otherwise(self._set("severityNumber").mapped(partial(symbol, otlp_values.SEVERITIES)))

    def _status(self) -> Column:
        codes = _set(self._rows.member("status").member("code"))
        return codes.otherwise(self._for_spans(0)).mapped(partial(symbol, otlp_values.STATUS_CODES))

    def _events(self) -> Column:
        return self._set("events").otherwise(self._for_spans([])).mapped(otlp_values.plain_events)

    def _for_spans(self, default: Any) -> Column:
        return Column.singles(self._is_span, np.zeros(self._is_span.sum(), np.int32), [default])


class _Level:
    """The rows, their scopes or their resources. `of_rows` has the one that each row belongs to."""

    def __init__(self, holders: Documents, of_rows: Int64s | None) -> None:
        self._holders = holders
        self._of_rows = of_rows

    def member(self, key: str) -> Documents:
        return self._for_rows(self._holders.member(key).roots)

    def attribute(self, name: str) -> Documents:
        names, values = self._pairs
        tokens = np.full(len(self._holders.roots), ABSENT, np.int32)
        for code in self._codes.get(name, ()):
            chosen = np.flatnonzero(names.codes == code)
            tokens[self._owners.take(chosen)] = values.roots.take(chosen)
        return self._for_rows(tokens)

    def attributes(self, prefix: str, records: Int64s) -> Column:
        names, values = self._pairs
        texts = [name if type(name) is str else "" for name in names.values]
        wanted = np.array([text.startswith(prefix) and text != "" for text in texts], np.bool_)
        wanted = wanted.take(names.codes) & values.present
        names = names.keeping(wanted)
        found = Elements(names.kinds.copy(), names.starts, values.roots[wanted])
        column = Column.of_tokens(values.tape, found).mapped(plain)
        column = column.paired(names.codes, [text.removeprefix(prefix) for text in texts])
        return column if self._of_rows is None else column.spread(self._of_rows, records)

    @cached_property
    def _pairs(self) -> tuple[Column, Documents]:
        """Each holder's list of names, and the value that goes with each."""
        starts, pairs = _listed(self._holders.member("attributes"))
        codes, names, _ = pairs.member("key").values()
        return Column(np.full(len(starts) - 1, Kind.LIST, np.uint8), starts, codes, names), pairs.member(
            "value"
        )

    @cached_property
    def _owners(self) -> Int64s:
        return self._pairs[0].owners

    @cached_property
    def _codes(self) -> dict[str, list[int]]:
        """A name has several if it is spelt with and without escapes."""
        codes: dict[str, list[int]] = {}
        for code, name in enumerate(self._pairs[0].values):
            if type(name) is str:
                codes.setdefault(name, []).append(code)
        return codes

    def _for_rows(self, tokens: Int32s) -> Documents:
        if self._of_rows is not None:
            tokens = np.append(tokens, np.int32(ABSENT)).take(self._of_rows)
        return self._holders._replace(roots=tokens)


def _either(documents: Documents, for_logs: str, for_spans: str) -> Documents:
    return _first_present(documents.member(for_logs), documents.member(for_spans))


def _first_present(first: Documents, second: Documents) -> Documents:
    return first._replace(roots=np.where(first.present, first.roots, second.roots))


def _listed(lists: Documents) -> tuple[Int64s, Documents]:
    _, starts, tokens = elements(lists.tape, lists.only(lists.first_bytes != NULL).roots)
    return starts, lists._replace(roots=tokens)


def _owners(starts: Int64s) -> Int64s:
    return np.arange(len(starts) - 1).repeat(ragged.lengths_of(starts))


def _set(documents: Documents) -> Column:
    return _unless_empty(Column.of_documents(documents))


def _unless_empty(column: Column) -> Column:
    """Protobuf leaves out a field that is zero or empty, and JSON may, so such a value is no value."""
    if all(column.values):
        return column
    return column.only(column.holds(list(map(bool, column.values))) | (column.kinds == Kind.UNREADABLE))


def _whole_number(value: Any) -> Any:
    try:
        return int(value)
    except ValueError, TypeError:
        return value


def _nanoseconds(times: Column) -> Int64s:
    """Zero where there is none."""
    codes, values = times.whole()
    return np.array([each if type(each) is int and 0 < each < 2**63 else 0 for each in values], np.int64)[
        codes
    ]


def _followed(column: Column, route: Route, records: Int64s) -> Column:
    """Where the route leads from each of the column's single values."""
    if route == WHOLE and not any_nested(column.values):
        return column
    codes = np.full(len(column.kinds), ABSENT, np.int32)
    codes[column.kinds != Kind.ABSENT] = column.codes
    found = Finder(Documents.of(column.values)).follow(route).spread(codes, records)
    found.kinds[column.kinds == Kind.UNREADABLE] = Kind.UNREADABLE
    return found
