"""Finds the format of a table's times where spreadsheets have respelt them."""

import re
from collections.abc import Collection
from datetime import datetime
from itertools import product

from maxset_consumer.files.source import FileError

_DAY_NUMBER = re.compile(r"[345]\d{4}(\.\d+)?")  # 1982 to 2064
_DATES = [
    mark.join((*order, year))
    for order in (("%d", "%m"), ("%m", "%d"), ("%d", "%b"), ("%d", "%B"))
    for mark in "/-. "
    for year in ("%Y", "%y")
] + ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%a, %d %b %Y"]
_CLOCKS = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %z",
    " %H:%M:%S %Z",
]


def detect_time_format(times: Collection[str]) -> str | None:
    """The one format that fits all of `times`. None if none does, as with ISO 8601 and epoch numbers."""
    if times and all(_DAY_NUMBER.fullmatch(time) for time in times):
        raise FileError(
            f"times like {min(times)!r} could be a spreadsheet's days or seconds: "
            "give --time-format spreadsheet or epoch"
        )
    formats = ["".join(parts) for parts in product(_DATES, _CLOCKS)] if times else []
    for time in times:
        formats = [candidate for candidate in formats if _parse(time, candidate)]
    if {"%d", "%m"} <= {candidate[:2] for candidate in formats}:
        choice = " or ".join(map(repr, formats))
        raise FileError(
            f"times like {min(times)!r} could be day-first or month-first: give --time-format {choice}"
        )
    return formats[0] if formats else None


def _parse(time: str, time_format: str) -> datetime | None:
    try:
        return datetime.strptime(time, time_format)
    except ValueError:
        return None
