"""What the page remembers and picks, without a browser."""

import tracemalloc

from msgspec.structs import replace

from maxset_consumer.ui import view as views
from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.memory import MAX_CHANGES, MAX_POINTS, PageMemory
from maxset_consumer.ui.selection import Selection
from maxset_consumer.ui.view import MAX_ROWS, MAX_WINDOWS
from tests.client.kit import change_of, now_ms, snapshot_of, status_of

MANY = {(f"item {number}",): 1000 - number for number in range(300)}


def view(memory, selection):
    return views.view(memory, Enquirer(None), selection)


def memory_of(*events):
    memory = PageMemory()
    for event in events:
        memory.add(event)
    return memory


def test_memory_stays_within_the_budget_and_the_window_on_screen_keeps_its_past():
    budget = 2 << 20
    memory = PageMemory(budget)
    itemsets = snapshot_of(MANY).itemsets
    memory.add(snapshot_of(scope="group", group="watched", time_ms=0))
    view(memory, Selection(window="group/watched"))
    tracemalloc.start()
    for tick in range(1, 21):
        for group in ("watched", *(f"{tick} {number}" for number in range(50))):
            memory.add(snapshot_of(scope="group", group=group, time_ms=tick, itemsets=itemsets))
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert budget / 2 < used < 1.3 * budget
    assert len(memory.window("group/watched").points) == 21
    assert memory.window("group/20 49")


def test_one_large_window_keeps_to_the_budget():
    memory = PageMemory(200_000)
    for tick in range(100):
        memory.add(snapshot_of(MANY, time_ms=tick))
    assert 50_000 < sum(point.nbytes for point in memory.window("topic").points) < 100_000


def test_past_counts_and_changes_are_capped():
    memory = memory_of(*(snapshot_of({"a": 1}, time_ms=tick) for tick in range(MAX_POINTS + 5)))
    for _ in range(MAX_CHANGES + 5):
        memory.add(change_of("a"))
    page = view(memory, Selection())
    assert [time_ms for time_ms, _ in page["chart"]["listed"][:MAX_POINTS]] == list(range(5, MAX_POINTS + 5))
    assert page["lists"]["changes"]["total"] == MAX_CHANGES


def test_an_unlisted_itemset_is_a_hole_in_the_chart_and_not_a_zero():
    counts = [{"ab": 5, "abc": 2}, {"abc": 4, "abd": 3, "ac": 9}, {"ac": 9}, {"ab": 7}]
    memory = memory_of(*(snapshot_of(each, time_ms=tick) for tick, each in enumerate(counts)))
    chart = view(memory, Selection(itemset=("b", "a")))["chart"]
    assert chart["listed"] == [(0, 0.05), None, None, (3, 0.07)]
    assert chart["at_least"] == [None, (1, 0.04), None, None]


def test_search_reaches_past_the_rows_that_are_sent():
    memory = memory_of(snapshot_of(MANY))
    assert len(view(memory, Selection())["lists"]["itemsets"]["rows"]) == MAX_ROWS
    assert [row.count for row in view(memory, Selection(search="299 ITEM"))["lists"]["itemsets"]["rows"]] == [
        701
    ]


def test_windows_come_widest_first_and_can_be_searched():
    partitions = [snapshot_of(scope="partition", partition=number) for number in (10, 2)]
    assert view(memory_of(*partitions, snapshot_of()), Selection())["windows"] == [
        "topic",
        "partition/2",
        "partition/10",
    ]
    memory = memory_of(*(snapshot_of(scope="group", group=f"shop {number}") for number in range(1000)))
    assert len(view(memory, Selection())["windows"]) == MAX_WINDOWS
    assert view(memory, Selection(window_search="999"))["windows"] == ["group/shop 999"]


def test_staleness_follows_the_workers_own_pace():
    def is_stale(*ages_s):
        return view(memory_of(*(snapshot_of(time_ms=now_ms() - 1000 * age) for age in ages_s)), Selection())[
            "health"
        ].stale

    assert not is_stale(1400, 800, 200)
    assert is_stale(60, 50, 40)
    assert not is_stale(40)
    assert is_stale(100)


def test_a_quiet_group_is_not_stale_while_others_are_published():
    quiet = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
    assert view(memory_of(quiet), Selection(window="group/quiet"))["health"].stale
    assert not view(
        memory_of(quiet, snapshot_of(scope="group", group="busy")), Selection(window="group/quiet")
    )["health"].stale


def test_an_old_snapshot_is_stale_only_if_a_shard_is_silent():
    def is_stale(*statuses):
        old = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
        memory = memory_of(old, *statuses)
        return view(memory, Selection())["health"].stale

    assert not is_stale(status_of(0, 2), status_of(1, 2, age_ms=100_000))
    assert is_stale(status_of(0, 2), status_of(1, 2, age_ms=200_000))
    assert is_stale(status_of(0, 2))
    assert not is_stale(status_of(0, 1), status_of(0, 1, age_ms=200_000), status_of(1, 2, age_ms=200_000))


def test_a_busy_shard_does_not_hide_a_silent_one():
    old = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
    memory = memory_of(
        old, snapshot_of(scope="group", group="busy"), status_of(0, 2), status_of(1, 2, 200_000)
    )
    assert [
        view(memory, Selection(window=f"group/{name}"))["health"].stale for name in ("quiet", "busy")
    ] == [True, True]


def test_a_worker_is_stale_after_three_intervals():
    def is_stale(age_ms):
        status = replace(status_of(0, 1, age_ms), every_ms=10_000)
        return view(memory_of(snapshot_of(time_ms=0), status), Selection())["health"].stale

    assert (is_stale(20_000), is_stale(30_001)) == (False, True)


def test_the_line_holds_through_a_quiet_time_and_breaks_at_a_silence():
    def line(*ages_min):
        statuses = [status_of(0, 1, 60_000 * age) for age in ages_min]
        snapshots = [snapshot_of({"a": n}, time_ms=now_ms() - 60_000 * age) for n, age in ((1, 9), (2, 0))]
        listed = view(memory_of(*snapshots, *statuses), Selection())["chart"]["listed"]
        return [point and point[1] for point in listed]

    assert line(*range(9, -1, -1)) == [0.01, 0.01, 0.02]
    assert line(9, 8, 7, 1, 0) == [0.01, None, 0.02]


def test_windows_that_the_worker_no_longer_has_are_gone():
    groups = [snapshot_of(scope="group", group=name, build=2) for name in ("Leeds", "York")]
    left = snapshot_of(scope="group", group="Bath", build=2, baskets=0)
    rebuilt = snapshot_of(scope="group", group="Ayr", build=1, time_ms=0)
    memory = memory_of(
        snapshot_of(build=2), rebuilt, left, *groups, replace(status_of(0, 1), scopes=("group",))
    )
    assert view(memory, Selection())["windows"] == ["group/Leeds", "group/York"]
    assert view(memory, Selection(window="topic"))["window"] is None


def test_an_analysis_that_has_stopped_is_not_the_first_shown():
    memory = memory_of(snapshot_of(analysis="a", time_ms=0), snapshot_of(analysis="b"))
    assert view(memory, Selection())["window"] == "analysis/b/topic"
