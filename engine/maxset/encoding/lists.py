"""From Python objects to item codes: the rules for what a basket and an item may be."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from maxset.columns import Int32s, Int64s, ragged, spelling
from maxset.columns.interner import Interner, Strings
from maxset.columns.recent import ItemCoder
from maxset.encoding import tokens

_CHUNK = 2048  # baskets encoded at a time, so that the working arrays stay in the cache
_NOT_A_LIST = ("not_a_list", "a basket must be a list of items, not {}")
_BAD_ITEM = ("bad_item", "an item must be valid text, a number or a boolean")
_TOO_MANY = ("too_many_items", f"a basket may have at most {tokens.MAX_ITEMS:,} items")
_FAULTS = {
    tokens.NOT_A_LIST: _NOT_A_LIST,
    tokens.NESTED: ("bad_item", "an item must be text or a number, not a list or an object"),
    tokens.LONG_ITEM: ("item_too_long", f"an item may have at most {tokens.MAX_ITEM_BYTES:,} bytes"),
}


class Refusal(NamedTuple):
    """Why a basket was left out. The detail never quotes it."""

    basket: int
    reason: str
    detail: str


class Encoded(NamedTuple):
    """Every basket given, with repeats and blanks still in. What a refused one holds has no meaning."""

    starts: Int64s
    codes: Int32s
    names: Strings
    refusals: list[Refusal]


def encode(baskets: Iterable[Any]) -> Encoded:
    names = None
    starts, codes = [np.zeros(1, np.int64)], [np.empty(0, np.int32)]
    refusals: list[Refusal] = []
    stream, done = iter(baskets), 0
    while chunk := list(islice(stream, _CHUNK)):
        text, faults = _write(chunk)
        found = tokens.tokenise(text, len(chunk))
        for index in found.faults.nonzero()[0].tolist():
            faults[index] = _FAULTS[found.faults[index]]
        faults |= _too_long(found.starts)
        for index, (reason, detail) in sorted(faults.items()):
            refusals.append(Refusal(done + index, reason, detail.format(_type_name(chunk[index]))))
        starts.append(found.starts[1:] + starts[-1][-1])
        if names is None:
            names = ItemCoder(min(int(found.starts[-1]), _CHUNK * 4), min(len(text), _CHUNK * 128))
        codes.append(names.add(found.items))
        done += len(chunk)
    return Encoded(np.concatenate(starts), np.concatenate(codes), (names or Interner(0, 0)).strings, refusals)


def encode_flat(values: Sequence[Any]) -> Encoded:
    """The values as a few long baskets, which is quickest. If none is null or refused, each gets a code."""
    step = tokens.MAX_ITEMS
    return encode(values[first : first + step] for first in range(0, len(values), step))


def encode_whole(numbers: NDArray[np.integer[Any]]) -> tuple[Int32s, Strings]:
    """The code of each of these numbers, and their names, with no Python object for any."""
    native = np.ascontiguousarray(numbers, numbers.dtype.newbyteorder("="))
    text = orjson.dumps([native], option=orjson.OPT_SERIALIZE_NUMPY)
    names = Interner(len(numbers), len(text))
    return names.add(tokens.tokenise(text, 1).items), names.strings


def encode_coded(starts: Int64s, places: Int32s, values: Sequence[Any], reuse: bool = False) -> Encoded:
    """Baskets whose items are places in `values`, each of which is judged once. A null gets the code -1.

    With `reuse`, the result may take over the array `places`.
    """
    _, codes, names, faulty = encode_flat(values)
    if len(codes) != len(values):
        bounds, found, names, faulty = encode(zip(values))
        codes = np.full(len(values), -1, np.int32)
        codes[ragged.lengths_of(bounds) > 0] = found
    faults = {}
    if faulty:
        why = {place: (reason, detail) for place, reason, detail in faulty}
        spots = np.flatnonzero(np.isin(places, list(why)))
        baskets, firsts = np.unique(ragged.owners(starts, spots), return_index=True)
        faults = dict(
            zip(baskets.tolist(), map(why.__getitem__, places[spots[firsts]].tolist()), strict=True)
        )
    faults |= _too_long(starts)
    refusals = [Refusal(index, *fault) for index, fault in sorted(faults.items())]
    # Then each value is a name of its own, in the same order.
    are_codes = reuse and len(names.starts) - 1 == len(values)
    return Encoded(starts.copy(), places if are_codes else codes.take(places), names, refusals)


def _too_long(starts: Int64s) -> dict[int, tuple[str, str]]:
    if starts[-1] <= tokens.MAX_ITEMS:
        return {}
    return dict.fromkeys(np.flatnonzero(ragged.lengths_of(starts) > tokens.MAX_ITEMS).tolist(), _TOO_MANY)


def blank_names(names: Strings) -> list[int]:
    suspects = spelling.may_be_blank(names)
    if not len(suspects):
        return []
    texts = spelling.decode(names, suspects)
    return [code for code, text in zip(suspects.tolist(), texts, strict=True) if not text.strip()]


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray | Mapping)


def is_plain(basket: Any) -> bool:
    """A quick test, which only baskets that are sure to be accepted pass."""
    if type(basket) not in (list, tuple, set, frozenset) or not set(map(type, basket)) <= {str, int}:
        return False
    try:
        return len(orjson.dumps(list(basket))) <= tokens.MAX_ITEM_BYTES
    except orjson.JSONEncodeError:
        return False


def _type_name(value: object) -> str:
    return "text" if isinstance(value, str) else "null" if value is None else type(value).__name__


def _write(chunk: Sequence[Any]) -> tuple[bytes, dict[int, tuple[str, str]]]:
    """The chunk as JSON, and the faults of the baskets that JSON cannot hold."""
    if not set(map(type, chunk)) <= {list, tuple}:
        chunk = [_as_list(basket) for basket in chunk]
    with suppress(orjson.JSONEncodeError):
        return orjson.dumps(chunk, default=_plain), {}
    parts, faults = [], {}
    for index, basket in enumerate(chunk):
        try:
            # orjson stops at 64 bits.
            items = basket and [str(item) if type(item) is int else item for item in basket]
            parts.append(orjson.dumps(items, default=_plain))
        except ValueError, TypeError:
            parts.append(b"[]")
            faults[index] = _BAD_ITEM
    return b"[" + b",".join(parts) + b"]", faults


def _as_list(basket: Any) -> list[Any] | None:
    if isinstance(basket, np.ndarray):
        return basket.tolist() if basket.ndim else None
    return list(basket) if is_collection(basket) else None


def _plain(item: object) -> object:
    if isinstance(item, np.number | np.bool_):
        return item.item()
    if isinstance(item, Decimal):
        return str(item)
    if type(item).__name__ == "NAType":  # pandas' null, known without importing pandas
        return None
    raise TypeError
