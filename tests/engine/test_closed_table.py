import random
import subprocess
import sys

import pytest

from maxset import ClosedTable, Window, WindowError
from maxset.incremental.clostream.closed_sets import TableFullError
from maxset.query import KINDS, Query
from tests.support.brute import brute, ordered

TABLE_1 = ["CD", "AB", "ABC", "ABC", "ACD"]
TABLE_2 = {1: ("CD", 2), 2: ("AB", 3), 3: ("ABC", 2), 4: ("C", 4), 5: ("ACD", 1), 6: ("A", 4), 7: ("AC", 3)}
TABLE_3 = {"A": {2, 3, 5, 6, 7}, "B": {2, 3}, "C": {1, 3, 4, 5, 7}, "D": {1, 5}}
TABLE_4 = {"C": 4, "B": 2, "BC": 3}
TABLE_5 = TABLE_2 | {4: ("C", 5), 8: ("B", 4), 9: ("BC", 3)}
TABLE_6 = TABLE_3 | {"B": {2, 3, 8, 9}, "C": {1, 3, 4, 5, 7, 9}}


def closed(table, **query):
    return {"".join(found.items): found.count for found in table.mine("closed", **{"min_count": 1} | query)}


def pairs(result):
    return [(found.items, found.count) for found in result]


def random_baskets(rng, count):
    density = rng.uniform(0.15, 0.85)
    return [[item for item in "abcdefg" if rng.random() < density] for _ in range(count)]


def table_of(baskets, **settings):
    table = ClosedTable(**settings)
    for basket in baskets:
        table.add(list(basket))
    return table


@pytest.mark.parametrize(
    ("baskets", "closed_table", "cid_list"),
    [(TABLE_1, TABLE_2, TABLE_3), ([*TABLE_1, "BC"], TABLE_5, TABLE_6)],
)
def test_the_papers_closed_table_and_cid_list(baskets, closed_table, cid_list):
    table = table_of(baskets)
    assert closed(table) == dict(closed_table.values())
    for item, cids in cid_list.items():
        assert closed(table, containing=[item]) == dict(closed_table[cid] for cid in cids)


def test_the_sixth_basket_updates_just_the_sets_of_table_4():
    before, after = closed(table_of(TABLE_1)), closed(table_of([*TABLE_1, "BC"]))
    assert dict(after.items() - before.items()) == {
        items: TABLE_2[cid][1] + 1 for items, cid in TABLE_4.items()
    }


def test_cd_is_a_frequent_closed_set_though_the_introduction_omits_it():
    assert closed(table_of(TABLE_1), min_count=2) == {"A": 4, "C": 4, "AB": 3, "AC": 3, "ABC": 2, "CD": 2}


def test_the_sliding_table_equals_brute_force_after_each_change():
    for seed in range(60):
        rng = random.Random(seed)
        size, stream = rng.randint(1, 25), random_baskets(rng, 80)
        table, end = ClosedTable(size=size), 0
        while end < len(stream):
            step = rng.choice([1, 1, 1, 4, 30])
            table.extend(stream[end : end + step])
            end += step
            expected = ordered(brute(stream[:end][-size:], "closed", 1))
            assert pairs(table.mine("closed", min_count=1)) == expected, seed


@pytest.mark.parametrize("kind", KINDS)
def test_every_query_equals_brute_force(kind):
    for seed in range(80):
        rng = random.Random(seed)
        stream, min_count, top = random_baskets(rng, 30), rng.randint(1, 6), rng.choice([None, 1, 5])
        options = {"min_size": rng.randint(1, 2), "max_size": rng.choice([None, 2, 7]), "top": top}
        options["containing"] = rng.sample("abcdefgh", rng.choice([0, 0, 1, 2]))
        table = ClosedTable(size=20)
        table.extend(stream[:15])
        table.extend(stream[15:])
        expected = ordered(brute(stream[10:], kind, min_count, **options))[:top]
        assert pairs(table.mine(kind, min_count=min_count, **options)) == expected, seed


