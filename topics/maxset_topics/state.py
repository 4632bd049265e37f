"""The private topics. In the state topic each task keeps a checkpoint, and the blobs that it names.

A field that is added has a default, which is what earlier releases' state means by leaving it out.
"""

import re
from typing import Literal, NamedTuple

from msgspec import Struct, field

from maxset_topics.messages import Gap
from maxset_topics.segments import StateError, pack, unpack

PIECE_BYTES = 512 * 1024  # half of Kafka's default limit on a message
_TASK_KEY = re.compile(rb"(?:build/(\d+)/)?(input|rekeyed)/(\d+)/")


class Place(NamedTuple):
    """A partition of an input topic, or of the re-keyed topic."""

    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"


class TaskId(NamedTuple):
    """A store's work on one source, or on one partition of the re-keyed topic. It starts the task's keys."""

    stage: Literal["input", "rekeyed"]
    number: int
    store: int = 0

    @classmethod
    def of_key(cls, key: bytes) -> TaskId | None:
        if not (match := _TASK_KEY.match(key)):
            return None
        return cls("input" if match[2] == b"input" else "rekeyed", int(match[3]), int(match[1] or 0))

    def __str__(self) -> str:
        return f"{f'build/{self.store}/' if self.store else ''}{self.stage}/{self.number}"

    @property
    def checkpoint_key(self) -> bytes:
        return f"{self}/checkpoint".encode()

    def piece_keys(self, blob: Blob) -> list[bytes]:
        return [f"{self}/{blob.number}/{piece}".encode() for piece in range(blob.pieces)]

    def parked_key(self, offset: int | str) -> bytes:
        """Where a re-keyed message waits while its shard is not open."""
        return f"{self}/parked/{offset}".encode()


class Blob(Struct, frozen=True, array_like=True):
    number: int
    pieces: int


class Entry(Struct, frozen=True, array_like=True):
    """A stored segment, with enough about it to tell when it is no longer needed."""

    blob: Blob
    rows: int
    merges: int
    last_origin: int
    latest_ms: int


class Clock(Struct):
    """A task's time, in epoch milliseconds. 0 is "none"."""

    now_ms: int = 0  # what its window evicts by
    event_ms: int = 0  # the greatest trusted event time
    stamp_ms: int = 0  # the greatest Kafka timestamp of a record with such a time
    heard_ms: int = 0  # the wall clock when such a record was last read


class SourceClock(Struct, frozen=True, array_like=True):
    """An input partition's `Clock`, as other tasks know it."""

    now_ms: int = 0
    from_records: bool = False  # if not, `now_ms` is no event time
    stamp_ms: int = 0
    heard_ms: int = 0

    @property
    def event_ms(self) -> int:
        return self.now_ms if self.from_records else 0


class Source(Struct, frozen=True):
    """How much of an input partition has reached a window."""

    start: int
    next: int
    clock: SourceClock
    loading_until: int = 0


class Forwarded(Struct):
    """A value of the re-keyed topic: one shard's share of the offsets from `since` up to `next`.

    The record's key is the store's number, unless that is 0.
    """

    source: int
    sources: int  # how many there are, which only release 0.1.0 reads
    start: int  # where the deployment began to read the source
    since: int
    next: int
    clock: SourceClock
    segment: bytes | None
    loading_until: int = 0
    watermark_ms: int = 0  # how far all the sources had come, by what precedes this in the topic
    lost_ms: int = 0  # when any offsets that it passes over had been written


class Merging(Struct):
    """How far a shard has put its sources' versions in one order. Offsets are by source."""

    clock: Clock = field(default_factory=Clock)
    waiting: list[Entry] = []
    applied: dict[int, int] = {}
    floors: dict[int, int] = {}  # where the window's input starts
    marks: list[dict[int, int]] = []  # what `applied` has been since then
    ids_move: bool = False  # whether an id has been seen in two partitions


class Checkpoint(Struct, kw_only=True):
    meaning: dict[str, str]  # the settings that decide which baskets the input gives
    size: int | None
    duration_ms: int | None
    first_offset: int
    next_offset: int
    loading_until: int = 0  # where the partition ended when the deployment began to read it
    clock: Clock = field(default_factory=Clock)
    gaps: list[Gap] = []
    next_blob: int = 0
    segments: list[Entry] = []
    held: int = 0  # baskets in the window
    expired: tuple[int, int] | None = (
        None  # the greatest origin and time in segments that were deleted by age
    )
    lead: int = 0  # lines sent on that the slowest input partition has not reached
    open_lines: list[Entry] = []
    closed_before_ms: int = 0
    sources: dict[int, Source] = {}
    merging: Merging | None = None
    requests: dict[str, int] = {}  # the first offset not yet answered, for each partition of requests
    baselines: Blob | None = None
    baseline_edits: list[Blob] = []
    owed: dict[str, dict[int, int]] = {}  # for an analysis that moves here, how far it had read each source

    @property
    def source(self) -> Source:
        """How far an input partition's task has read."""
        own = self.clock
        clock = SourceClock(own.event_ms, bool(own.event_ms), own.stamp_ms, own.heard_ms)
        return Source(self.first_offset, self.next_offset, clock, self.loading_until)


def pieces_of(data: bytes) -> list[bytes]:
    return [data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES)]


class StateLog:
    """The newest value of each key read from the state topic: what compaction would leave."""

    def __init__(self) -> None:
        self.values: dict[bytes, bytes] = {}

    def apply(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            self.values.pop(key, None)
        else:
            self.values[key] = value

    def checkpoint(self, task: TaskId) -> Checkpoint | None:
        data = self.values.get(task.checkpoint_key)
        return None if data is None else unpack(data, Checkpoint)

    def parked(self, task: TaskId) -> dict[int, bytes]:
        prefix = task.parked_key("")
        return {
            int(key[len(prefix) :]): data for key, data in [*self.values.items()] if key.startswith(prefix)
        }

    def holds(self, task: TaskId, blob: Blob) -> bool:
        return all(key in self.values for key in task.piece_keys(blob))

    def take(self, task: TaskId, blob: Blob) -> bytes:
        """Hand a blob over, so that it is not in memory twice."""
        if not self.holds(task, blob):
            raise StateError(f"a part of it is missing (blob {blob.number})")
        return b"".join(self.values.pop(key) for key in task.piece_keys(blob))


class StateWriter:
    """Collects one task's changes to the state topic until the next commit."""

    def __init__(self, task: TaskId, checkpoint: Checkpoint) -> None:
        self._task = task
        self._checkpoint = checkpoint
        self._saved = b""
        self._written: dict[bytes, bytes] = {}
        self._deleted: list[bytes] = []

    def put(self, data: bytes) -> Blob:
        pieces = pieces_of(data)
        blob = Blob(self._checkpoint.next_blob, len(pieces))
        self._checkpoint.next_blob += 1
        self._written.update(zip(self._task.piece_keys(blob), pieces, strict=True))
        return blob

    def delete(self, blob: Blob) -> None:
        self._deleted += [key for key in self._task.piece_keys(blob) if self._written.pop(key, None) is None]

    def drain(self) -> list[tuple[bytes, bytes | None]]:
        """Blobs, checkpoint, deletions: in that order a reader always has what its checkpoint names."""
        checkpoint = pack(self._checkpoint)
        if checkpoint == self._saved:
            return []
        records: list[tuple[bytes, bytes | None]] = [*self._written.items()]
        records.append((self._task.checkpoint_key, checkpoint))
        records += [(key, None) for key in self._deleted]
        self._saved, self._written, self._deleted = checkpoint, {}, []
        return records
