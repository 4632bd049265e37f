"""A file or standard input, compressed or not, as blocks of whole lines."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from maxset.errors import MaxsetError
from maxset_topics.records import MAX_RECORD_BYTES

_BLOCK_CHARACTERS = 1 << 18
_OTHER_KINDS = {
    b"PK\3\4": "a ZIP archive or a spreadsheet: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet: save it as CSV",
    b"PAR1\x15": "Parquet: export it as CSV or JSON Lines",
}


class FileError(MaxsetError):
    """A file cannot be read, or can be read in more than one way."""


_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}


class Source:
    """The text at `path`, or on standard input if that is `-`."""

    def __init__(self, path: Path, encoding: str) -> None:
        self._path = None if str(path) == "-" else path
        self._encoding = encoding
        self.name = str(self._path or "standard input")
        if self._path is not None and not path.exists():
            raise FileError(f"cannot read {self.name}: No such file")
        self.rereadable = self._path is not None and not (path.is_fifo() or path.is_char_device())
        self.fraction_read: float | None = None  # unknown for a pipe

    def blocks(self) -> Iterator[str]:
        """Each block ends with a line's end, which is always `\\n`."""
        try:
            with self._path.open("rb") if self._path else nullcontext(sys.stdin.buffer) as raw:
                yield from self._read(raw)
        except UnicodeError:
            advice = "give --encoding, such as cp1252 or utf-16"
            raise FileError(f"{self.name} is not {self._encoding} text: {advice}") from None
        except (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
            raise FileError(f"cannot read {self.name}: {getattr(error, 'strerror', None) or error}") from None

    def _read(self, raw: Any) -> Iterator[str]:
        start = raw.peek(8)
        for magic, kind in _OTHER_KINDS.items():
            if start.startswith(magic):
                raise FileError(f"{self.name} is {kind}")
        opened = next((wrap(raw) for magic, wrap in _DECOMPRESSORS.items() if start.startswith(magic)), raw)
        text = io.TextIOWrapper(opened, self._encoding)
        while block := text.read(_BLOCK_CHARACTERS):
            if not block.endswith("\n"):
                block += text.readline(MAX_RECORD_BYTES).removesuffix("\n") + "\n"
                if len(block) - block.rfind("\n", 0, -1) - 2 >= MAX_RECORD_BYTES:
                    raise FileError(f"{self.name} has a line of {MAX_RECORD_BYTES:,} characters or more")
            if "\0" in block:
                raise FileError(
                    f"{self.name} has NUL characters: remove them or, for UTF-16, give --encoding"
                )
            if self.rereadable:
                self.fraction_read = raw.tell() / max(os.fstat(raw.fileno()).st_size, 1)
            # Joining files leaves byte-order marks in the middle too.
            yield block.removeprefix("\ufeff").replace("\n\ufeff", "\n")
