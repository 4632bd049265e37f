"""Snapshots as Kafka messages: cutting them into numbered parts, and joining the parts again."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from maxset.errors import MaxsetError
from maxset_topics.messages import ROW_TYPES, Failure, Snapshot, key_of

# Snapshots whose other parts were compacted away never complete, so the oldest are forgotten.
_MAX_UNFINISHED = 64
_decoder: msgspec.json.Decoder[Snapshot | Failure] = msgspec.json.Decoder(Snapshot | Failure)
to_json = msgspec.json.Encoder(decimal_format="number").encode  # for messages that may hold values


class MessageError(MaxsetError):
    """A message is not one that this version of maxset writes."""


def room_for_lists(header: Snapshot, max_bytes: int) -> int:
    """How many bytes of itemsets or rules fit in a part beside `header`."""
    widest = replace(header, part=10**9, parts=10**9)
    # A header that nearly fills the limit would otherwise give one part for each itemset.
    return max(max_bytes - len(msgspec.json.encode(widest)), max_bytes // 4)


def split(header: Snapshot, chunks: Sequence[tuple[str, bytes]], room: int) -> list[bytes]:
    """Pack `(field, JSON array)` chunks into as few parts as hold them, each with the whole header."""
    parts: list[dict[str, msgspec.Raw]] = [{}]
    for name, chunk in chunks:
        if chunk == b"[]":
            continue
        used = sum(map(len, parts[-1].values()))
        if used and (name in parts[-1] or used + len(chunk) > room):
            parts.append({})
        parts[-1][name] = msgspec.Raw(chunk)
    return [
        to_json(replace(header, part=number, parts=len(parts), **lists)) for number, lists in enumerate(parts)
    ]


def part_key(header: Snapshot, part: int) -> str:
    """The key under which compaction keeps the newest timer snapshot of each window, and replies apart."""
    key = key_of(header)
    if header.reply:
        key = f"reply/{header.request_id}/{header.reply.shard}/{key}"
    return f"part/{part}/{key}" if part else key


class Joiner:
    """Turns the values of the results topic into whole snapshots and errors."""

    def __init__(self) -> None:
        self._unfinished: dict[str, dict[int, Snapshot]] = {}

    def add(self, value: bytes) -> Snapshot | Failure | None:
        """Take one message. Returns None while a snapshot still lacks parts."""
        try:
            message = _decoder.decode(value)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise MessageError(f"not a version 1 maxset result: {error}") from None
        if isinstance(message, Failure) or message.parts == 1:
            return message
        parts = self._unfinished.setdefault(message.id, {})
        parts[message.part] = message
        if len(parts) < message.parts:
            if len(self._unfinished) > _MAX_UNFINISHED:
                del self._unfinished[next(iter(self._unfinished))]
            return None
        del self._unfinished[message.id]
        ordered = [parts[number] for number in sorted(parts)]
        lists: dict[str, Any] = {
            name: [row for part in ordered for row in getattr(part, name)]
            for name in ROW_TYPES
            if getattr(message, name) is not UNSET
        }
        return replace(message, part=0, parts=1, **lists)


class Replies:
    """Collects the snapshots that answer one request."""

    def __init__(self) -> None:
        self._started: dict[int, list[Snapshot]] = {}
        self._finished: dict[int, list[Snapshot]] = {}

    def add(self, snapshot: Snapshot) -> list[Snapshot] | None:
        """Take one reply. Returns them all once every shard has answered."""
        reply = snapshot.reply
        if reply is None:
            return None
        if reply.index == 0:  # a shard starts again if it moves to another worker while answering
            self._started[reply.shard] = []
        answers = self._started.setdefault(reply.shard, [])
        answers.append(snapshot)
        if len(answers) == reply.count:
            self._finished[reply.shard] = answers
        if len(self._finished) < reply.shards:
            return None
        everything = [answer for shard in sorted(self._finished) for answer in self._finished[shard]]
        # A shard without groups answers with a nameless, empty one.
        return [answer for answer in everything if answer.scope != "group" or answer.group is not None]
