"""What items are worth, as whole numbers of millionths, so that sums of money are exact."""

import re
from decimal import Context, Decimal, DecimalException, Inexact
from numbers import Integral
from typing import Any

import numpy as np

from maxset.columns import Int64s

PLACES = 6
DIGITS = 19  # of any amount in 64 bits
UNIT: int = 10**PLACES
MAX_VALUE = 10**9  # with the places, that is the 15 digits which a float is sure to keep
MAX_TOTAL = 9 * 10**12  # of a window's values without their signs, so that any sum of them fits 64 bits

_TOO_LARGE = np.iinfo(np.int64).max
_EXACT = Context(prec=40, traps=[Inexact])
_SPELLING = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?")


def amount_of(value: Any) -> int:
    """A float counts as its shortest spelling, and None as 0. The `ValueError` never quotes the value.

    >>> amount_of(0.1) + amount_of("0.2") == amount_of(Decimal("0.3"))
    True
    """
    if value is None:
        return 0
    # Within 15 digits, a decimal that gives this very float is its shortest spelling.
    if (
        type(value) in (float, int)
        and abs(value) < MAX_VALUE
        and (amount := round(value * UNIT)) / UNIT == value
    ):
        return int(amount)
    is_numeric = isinstance(value, str | float | Decimal | Integral | np.floating)
    if not (is_numeric and _SPELLING.fullmatch(text := str(value).strip())):
        raise ValueError("a value must be a decimal number, such as 12.50")
    if (number := Decimal(text)).copy_abs() > MAX_VALUE:
        raise ValueError(f"a value must be from -{MAX_VALUE:,} to {MAX_VALUE:,}")
    try:
        return int(_EXACT.to_integral_exact(_EXACT.scaleb(number, PLACES)))
    except DecimalException:
        raise ValueError(f"a value may have at most {PLACES} decimal places: round it first") from None


def text_of(amount: int) -> str:
    """
    >>> text_of(-500_000), text_of(100 * UNIT)
    ('-0.5', '100')
    """
    whole, part = divmod(abs(amount), UNIT)
    return f"{'-' * (amount < 0)}{whole}.{part:0{PLACES}}".rstrip("0").removesuffix(".")


def decimals_of(amounts: Int64s) -> list[Decimal]:
    return [Decimal(text_of(amount)) for amount in amounts.tolist()]


def sums_by(places: Int64s, amounts: Int64s, count: int) -> Int64s:
    """The sum at each place. One that might wrap is left beyond `MAX_TOTAL`, so that queries refuse it."""
    sums = np.zeros(count, np.int64)
    np.add.at(sums, places, amounts)
    sums[np.bincount(places, np.abs(amounts), count) > MAX_TOTAL * UNIT] = _TOO_LARGE
    return sums
