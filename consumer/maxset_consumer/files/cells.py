"""What one cell of a table may hold: a tick, a quantity, a list, or a word for nothing."""

import re
import warnings
from ast import literal_eval
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

MISSING = frozenset({"NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL", "\\N"})
_TICKS = dict.fromkeys(("true", "t", "yes", "y", "x", "\u2713"), True)
_TICKS |= dict.fromkeys(("false", "f", "no", "n", "?", "-", "", *map(str.lower, MISSING)), False)
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][+-]\d+)?")
_ONE_OR_ZERO = re.compile(r"[01]([.,]0+)?([eE]\+0+)?")
_BRACKETED = re.compile(r"(?:frozenset\(|set\()?(?:\[(.*)\]|\{(.*)\}|\((.*)\))\)?|set\(\)", re.DOTALL)
_PLAIN_PYTHON = re.compile(r"\['[^'\\]*+'(?:, '[^'\\]*+')*+\]")  # as pandas saves most lists
_ELEMENT = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,:(){}\[\]'"]++""")
_ELEMENTS = re.compile(rf"[\s,]*+(?:(?:{_ELEMENT.pattern})[\s,]*+)*+")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


@lru_cache(1024)
def as_quantity(cell: str) -> bool | None:
    """Whether the basket has the column's item, or None if the cell does not say."""
    return float(cell.replace(",", ".")) > 0 if is_number(cell) else _TICKS.get(cell.lower())


@lru_cache(1024)
def as_tick(cell: str) -> bool | None:
    return None if is_number(cell) and not _ONE_OR_ZERO.fullmatch(cell) else as_quantity(cell)


def as_list(cell: str) -> list[Any] | None:
    """A list as JSON, Python, NumPy or PostgreSQL spells it."""
    if not cell or cell in MISSING:
        return []
    if _PLAIN_PYTHON.fullmatch(cell):
        return cell.split("'")[1::2]
    if not (found := _BRACKETED.fullmatch(cell)):
        return None
    inner = "".join(filter(None, found.groups()))
    if cell[0] == "[" and "'" not in inner[:1]:
        with suppress(orjson.JSONDecodeError):
            return list(orjson.loads(cell))
    if _ELEMENTS.fullmatch(inner) and re.search(r"""['"]|^[\d\s.]*$""", inner):
        elements = _ELEMENT.findall(inner)
    elif re.search(r"""[:"\[{]""", inner):
        return None
    else:
        elements = [element.strip() for element in inner.split(",")]
    if "..." in elements:  # NumPy has cut it short
        return None
    with suppress(SyntaxError, ValueError):
        return [_unquoted(element) for element in elements if element not in MISSING]
    return None


def _unquoted(element: str) -> str:
    if not element.startswith(("'", '"')):
        return element
    if "\\" not in element:
        return element[1:-1]
    with warnings.catch_warnings(action="ignore"):
        return str(literal_eval(element))
