"""`maxset mine --every`: where steps and their windows start and end, and how they are printed."""

import csv
import random
from pathlib import Path

import pytest

from maxset_topics.messages import TimeBounds
from tests.history.kit import (
    MIDNIGHT,
    MODES,
    Sale,
    check_hourly,
    mine,
    mode_name,
    ms,
    sales_of,
    snapshots_in,
    write_file,
)
from tests.pipeline.simulation import DAY, HOUR, MINUTE
from tests.support.command import maxset as in_a_process

HALF_HOURLY = [Sale(MIDNIGHT + number * 30 * MINUTE, ["tea"]) for number in range(9)]


def sizes(outcome, since_ms=MIDNIGHT):
    """For each step, the hours up to its end and its baskets."""
    return [((each.time_ms - since_ms) / HOUR, each.baskets) for each in snapshots_in(outcome)]


@pytest.mark.parametrize("mode", MODES, ids=mode_name)
def test_each_step_of_an_unsorted_file_equals_a_recount(maxset, mode):
    sales = sales_of(mode_name(mode))
    random.Random(0).shuffle(sales)
    check_hourly(snapshots_in(mine(maxset, sales, every="1h", **mode)), [sales], **mode)


@pytest.mark.parametrize("window", ["3h", 7])
def test_both_engines_give_the_same_steps(maxset, window):
    sales = sales_of(1)
    found = snapshots_in(mine(maxset, sales, every="1h", window=window, engine="clostream"))
    check_hourly(found, [sales], window=window)


def test_a_day_runs_from_its_midnight_up_to_the_next_and_empty_and_unfinished_days_are_given(maxset):
    sales = [Sale(MIDNIGHT + offset, ["tea"]) for offset in (0, DAY - 1, DAY, 3 * DAY + 5)]
    outcome = mine(maxset, sales, every="1d", window="1d")
    assert sizes(outcome) == [(24, 2), (48, 1), (72, 0), (96, 1)]
    assert snapshots_in(outcome)[0].time_bounds == TimeBounds(MIDNIGHT - 1, MIDNIGHT + DAY - 1)


def test_a_window_may_be_shorter_than_a_step(maxset):
    assert sizes(mine(maxset, HALF_HOURLY, every="2h", window="45m")) == [(2, 1), (4, 1), (6, 0)]


@pytest.mark.parametrize(
    ("window", "expected"),
    [("2h", [4, 4, 3]), (3, [3, 3, 3]), ("landmark", [1, 3, 4])],
)
def test_from_and_until_choose_the_steps_and_only_a_landmark_starts_at_from(maxset, window, expected):
    stretch = {"from": "2026-03-02T01:10Z", "until": "2026-03-02T03:30Z"}
    outcome = mine(maxset, HALF_HOURLY, every="1h", window=window, **stretch)
    assert sizes(outcome) == list(zip([2, 3, 3.5], expected, strict=True))


def test_steps_are_given_all_the_way_from_from_to_until(maxset):
    stretch = {"from": "2026-03-01", "until": "2026-03-04"}
    assert sizes(mine(maxset, HALF_HOURLY, every="1d", window="1d", **stretch)) == [(0, 0), (24, 9), (48, 0)]


def test_from_and_until_are_also_variables_and_keys_of_a_shared_file(maxset, monkeypatch):
    Path("maxset.toml").write_text(
        'from = 2026-03-02T01:00:00Z\nuntil = 2026-03-02 03:00:00\nevery = "10s"\nui_port = 8000\n'
    )
    arguments = (write_file(HALF_HOURLY), "--time=at", "--every=1h", "--window=1h", "--json")
    # In a process of its own, since only there are the other commands not imported yet.
    done = in_a_process("mine", *arguments, "--config", "maxset.toml")
    assert (done.stderr, len(done.stdout.splitlines())) == ("", 2)
    monkeypatch.setenv("MAXSET_FROM", "2026-03-02T02:00Z")
    assert sizes(maxset("mine", *arguments, "--config", "maxset.toml")) == [(3, 2)]


@pytest.mark.parametrize(
    ("zone", "midnight", "hours"),
    [
        ("Europe/London", "2026-03-28T00:00Z", [24, 23, 24]),
        ("Europe/London", "2026-10-24T00:00+01:00", [24, 25, 24]),
        ("America/Santiago", "2026-09-05T00:00-04:00", [24, 23, 24]),  # it skips a midnight
        ("Asia/Kolkata", "2026-03-28T00:00+05:30", [24, 24, 24]),
        ("Pacific/Kiritimati", "2026-03-28T00:00+14:00", [24, 24, 24]),
    ],
)
def test_days_and_hours_follow_the_clocks_of_a_zone(maxset, zone, midnight, hours):
    sales = [Sale(ms(midnight) + hour * HOUR, ["tea"]) for hour in range(sum(hours))]
    days = sizes(mine(maxset, sales, every="1d", window="1d", zone=zone), ms(midnight))
    assert days == [(sum(hours[: day + 1]), hours[day]) for day in range(3)]
    hourly = sizes(mine(maxset, sales, every="1h", window="1h", zone=zone), ms(midnight))
    assert hourly == [(hour + 1, 1) for hour in range(sum(hours))]


