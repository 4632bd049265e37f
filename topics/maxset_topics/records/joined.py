"""Many records' bytes in one buffer, so that no Python object for a record has to outlive its fetch."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self, cast

import numpy as np

from maxset.columns import Bytes, Flags, Int64s, ragged
from maxset.columns.interner import Spans
from maxset.encoding.tape import padded_list

NULL = -1  # in place of a size


def measured(values: Sequence[bytes | None]) -> tuple[Sequence[bytes], Int64s]:
    """The values with nulls left empty, and their sizes."""
    with suppress(TypeError):  # from a null
        texts = cast(Sequence[bytes], values)
        return texts, np.fromiter(map(len, texts), np.int64, len(texts))
    sizes = [NULL if value is None else len(value) for value in values]
    return [value or b"" for value in values], np.array(sizes, np.int64)


class Joined:
    """Byte strings or nulls, laid out as a JSON array of them would be."""

    def __init__(self, texts: Sequence[bytes], sizes: Int64s) -> None:
        """Takes what `measured` gives. Neighbouring texts may have been joined with commas already."""
        self.data = padded_list(texts)
        self.sizes = sizes
        # Value `v` lies between the bracket or comma at `marks[v]` and that at `marks[v + 1]`.
        self.marks = ragged.starts_of(np.maximum(self.sizes, 0) + 1)

    @classmethod
    def of(cls, values: Sequence[bytes | None]) -> Self:
        return cls(*measured(values))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> bytes | None:
        return None if self.sizes[row] == NULL else self.text(row)

    def __iter__(self) -> Iterator[bytes | None]:
        values = cast(list[bytes | None], self.texts())
        for row in np.flatnonzero(self.sizes == NULL).tolist():
            values[row] = None
        return iter(values)

    @property
    def first_bytes(self) -> Bytes:
        """For a value that is empty or null, the comma or bracket after it."""
        return self.data.take(self.marks[:-1] + 1)

    def take(self, rows: Int64s) -> Self:
        """These values, in ascending order of row."""
        _, marked = ragged.take(self.marks, self.data, rows)
        return type(self)([marked[1:].tobytes()], self.sizes[rows])

    def text(self, row: int) -> bytes:
        return self.data[self.marks[row] + 1 : self.marks[row + 1]].tobytes()

    def texts(self, skip: int = 0) -> list[bytes]:
        """Each value without its first `skip` bytes. A null is empty."""
        spans = map(slice, (self.marks + 1 + skip).tolist(), self.marks[1:].tolist(), strict=False)
        return list(map(self.data.tobytes().__getitem__, spans))

    def spans(self, skip: int) -> Spans:
        """Each value without its first `skip` bytes, which it must have."""
        return Spans(self.data, self.marks[:-1] + 1 + skip, self.marks[1:])

    def have(self, text: bytes, at: int = 0) -> Flags:
        """Which values have this text at this place."""
        found = self.sizes >= at + len(text)
        for place, byte in enumerate(text, at + 1):
            found &= self.data.take(self.marks[:-1] + place, mode="clip") == byte
        return found
