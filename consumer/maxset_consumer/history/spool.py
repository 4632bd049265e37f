"""Batches put aside on disk, so that sorting a long history needs little memory."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator

from maxset_topics.batch import Batch

_LARGE_BYTES = 4 << 20
_PIECE_ROWS = 1 << 14


class Spool:
    """Batches under numbers."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  # nameless, so only we write what is unpickled
        self._places: defaultdict[int, list[int]] = defaultdict(list)

    @property
    def numbers(self) -> list[int]:
        return sorted(self._places)

    def put(self, number: int, batch: Batch) -> None:
        self._places[number].append(self._file.seek(0, 2))
        pickle.dump(batch, self._file)

    def take(self, number: int) -> Iterator[Batch]:
        for place in self._places.pop(number, ()):
            self._file.seek(place)
            yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()


def enlarged(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same rows in few batches. Shuffled input costs some work for each pair of a batch and a number."""
    gathered: list[Batch] = []
    size = 0
    for batch in filter(None, batches):
        gathered.append(batch)
        if (size := size + batch.baskets.nbytes) >= _LARGE_BYTES:
            yield Batch.concat(gathered)
            gathered, size = [], 0
    if gathered:
        yield Batch.concat(gathered)


def in_pieces(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same rows in batches of one length, however they were fetched."""
    gathered: list[Batch] = []
    rows = 0
    for batch in filter(None, batches):
        gathered.append(batch)
        if (rows := rows + len(batch)) >= _PIECE_ROWS:
            whole, rows = Batch.concat(gathered), rows % _PIECE_ROWS
            end = len(whole) - rows
            yield from (whole.take(slice(first, first + _PIECE_ROWS)) for first in range(0, end, _PIECE_ROWS))
            gathered = [whole.take(slice(end, None))]
    if rows:
        yield Batch.concat(gathered)
