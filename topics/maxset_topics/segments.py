"""Segments: runs of baskets with where they came from, as the state and re-keyed topics carry them."""

from collections.abc import Sequence
from compression import zstd
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from maxset.baskets import BasketError, Baskets
from maxset.columns import Int64s
from maxset.errors import MaxsetError

FORMAT_VERSION = 1
OFFSET_BITS = 48  # an origin is a partition in the bits above these, and an offset in them
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class StateError(MaxsetError):
    """What the deployment has stored cannot be used."""


def origins_of(partition: int, offsets: Int64s) -> Int64s:
    return offsets + (partition << OFFSET_BITS)


def partitions_of(origins: Int64s) -> Int64s:
    return origins >> OFFSET_BITS


def offsets_of(origins: Int64s) -> Int64s:
    return origins & ((1 << OFFSET_BITS) - 1)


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


class _StoredSegment(Struct):
    origins: _Column
    times: _Column | None
    baskets: list[_Column]
    groups: list[_Column] | None
    ids: list[_Column] | None


@dataclass(frozen=True)
class Segment:
    """Baskets, or lines of baskets, with one entry for each in every column that is present."""

    baskets: Baskets
    origins: Int64s
    times: Int64s | None = None
    groups: Baskets | None = None
    ids: Baskets | None = None

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, chosen: NDArray[Any] | slice) -> Segment:
        return Segment(
            self.baskets.take(chosen),
            self.origins[chosen],
            None if self.times is None else self.times[chosen],
            None if self.groups is None else self.groups.take(chosen),
            None if self.ids is None else self.ids.take(chosen),
        )

    def where(self, mask: NDArray[np.bool_]) -> Segment:
        return self if mask.all() else self.take(mask)

    @staticmethod
    def concat(segments: Sequence[Segment]) -> Segment:
        """Join one or more segments that have the same columns."""
        if len(segments) == 1:
            return segments[0]
        times = [segment.times for segment in segments if segment.times is not None]
        groups = [segment.groups for segment in segments if segment.groups is not None]
        ids = [segment.ids for segment in segments if segment.ids is not None]
        return Segment(
            Baskets.concat([segment.baskets for segment in segments]),
            np.concatenate([segment.origins for segment in segments]),
            np.concatenate(times) if times else None,
            Baskets.concat(groups) if groups else None,
            Baskets.concat(ids) if ids else None,
        )

    def encode(self) -> bytes:
        return pack(
            _StoredSegment(
                _Column.of(self.origins, as_steps=True),
                None if self.times is None else _Column.of(self.times, as_steps=True),
                _columns(self.baskets),
                None if self.groups is None else _columns(self.groups),
                None if self.ids is None else _columns(self.ids),
            )
        )

    @staticmethod
    def decode(data: bytes) -> Segment:
        stored = unpack(data, _StoredSegment)
        try:
            return Segment(
                _baskets(stored.baskets),
                stored.origins.numbers(),
                None if stored.times is None else stored.times.numbers(),
                None if stored.groups is None else _baskets(stored.groups),
                None if stored.ids is None else _baskets(stored.ids),
            )
        except BasketError as error:
            raise StateError(str(error)) from None


def _columns(baskets: Baskets) -> list[_Column]:
    return [_Column.of(column) for column in baskets.columns()]


def _baskets(columns: list[_Column]) -> Baskets:
    return Baskets.from_columns([column.numbers() for column in columns])


class SourceClock(Struct, frozen=True, array_like=True):
    """An input partition's time. One that has never had a basket gives the time up to which it was empty."""

    now_ms: int
    from_records: bool


class Parcel(Struct):
    """A value of the re-keyed topic: one destination's share of the offsets from `since` up to `next`."""

    source: int
    sources: int  # how many partitions the input has
    start: int  # where the deployment began to read the source
    since: int
    next: int
    clock: SourceClock
    segment: bytes | None
