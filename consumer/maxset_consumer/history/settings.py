"""Settings that `mine` and `replay` share."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PlainValidator, PositiveInt, model_validator

from maxset_consumer.history.steps import Steps
from maxset_consumer.plan import WindowPlan, milliseconds
from maxset_consumer.settings import ShapeSettings
from maxset_consumer.settings.analysis import NameSettings
from maxset_consumer.settings.base import Seconds
from maxset_consumer.settings.mining import LookSettings
from maxset_topics.records import TimeReader, Unusable


def _zone(name: object) -> tzinfo:
    try:
        return ZoneInfo(str(name))
    except LookupError, ValueError, OSError:
        raise ValueError("expected a time zone such as Europe/London") from None


type _Zone = Annotated[tzinfo, PlainValidator(_zone)]
type _Time = Annotated[str, PlainValidator(str)]  # TOML has dates of its own


class HistorySettings(NameSettings, LookSettings, ShapeSettings):
    """History"""

    every: Seconds | None = Field(None, description="Give a snapshot for each step of this much event time.")
    from_: _Time | None = Field(
        None, alias="from", description="With every: the first step, and a landmark window, start here."
    )
    until: _Time | None = Field(None, description="End at this time, and not at the input's latest.")
    zone: _Zone | None = Field(None, description="The time zone of steps, from and until. Unless set, UTC.")
    threads: PositiveInt | None = Field(None, description="Threads for a search. Unless set, all cores.")

    @property
    def is_revised(self) -> bool:
        return self.has_row_ids

    @property
    def from_ms(self) -> int | None:
        return self._instant("--from", self.from_)

    @property
    def until_ms(self) -> int | None:
        return self._instant("--until", self.until)

    @property
    def earliest_ms(self) -> int | None:
        """No basket before this time is in any step's window. A count window may reach back any way."""
        (size, duration_ms), from_ms, steps = self.reach, self.from_ms, self.steps()
        if size or from_ms is None or steps is None:
            return None
        return steps.window_start_ms(steps.number(from_ms), duration_ms) if duration_ms else from_ms

    def steps(self) -> Steps | None:
        return Steps(max(milliseconds(self.every), 1), self.zone or UTC) if self.every else None

    def window_plan(self) -> WindowPlan:
        return WindowPlan(self.reach, self.engine, has_groups=bool(self.group_by), has_ids=self.is_revised)

    def _instant(self, flag: str, text: str | None) -> int | None:
        if text is None:
            return None
        reader = TimeReader(flag, None)
        try:
            time_ms = reader.read(text)
        except Unusable:
            raise ValueError(f"{flag}: expected a time such as 2026-03-14 or 2026-03-14T09:30:00Z") from None
        if reader.zoneless and self.zone:
            return round(
                datetime.fromtimestamp(time_ms / 1000, UTC).replace(tzinfo=self.zone).timestamp() * 1000
            )
        return time_ms

    @model_validator(mode="after")
    def _history_makes_sense(self) -> Self:
        from_ms, until_ms = self.from_ms, self.until_ms
        if from_ms is not None and not self.every:
            raise ValueError("--from needs --every")
        if from_ms is not None and until_ms is not None and from_ms >= until_ms:
            raise ValueError("--from must be before --until")
        if self.engine == "clostream" and self.group_by:
            raise ValueError("--engine clostream cannot be used with --group-by")
        return self
