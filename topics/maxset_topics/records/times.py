"""The spellings of a time."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from maxset_topics.records.errors import Unusable

NO_TIME = -(2**63)  # NumPy's NaT

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_YEAR_2500_MS = 16_725_225_600_000
SIZE_TELLS_UNIT_MS = range(10**11, _YEAR_2500_MS)
_DAY_NUMBER_OF_1970 = {"days": 0, "spreadsheet": 25_569}
_LIKELY_DAYS = range(3652, 84_006)  # 1980 to 2199, as Debezium writes a date
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]{1,20})?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T]+(\d\d?)(:.*?))?(?: ?(UTC|GMT|Z))?", re.I)
_DAY_AND_MONTH_FIRST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_COMPACT_DATE = re.compile(r"(199|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
# From 1973 to 2500 no two units give numbers of the same size, so a number's size tells its unit.
_NANOSECONDS_PER_UNIT = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (10**20, 1))
_strptime = lru_cache(256)(datetime.strptime)  # it is slow, and the lines of a basket share a time


class TimeReader:
    """Turns the values at one path into epoch milliseconds, counting those that name no zone.

    The format is for `strptime`, or says what numbers are: `epoch` times, `days` since 1970 or
    `spreadsheet` days.
    """

    def __init__(self, path: str, time_format: str | None) -> None:
        self._path = path
        self._unit = time_format if time_format in ("epoch", *_DAY_NUMBER_OF_1970) else None
        self._format = None if self._unit else time_format
        self.zoneless = 0

    def read(self, value: Any) -> int:
        if type(value) is str:
            return self._from_text(value.strip())
        if type(value) in (int, float):
            return self._from_text(str(value)) if self._format else self._from_number(value)
        if value is None:
            return NO_TIME
        raise self._bad("is neither text nor a number")

    def read_uniform(self, values: list[Any]) -> list[int] | None:
        """`read` in bulk, for the usual columns: whole numbers in one unit, or ISO 8601 with zones."""
        types = set() if self._format or self._unit else set(map(type, values))
        if types == {int}:
            least, most = min(values), max(values)
            for below, nanoseconds in _NANOSECONDS_PER_UNIT:
                if below // 1000 <= least and most * nanoseconds < _YEAR_2500_MS * 10**6:
                    return (
                        values if nanoseconds == 10**6 else [value * nanoseconds // 10**6 for value in values]
                    )
        if types == {str} and all(value[4:5] == "-" for value in values):
            with suppress(ValueError, TypeError):  # subtracting from a time with no zone is a TypeError
                return [(moment - _EPOCH) // _MILLISECOND for moment in map(datetime.fromisoformat, values)]
        return None

    def _from_text(self, text: str) -> int:
        if not text:
            return NO_TIME
        if not self._format and text[4:5] != "-" and _NUMBER.fullmatch(text):
            return self._from_number(float(text) if "." in text else int(text))
        try:
            moment = _strptime(text, self._format) if self._format else _from_iso(text)
        except ValueError:
            if self._format:
                raise self._bad(f"does not match the time format {self._format!r}") from None
            if _DAY_AND_MONTH_FIRST.match(text):
                raise self._bad("could be day-first or month-first: give --time-format") from None
            raise self._bad("is neither ISO 8601 nor an epoch number: give --time-format") from None
        if moment.tzinfo is None:
            self.zoneless += 1
            moment = moment.replace(tzinfo=UTC)
        return (moment - _EPOCH) // _MILLISECOND

    def _from_number(self, number: float) -> int:
        if self._unit in _DAY_NUMBER_OF_1970 and 0 <= number < 10**6:
            self.zoneless += 1
            return round((number - _DAY_NUMBER_OF_1970[self._unit]) * 86_400) * 1000
        if not self._unit and type(number) is int and number in _LIKELY_DAYS:
            raise self._bad("could be days or seconds since 1970: give --time-format days or epoch")
        if not self._unit and number < 10**8 and _COMPACT_DATE.fullmatch(str(number)):
            raise self._bad("could be a date or epoch seconds: give --time-format")
        for below, nanoseconds in _NANOSECONDS_PER_UNIT:
            if 0 <= number < below:
                # Rounding to microseconds first undoes a float's error: .123 is stored as .12299...
                whole = math.floor(number)
                fraction = round((number - whole) * nanoseconds / 1000) * 1000
                milliseconds = (whole * nanoseconds + fraction) // 10**6
                if milliseconds < _YEAR_2500_MS:
                    return milliseconds
                break
        raise self._bad("is not an epoch time between the years 1970 and 2500")

    def _bad(self, problem: str) -> Unusable:
        return Unusable("bad_time", f"the time at {self._path} {problem}")


def _from_iso(text: str) -> datetime:
    """ISO 8601, and its unambiguous relatives such as `2026/3/14 9:30 UTC`."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        match = _YEAR_FIRST.fullmatch(text) if len(text) < 64 else None
        if match is None:
            raise
    year, month, day, hour, rest, zone = match.groups("")
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{zone and 'Z'}")
