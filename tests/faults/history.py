"""What went into a deployment and what came out, as plain data that can be saved and judged later."""

import json

from msgspec import Struct

from maxset_topics.messages import Change, Rejected, Request, Snapshot
from tests.faults.modes import Mode


class Record(Struct, frozen=True):
    """One committed input record. `items` is None if it holds no basket."""

    partition: int
    offset: int
    sent_ms: int
    tombstone: bool = False
    items: frozenset[str] | None = None
    group: str | None = None
    order: int | None = None
    row: int | None = None
    is_paid: bool = False
    time_ms: int = 0
    visible_ms: int = 0

    @property
    def position(self):
        return self.partition, self.offset


class History(Struct, kw_only=True):
    mode: Mode
    protocol: str
    faults: list[str]
    incidents: list[str]  # a worker that died by itself, or a wait that never ended
    records: list[Record]
    committed: dict[int, int]
    requests: list[Request]
    answered: set[str]
    final: list[Snapshot]  # the reply to a request made once the input had ended
    snapshots: list[Snapshot]
    beside: list[Snapshot]  # those of the analyses that came and went
    rejected: list[Rejected]
    changes: list[Change]

    @property
    def ends(self):
        return {record.partition: record.offset + 1 for record in self.records}


def subject(message):
    """The window that a snapshot or a change is about."""
    return message.scope, message.partition, message.group


def parse(message, visible_ms):
    where = message.partition(), message.offset(), message.timestamp()[1]
    if message.key() == b"poison":
        return Record(*where, tombstone=message.value() is None)
    value = json.loads(message.value())
    return Record(
        *where,
        items=frozenset(value["items"]),
        group=value["store"],
        order=value["order"],
        row=value["row"],
        is_paid=value["state"] == "paid",
        time_ms=value["at"],
        visible_ms=visible_ms[value["serial"]],
    )
