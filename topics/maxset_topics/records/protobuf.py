"""Protobuf bodies as documents."""

import base64
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor

from maxset_topics.records import protoc
from maxset_topics.records.errors import Unusable

Convert = Callable[[Any], Any]

_MAIN_FILE = "maxset-record.proto"


def compile_reader(text: str, references: dict[str, str]) -> Callable[[bytes], Any]:
    """A function from message indexes plus a body to a document."""
    pool = descriptor_pool.DescriptorPool()
    files = protoc.descriptors({**references, _MAIN_FILE: text}, _MAIN_FILE)
    for file in files:
        pool.AddSerializedFile(file.SerializeToString())
    converters = _Converters(pool)
    readers: dict[bytes, tuple[Convert, Convert]] = {}

    def register(scope: Any, messages: Any, indexes: tuple[int, ...]) -> None:
        for index, message in enumerate(messages):
            descriptor = scope[message.name]
            path = (*indexes, index)
            parse = message_factory.GetMessageClass(descriptor).FromString
            readers[b"".join(map(_varint, (len(path), *path)))] = (parse, converters.message(descriptor))
            register(descriptor.nested_types_by_name, message.nested_type, path)

    register(pool.FindFileByName(_MAIN_FILE).message_types_by_name, files[-1].message_type, ())
    readers[b"\0"] = readers[b"\2\0"]  # the short spelling of "the first message"
    lengths = sorted(set(map(len, readers)))

    def read_body(data: bytes) -> Any:
        for length in lengths:
            if found := readers.get(data[:length]):
                parse, convert = found
                try:
                    return convert(parse(data[length:]))
                except Exception:  # nearly always a DecodeError
                    break
        raise Unusable("bad_encoding", "the record does not match its Protobuf schema")

    return read_body


def _varint(index: int) -> bytes:
    """A non-negative number in zigzag varint form."""
    rest, encoded = 2 * index, bytearray()
    while rest > 127:
        encoded.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*encoded, rest])


class _Converters:
    """Builds functions from messages to dicts, several times as fast as `json_format.MessageToDict`.

    Fields keep their names from the schema, enums become their names, and a field that cannot tell
    "unset" from its default has that default.
    """

    def __init__(self, pool: descriptor_pool.DescriptorPool) -> None:
        self._pool = pool
        self._by_name: dict[str, Convert] = {}

    def message(self, descriptor: Any) -> Convert:
        by_fields = self._by_fields(descriptor)
        if not descriptor.full_name.startswith("google.protobuf."):
            return by_fields

        def well_known(message: Any) -> Any:
            """Timestamps, wrappers and structs have a JSON form of their own."""
            try:
                return json_format.MessageToDict(
                    message, preserving_proto_field_name=True, descriptor_pool=self._pool
                )
            except Exception:  # an Any of an unknown type, or a value out of range, need not cost the record
                return by_fields(message)

        return well_known

    def _by_fields(self, descriptor: Any) -> Convert:
        if descriptor.full_name not in self._by_name:
            getters: list[tuple[str, Convert]] = []
            # Stored before its fields are visited, since a message may contain itself.
            self._by_name[descriptor.full_name] = lambda message: {
                name: get(message) for name, get in getters
            }
            getters += [(field.name, self._getter(field)) for field in descriptor.fields]
        return self._by_name[descriptor.full_name]

    def _getter(self, field: Any) -> Convert:
        name, get = field.name, attrgetter(field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = self._value(field.message_type.fields_by_name["value"]) or _same
            return lambda message: {str(key): entry(value) for key, value in get(message).items()}
        convert = self._value(field)
        if field.is_repeated:
            return (
                (lambda message: [*map(convert, get(message))])
                if convert
                else lambda message: get(message)[:]
            )
        if field.has_presence:
            present = convert or _same
            return lambda message: present(get(message)) if message.HasField(name) else None
        return (lambda message: convert(get(message))) if convert else get

    def _value(self, field: Any) -> Convert | None:
        if field.message_type:
            return self.message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in field.enum_type.values}
            return lambda number: names.get(number, number)
        if field.type == FieldDescriptor.TYPE_BYTES:
            return lambda data: base64.b64encode(data).decode()
        return None


def _same(value: Any) -> Any:
    return value
