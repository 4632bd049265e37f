"""Keeps the stored copy of a run of baskets close to the size of what is still needed."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from maxset.columns import Int64s
from maxset_topics import segments
from maxset_topics.batch import Batch
from maxset_topics.state import Blob, Entry, StateWriter

_SEGMENT_ROWS = 32_768
_SMALL_ROWS = _SEGMENT_ROWS // 2
_MERGE_RUN = 16  # a slow stream adds a tiny segment at each commit; this many alike become one
_WASTE = 1.5  # a sweep pays off once this many rows are stored for each one needed

type BlobReader = Callable[[Sequence[Blob]], Iterable[tuple[Blob, bytes]]]


class SegmentLog:
    """Appends to and deletes from `entries`, a list in the task's checkpoint, oldest first."""

    def __init__(self, entries: list[Entry], writer: StateWriter, read: BlobReader) -> None:
        self._entries = entries
        self._writer = writer
        self._read = read
        self._unsealed: list[Batch] = []
        self._mergeable: dict[Blob, bytes] = {}
        self._pinned = 0  # rows that the last sweep had to keep, since they share a record with a needed one

    def append(self, segment: Batch) -> None:
        self._unsealed.append(segment)
        if sum(map(len, self._unsealed)) >= _SEGMENT_ROWS:
            self.seal()

    def seal(self) -> None:
        """Store what has been appended."""
        if self._unsealed:
            self._push(Batch.concat(self._unsealed), merges=0)
            self._unsealed = []

    def rewrite(self, rows: Batch) -> None:
        """Store just these, in place of all that it has."""
        self._unsealed = []
        while self._entries:
            self._delete(self._entries.pop())
        for first in range(0, len(rows), _SEGMENT_ROWS):
            self._push(rows.take(slice(first, first + _SEGMENT_ROWS)), merges=0)

    def keep_last(self, rows: int) -> None:
        surplus = self.rows - rows
        while self._entries and self._entries[0].rows <= surplus:
            surplus -= self._entries[0].rows
            self._delete(self._entries.pop(0))

    def keep_later_than(self, time_ms: int) -> list[Entry]:
        """Returns the entries that went."""
        expired = [entry for entry in self._entries if entry.latest_ms <= time_ms]
        for entry in expired:
            self._entries.remove(entry)
            self._delete(entry)
        return expired

    def is_wasteful(self, needed_rows: int) -> bool:
        return self.rows > _WASTE * (needed_rows + self._pinned) + _SEGMENT_ROWS

    def sweep(self, needed: Int64s, *, thoroughly: bool = False) -> None:
        """Drop rows whose origin is not `needed`, wherever they are. Call with everything committed.

        Unless `thoroughly`, a large segment that is mostly needed stays as it is.
        """
        self._pinned = -len(needed)
        needed = np.append(needed, np.iinfo(np.int64).max)
        needed.sort()
        entries = {entry.blob: entry for entry in self._entries}
        outcomes: dict[Blob, Entry | Batch] = {}
        for blob, data in self._read(list(entries)):
            segment = segments.decode(data)
            keep = needed[np.searchsorted(needed, segment.origins)] == segment.origins
            self._pinned += (kept := int(np.count_nonzero(keep)))
            if kept >= max(_SMALL_ROWS, len(segment) / (1 if thoroughly else _WASTE)):
                outcomes[blob] = entries[blob]
            else:
                self._delete(entries[blob])
                rest = segment.where(keep)
                outcomes[blob] = rest if kept < _SMALL_ROWS else self._store(rest, segments.encode(rest))
        self._entries.clear()
        for blob in entries:
            outcome = outcomes.pop(blob)
            if isinstance(outcome, Entry):
                self.seal()
                self._entries.append(outcome)
            elif len(outcome):
                self.append(outcome)
        self.seal()

    @property
    def rows(self) -> int:
        return sum(entry.rows for entry in self._entries) + sum(map(len, self._unsealed))

    def _push(self, segment: Batch, merges: int) -> None:
        data = segments.encode(segment)
        entry = self._store(segment, data, merges)
        self._entries.append(entry)
        if len(segment) >= _SMALL_ROWS:
            self._mergeable.clear()
            return
        self._mergeable[entry.blob] = data
        run = self._entries[-_MERGE_RUN:]
        if len(run) == _MERGE_RUN and all(e.merges == merges and e.blob in self._mergeable for e in run):
            merged = Batch.concat([segments.decode(self._mergeable[old.blob]) for old in run])
            del self._entries[-_MERGE_RUN:]
            for old in run:
                self._delete(old)
            self._push(merged, merges + 1)

    def _store(self, segment: Batch, data: bytes, merges: int = 0) -> Entry:
        times = segment.times if segment.stamps is None else segment.stamps
        latest_ms = 0 if times is None else int(times.max())
        return Entry(
            self._writer.put(data),
            len(segment),
            merges,
            int(segment.origins[-1]),
            latest_ms,
        )

    def _delete(self, entry: Entry) -> None:
        self._writer.delete(entry.blob)
        self._mergeable.pop(entry.blob, None)
