import tracemalloc

from maxset_consumer.ui.board import MAX_CHANGES, MAX_POINTS, Board
from maxset_consumer.ui.view import MAX_ROWS, MAX_WINDOWS, Wish, view
from tests.client.kit import change_of, now_ms, snapshot_of, status_of

MANY = {(f"item {number}",): 1000 - number for number in range(300)}


def board_of(*events):
    board = Board()
    for event in events:
        board.add(event)
    return board


def test_memory_stays_within_the_budget_and_the_window_on_screen_keeps_its_past():
    budget = 2 << 20
    board = Board(budget)
    itemsets = snapshot_of(MANY).itemsets
    board.add(snapshot_of(scope="group", group="watched", time_ms=0))
    view(board, Wish("group/watched"))
    tracemalloc.start()
    for tick in range(1, 21):
        for group in ("watched", *(f"{tick} {number}" for number in range(50))):
            board.add(snapshot_of(scope="group", group=group, time_ms=tick, itemsets=itemsets))
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert budget / 2 < used < 1.3 * budget
    assert len(view(board, Wish("group/watched"))["chart"]["points"]) == 21
    assert "group/20 49" in board.window_keys()


def test_past_counts_and_changes_are_capped():
    board = board_of(*(snapshot_of({"a": 1}, time_ms=tick) for tick in range(MAX_POINTS + 5)))
    for _ in range(MAX_CHANGES + 5):
        board.add(change_of("a"))
    page = view(board, Wish())
    assert [time_ms for time_ms, _ in page["chart"]["points"]] == list(range(5, MAX_POINTS + 5))
    assert page["changes"]["total"] == MAX_CHANGES


def test_an_unlisted_itemset_is_a_hole_in_the_chart_and_not_a_zero():
    counts = [{"ab": 5}, {"abc": 4}, {"ab": 7}]
    board = board_of(*(snapshot_of(each, time_ms=tick) for tick, each in enumerate(counts)))
    assert view(board, Wish(itemset=("a", "b")))["chart"]["points"] == [(0, 5), (1, None), (2, 7)]


def test_search_reaches_past_the_rows_that_are_sent():
    board = board_of(snapshot_of(MANY))
    assert len(view(board, Wish())["itemsets"]["rows"]) == MAX_ROWS
    assert [row.count for row in view(board, Wish(search="299 ITEM"))["itemsets"]["rows"]] == [701]


def test_windows_come_widest_first_and_can_be_searched():
    partitions = [snapshot_of(scope="partition", partition=number) for number in (10, 2)]
    assert view(board_of(*partitions, snapshot_of()), Wish())["windows"] == [
        "topic",
        "partition/2",
        "partition/10",
    ]
    board = board_of(*(snapshot_of(scope="group", group=f"shop {number}") for number in range(1000)))
    assert len(view(board, Wish())["windows"]) == MAX_WINDOWS
    assert view(board, Wish(window_search="999"))["windows"] == ["group/shop 999"]


def test_staleness_follows_the_workers_own_pace():
    def is_stale(*ages_s):
        return view(board_of(*(snapshot_of(time_ms=now_ms() - 1000 * age) for age in ages_s)), Wish())[
            "stale"
        ]

    assert not is_stale(1400, 800, 200)
    assert is_stale(60, 50, 40)
    assert not is_stale(40)
    assert is_stale(100)


def test_a_quiet_group_is_not_stale_while_others_are_published():
    quiet = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
    assert view(board_of(quiet), Wish("group/quiet"))["stale"]
    assert not view(board_of(quiet, snapshot_of(scope="group", group="busy")), Wish("group/quiet"))["stale"]


def test_an_old_snapshot_is_stale_only_if_a_shard_is_silent():
    def is_stale(*statuses):
        old = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
        board = board_of(old, *statuses)
        return view(board, Wish())["stale"]

    assert not is_stale(status_of(0, 2), status_of(1, 2, age_ms=100_000))
    assert is_stale(status_of(0, 2), status_of(1, 2, age_ms=200_000))
    assert is_stale(status_of(0, 2))
    assert not is_stale(status_of(0, 1), status_of(0, 1, age_ms=200_000), status_of(1, 2, age_ms=200_000))


def test_a_busy_shard_does_not_hide_a_silent_one():
    old = snapshot_of(scope="group", group="quiet", time_ms=now_ms() - 3_600_000)
    board = board_of(old, snapshot_of(scope="group", group="busy"), status_of(0, 2), status_of(1, 2, 200_000))
    assert [view(board, Wish(f"group/{name}"))["stale"] for name in ("quiet", "busy")] == [True, False]