@pytest.mark.parametrize("settings", [{"size": 4}, {"duration": 6}])
def test_groups_times_and_drops_act_as_in_a_window(settings):
    rng, query = random.Random(1), Query("closed", min_count=1)
    both = ClosedTable(**settings), Window(**settings)
    for now in range(60):
        baskets = random_baskets(rng, rng.randint(0, 9))
        times, groups = [now - rng.randint(0, 8) for _ in baskets], rng.choices("xyz", k=len(baskets))
        for window in both:
            window.extend(baskets, times, now=now, groups=groups)
            window.drop(["x"] if now % 7 == 0 else [])
        for group in (None, "y"):
            ours, theirs = (pairs(window.view(group).run(query)) for window in both)
            assert ours == theirs


def test_ever_new_items_and_long_baskets_leave_nothing_behind():
    rng, table, window, sizes = random.Random(2), ClosedTable(size=40), Window(size=40), []
    for step in range(300):
        baskets = [
            [f"item-{50 * step + rng.randrange(200)}" for _ in range(rng.choice([3, 3, 90]))]
            for _ in range(20)
        ]
        table.extend(baskets)
        window.extend(baskets)
        sizes.append(table.nbytes)
        if step % 10 == 0:
            assert closed(table) == closed(window)
    assert max(sizes[200:]) < 1.5 * max(sizes[:100])


def test_a_view_stays_as_it_was():
    table = table_of(TABLE_1, size=5)
    view = table.view()
    table.extend([["A", "Z"]] * 5)
    assert {"".join(items): count for items, count in pairs(view.run(Query("closed", min_count=1)))} == dict(
        TABLE_2.values()
    )


def test_a_restricted_view_is_not_answered_from_the_table():
    view = table_of(TABLE_1).view().where([False, True, True, False, True])
    assert pairs(view.run(Query("closed", min_count=1))) == ordered(brute(["AB", "ABC", "ACD"], "closed", 1))


def test_a_scan_obeys_max_itemsets():
    result = table_of(TABLE_1).mine("closed", min_count=1, max_itemsets=2)
    assert (pairs(result), result.limit) == ([(("A",), 4), (("C",), 4)], "max_itemsets")


def test_ties_with_the_top_do_not_make_a_scan_incomplete():
    table = table_of([*"ZYXWVUTS", "Z"])
    result = table.mine(top=3, max_itemsets=3)
    assert (pairs(result), result.limit) == ([(("Z",), 2), (("S",), 1), (("T",), 1)], None)
    assert table.mine(top=4, max_itemsets=3).limit == "max_itemsets"


def test_a_full_table_says_so_loses_nothing_and_recovers():
    table = table_of(TABLE_1, size=6, max_sets=7)
    with pytest.raises(TableFullError, match="more than 7 closed itemsets"):
        table.add(["B", "C"])
    assert closed(table) == dict(TABLE_5.values())
    with pytest.raises(TableFullError):
        table.extend([])
    table.extend([["A"]] * 4)
    assert closed(table) == {"A": 5, "C": 2, "ACD": 1, "BC": 1}


@pytest.mark.parametrize("max_sets", [40, 90, 200])
def test_the_very_basket_that_fills_the_table_is_told_so_though_others_may_wait(max_sets):
    rng, table, held = random.Random(max_sets), ClosedTable(max_sets=max_sets), []
    while len(brute([*held, basket := rng.sample("abcdefghijklmn", 3)], "closed", 1)) <= max_sets:
        table.add(basket)
        held.append(basket)
    with pytest.raises(TableFullError):
        table.add(basket)
    assert len(table) == len(held) + 1


def test_long_closed_sets_count_against_the_limit():
    with pytest.raises(TableFullError, match="320 items in all"):
        table_of([map(str, range(1000))], max_sets=10)


@pytest.mark.parametrize("max_sets", [0, 1.5, True, 10**9])
def test_a_bad_limit_is_named(max_sets):
    with pytest.raises(WindowError, match="max_sets"):
        ClosedTable(max_sets=max_sets)


def test_its_kernels_are_not_compiled_for_those_who_do_not_use_it():
    script = "import maxset.incremental.clostream.update as update, maxset; maxset.Window().add(['a']); "
    script += "assert not update.add.signatures"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
