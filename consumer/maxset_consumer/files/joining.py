"""Joins the lines that share an id into one basket, however far apart they are in the file.

A first pass puts the lines in a temporary file and learns in which chunk each id ends. The second then
holds only the lines of baskets that have begun and not yet ended.
"""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxset.columns import Int64s
from maxset_consumer.files.chunk import Chunk

_CHUNK_LINES = 100_000  # a shuffled file costs a step for each pair of chunks, so they should be few


def join_lines(chunks: Iterable[Chunk], bucket_ms: int | None) -> Iterator[Chunk]:
    """Baskets in the order of their last lines. Lines join only within one group and one time bucket."""
    with tempfile.TemporaryFile() as spool:  # nameless, so nothing else can write what is unpickled
        seen = []
        for chunk in _enlarged(chunks):
            distinct, places = np.unique(_hashes(chunk, bucket_ms), return_inverse=True)
            pickle.dump((chunk, places.astype(np.int32)), spool)
            seen.append(distinct)
        spool.seek(0)
        waiting: defaultdict[int, list[Chunk]] = defaultdict(list)
        for number, last_chunks in enumerate(_last_chunks(seen)):
            chunk, places = pickle.load(spool)
            ends = last_chunks[places]
            for end in np.unique(ends).tolist():
                waiting[end].append(chunk.take(np.flatnonzero(ends == end)))
            if number in waiting:
                yield _join(Chunk.concat(waiting.pop(number)), bucket_ms)


def _enlarged(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    gathered: list[Chunk] = []
    for chunk in chunks:
        gathered.append(chunk)
        if sum(map(len, gathered)) >= _CHUNK_LINES:
            yield Chunk.concat(gathered)
            gathered = []
    if any(gathered):
        yield Chunk.concat(gathered)


def _buckets(chunk: Chunk, bucket_ms: int | None) -> Int64s:
    return (
        chunk.times // bucket_ms if bucket_ms and chunk.times is not None else np.zeros(len(chunk), np.int64)
    )


def _hashes(chunk: Chunk, bucket_ms: int | None) -> Int64s:
    """Equal for the lines of one basket. A collision only makes a basket wait; `_join` tells them apart."""
    hashes = _buckets(chunk, bucket_ms)
    for labels in (chunk.groups, chunk.ids):
        if labels is not None:
            hashes = hashes * 1_000_003 + np.fromiter(map(hash, labels.names), np.int64)[labels.items]
    return hashes


def _last_chunks(seen: list[Int64s]) -> list[NDArray[np.int32]]:
    """For each hash of each chunk, the number of the last chunk that has it."""
    if not seen:
        return []
    sizes = list(map(len, seen))
    hashes = np.concatenate(seen)
    seen.clear()
    order = np.argsort(hashes, kind="stable")
    hashes.sort()
    last = np.empty(len(order), np.int32)
    numbers = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[order]
    last[order] = numbers[np.searchsorted(hashes, hashes, side="right") - 1]
    return np.split(last, np.cumsum(sizes)[:-1])


def _join(lines: Chunk, bucket_ms: int | None) -> Chunk:
    keys: list[Any] = [labels.items for labels in (lines.ids, lines.groups) if labels is not None]
    keys.append(_buckets(lines, bucket_ms))
    order = np.lexsort(keys)  # stable, so each basket's lines stay in file order
    begins = np.r_[True, np.diff(np.stack(keys)[:, order]).any(axis=0)]
    codes = np.empty(len(lines), np.int64)
    codes[order] = begins.cumsum() - 1
    firsts = np.flatnonzero(begins)
    lasts = order[np.r_[firsts[1:], len(order)] - 1]
    joined = replace(
        lines.take(lasts),
        baskets=lines.baskets.combine(codes, len(firsts)),
        times=None if lines.times is None else np.maximum.reduceat(lines.times[order], firsts),
    )
    return joined.take(np.argsort(lasts))
