"""Steps of event time. They end at multiples of their length since 1970, by the clocks of a time zone."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from maxset.columns import Int64s

_HOUR_MS = 3_600_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_DATED_MS = range(-62_000_000_000_000, 253_000_000_000_000)  # a datetime can hold these in any zone


@dataclass(frozen=True)
class Steps:
    """A step of over an hour, such as a day, is longer or shorter when the clocks change. Others are not."""

    every_ms: int
    zone: tzinfo = UTC

    def start_ms(self, number: int) -> int:
        local_ms = number * self.every_ms
        if self.every_ms <= _HOUR_MS:
            return local_ms - self._offset_ms(local_ms) % self.every_ms
        offset = self.zone.utcoffset(_moment(local_ms).replace(tzinfo=None)) or timedelta()
        return local_ms - offset // _MILLISECOND

    def numbers(self, times: Int64s) -> Int64s:
        """The step that each time lies in."""
        guesses = np.unique(times // self.every_ms)
        if self.every_ms > _HOUR_MS:
            guesses += [self._offset_ms(guess * self.every_ms) // self.every_ms for guess in guesses.tolist()]
        nearby = np.unique(guesses[:, None] + np.arange(-1, 3))
        return nearby[np.searchsorted([*map(self.start_ms, nearby.tolist())], times, side="right") - 1]

    def number(self, time_ms: int) -> int:
        return int(self.numbers(np.array([time_ms]))[0])

    def window_start_ms(self, number: int, duration_ms: int) -> int:
        """Where a window starts that ends with this step. One of whole steps starts where a step does."""
        whole, rest = divmod(duration_ms, self.every_ms)
        return self.start_ms(number + 1) - duration_ms if rest else self.start_ms(number + 1 - whole)

    def _offset_ms(self, time_ms: int) -> int:
        return (_moment(time_ms).astimezone(self.zone).utcoffset() or timedelta()) // _MILLISECOND


def _moment(time_ms: int) -> datetime:
    return _EPOCH + min(max(time_ms, _DATED_MS.start), _DATED_MS.stop) * _MILLISECOND
