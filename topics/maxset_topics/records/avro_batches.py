"""Many Avro bodies of one schema as documents: a kernel writes their text, and fastavro fills its holes."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro
import msgspec
import numpy as np

from maxset.columns import Bytes, Int64s, ragged
from maxset.columns.interner import Interner, Spans, Strings
from maxset.encoding import avro_text
from maxset.encoding.avro_text import (
    BOOLEAN,
    CHOICE,
    CLOSE,
    ELEMENT,
    HOLE,
    HOLE_END,
    INTEGER,
    JUMP,
    SKIP,
    TEXT,
    WORD,
)
from maxset.encoding.json_steps import LIST_END, OBJECT_END, WORDS
from maxset_topics.records.avro_times import TIMESTAMPS, timestamps_as_json
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable

_MOST_STEPS = 100_000  # a named type is spelt out wherever it is used, so a small schema can make very many
_READ_AS = {"int": INTEGER, "long": INTEGER, "boolean": BOOLEAN, "string": TEXT, "bytes": TEXT}
_SIZES = {"float": 4, "double": 8}
# A map could have a key twice, of which only the last counts.
_LEFT_TO_LIBRARY = ("float", "double", "bytes", "fixed", "map")


class TooIntricate(Exception):
    """The schema's bodies must be read one by one."""


class AvroBatches:
    """`schema` is parsed and not recursive. `read` takes any schema that uses `named`, and a body."""

    def __init__(self, schema: Any, named: dict[str, Any], read: Callable[[Any, bytes], Any]) -> None:
        self._named, self._read = named, read
        self._steps: list[list[int]] = []
        self._words = bytearray(WORDS)
        self._holes: list[Any] = []  # the schema of each kind
        try:
            self._compile(schema, in_hole=False)
        except RecursionError:
            raise TooIntricate from None
        self._program = avro_text.Program(
            np.array(self._steps, np.int64), np.frombuffer(self._words, np.uint8)
        )

    def documents(self, bodies: Spans) -> Documents:
        """Raises `Unusable` if any body is unsound."""
        text = avro_text.as_json(self._program, bodies)
        if text is None:
            raise Unusable("bad_encoding", "some record does not match its Avro schema")
        data = self._filled(text, bodies.data) if len(text.holes) else text.data
        # Bad UTF-8 is replaced, as Java reads it.
        return Documents.of_list(b"[%b]" % str(data[:-1].data, errors="replace").encode())

    def _filled(self, text: avro_text.Text, source: Bytes) -> Bytes:
        kinds, places, firsts, ends = text.holes.T
        pieces, count = [(np.concatenate([[0], places, [len(text.data)]]), text.data)], len(places) + 1
        # The stretches of the text, with a value between each and the next.
        order = np.empty(2 * count - 1, np.int64)
        order[::2] = np.arange(count)
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            own = np.flatnonzero(kinds == kind)
            distinct = Interner(len(own), int((ends[own] - firsts[own]).sum()))
            codes = distinct.add(Spans(source, firsts[own], ends[own]))
            tape, roots = self._spelt(self._holes[kind], distinct.strings)
            pieces.append(_gathered(tape.spans(roots)))
            order[2 * own + 1], count = count + codes, count + len(distinct)
        starts, data = zip(*pieces, strict=True)
        return ragged.take(ragged.join_starts(starts), np.concatenate(data), order)[1]

    def _spelt(self, schema: Any, encoded: Strings) -> Documents:
        array = _long(len(encoded.starts) - 1) + encoded.data.tobytes() + _long(0)
        if (logical_type := schema.get("logicalType")) in TIMESTAMPS:
            numbers = np.array(self._read({"type": "array", "items": "long"}, array), np.int64)
            if text := timestamps_as_json(logical_type, numbers):
                return Documents.of_list(text)
        return Documents.of(self._read({"type": "array", "items": schema}, array))

    def _compile(self, schema: Any, *, in_hole: bool) -> None:
        if isinstance(schema, list):
            self._choose([lambda branch=branch: self._compile(branch, in_hole=in_hole) for branch in schema])
            return
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind = schema["type"]
        if not in_hole and (kind in _LEFT_TO_LIBRARY or "logicalType" in schema):
            self._add(HOLE, len(self._holes))
            self._holes.append(schema)
            self._compile(schema, in_hole=True)
            self._add(HOLE_END)
        elif kind in _READ_AS:
            self._add(_READ_AS[kind])
        elif kind in _SIZES or kind == "fixed":
            self._add(SKIP, _SIZES.get(kind) or schema["size"])
        elif kind == "null":
            self._say(None, b",")
        elif kind == "enum":
            self._choose([lambda symbol=symbol: self._say(symbol, b",") for symbol in schema["symbols"]])
        elif kind in ("array", "map"):
            self._write(b"[")
            loop = self._add(ELEMENT)
            for part in [schema["items"]] if kind == "array" else ["string", schema["values"]]:
                self._compile(part, in_hole=in_hole)
            self._add(JUMP, loop)
            self._steps[loop][1] = self._add(CLOSE, LIST_END)
        else:
            self._write(b"{")
            for field in schema["fields"]:
                self._say(field["name"], b":")
                self._compile(field["type"], in_hole=in_hole)
            self._add(CLOSE, OBJECT_END)

    def _choose(self, branches: list[Callable[..., None]]) -> None:
        self._add(CHOICE, len(branches))
        entries, exits = [self._add(JUMP) for _ in branches], []
        for entry, compile_branch in zip(entries, branches, strict=True):
            self._steps[entry][1] = len(self._steps)
            compile_branch()
            exits.append(self._add(JUMP))
        for place in exits:
            self._steps[place][1] = len(self._steps)

    def _say(self, value: object, mark: bytes) -> None:
        self._write(msgspec.json.encode(value) + mark)

    def _write(self, word: bytes) -> None:
        self._add(WORD, len(self._words), len(word))
        self._words += word

    def _add(self, kind: int, a: int = 0, b: int = 0) -> int:
        """Returns the step's place."""
        if len(self._steps) == _MOST_STEPS:
            raise TooIntricate
        self._steps.append([kind, a, b])
        return len(self._steps) - 1


def _long(number: int) -> bytes:
    fastavro.schemaless_writer(stream := BytesIO(), "long", number)
    return stream.getvalue()


def _gathered(spans: Spans) -> tuple[Int64s, Bytes]:
    """Spans that are in order, laid end to end."""
    bounds = np.column_stack([spans.firsts, spans.ends]).ravel()
    return ragged.take(bounds, spans.data, np.arange(0, len(bounds), 2))
