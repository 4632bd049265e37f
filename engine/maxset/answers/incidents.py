"""Turns a series of explanations into incidents that open, change their cause and end. It has no clock."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from maxset.answers.explaining.evidence import KnownCause
from maxset.answers.explaining.result import Explanations
from maxset.answers.view import View
from maxset.query import MAX_NUMBER, QueryError, check_whole

type Causes = tuple[tuple[str, ...], ...]

_DAY_MS = 86_400_000


class IncidentEvent(NamedTuple):
    """An incident is known by `opened_ms`. The cause with no items means that all the traffic suffers."""

    change: Literal["opened", "changed", "ended"]
    opened_ms: int
    time_ms: int
    causes: Causes  # when it ends, those last reported
    previous: Causes = ()  # before a change


@dataclass(frozen=True)
class IncidentState:
    """What one look hands to the next: plain data, to be stored across restarts."""

    version: Literal[1] = 1
    opened_ms: int | None = None  # of the open incident
    reported: tuple[KnownCause, ...] = ()  # its causes as last reported
    clean_until_ms: int | None = None  # where the baseline must end, to hold nothing of the incident
    seen_ms: int = 0  # when a look last found a cause
    rivals: tuple[KnownCause, ...] = ()  # other causes that the latest looks agree on, not yet reported
    rivals_since_ms: int = 0

    @property
    def is_open(self) -> bool:
        return self.opened_ms is not None

    @property
    def causes(self) -> Causes:
        return _names(self.reported) if self.is_open else ()

    @property
    def known(self) -> tuple[KnownCause, ...]:
        """For `explain`. The rivals too would soon be hidden by a baseline that moves."""
        return tuple({cause.items: cause for cause in (*self.rivals, *self.reported)}.values())


@dataclass(frozen=True)
class IncidentWatch:
    """The rules for one window. Its baseline is the `baseline_ms` that end `offset_ms` before it starts.

    An incident opens at once. It changes or ends when the looks have said so for `hold_ms`, by default the
    window's length. After `longest_ms` it is ended as the new normal.
    """

    window_ms: int
    baseline_ms: int | None = None
    offset_ms: int = 0
    hold_ms: int | None = None
    longest_ms: int = _DAY_MS

    def __post_init__(self) -> None:
        for name in ("window_ms", "baseline_ms", "offset_ms", "hold_ms", "longest_ms"):
            if (value := getattr(self, name)) or name in ("window_ms", "longest_ms"):
                check_whole(name, value, MAX_NUMBER)

    def baseline_stretch(
        self, state: IncidentState, now_ms: int, kept_after_ms: int | None
    ) -> tuple[int, int]:
        """The baseline is the baskets after the first time and up to the second.

        It stays before the incident while the store, which has what came after `kept_after_ms`, holds at
        least half of that stretch. From then on it moves again, and `state.known` says what is usual.
        """
        if not self.baseline_ms:
            raise QueryError("this watch has no baseline")
        end = self._usual_end(now_ms)
        if state.clean_until_ms is not None and state.clean_until_ms < end:
            start = state.clean_until_ms - self.baseline_ms
            start = start if kept_after_ms is None else max(start, kept_after_ms)
            if 2 * (state.clean_until_ms - start) >= self.baseline_ms:
                return start, state.clean_until_ms
        return end - self.baseline_ms, end

    def baseline(self, state: IncidentState, store: View) -> View:
        """That stretch of a time window that holds the baseline as well."""
        if store.duration_ms is None:
            raise QueryError("a baseline is cut from a time window")
        now_ms = store.clock_ms or 0
        start, end = self.baseline_stretch(state, now_ms, now_ms - store.duration_ms)
        return store.stretch((end - start) / 1000, before=(now_ms - end) / 1000)

    def follow(
        self, state: IncidentState, found: Explanations, now_ms: int
    ) -> tuple[IncidentEvent | None, IncidentState]:
        """What this look changes, if anything, and the next state.

        One that was cut short may open an incident or keep it going, but cannot say that a cause is gone.
        """
        if state.opened_ms is None:
            return self._while_calm(state, found.causes, now_ms)
        opened_ms, hold_ms = state.opened_ms, self.window_ms if self.hold_ms is None else self.hold_ms
        if now_ms - opened_ms >= self.longest_ms:
            return IncidentEvent("ended", opened_ms, now_ms, state.causes), IncidentState()
        if not found.complete and not set(_names(found.causes)) > set(state.causes):
            return None, replace(state, seen_ms=now_ms) if found.causes else state
        if not found.causes:
            if now_ms - state.seen_ms < hold_ms:
                return None, replace(state, rivals=())
            # The causes are remembered while the baseline holds the incident, which would hide a relapse.
            known = tuple(cause._replace(is_over=True) for cause in state.reported)
            ended = IncidentEvent("ended", opened_ms, now_ms, state.causes)
            return ended, replace(state, opened_ms=None, reported=known, rivals=())
        state = replace(state, seen_ms=now_ms)
        if _names(found.causes) == state.causes:
            return None, replace(state, rivals=())
        if _names(found.causes) != _names(state.rivals):
            state = replace(state, rivals=found.causes, rivals_since_ms=now_ms)
        if now_ms - state.rivals_since_ms < hold_ms:
            return None, state
        changed = IncidentEvent("changed", opened_ms, now_ms, _names(state.rivals), state.causes)
        return changed, replace(state, reported=state.rivals, rivals=())

    def _while_calm(
        self, state: IncidentState, causes: tuple[KnownCause, ...], now_ms: int
    ) -> tuple[IncidentEvent | None, IncidentState]:
        if self._usual_end(now_ms) - (self.baseline_ms or 0) >= state.seen_ms:
            state = IncidentState()
        if not causes:
            return None, state
        clean_until_ms = now_ms - self.window_ms if state.clean_until_ms is None else state.clean_until_ms
        known = tuple(cause._replace(is_over=False) for cause in causes)
        state = IncidentState(opened_ms=now_ms, reported=known, clean_until_ms=clean_until_ms, seen_ms=now_ms)
        return IncidentEvent("opened", now_ms, now_ms, state.causes), state

    def _usual_end(self, now_ms: int) -> int:
        return now_ms - self.window_ms - self.offset_ms


def _names(causes: tuple[KnownCause, ...]) -> Causes:
    return tuple(sorted(cause.items for cause in causes))
