"""The catalogue: the settings that a deployment runs and the stores that it keeps, and the workers' reports.

Both are in partition 0 of the state topic.
"""

import hashlib

from msgspec import Struct

from maxset_topics.segments import StateError, pack, unpack
from maxset_topics.state import Checkpoint, Place, TaskId, pieces_of

_HEAD_KEY = b"catalogue"
_PIECE_PREFIX = b"catalogue/"
_REPORT_PREFIX = b"report/"
_FIRST_CHECKPOINT_KEY = TaskId("input", 0).checkpoint_key

type StoredExtent = tuple[int | None, int | None]  # a size and a duration
# The awaited stores that have caught up on a partition, each with the analyses for which it lacks input.
type Readiness = dict[int, list[str]]


class InputTopic(Struct, frozen=True):
    id: str
    sources: tuple[int, ...]  # each partition's number among those of all topics
    gone_ms: int = 0  # when it was found to be deleted


class Store(Struct, frozen=True):
    """Baskets that are kept once, for all the analyses that differ only in window or question."""

    meaning: dict[str, str]  # the settings that decide which baskets the input gives
    topics: tuple[str, ...]  # names and patterns
    extent: StoredExtent
    shards: tuple[int, ...] = ()  # its partitions of the re-keyed topic
    earlier_needs: tuple[tuple[StoredExtent, int], ...] = ()  # each with the time when it ended
    is_rebuild: bool = False
    seed: int | None = None  # a narrower store of the same baskets, for what the input no longer has
    is_uncatalogued: bool = False  # it is older than the catalogue, and `meaning` is that of its checkpoints


class Deployed(Struct, frozen=True):
    settings: str  # as JSON
    store: int
    home: int  # the source, or re-keyed partition, whose owner speaks for the whole input


class Catalogue(Struct, frozen=True, kw_only=True):
    revision: int = 0
    agreed: str = ""  # the digest of the last settings that the owners of all partitions had
    keep_ms: int = 0
    target: dict[str, Deployed] = {}  # the analyses of those settings. An unnamed one is ""
    serving: dict[str, Deployed] = {}  # what is published meanwhile
    stores: dict[int, Store] = {}
    topics: dict[str, InputTopic] = {}
    next_store: int = 0
    next_source: int = 0
    littered: int = 0  # the last revision that dropped something, until its state has been deleted

    def has_dropped(self, task: TaskId) -> bool:
        """Numbers are never used again, so this stays true."""
        if task.store not in self.stores:
            return task.store < self.next_store
        is_listed = any(task.number in topic.sources for topic in self.topics.values())
        return task.stage == "input" and task.number < self.next_source and not is_listed

    def is_litter(self, key: bytes) -> bool:
        task = TaskId.of_key(key)
        return task is not None and self.has_dropped(task)


class Report(Struct, frozen=True):
    """What the owner of a partition says."""

    wants: str  # the digest of its own settings
    ready: Readiness = {}


class _Head(Struct, frozen=True):
    revision: int
    keys: list[bytes]


def report_key(place: Place) -> bytes:
    return _REPORT_PREFIX + str(place).encode()


class CatalogueLog:
    """Follows partition 0. Of two catalogues with one revision, the first stands."""

    def __init__(self) -> None:
        self.reports: dict[Place, Report] = {}
        self.is_overwritten = False  # compaction would keep a catalogue that does not stand
        self._catalogue: Catalogue | None = None
        self._fault: str | None = None
        self._pieces: dict[bytes, bytes] = {}
        self._first_checkpoint: bytes | None = None

    @property
    def catalogue(self) -> Catalogue | None:
        if self._fault and not self._catalogue:
            raise StateError(f"cannot use the stored settings: {self._fault}; `maxset reset` starts afresh")
        return self._catalogue

    @property
    def first_checkpoint(self) -> Checkpoint | None:
        """Release 0.1.0 kept no catalogue, and its settings are in this."""
        return unpack(self._first_checkpoint, Checkpoint) if self._first_checkpoint else None

    def apply(self, key: bytes, value: bytes | None) -> None:
        if key == _FIRST_CHECKPOINT_KEY:
            self._first_checkpoint = value
        elif key == _HEAD_KEY:
            self._apply_head(value)
        elif key.startswith(_REPORT_PREFIX):
            self._apply_report(key, value)
        elif key.startswith(_PIECE_PREFIX) and value:
            self._pieces[key] = value
        else:
            self._pieces.pop(key, None)

    def records_for(self, catalogue: Catalogue) -> list[tuple[bytes, bytes | None]]:
        """What stores this catalogue in place of the one that has been read."""
        data = pack(catalogue)
        prefix = _PIECE_PREFIX + hashlib.sha256(data).hexdigest()[:16].encode()
        pieces = {b"%b/%d" % (prefix, number): piece for number, piece in enumerate(pieces_of(data))}
        head = (_HEAD_KEY, pack(_Head(catalogue.revision, [*pieces])))
        return [*pieces.items(), head, *((key, None) for key in self._pieces.keys() - pieces.keys())]

    def _apply_head(self, value: bytes | None) -> None:
        self.is_overwritten, self._fault = value is not None, None
        if value is None:
            self._catalogue = None
            return
        try:
            head = unpack(value, _Head)
            if self._catalogue is None or head.revision > self._catalogue.revision:
                data = b"".join(self._pieces.get(key, b"") for key in head.keys)
                self._catalogue, self.is_overwritten = unpack(data, Catalogue), False
        except StateError as error:
            self._fault = str(error)

    def _apply_report(self, key: bytes, value: bytes | None) -> None:
        topic, _, partition = key.removeprefix(_REPORT_PREFIX).decode().rpartition("/")
        place = Place(topic, int(partition))
        try:
            self.reports[place] = unpack(value or b"", Report)
        except StateError:  # its owner reports again
            self.reports.pop(place, None)
