"""An item's name is kept as orjson spells it between the quotes.

That spelling is unique for each text, and results can be written by copying it.
"""

import numpy as np
import orjson

from maxset.columns import Bytes, Int64s, ragged
from maxset.columns.interner import Strings
from maxset.native.intrinsics import copy, unsigned
from maxset.native.jit import kernel

_MAY_START_BLANK = np.isin(np.arange(256), list(b" \\\xc2\xe1\xe2\xe3"))


def name(text: str) -> Strings:
    """One name, without the fixed cost of a batch."""
    data = np.frombuffer(bytearray(orjson.dumps(str(text))[1:-1]), np.uint8)
    return Strings(np.array([0, len(data)]), data)


def json_array(names: Strings) -> bytes:
    return b'["%b"]' % join(names, b'","') if len(names.starts) > 1 else b"[]"


def decode(names: Strings, chosen: ragged.Indices | None = None) -> list[str]:
    """The texts of these names, or of all."""
    texts: list[str] = orjson.loads(
        json_array(names if chosen is None else Strings(*ragged.take(*names, chosen)))
    )
    return texts


def join(strings: Strings, separator: bytes) -> bytes:
    joined = np.empty(len(strings.data) + len(separator) * len(strings.starts), np.uint8)
    return joined[: _join(*strings, np.frombuffer(bytearray(separator), np.uint8), joined)].tobytes()


def may_be_blank(names: Strings) -> Int64s:
    """The names that are empty, or start with a byte that white space can start with."""
    suspects = np.empty(len(names.starts), np.int64)
    return suspects[: _may_be_blank(*names, suspects)]


@kernel
def _may_be_blank(starts: Int64s, data: Bytes, suspects: Int64s) -> int:
    found = 0
    for index in range(len(starts) - 1):
        if starts[index] == starts[index + 1] or _MAY_START_BLANK[data[starts[index]]]:
            suspects[found] = index
            found += 1
    return found


@kernel
def _join(starts: Int64s, data: Bytes, separator: Bytes, joined: Bytes) -> int:
    size = 0
    for index in range(len(starts) - 1):
        for at in range(len(separator) if index else 0):
            joined[unsigned(size)] = separator[at]
            size += 1
        copy(joined, size, data, starts[index], starts[index + 1] - starts[index])
        size += starts[index + 1] - starts[index]
    return size
