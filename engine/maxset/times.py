"""Instants and durations, as whole milliseconds."""

from datetime import UTC, datetime, timedelta
from numbers import Real

import numpy as np

from maxset.columns import Int64s
from maxset.errors import MaxsetError

Instant = float | datetime | np.datetime64
Duration = float | timedelta | np.timedelta64

_MOST_SECONDS = 1e11  # the year 5138; a greater number was meant as milliseconds or finer
_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


class TimeError(MaxsetError, ValueError):
    """A time or a duration that has no meaning."""


def duration_ms(duration: Duration, name: str = "duration") -> int:
    if isinstance(duration, timedelta | np.timedelta64):
        duration = float(np.timedelta64(duration) / np.timedelta64(1, "s"))
    if not isinstance(duration, Real) or isinstance(duration, bool) or not 0.001 <= duration < _MOST_SECONDS:
        raise TimeError(f"{name} must be a timedelta or seconds, of 1 ms or more, not {duration!r}")
    return round(float(duration) * 1000)


def instants_ms(instants: object) -> Int64s:
    """One instant or many. A datetime with no zone is in UTC."""
    values = np.atleast_1d(np.asarray(instants))
    if values.ndim > 1:
        raise TimeError("times must be a flat list")
    if values.dtype.kind == "M":
        if np.isnat(values).any():
            raise TimeError("a time is missing (NaT)")
        return values.astype("datetime64[ms]", copy=False).view(np.int64)
    if values.dtype.kind in "iuf":
        seconds = values.astype(np.float64)  # the least integer, which NaT becomes, has no absolute value
        if not (np.abs(seconds) < _MOST_SECONDS).all():
            raise TimeError("a time given as a number must be seconds since 1970, not milliseconds or NaN")
        # To the microsecond first: 1.001 seconds is a hair under 1001 ms as a float.
        return np.rint(seconds * 1e6).astype(np.int64) // 1000
    return np.array([_instant_ms(value) for value in values.tolist()], np.int64)


def _instant_ms(instant: object) -> int:
    if isinstance(instant, datetime) and instant == instant:  # pandas' missing time is unequal to itself
        return (instant.replace(tzinfo=instant.tzinfo or UTC) - _EPOCH) // _MILLISECOND
    if isinstance(instant, int | float | np.number | np.datetime64) and not isinstance(instant, bool):
        return int(instants_ms(instant if isinstance(instant, np.generic) else float(instant))[0])
    raise TimeError(f"a time must be seconds since 1970 or a datetime, not {type(instant).__name__}")
