import numpy as np

from maxset_consumer.pipeline import event_time
from maxset_consumer.plan import EventTime
from maxset_topics.state import Clock
from tests.pipeline.simulation import DAY, MINUTE, NOON


def judge(times, stamps, now):
    clock, rules = Clock(), EventTime(5 * MINUTE, MINUTE)
    _, late, future = event_time.judge(
        clock, NOON + np.array(times), NOON + np.array(stamps), NOON + now, rules
    )
    return np.flatnonzero(late).tolist(), np.flatnonzero(future).tolist(), clock.event_ms - NOON


def test_an_event_dated_tomorrow_is_future_and_makes_nothing_late():
    times, stamps = [0, DAY, 20_000, 10_000, -DAY], [0, 1000, 20_000, 21_000, 22_000]
    assert judge(times, stamps, now=22_000) == ([4], [1], 20_000)


def test_a_slightly_fast_event_counts_but_does_not_move_the_clock_past_its_writing():
    assert judge([4 * MINUTE, 1000], [0, 1000], now=1000) == ([], [], 1000)


def test_a_fast_producer_cannot_empty_the_window_live_or_in_a_replay():
    times = [0, DAY, 1000]
    assert judge(times, times, now=1000) == ([], [1], 1000)
    assert judge(times, times, now=30 * DAY) == ([], [], 1000)


def test_catching_up_on_old_input_makes_nothing_late():
    times = list(range(0, DAY, MINUTE))
    assert judge(times, times, now=2 * DAY) == ([], [], times[-1])
