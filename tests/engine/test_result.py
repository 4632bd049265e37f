"""Known answers, and the ways in which a result is read."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from itertools import combinations

import pytest

import maxset
from maxset import QueryError, Window
from tests.support.brute import brute, ordered


def loaded(baskets, **shape):
    window = Window(**shape)
    window.extend(baskets)
    return window


def spelled(result):
    return [("".join(itemset.items), itemset.count) for itemset in result]


def letters(text):
    return [list(word) for word in text.split()]


def test_max_fism_example_1():
    window = loaded(letters("BD ABC ABC BC ABC ACD ABC AB"), size=8)
    max_set = {"".join(items): count for items, count in window.distinct()}
    assert max_set == {"ABC": 4, "AB": 1, "ACD": 1, "BC": 1, "BD": 1}
    assert spelled(window.mine(min_support=0.25)) == [("ABC", 4), ("D", 2)]
    assert spelled(window.mine("minimal_infrequent", min_support=0.25)) == [("AD", 1), ("BD", 1), ("CD", 1)]
    assert [window.count(items) for items in letters("ACD AC E")] == [1, 5, 0]


def test_a_subset_outlives_the_superset_that_max_fism_prunes_it_for():
    window = loaded(letters("ABC ABC ABC AB AB AB"), size=6)
    assert spelled(window.mine(min_count=2)) == [("ABC", 3)]
    for item in "XYZ":
        window.add([item])
    assert spelled(window.mine(min_count=2)) == [("AB", 3)]


def test_a_set_exactly_on_the_threshold_is_frequent():
    result = loaded([["tea", "jam"]] * 7 + [["soap"]] * 93).mine(min_support=0.07)
    assert result.min_count == 7
    assert list(result) == [(("soap",), 93, 0.93), (("jam", "tea"), 7, 0.07)]


@pytest.mark.parametrize("kind", ["frequent", "closed", "maximal"])
def test_empty_baskets_count_and_an_empty_window_has_an_empty_result(kind):
    for baskets, min_count in [([["ink", "pen"], ["ink", "pen"], [], [], []], 3), ([], 1)]:
        result = loaded(baskets).mine(kind, min_support=0.5)
        assert (result.baskets, result.min_count, result.complete) == (len(baskets), min_count, True)
        assert (list(result), result.json_chunks(100), len(result.to_pandas())) == ([], [b"[]"], 0)


def test_padding_is_dropped_and_the_basket_kept():
    window = loaded([["rice", None, "dal"], ["rice", "dal", None, ""], ["ghee", None, ""]])
    assert list(window.mine("closed", min_count=2)) == [(("dal", "rice"), 2, 2 / 3)]


def test_a_wholesale_basket_is_not_taken_apart():
    items = tuple(f"p{index:02}" for index in range(40))
    window = loaded([items, items, items[:2]])
    assert [itemset[:2] for itemset in window.mine("closed", min_count=2)] == [(items[:2], 3), (items, 2)]
    assert [itemset[:2] for itemset in window.mine("maximal", min_count=2)] == [(items, 2)]


def test_a_fast_till_clock_does_not_make_other_baskets_late():
    window = Window(duration=60)
    for now, own_time, items in [
        (0, 0, "ab"),
        (1, 86_400, "g"),
        (20, 20, "ab"),
        (21, 10, "ab"),
        (22, -3600, "g"),
    ]:
        window.extend([list(items)], [own_time], now=now)
    assert (spelled(window.mine(min_count=2)), window.late) == ([("ab", 3)], 1)


@pytest.mark.parametrize("max_bytes", [1, 300, 4096, 1 << 62])
def test_chunks_are_full_but_within_their_limit_and_join_to_the_result(max_bytes):
    names = [f'sku-{index}-"\\é\n' + "x" * 24 for index in range(7)]
    result = loaded(combinations(names, 6)).mine("closed", min_count=1)
    chunks = result.json_chunks(max_bytes)
    parts = [json.loads(chunk) for chunk in chunks]
    expected = [{"items": list(items), "count": count, "support": count / 7} for items, count, _ in result]
    assert len(expected) == 126
    assert [itemset for part in parts for itemset in part] == expected
    assert all(len(chunk) <= max_bytes or len(part) == 1 for chunk, part in zip(chunks, parts, strict=True))
    for chunk, following in zip(chunks, chunks[1:], strict=False):  # noqa: RUF007
        assert len(chunk) + following.index(b"}") + 1 > max_bytes


def test_order_is_by_count_then_size_then_items_however_long_the_common_start():
    rng = random.Random(0)
    common = [f"!{index}" for index in range(30)]
    names = ['"', "#", "\\", "]", "10", "9", "Z", "a", "é", "\uffff", "🍞", "a b", "a\t"]
    baskets = [rng.sample(names, 3) for _ in range(150)]
    result = loaded(common + basket for basket in baskets).mine("closed", min_count=1)
    expected = {itemset | set(common): count for itemset, count in brute(baskets, "closed", 1).items()}
    assert [itemset[:2] for itemset in result] == ordered(expected | {frozenset(common): 150})


def test_a_frame_has_the_columns_of_mlxtend():
    frame = loaded(letters("AB AB A C")).mine("closed", min_count=2).to_pandas()
    assert frame.to_dict("list") == {
        "support": [0.75, 0.5],
        "itemsets": [frozenset("A"), frozenset("AB")],
        "count": [3, 2],
    }


def test_an_unknown_item_or_field():
    window = loaded(letters("AB AB"))
    assert list(window.mine(min_count=1, containing=["A", "Z"])) == []
    with pytest.raises(QueryError, match="min_suport"):
        window.mine(min_suport=0.5)


def test_ctrl_c_stops_a_search_and_the_window_goes_on():
    rng = random.Random(0)
    window = loaded(rng.sample(range(200), 150) for _ in range(2000))
    assert len(window.mine(min_count=2000)) == 0
    interrupt = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    started = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            interrupt.start()
            window.mine(min_count=20, timeout=60)
    finally:
        interrupt.join()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - started < 30  # it did not run on to its timeout
    assert len(window.mine("frequent", min_count=1, max_size=1)) == 200


LIST_COLD_KERNELS = """
import gc, maxset, numba
maxset.warm_up()
for each in gc.get_objects():
    is_kernel = type(each) is numba.core.registry.CPUDispatcher and each.targetoptions.get("nogil")
    if is_kernel and not each.signatures:
        print(each.py_func.__module__, each.py_func.__name__)
"""


def test_warming_up_loads_every_kernel_that_a_window_has():
    assert subprocess.check_output([sys.executable, "-c", LIST_COLD_KERNELS], text=True).splitlines() == []


def test_nothing_compiles_after_warming_up():
    from numba.core import event

    maxset.warm_up()
    assert maxset.is_compiled()
    rng = random.Random(0)
    with event.install_recorder("numba:compile") as compiled:
        for window in (Window(size=3000), Window(duration=30)):
            for step in range(40):
                baskets = [[*rng.sample(range(30), 3), f"rare {rng.random()}"] for _ in range(100)]
                window.extend(baskets, now=step, groups=rng.choices("ab", k=100), positions=range(100))
                window.mine("closed", min_count=20).json_chunks(1000, validity=True)
            window.mine(top=5, containing=[1]).rules().json_chunks(1000)
            assert window.updates and window.take_changed_groups()
    assert [record.data["dispatcher"] for _, record in compiled.buffer] == []
