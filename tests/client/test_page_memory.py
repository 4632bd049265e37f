import tracemalloc

from maxset_consumer.ui.memory import MAX_CHANGES, MAX_POINTS, PageMemory
from maxset_consumer.ui.view import MAX_ROWS, MAX_WINDOWS, Selection, view
from tests.client.kit import change_of, now_ms, snapshot_of, status_of

MANY = {(f"item {number}",): 1000 - number for number in range(300)}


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
    view(memory, Selection("group/watched"))
    tracemalloc.start()
    for tick in range(1, 21):
        for group in ("watched", *(f"{tick} {number}" for number in range(50))):
            memory.add(snapshot_of(scope="group", group=group, time_ms=tick, itemsets=itemsets))
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert budget / 2 < used < 1.3 * budget
    assert len(view(memory, Selection("group/watched"))["chart"]["points"]) == 21
    assert "group/20 49" in memory.window_keys()


def test_past_counts_and_changes_are_capped():
    memory = memory_of(*(snapshot_of({"a": 1}, time_ms=tick) for tick in range(MAX_POINTS + 5)))
    for _ in range(MAX_CHANGES + 5):
        memory.add(change_of("a"))
    page = view(memory, Selection())
    assert [time_ms for time_ms, _ in page["chart"]["points"]] == list(range(5, MAX_POINTS + 5))
    assert page["changes"]["total"] == MAX_CHANGES


def test_an_unlisted_itemset_is_a_hole_in_the_chart_and_not_a_zero():
    counts = [{"ab": 5}, {"abc": 4}, {"ab": 7}]
    memory = memory_of(*(snapshot_of(each, time_ms=tick) for tick, each in enumerate(counts)))
    assert view(memory, Selection(itemset=("a", "b")))["chart"]["points"] == [(0, 5), (1, None), (2, 7)]


def test_search_reaches_past_the_rows_that_are_sent():
    memory = memory_of(snapshot_of(MANY))
    assert len(view(memory, Selection())["itemsets"]["rows"]) == MAX_ROWS
    assert [row.count for row in view(memory, Selection(search="299 ITEM"))["itemsets"]["rows"]] == [701]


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
            "stale"
        ]

    assert not is_stale(1400, 800, 200)
    assert is_stale(60, 50, 40)
    assert not is_stale(40)
    assert is_stale(100)


def test_a_quiet_group_is_not_stale_while_others_are_published():
    quiet = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
    assert view(memory_of(quiet), Selection("group/quiet"))["stale"]
    assert not view(memory_of(quiet, snapshot_of(scope="group", group="busy")), Selection("group/quiet"))[
        "stale"
    ]


def test_an_old_snapshot_is_stale_only_if_a_shard_is_silent():
    def is_stale(*statuses):
        old = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
        memory = memory_of(old, *statuses)
        return view(memory, Selection())["stale"]

    assert not is_stale(status_of(0, 2), status_of(1, 2, age_ms=100_000))
    assert is_stale(status_of(0, 2), status_of(1, 2, age_ms=200_000))
    assert is_stale(status_of(0, 2))
    assert not is_stale(status_of(0, 1), status_of(0, 1, age_ms=200_000), status_of(1, 2, age_ms=200_000))


def test_a_busy_shard_does_not_hide_a_silent_one():
    old = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
    memory = memory_of(
        old, snapshot_of(scope="group", group="busy"), status_of(0, 2), status_of(1, 2, 200_000)
    )
    assert [view(memory, Selection(f"group/{name}"))["stale"] for name in ("quiet", "busy")] == [True, False]
