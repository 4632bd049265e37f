"""From Python objects to item codes: the rules for what a basket and an item may be."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from maxset.columns import Int32s, Int64s
from maxset.store import ragged, tokens
from maxset.store.interner import Interner, Strings

_CHUNK = 2048  # baskets encoded at a time, so that the working arrays stay in the cache
_EXACT_DIGITS = 15  # a longer whole number may have been written as a float, which would round it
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
        if found.starts[-1] > tokens.MAX_ITEMS:
            too_long = ragged.lengths_of(found.starts) > tokens.MAX_ITEMS
            faults |= dict.fromkeys(np.flatnonzero(too_long).tolist(), _TOO_MANY)
        for index, (reason, detail) in sorted(faults.items()):
            refusals.append(Refusal(done + index, reason, detail.format(_type_name(chunk[index]))))
        starts.append(found.starts[1:] + starts[-1][-1])
        if names is None:
            names = _new_names(found, text)
        codes.append(names.add(found.items))
        done += len(chunk)
    return Encoded(np.concatenate(starts), np.concatenate(codes), (names or Interner(0, 0)).strings, refusals)


def encode_json(baskets: Sequence[msgspec.Raw]) -> Encoded | None:
    """None unless each is a sound basket whose items are spelt just as `_write` would spell them."""
    text = b"[" + b",".join(baskets) + b"]"
    if b"\\" in text:
        return None
    if any(space in text for space in b" \t\r\n"):
        text = msgspec.json.format(text, indent=-1)
    found = tokens.tokenise(text, len(baskets))
    if found.faults.any() or ragged.lengths_of(found.starts).max(initial=0) > tokens.MAX_ITEMS:
        return None
    names = _new_names(found, text)
    codes = names.add(found.items)
    try:
        texts = tokens.decode(names.strings)
    except orjson.JSONDecodeError:  # skipping over text does not check its UTF-8
        return None
    unquoted = found.items.data.take(found.items.firsts - 1) != ord('"')
    numbers = [texts[code] for code in np.bincount(codes[unquoted]).nonzero()[0].tolist()]
    if not all(number.isdigit() and len(number) <= _EXACT_DIGITS for number in numbers):
        return None
    return Encoded(found.starts, codes, names.strings, [])


def _new_names(first: tokens.Tokens, text: bytes) -> Interner:
    return Interner(min(int(first.starts[-1]), _CHUNK * 4), min(len(text), _CHUNK * 128))


def blank_names(names: Strings) -> list[int]:
    suspects = tokens.may_be_blank(names)
    if not len(suspects):
        return []
    texts = tokens.decode(Strings(*ragged.take(*names, suspects)))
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
        except (ValueError, TypeError):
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
