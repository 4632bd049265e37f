"""Every item's companions: against SciPy, after a slide, in a large window, and what a sink is sent."""

import multiprocessing
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import datasets, sparse_product
from benchmarks.measure import Measure, check, timed
from maxset import Baskets, Suggestions, Window, update_for, warm_up
from maxset.columns import ragged
from maxset.query import RANKINGS

K, ROUNDS, CARTS = 10, 5, 500
MARGINS = ((0.0, False), (0.1, False), (0.1, True), (0.25, True))  # each with `near_ties`
ITEMS, BASKETS, BATCH, LONG_BASKET = 200_000, 5_000_000, 100_000, 10_000


def run() -> Iterator[Measure]:
    warm_up()
    for name in ("retail", "online-retail") if datasets.folder() else ("retail",):
        baskets = Baskets.encode(datasets.load(name))
        yield from _against_scipy(name, baskets)
        yield _after_a_slide(name, baskets)
        yield from _carts(name, baskets)
        for share in (0.01, 0.001):
            yield from _keys_sent(name, baskets, share)
    for longest in (0, LONG_BASKET):
        # A process of its own, so that it has no freed memory to use again.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            yield pool.submit(_large_window, longest).result()


def _window_of(baskets: Baskets) -> Window:
    window = Window(len(baskets))
    window.extend(baskets)
    return window


def _against_scipy(name: str, baskets: Baskets) -> Iterator[Measure]:
    """Each side starts from its own form of the baskets, and ends with each pair's count and score."""
    matrix, names = sparse_product.matrix_of(baskets)

    def ours(window: Window, rank_by: str) -> object:
        result = window.companions(K, rank_by=rank_by)
        result.pair_figures(result.lists())
        return result

    for rank_by in RANKINGS:
        turns = []
        for _ in range(ROUNDS):
            seconds, result = timed(partial(ours, _window_of(baskets), rank_by))
            multiplying, together = timed(partial(sparse_product.product, matrix))
            choosing, pairs = timed(partial(sparse_product.best_pairs, together, len(baskets), K, rank_by))
            turns.append((seconds, multiplying, choosing))
        check(sparse_product.agrees(result, names, pairs), f"companions of {name} by {rank_by}")
        seconds, multiplying, choosing = 1000 * np.min(turns, axis=0)
        detail = f"{seconds:.0f} ms against {multiplying:.0f} for the product and {choosing:.0f} for the top"
        speed = (multiplying + choosing) / seconds
        yield Measure(f"top {K} of {name} by {rank_by}", speed, "x SciPy", 3, detail=detail)


def _sliding(baskets: Baskets, share: float) -> Iterator[tuple[Window, Baskets]]:
    """A window of three quarters of the baskets and what it holds: when full, and after each slide."""
    size = len(baskets) * 3 // 4  # which leaves enough to slide it by a quarter
    window, step = _window_of(baskets.take(slice(size))), round(share * size)
    for first in range(0, size // 4 + step, step):
        yield window, baskets.take(slice(first, first + size))
        window.extend(baskets.take(slice(first + size, first + size + step)))


def _after_a_slide(name: str, baskets: Baskets) -> Measure:
    """Only the rankings by count and by confidence, which are one order, can be kept."""
    turns = []
    for window, held in _sliding(baskets, 0.01):
        kept, result = timed(partial(window.companions, K, rank_by="count"))
        afresh, expected = timed(partial(_window_of(held).companions, K, rank_by="count"))
        check(result.json_rows() == expected.json_rows(), f"kept companions of {name}")
        turns.append((1000 * kept, 1000 * afresh))
    kept, afresh = np.mean(turns[2:], axis=0)
    built = f"{turns[1][0]:.0f} ms to build, and the window then has {window.nbytes / 1e6:.0f} MB"
    detail = f"{kept:.1f} ms against {afresh:.1f}; {built}"
    return Measure(f"{name} by count, after a 1% slide", afresh / kept, "x afresh", 5, detail=detail)


def _carts(name: str, baskets: Baskets) -> Iterator[Measure]:
    """One item is hidden from each of the last baskets. The window holds those before them."""
    rng, view = np.random.default_rng(0), _window_of(baskets.take(slice(-CARTS))).view()
    later = [rng.permutation(basket).tolist() for basket in baskets.take(slice(-CARTS, None)).to_lists()]
    trials = [(hidden, cart) for hidden, *cart in filter(None, later) if cart]

    def found(suggest: Callable[[list[str]], Suggestions]) -> float:
        return 100 * np.mean([hidden in {each.item for each in suggest(cart)} for hidden, cart in trials])

    usual = found(lambda cart: view.complete([], K, exclude=cart))
    for rank_by in ("llr", "confidence"):
        seconds, share = timed(partial(found, partial(view.complete, k=K, rank_by=rank_by)))
        detail = f"the best sellers have {usual:.0f}%; {1000 * seconds / len(trials):.0f} ms a cart"
        yield Measure(f"{name}, hidden item in a cart's top {K} by {rank_by}", share, "%", detail=detail)


def _keys_sent(name: str, baskets: Baskets, share: float) -> Iterator[Measure]:
    """Over the later half of the rounds, by when small moves have added up."""
    sent, shares = dict.fromkeys(MARGINS), {rule: [] for rule in MARGINS}
    for window, _ in _sliding(baskets, share):
        result = window.companions(K, runners_up=K)
        for rule in MARGINS:
            chosen, left, sent[rule], _ = update_for(result, sent[rule], rule[0], near_ties=rule[1])
            shares[rule].append(100 * (len(chosen) + len(left)) / len(result))
    for (margin, near_ties), rounds in shares.items():
        title = f"{name}, {share:.1%} slide, margin {margin:g}{', near ties wait' * near_ties}"
        yield Measure(title, np.mean(rounds[len(rounds) // 2 :]), "% of keys", 5 if margin else None, True)


def _large_window(longest: int) -> Measure:
    """Ten draws a basket, with the odds of an item falling as 1 / (its rank + 100)."""
    warm_up()
    rng, window, names = np.random.default_rng(0), Window(), Baskets.labels(np.arange(ITEMS)).dictionary
    window.extend([rng.choice(ITEMS, longest, replace=False).tolist()])
    for _ in range(BASKETS // BATCH):
        codes = (100 * (ITEMS / 100 + 1) ** rng.random(10 * BATCH) - 100).astype(np.int32)
        window.extend(Baskets(*ragged.drop_repeats(10 * np.arange(BATCH + 1), codes, ITEMS), names))
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak anew
    before = _megabytes("VmRSS")
    seconds, result = timed(partial(window.companions, K))
    check(result.complete and len(result) == ITEMS, "a list for every item")
    sent = update_for(result, None).sent
    comparing, _ = timed(partial(update_for, result, sent, 0.1))
    title = f"{ITEMS:,} items in {BASKETS:,} baskets" + f", one of {longest:,}" * bool(longest)
    detail = f"{seconds:.1f} s; then {comparing:.2f} s to compare with a record of {sent.nbytes / 1e6:.0f} MB"
    return Measure(title, _megabytes("VmHWM") - before, "MB beyond the window", 1000, True, detail)


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
