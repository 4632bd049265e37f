import numpy as np

from maxset_consumer.worker.tasks.clock import admit, age
from maxset_topics.state import Clock

NOON, MINUTE, DAY = 1_780_000_000_000, 60_000, 86_400_000


def judge(clock, times, stamps, now):
    late, future = admit(
        clock, NOON + np.array(times), NOON + np.array(stamps), NOON + now, 5 * MINUTE, MINUTE
    )
    return np.flatnonzero(late).tolist(), np.flatnonzero(future).tolist(), clock.now_ms - NOON


def test_an_event_dated_tomorrow_is_future_and_makes_nothing_late():
    times, stamps = [0, DAY, 20_000, 10_000, -DAY], [0, 1000, 20_000, 21_000, 22_000]
    assert judge(Clock(), times, stamps, now=22_000) == ([4], [1], 20_000)


def test_a_slightly_fast_event_counts_but_does_not_move_the_clock_past_its_writing():
    assert judge(Clock(), [4 * MINUTE, 1000], [0, 1000], now=1000) == ([], [], 1000)


def test_a_fast_producer_cannot_empty_the_window_live_or_in_a_replay():
    times = [0, DAY, 1000]
    assert judge(Clock(), times, times, now=1000) == ([], [1], 1000)
    assert judge(Clock(), times, times, now=30 * DAY) == ([], [], 1000)


def test_catching_up_on_old_input_makes_nothing_late():
    times = list(range(0, DAY, MINUTE))
    assert judge(Clock(), times, times, now=2 * DAY) == ([], [], times[-1])


def test_a_quiet_partition_ages_by_the_time_since_its_last_record_was_written():
    clock = Clock()
    age(clock, NOON)
    assert clock.now_ms == 0
    judge(clock, [-DAY], [0], now=0)
    age(clock, NOON + MINUTE)
    assert clock.now_ms == NOON - DAY + MINUTE
