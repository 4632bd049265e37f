"""Snapshots as one Parquet file, which appears under its name only when it is whole."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from maxset.columns import amounts
from maxset.errors import MaxsetError
from maxset.extras import require_arrow
from maxset_topics.messages import Snapshot

_GROUP_SIZE = 1 << 16  # of rows, each counted once for every 8 partitions whose offsets it repeats


class ParquetFile:
    def __init__(self, path: Path) -> None:
        require_arrow("--parquet")
        self.path = path
        self.rows = 0
        self._waiting: list[dict[str, Any]] = []
        with self._writing():
            self._target = path.resolve()  # a link stays a link
            if self._target.exists() and not self._target.is_file():
                raise MaxsetError(f"cannot write {path}: --parquet needs the name of an ordinary file")
            self._partial = self._target.with_name(f".maxset-{uuid.uuid4().hex}.partial")
            self._file = self._partial.open("xb")
            self._writer = pq.ParquetWriter(self._file, _schema(), compression="zstd")

    def write(self, snapshot: Snapshot, rows: Iterable[dict[str, Any]]) -> None:
        cover, most = _cover(snapshot), _GROUP_SIZE // (1 + len(snapshot.offsets) // 8)
        for row in rows:
            self._waiting.append(row | cover)
            if len(self._waiting) >= most:
                self._flush()

    def finish(self) -> None:
        self._flush()
        with self._writing():
            self._writer.close()
            self._file.close()
            self._partial.replace(self._target)

    def discard(self) -> None:
        """Leaves a finished file alone."""
        self._partial.unlink(missing_ok=True)
        for part in (self._writer, self._file):
            with suppress(OSError):
                part.close()

    def _flush(self) -> None:
        if self._waiting:
            with self._writing():
                self._writer.write_table(pa.Table.from_pylist(self._waiting, self._writer.schema))
            self.rows += len(self._waiting)
            self._waiting = []

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MaxsetError(f"cannot write {self.path}: {error.strerror or error}") from None


def _cover(snapshot: Snapshot) -> dict[str, Any]:
    bounds = snapshot.time_bounds
    return {
        "analysis": snapshot.analysis or None,
        "partition": None if snapshot.partition is None else str(snapshot.partition),
        "group": snapshot.group,
        "time": snapshot.time_ms,
        "window_after": bounds and bounds.after_ms,
        "window_until": bounds and bounds.clock_ms,
        "offsets": [(str(partition), span.first, span.next) for partition, span in snapshot.offsets.items()],
    }


def _schema() -> pa.Schema:
    """Counts are floats, since a damped window's are. Whole ones are exact, as none is beyond 2^53."""
    text, number, whole, instant = pa.string(), pa.float64(), pa.int64(), pa.timestamp("ms", "UTC")
    return pa.schema(
        {
            **dict.fromkeys(("analysis", "scope", "partition", "group"), text),
            **dict.fromkeys(("time", "window_after", "window_until"), instant),
            "offsets": pa.list_(pa.struct({"partition": text, "first": whole, "next": whole})),
            "baskets": number,
            "complete": pa.bool_(),
            "type": text,
            "items": pa.list_(text),
            **dict.fromkeys(("count", "support"), number),
            "value": pa.decimal128(amounts.DIGITS, amounts.PLACES),
            **dict.fromkeys(("boundary", "valid_for", "baseline_count"), number),
            "consequent": pa.list_(text),
            **dict.fromkeys(("confidence", "lift", "leverage", "conviction"), number),
            "primary": pa.bool_(),
            **dict.fromkeys(("score", "matching", "baseline_matching", "expected", "share"), number),
            **dict.fromkeys(("rank", "at_least"), whole),
        }
    )