def test_from_and_until_are_read_in_the_zone(maxset):
    stretch = {"from": "2026-03-02 06:30", "until": "2026-03-02 07:30", "zone": "Asia/Kolkata"}
    assert sizes(mine(maxset, HALF_HOURLY, every="30m", **stretch)) == [(1.5, 1), (2, 2)]


def test_a_zone_does_not_lengthen_validity(maxset):
    def valid_for(**zone):
        found = snapshots_in(mine(maxset, HALF_HOURLY, every="1h", window="2h", validity=True, **zone))
        return [each.itemsets[0].valid_for for each in found]

    assert valid_for(zone="Europe/London") == valid_for()


@pytest.mark.parametrize(("window", "expected"), [("1d", [1, 2, 1]), (2, [1, 2, 2]), ("landmark", [1, 3, 4])])
def test_times_before_1970(maxset, window, expected):
    times = ("1969-12-30T12:00Z", "1969-12-31T00:00Z", "1969-12-31T23:59:59.999Z", "1970-01-01T00:00Z")
    outcome = mine(maxset, [Sale(at, ["tea"]) for at in times], every="1d", window=window)
    assert sizes(outcome, 0) == list(zip([-24, 0, 24], expected, strict=True))


@pytest.mark.parametrize("stray", ["1970-01-01", "0001-01-01"])
def test_a_stray_date_is_named_and_from_leaves_it_out(maxset, stray):
    sales = [*HALF_HOURLY, Sale(f"{stray}T00:00Z", ["tea"])]
    outcome = mine(maxset, sales, every="1d")
    assert f"between the steps of {stray}T00:00:00Z and 2026-03-02T00:00:00Z" in outcome.failure
    assert outcome.out == ""
    assert sizes(mine(maxset, sales, every="1d", **{"from": "2026-03-02"})) == [(24, 9)]


def test_a_date_in_the_future_is_a_bad_record(maxset):
    sales = [*HALF_HOURLY, Sale("2400-01-01T00:00Z", ["tea"])]
    assert "line 10: the time is in the future" in mine(maxset, sales, every="1d").failure
    assert sizes(mine(maxset, sales, every="1d", skip_bad=True)) == [(24, 9)]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"every": "1ms"}, "is over 1,000,000 steps"),
        ({"every": "1h", "time": None}, "--every on a file needs --time"),
        ({"every": "1h", "zone": "Mars/Olympus"}, "--zone: expected a time zone"),
        ({"every": "1h", "from": "yesterday"}, "--from: expected a time"),
        ({"every": "1h", "from": "2026-03-03", "until": "2026-03-02"}, "--from must be before --until"),
        ({"window": "1h", "from": "2026-03-03"}, "--from needs --every"),
    ],
)
def test_mistakes_are_named(maxset, settings, cause):
    assert cause in mine(maxset, HALF_HOURLY, **settings).failure


def test_an_empty_file_has_nothing_to_mine(maxset):
    assert "nothing to mine" in mine(maxset, [], every="1h").failure


def test_a_stretch_with_no_basket_says_so(maxset):
    outcome = mine(maxset, HALF_HOURLY, every="1h", **{"from": "2026-04-01"})
    assert (outcome.out, outcome.failure) == ("", None)
    assert "no steps" in outcome.err


def test_tables_have_one_heading_for_each_step_in_the_zones_time(maxset):
    sales = [Sale(MIDNIGHT + day * DAY, ["tea"], store) for day in (0, 1) for store in ("Hull", "York")]
    table = mine(maxset, sales, every="1d", window="1d", zone="Asia/Kolkata", group_by="store", json=None).out
    assert [line for line in table.splitlines() if "Step" in line or "group" in line] == [
        line
        for day in (3, 4)
        for line in (
            f"Step to 2026-03-0{day}T00:00:00+05:30",
            "1 frequent itemset in 1 basket of group Hull, min count 1",
            "1 frequent itemset in 1 basket of group York, min count 1",
        )
    ]


def test_csv_has_one_header_and_each_row_names_its_step(maxset):
    text = mine(maxset, HALF_HOURLY, every="2h", window="2h", json=None, csv=True).out
    rows = [(int(row["time_ms"]), row["items"], row["count"]) for row in csv.DictReader(text.splitlines())]
    assert rows == [
        (MIDNIGHT + hours * HOUR, "tea", count) for hours, count in ((2, "4"), (4, "4"), (6, "1"))
    ]


def test_thousands_of_small_steps(maxset):
    sales = [Sale(MIDNIGHT + minute * MINUTE, ["tea"]) for minute in range(2000)]
    found = snapshots_in(mine(maxset, sales[::-1], every="1m", window="10m"))
    assert [each.baskets for each in found] == [*range(1, 10), *[10] * 1991]


def test_a_workers_timer_in_the_environment_is_no_step(maxset, monkeypatch):
    monkeypatch.setenv("MAXSET_EVERY", "10s")
    assert [each.baskets for each in snapshots_in(mine(maxset, HALF_HOURLY, time=None))] == [9]
