"""A record's values as text and as numbers."""

import re
from contextlib import suppress
from typing import Any

import msgspec

type Number = int | float

NUMBER = r"[-+]?(?:[0-9]{1,100}(?:\.[0-9]{1,100})?|\.[0-9]{1,100})(?:[eE][-+]?[0-9]{1,3})?"
_NUMBER = re.compile(NUMBER)


def bytes_text(data: bytes | None) -> str | None:
    """A key or header as text. One that is not UTF-8 is spelt in hexadecimal."""
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return f"0x{data.hex()}"  # type: ignore[union-attr]


def text_of(value: Any) -> str | None:
    """A value as it is written in a filter, field or label; None if it is null."""
    if type(value) is str:
        return value
    if type(value) is int:
        return str(value)
    if value is None:
        return None
    if type(value) is float and value.is_integer():
        value = int(value)
    return msgspec.json.encode(value, order="sorted").decode()


def texts_of(values: list[Any]) -> list[Any]:
    types = set(map(type, values))
    return values if types <= {str} else list(map(str if types <= {int, str} else text_of, values))


def number_of(value: Any) -> Number | None:
    """A number, or the one that a text spells. Whole numbers keep every digit."""
    if type(value) is str and _NUMBER.fullmatch(text := value.strip()):
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    return value if type(value) in (int, float) else None


def numbers_of(values: list[Any]) -> list[Any]:
    return values if set(map(type, values)) <= {int, float} else list(map(number_of, values))


def held_json(value: Any) -> Any:
    """The object or list that a text holds, or else the value itself."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value)
    return value


def any_nested(values: list[Any]) -> bool:
    return not {list, dict}.isdisjoint(map(type, values))
