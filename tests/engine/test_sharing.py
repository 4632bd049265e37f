"""One window, used by several threads at once."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from maxset import Baskets, ClosedTable, Query, Window
from tests.support.brute import brute, ordered

SIZE, BATCH = 400, 100


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def basket_at(position):
    """With a name of its own, so that rows and names are renumbered all the time."""
    return ["all", f"own {position}".ljust(60), *random.Random(position).sample("abcdefgh", 2)]


@pytest.mark.parametrize("kind", [Window, ClosedTable])
def test_readers_see_only_whole_batches_while_writers_go_on(kind):
    window, done = kind(size=SIZE), threading.Event()

    def write(first, batches):
        for start in range(first, first + batches * BATCH, BATCH):
            positions = range(start, start + BATCH)
            window.extend(Baskets.encode(map(basket_at, positions)), positions=positions)

    def read():
        while not done.is_set():
            assert window.count(["all"]) == len(window) == len(window.positions()) == SIZE
            assert [itemset[:2] for itemset in window.mine(min_count=SIZE)] == [(("all",), SIZE)]
            assert sum(count for _, count in window.distinct()) == SIZE

    def recount():
        while not done.is_set():
            view = window.view()
            expected = ordered(brute(map(basket_at, view.positions.tolist()), "closed", 5))
            assert [itemset[:2] for itemset in view.run(Query("closed", min_count=5))] == expected

    write(0, SIZE // BATCH)
    with ThreadPoolExecutor(5) as pool:
        readers = [pool.submit(reader) for reader in (read, read, recount)]
        try:
            list(pool.map(write, (10**6, 2 * 10**6), (150, 150)))
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_no_basket_is_lost_between_threads_that_add_and_look():
    window = Window()

    def add(name):
        for number in range(3000):
            window.add([name, number % 7])
            if number % 100 == 0:
                assert window.count([name]) == number + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "abcd"))
    assert [window.count([name]) for name in "abcd"] == [3000] * 4


def test_a_window_takes_baskets_while_it_is_being_mined(monkeypatch):
    window, mining, extended = Window(), threading.Event(), threading.Event()
    window.add(["a"])

    def wait_for_the_batch(query, baskets, unit):
        mining.set()
        assert extended.wait(60)
        return 1

    monkeypatch.setattr(Query, "threshold", wait_for_the_batch)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(window.mine, min_count=1)
        assert mining.wait(60)
        window.extend([["b"]])
        extended.set()
        assert list(result.result()) == [(("a",), 1, 1)]
