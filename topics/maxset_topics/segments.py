"""A segment is a batch as bytes, as the state and re-keyed topics carry it."""

from compression import zstd
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from maxset.baskets import BasketError, Baskets
from maxset.errors import MaxsetError
from maxset_topics.batch import Batch

FORMAT_VERSION = 1
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class StateError(MaxsetError):
    """What the deployment has stored cannot be used."""


def pack(value: object) -> bytes:
    """One version byte, then MessagePack in a Zstandard frame with a checksum."""
    return bytes([FORMAT_VERSION]) + zstd.compress(msgspec.msgpack.encode(value), options=_COMPRESSION)


def unpack[Decoded](data: bytes, kind: type[Decoded]) -> Decoded:
    if data[:1] != bytes([FORMAT_VERSION]):
        raise StateError(f"it is not in format version {FORMAT_VERSION}: damaged, or from a newer maxset")
    try:
        return msgspec.msgpack.decode(zstd.decompress(memoryview(data)[1:]), type=kind)
    except (zstd.ZstdError, msgspec.DecodeError) as error:
        raise StateError(f"it is damaged ({error})") from None


class _Column(Struct, array_like=True):
    """Integers in the narrowest type that holds them. With a `base`, each is a step from the one before."""

    dtype: str
    stored_as: str
    base: int | None
    data: memoryview

    @classmethod
    def of(cls, numbers: NDArray[Any], *, as_steps: bool = False) -> _Column:
        base = int(numbers[0]) if as_steps and len(numbers) else None
        values = numbers if base is None else np.diff(numbers, prepend=base)
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        narrow = np.min_scalar_type(min(low, -high - 1) if low < 0 else high)
        return cls(numbers.dtype.str, narrow.str, base, np.ascontiguousarray(values, narrow).data.cast("B"))

    def numbers(self) -> NDArray[Any]:
        values = np.frombuffer(self.data, self.stored_as).astype(self.dtype)
        return values if self.base is None else np.cumsum(values, out=values) + self.base


class _StoredSegment(Struct, omit_defaults=True):
    origins: _Column
    times: _Column | None
    baskets: list[_Column]
    groups: list[_Column] | None
    ids: list[_Column] | None
    row_ids: list[_Column] | None = None
    effects: _Column | None = None
    stamps: _Column | None = None
    sequence: _Column | None = None
    weights: _Column | None = None
    marks: _Column | None = None


def encode(batch: Batch) -> bytes:
    return pack(
        _StoredSegment(
            _Column.of(batch.origins, as_steps=True),
            None if batch.times is None else _Column.of(batch.times, as_steps=True),
            _columns(batch.baskets),
            None if batch.groups is None else _columns(batch.groups),
            None if batch.ids is None else _columns(batch.ids),
            None if batch.row_ids is None else _columns(batch.row_ids),
            None if batch.effects is None else _Column.of(batch.effects),
            None if batch.stamps is None else _Column.of(batch.stamps, as_steps=True),
            None if batch.sequence is None else _Column.of(batch.sequence, as_steps=True),
            None if batch.weights is None else _Column.of(batch.weights),
            None if batch.marks is None else _Column.of(batch.marks),
        )
    )


def decode(data: bytes) -> Batch:
    stored = unpack(data, _StoredSegment)
    try:
        return Batch(
            _baskets(stored.baskets),
            stored.origins.numbers(),
            None if stored.times is None else stored.times.numbers(),
            None if stored.groups is None else _baskets(stored.groups),
            None if stored.ids is None else _baskets(stored.ids),
            None if stored.row_ids is None else _baskets(stored.row_ids),
            None if stored.effects is None else stored.effects.numbers(),
            None if stored.stamps is None else stored.stamps.numbers(),
            None if stored.sequence is None else stored.sequence.numbers(),
            None if stored.weights is None else stored.weights.numbers(),
            None if stored.marks is None else stored.marks.numbers(),
        )
    except BasketError as error:
        raise StateError(str(error)) from None


def _columns(baskets: Baskets) -> list[_Column]:
    return [_Column.of(column) for column in baskets.columns()]


def _baskets(columns: list[_Column]) -> Baskets:
    return Baskets.from_columns([column.numbers() for column in columns])
