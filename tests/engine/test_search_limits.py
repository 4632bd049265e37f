"""Stopping a search: by hand, by the clock, and by the size of its result."""

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from maxset.budget import Budget
from maxset.columns import Found
from maxset.query import KINDS, MAX_THREADS, Cancel, Cancelled
from maxset.search import collector, pool
from tests.engine.search_cases import as_dict, rows_of, run

pytestmark = pytest.mark.heavy

HOLDS = np.random.default_rng(0).random((400, 90)) < 0.7
ENDLESS = rows_of([row.nonzero()[0].tolist() for row in HOLDS])
MIN_COUNT = 12


@pytest.fixture(autouse=True)
def compiled_first_and_no_thread_left():
    run(rows_of([[0, 1], [0], [1]]), "minimal_infrequent", 2)
    yield
    for thread in threading.enumerate():
        if thread.name.startswith("maxset-search"):  # Ctrl-C can land while a thread is being started
            thread.join(10)
            assert not thread.is_alive()


def assert_truly_of_kind(found, kind):
    for number in np.linspace(0, len(found.counts) - 1, 200, dtype=int):
        items = found.items[found.starts[number] : found.starts[number + 1]]
        holders = HOLDS[HOLDS[:, items].all(axis=1)]
        assert found.counts[number] == len(holders) >= MIN_COUNT
        best_extension = np.delete(holders.sum(axis=0), items).max()
        assert best_extension < {"maximal": MIN_COUNT, "closed": len(holders), "frequent": np.inf}[kind]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", ["maximal", "closed", "frequent"])
def test_a_cut_result_holds_only_true_sets(kind, threads):
    found = run(ENDLESS, kind, MIN_COUNT, threads=threads, max_itemsets=50_000)
    assert (found.limit, len(found.counts)) == ("max_itemsets", 50_000)
    assert_truly_of_kind(found, kind)
    found = run(ENDLESS, kind, MIN_COUNT, threads=threads, timeout=0.1, max_itemsets=10**9)
    assert found.limit == "timeout"
    if len(found.counts):  # a busy machine may not have started in time
        assert_truly_of_kind(found, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_cuts_only_a_result_that_exceeds_it(kind):
    whole = as_dict(run(ENDLESS, kind, 205))
    exact = run(ENDLESS, kind, 205, max_itemsets=len(whole))
    assert exact.limit is None and as_dict(exact) == whole
    cut = run(ENDLESS, kind, 205, max_itemsets=len(whole) - 1)
    assert cut.limit == "max_itemsets" and len(cut.counts) == len(whole) - 1
    assert as_dict(cut).items() <= whole.items()


def test_ties_with_the_top_are_not_over_the_limit():
    rows = rows_of([[item] for item in range(50)] + [[0]])
    assert run(rows, "closed", 1, top=5, max_itemsets=5).limit is None
    cut = run(rows, "closed", 1, top=6, max_itemsets=5)
    assert cut.limit == "max_itemsets" and sorted(cut.counts) == [1, 1, 1, 1, 2]


def test_long_sets_reach_the_limit_sooner():
    found = run(rows_of([range(1000)]), "frequent", 1, min_size=900, max_itemsets=10_000)
    assert found.limit == "memory" and 0 < len(found.counts) < 10_000


@pytest.mark.parametrize(("text", "cores"), [("150000 100000\n", 2), ("max 100000\n", MAX_THREADS)])
def test_a_containers_quota_bounds_the_threads(tmp_path, text, cores):
    (tmp_path / "cpu.max").write_text(text)
    assert pool._cpu_quota(tmp_path / "cpu.max") == cores


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize(("size", "limit", "sets"), [(1500, None, 1), (9000, "memory", 0)])
def test_working_memory_is_bounded_alike_for_any_number_of_threads(threads, size, limit, sets):
    found = run(rows_of([range(size)]), "frequent", 1, min_size=size, max_itemsets=10, threads=threads)
    assert (found.limit, len(found.counts)) == (limit, sets)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", ["maximal", "minimal_infrequent"])
def test_cancel(kind, threads):
    cancel = Cancel()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(Cancelled):
        run(ENDLESS, kind, MIN_COUNT, cancel=cancel, threads=threads, min_size=40)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c(threads):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        run(ENDLESS, "maximal", MIN_COUNT, threads=threads, min_size=40)


def test_threads_that_hand_over_sets_while_the_store_moves_lose_none():
    def hand_over(thread):
        for step in range(12):
            numbers = np.full(3**step // 3 + 1, 100 * thread + step)
            gathered.add(Found(np.arange(len(numbers) + 1) * 2, numbers.repeat(2).astype(np.int32), numbers))

    for _ in range(20):
        gathered = collector.ResultCollector(10**7, Budget(10**7))
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(hand_over, range(4)))
        starts, items, counts, _ = gathered.result()
        assert (starts == np.arange(len(counts) + 1) * 2).all() and (items == counts.repeat(2)).all()
        assert (
            np.unique(counts, return_counts=True)[1].tolist() == [3**step // 3 + 1 for step in range(12)] * 4
        )
