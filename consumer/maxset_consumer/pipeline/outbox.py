"""Everything that the pipeline writes waits here, to be committed together with the input offsets."""

import zlib
from typing import NamedTuple

import msgspec

from maxset_topics.layout import Role
from maxset_topics.messages import Rejected

# In base64 these still fit Kafka's default limit on a message.
_MAX_VALUE_BYTES = 600_000
_MAX_KEY_BYTES = 50_000


class Outgoing(NamedTuple):
    role: Role
    key: bytes | str | None
    value: bytes | None
    route: int | None = None  # the partition, modulo their number; unless given, the key decides


def route_of(name: str) -> int:
    return zlib.crc32(name.encode())


class Outbox:
    def __init__(self) -> None:
        self._records: list[Outgoing] = []
        self.nbytes = 0
        self.awaited = False  # someone is waiting for a reply that is in here

    def add(self, record: Outgoing) -> None:
        self._records.append(record)
        self.nbytes += len(record.key or b"") + len(record.value or b"")

    def reject(self, record: Rejected) -> None:
        record.truncated = (
            len(record.key or b"") > _MAX_KEY_BYTES or len(record.value or b"") > _MAX_VALUE_BYTES
        )
        record.key = record.key and record.key[:_MAX_KEY_BYTES]
        record.value = record.value and record.value[:_MAX_VALUE_BYTES]
        key = f"{record.topic}/{record.partition}/{record.offset}"
        self.add(Outgoing("rejected", key, msgspec.json.encode(record)))

    def drain(self) -> list[Outgoing]:
        records, self._records, self.nbytes, self.awaited = self._records, [], 0, False
        return records
