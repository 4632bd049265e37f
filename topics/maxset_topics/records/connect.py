"""What Kafka Connect's converters add to a value: a schema around it, and types that JSON lacks."""

import base64
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from maxset.encoding.tape import ABSENT
from maxset_topics.records.documents import Documents
from maxset_topics.records.times import SIZE_TELLS_UNIT_MS

UNITS_PER_MILLISECOND = {
    "io.debezium.time.Timestamp": 1,
    "io.debezium.time.MicroTimestamp": 10**3,
    "io.debezium.time.NanoTimestamp": 10**6,
    "org.apache.kafka.connect.data.Timestamp": 1,
}
_DATES = ("io.debezium.time.Date", "org.apache.kafka.connect.data.Date")
_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_DECIMAL_KEYS = ({"scale", "value"}, {"scale", "value", "precision"})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Type(NamedTuple):
    name: str
    scale: Any = 0

    def read(self, value: Any) -> Any:
        """Dates and decimals become text, as they do in Avro. A value that does not fit is left as it is."""
        try:
            if self.name == _DECIMAL and type(value) is str:
                unscaled = int.from_bytes(base64.b64decode(value, validate=True), signed=True)
                return str(Decimal(f"{unscaled}E{-int(self.scale)}"))
            if self.name in _DATES and type(value) is int:
                return str(date(1970, 1, 1) + timedelta(value))
            if self.name in UNITS_PER_MILLISECOND and type(value) is int:
                milliseconds = value // UNITS_PER_MILLISECOND[self.name]
                if milliseconds not in SIZE_TELLS_UNIT_MS:
                    return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat()
        except ValueError, TypeError, ArithmeticError:
            # A bare number would be taken for a time in some other unit.
            return f"{self.name.rpartition('.')[2].lower()}({value})" if type(value) is int else value
        return value


def payloads(documents: Documents) -> Documents:
    """The documents, less any `{"schema": ..., "payload": ...}` around them."""
    inside = documents.member("payload").roots
    if inside.max(initial=ABSENT) == ABSENT:
        return documents
    wrapped = (inside != ABSENT) & (documents.member("schema").roots != ABSENT)
    return documents._replace(roots=np.where(wrapped, inside, documents.roots))


def column_types(schema: Any) -> dict[str, Type]:
    """The columns of a row that need a `Type`, from the schema of the row or of a change event."""
    fields = _fields(schema)
    types = {}
    for name, field in (_fields(fields.get("after")) or fields).items():
        field = field["items"] if type(field.get("items")) is dict else field
        if (kind := field.get("name")) in (*UNITS_PER_MILLISECOND, *_DATES, _DECIMAL):
            parameters = field.get("parameters")
            types[name] = Type(kind, parameters.get("scale", 0) if type(parameters) is dict else 0)
    return types


def read_struct(value: Any) -> Any:
    """A decimal that carries its own scale, as Debezium's and Protobuf's do, becomes text."""
    if type(value) is dict and value.keys() in _DECIMAL_KEYS and type(value["value"]) is str:
        return Type(_DECIMAL, value["scale"]).read(value["value"])
    return value


def _fields(struct: Any) -> dict[str, dict[str, Any]]:
    fields = struct.get("fields") if type(struct) is dict else None
    return (
        {str(each.get("field")): each for each in fields if type(each) is dict}
        if type(fields) is list
        else {}
    )
