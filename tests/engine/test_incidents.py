"""Incidents open, change and end once each, however long they last."""

import msgspec
import pytest

from maxset import Explanations, IncidentState, IncidentWatch, QueryError, Window
from maxset.answers.explaining.evidence import KnownCause
from tests.engine.logs import baskets_of, requests

WATCH = IncidentWatch(60_000, 240_000)


def stored(state):
    packed = msgspec.msgpack.encode(state)
    assert len(packed) < 500
    return msgspec.msgpack.decode(packed, type=IncidentState)


def events_of(rate, minutes, kept=300):
    """A look every 20 seconds, with the state stored and loaded between any two."""
    columns = requests(3_000, rate=lambda r, _: rate(r, r.time / 60), minutes=minutes)
    baskets, window, state, events = baskets_of(columns), Window(duration=kept), IncidentState(), []
    for now in range(20, 60 * minutes + 1, 20):
        new = (columns["time"] >= now - 20) & (columns["time"] < now)
        window.extend(baskets.take(new), columns["time"][new], now=now, marks=columns["failed"][new])
        view = window.view()
        found = view.stretch(60).explain(WATCH.baseline(state, view), known=state.known)
        event, state = WATCH.follow(state, found, 1000 * now)
        state = stored(state)
        events += [(event.change, event.time_ms // 60_000, event.causes)] if event else []
    return events, state


@pytest.mark.parametrize("kept", [300, 3600])
def test_an_incident_outlasts_its_baseline_and_a_second_cause_changes_it(kept):
    def rate(r, minute):
        return 0.5 * ((minute > 6) & (minute < 28) & ((r.host == 3) | ((minute > 18) & (r.path == 5))))

    events, state = events_of(rate, 36, kept)
    both = (("host=3",), ("path=5",))
    assert events == [("opened", 6, both[:1]), ("changed", 19, both), ("ended", 29, both)]
    assert state == IncidentState()


def test_a_relapse_is_seen_though_the_baseline_holds_the_incident():
    events, _ = events_of(
        lambda r, minute: 0.3 * ((r.host == 3) & (minute > 6) & (abs(minute - 17) > 1.2)), 21
    )
    assert [event[:2] for event in events] == [("opened", 6), ("ended", 17), ("opened", 18)]


def test_a_weak_cause_does_not_flap_and_calm_traffic_opens_nothing():
    events, _ = events_of(lambda r, minute: 0.07 * ((r.host == 3) & (minute > 6)), 30)
    assert [(change, causes) for change, _, causes in events] == [("opened", (("host=3",),))]
    assert events_of(lambda r, minute: 0, 30) == ([], IncidentState())


def test_a_general_rise_is_an_incident_with_an_empty_cause():
    events, _ = events_of(lambda r, minute: 0.2 * ((minute > 6) & (minute < 16)), 20)
    assert events == [("opened", 6, ((),)), ("ended", 17, ((),))]


def look(names, limit=None):
    causes = tuple(KnownCause((name,), 0.01, 5, 1) for name in names)
    return Explanations((), 0, 0, 0, 0, 0, causes=causes, limit=limit)


def test_only_what_holds_for_a_while_is_reported():
    watch, state, events = IncidentWatch(2, longest_ms=15), IncidentState(), {}
    for now, names in enumerate(
        ["", "a", "", "a", "b", "a", "b", "c", "c", "c", "", None, None, "c", "c", "c", "c"]
    ):
        events[now], state = watch.follow(state, look(names or "", "timeout" if names is None else None), now)
    assert [event for event in events.values() if event] == [
        ("opened", 1, 1, (("a",),), ()),
        ("changed", 1, 9, (("c",),), (("a",),)),
        ("ended", 1, 16, (("c",),), ()),
    ]


def test_the_baseline_stays_before_the_incident_while_half_of_it_is_kept():
    watch = IncidentWatch(10, 40)
    assert watch.baseline_stretch(IncidentState(), 100, None) == (50, 90)
    _, state = watch.follow(IncidentState(), look("a"), 100)
    stretches = [watch.baseline_stretch(state, 130, kept_after) for kept_after in (None, 70, 71)]
    assert stretches == [(50, 90), (70, 90), (80, 120)]
    assert IncidentWatch(10, 40, offset_ms=50).baseline_stretch(state, 130, None) == (30, 70)
    with pytest.raises(QueryError, match="window_ms"):
        IncidentWatch(0)
