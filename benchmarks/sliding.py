"""A snapshot after each 1% slide: extend() from Python lists plus mine(), in CPU time on one thread.

The hundred slides start after one mine(), so they include building the counts that later slides update.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import mean
from typing import NamedTuple

import numpy as np

from benchmarks import datasets, peers
from benchmarks.measure import Measure, check, timed
from benchmarks.peers import REPEATS, Lists
from benchmarks.quest import quest
from maxset import Baskets, Query, Result, Window, warm_up

SLIDES = 100
COMPARED_EVERY = 10
_SHORT_RUN_WINDOW = 100_000
SPARSE = [("T10I5D1000K", 500_000, 0.003), ("T10I4D100K", 50_000, 0.003), ("retail", 40_000, 0.001)]
DENSE = [("mushroom", 4_000, 0.01), ("chess", 1_500, 0.6), ("connect", 30_000, 0.5)]
OTHERS = [("BMS-WebView-1", 29_000, 0.001), ("online-retail", 12_000, 0.01)]
TOPS = {"Top 100": {"top": 100}, "Top 100 of two items or more": {"top": 100, "min_size": 2}}


class Slides(NamedTuple):
    seconds: list[float]
    results: dict[int, Result]  # by the number of slides made
    updates: int

    def describe(self) -> str:
        times = f"{mean(self.seconds) * 1000:.3g} ms a slide, at most {max(self.seconds) * 1000:.3g} ms"
        return f"{times}; {self.updates} of {SLIDES} by updating"


def run() -> Iterator[Measure]:
    warm_up()
    for dataset, size, support in SPARSE:
        yield _beside_pyfim(dataset, size, support, target=100)
    if datasets.folder() is not None:
        for dataset, size, support in OTHERS:
            yield _beside_pyfim(dataset, size, support, target=30 if dataset == "BMS-WebView-1" else 100)
        for dataset, size, support in DENSE:
            yield _beside_fresh(f"dense: {dataset}", datasets.load(dataset), size, support)
    for dataset, size, _ in SPARSE + (OTHERS if datasets.folder() else []):
        yield from _tops(dataset, size)
    yield from _part_of_a_window()
    chance, usual = random.Random(0), quest(50_000)
    dense = [[str(item) for item in range(40) if chance.random() < 0.99 - item / 50] for _ in range(50_000)]
    renamed = [[f"new {item}" for item in basket] for basket in usual]
    yield _beside_fresh("dense: generated", dense, 20_000, 0.4)
    yield _beside_fresh("abrupt change to other habits", usual + quest(50_000, seed=1), 50_000, 0.003)
    yield _beside_fresh("abrupt change to other items", usual + renamed, 50_000, 0.003)
    burst = [[*basket[:3], *dense[0]] if chance.random() < 0.5 else basket for basket in usual]
    yield _beside_fresh("abrupt change to one long pattern", usual + burst, 50_000, 0.003)


def _tops(dataset: str, size: int) -> Iterator[Measure]:
    """Only `mine()` is timed, on both sides."""
    baskets, step = Baskets.encode(datasets.load(dataset)), size // SLIDES
    for asked, query in TOPS.items():
        window, name = Window(size), f"{asked} after a 1% slide: {dataset}"
        window.extend(baskets.take(slice(size)))
        window.mine(**query, threads=1)
        updated, afresh = [], []
        for number in range(1, SLIDES + 1):
            window.extend(baskets.take(slice(size + (number - 1) * step, size + number * step)))
            seconds, result = timed(partial(window.mine, **query, threads=1))
            updated.append(seconds)
            if number % COMPARED_EVERY == 0:
                (fresh := Window()).extend(window.view().to_baskets())
                seconds, expected = timed(partial(fresh.mine, **query, threads=1))
                check(list(result) == list(expected), name)
                afresh.append(seconds)
        detail = f"{mean(updated) * 1000:.3g} ms; afresh {mean(afresh) * 1000:.3g} ms"
        yield Measure(name, mean(afresh) / mean(updated), "x a fresh search", 20, detail=detail)


def _part_of_a_window() -> Iterator[Measure]:
    """The newest 168th of a window, as an hour is of a week, beside a window of just that."""
    baskets = Baskets.encode(datasets.load("T10I5D1000K"))
    whole_size, size, step = 840_000, 5_000, 50
    whole, alone, mask = Window(whole_size), Window(size), np.arange(whole_size) >= whole_size - size
    queries = {
        "updated": Query(min_support=0.01, threads=1),
        "afresh": Query("minimal_infrequent", min_support=0.03, threads=1),
    }
    seconds: dict[tuple[str, bool], float] = defaultdict(float)
    for number in range(SLIDES + 1):
        batch = baskets.take(
            slice(whole_size + (number - 1) * step if number else 0, whole_size + number * step)
        )
        whole.extend(batch)
        alone.extend(batch)
        for route, query in queries.items():
            masked, part = timed(lambda: whole.view().where(mask).as_window(size, None).run(query))  # noqa: B023
            own, expected = timed(lambda: alone.view().run(query))  # noqa: B023
            check(list(part) == list(expected), "part of a window")
            seconds[route, True] += masked
            seconds[route, False] += own
    for route in queries:
        masked, own = (seconds[route, is_part] * 1000 / (SLIDES + 1) for is_part in (True, False))
        name = f"The newest {size:,} of {whole_size:,}, {route}"
        yield Measure(name, masked / own, "of a window of its own", detail=f"{masked:.2f} and {own:.2f} ms")


def _loaded(baskets: Lists, size: int, slides: int) -> Window:
    window, first = Window(size), slides * size // SLIDES
    window.extend(baskets[first : first + size])
    return window


def _slide(baskets: Lists, size: int, support: float, keep_every: int) -> Slides:
    def snapshot(batch: Lists) -> Result:
        window.extend(batch)
        return window.mine(min_support=support, threads=1)

    window, step = _loaded(baskets, size, 0), size // SLIDES
    seconds, results = [], {0: snapshot([])}
    for number in range(1, SLIDES + 1):
        taken, result = timed(partial(snapshot, baskets[size + (number - 1) * step : size + number * step]))
        seconds.append(taken)
        if number % keep_every == 0:
            results[number] = result
    return Slides(seconds, results, window.updates)


def _best_slides(baskets: Lists, size: int, support: float, keep_every: int) -> Slides:
    """The quickest whole run, as each peer is given its quickest."""
    runs = (_slide(baskets, size, support, keep_every) for _ in range(REPEATS))
    return min(runs, key=lambda run: sum(run.seconds))


def _beside_pyfim(dataset: str, size: int, support: float, target: float) -> Measure:
    baskets, name = datasets.load(dataset), f"1% slide: {dataset}, window {size:,} at {support:.1%}"
    runs, peer_seconds = [], defaultdict(list)
    # In turns, since a machine's speed drifts. Short runs need more of them to see it at its best.
    for _ in range(1 if size > _SHORT_RUN_WINDOW else REPEATS):
        runs.append(_best_slides(baskets, size, support, keep_every=50 if size > _SHORT_RUN_WINDOW else 20))
        for number, result in runs[-1].results.items():
            first = number * size // SLIDES
            peer = peers.pyfim(baskets[first : first + size], "maximal", result.min_count)
            check(peers.fingerprint(result) == peer.fingerprint, f"{name}, slide {number}")
            peer_seconds[number].append(peer.seconds)
        runs[-1].results.clear()
    ours, theirs = min(runs, key=lambda run: sum(run.seconds)), list(map(min, peer_seconds.values()))
    detail = f"{ours.describe()}; pyfim {mean(theirs) * 1000:.0f} ms"
    return Measure(name, mean(theirs) / mean(ours.seconds), "x pyfim", target, detail=detail)


def _beside_fresh(case: str, baskets: Lists, size: int, support: float) -> Measure:
    name = f"1% slide, {case}"
    ours, fresh = _best_slides(baskets, size, support, COMPARED_EVERY), []
    for number, result in ours.results.items():
        windows = (_loaded(baskets, size, number) for _ in range(REPEATS))
        runs = [timed(partial(window.mine, min_support=support, threads=1)) for window in windows]
        seconds, expected = min(runs, key=lambda run: run[0])
        check(result.json_chunks(2**30) == expected.json_chunks(2**30), f"{name}, slide {number}")
        fresh.append(seconds)
    detail = f"{ours.describe()}; a fresh mine() {mean(fresh) * 1000:.3g} ms"
    return Measure(name, mean(ours.seconds) / mean(fresh), "of a fresh mine", 1.3, True, detail)
