"""Debezium's stand-in for a large PostgreSQL column that an update left as it was."""

import base64
import hashlib
import uuid
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from maxset.columns.interner import Interner
from maxset.encoding.tape import LIST, OBJECT
from maxset_topics.records.column import Column
from maxset_topics.records.connect import Type
from maxset_topics.records.documents import Documents

_TEXT = "__debezium_unavailable_value"
_BYTES = _TEXT.encode()
_TEXTS = [
    _TEXT,
    base64.b64encode(_BYTES).decode(),
    _BYTES.hex(),
    str(uuid.UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3)),
    msgspec.json.encode({_TEXT: _TEXT}).decode(),  # an hstore, as JSON text
]
_DATES = [Type("io.debezium.time.Date").read(day) for day in _BYTES]  # as Avro's reader gives them
_SPELLINGS = [*_TEXTS, *([text] for text in _TEXTS), {_TEXT: _TEXT}, list(_BYTES), _DATES]


def are_placeholders(values: Documents) -> NDArray[np.bool_]:
    """Only a value that starts like one is decoded."""
    tape, starts = values.tape, Documents.of([*_TEXTS, _DATES[0], _BYTES[0], float(_BYTES[0])])
    known = Interner()
    known.add(starts.tape.spans(starts.roots))
    is_filled = np.isin(values.first_bytes, (LIST, OBJECT)) & (values.token_counts > 1)
    suspects = values.present & (known.find(tape.spans(values.roots + is_filled)) >= 0)
    if not suspects.any():
        return suspects
    column = Column.of_documents(values.only(suspects))
    return column.holds(list(map(is_placeholder, column.values)))


def is_placeholder(value: Any) -> bool:
    return value in _SPELLINGS
