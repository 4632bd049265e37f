"""A file or standard input, compressed or not, as bytes or as blocks of whole lines."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, Literal

from maxset.errors import MaxsetError
from maxset_topics.records import MAX_RECORD_BYTES

_BLOCK_CHARACTERS = 1 << 18
_MAX_ARRAY_CHARACTERS = 1 << 30  # a JSON array is often one line

type Kind = Literal["text", "parquet", "spreadsheet"]
_KINDS: dict[bytes, Kind] = {
    b"PK\3\4": "spreadsheet",
    b"\xd0\xcf\x11\xe0": "spreadsheet",
    b"PAR1\x15": "parquet",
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
    """What is at `path`, or on standard input if that is `-`."""

    def __init__(self, path: Path, encoding: str) -> None:
        self._path = None if str(path) == "-" else path
        self._encoding = encoding
        self.name = str(self._path or "standard input")
        if self._path is not None and not path.exists():
            raise FileError(f"cannot read {self.name}: No such file")
        self.rereadable = self._path is not None and not (path.is_fifo() or path.is_char_device())
        self.suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
        self._raw: IO[bytes] | None = None

    @contextmanager
    def opened(self) -> Iterator[tuple[Kind, IO[bytes]]]:
        """Its bytes, decompressed."""
        try:
            with self._path.open("rb") if self._path else nullcontext(sys.stdin.buffer) as raw:
                self._raw = raw
                file = wrap(raw) if (wrap := _starting(_DECOMPRESSORS, raw)) else raw
                kind = _starting(_KINDS, file) or "text"
                # Those formats are read from their end.
                is_seekable = kind == "text" or (file is raw and self.rereadable)
                yield kind, file if is_seekable else io.BytesIO(file.read())
        except UnicodeError:
            raise FileError(
                f"it is not {self._encoding} text: give --encoding, such as cp1252 or utf-16"
            ) from None
        except (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
            raise FileError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None

    @property
    def fraction_read(self) -> float | None:
        """Unknown for a pipe."""
        raw = self._raw
        return raw.tell() / max(os.fstat(raw.fileno()).st_size, 1) if raw and self.rereadable else None

    def blocks(self, file: IO[bytes]) -> Iterator[str]:
        """Each block ends with a line's end, which is always `\\n`."""
        text, longest = io.TextIOWrapper(file, self._encoding), 0
        self._text = text  # dropping it would close the file
        while block := text.read(_BLOCK_CHARACTERS):
            is_array = not longest and block.lstrip("\ufeff \n").startswith("[")
            longest = _MAX_ARRAY_CHARACTERS if is_array else MAX_RECORD_BYTES
            if not block.endswith("\n"):
                block += text.readline(longest).removesuffix("\n") + "\n"
                if len(block) - block.rfind("\n", 0, -1) - 2 >= longest:
                    raise FileError(f"it has a line of {longest:,} characters or more")
            if "\0" in block:
                raise FileError("it has NUL characters: remove them or, for UTF-16, give --encoding")
            # Joining files leaves byte-order marks in the middle too.
            yield block.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _starting[Meaning](meanings: dict[bytes, Meaning], file: Any) -> Meaning | None:
    start = file.peek(8)
    return next((meaning for magic, meaning in meanings.items() if start.startswith(magic)), None)
