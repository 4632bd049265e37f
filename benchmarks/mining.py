"""Mining from scratch, beside pyfim and mlxtend. Times are CPU seconds on one thread unless stated."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import maxset
from benchmarks import datasets, peers
from benchmarks.measure import Measure, check, timed
from benchmarks.peers import REPEATS, SHORT_SECONDS, Lists
from benchmarks.quest import quest
from maxset.search.pool import allowed_cores

STAND_IN_COUNTS = {
    "retail": (88, 10),
    "T10I4D100K": (500, 20),
    "T10I5D1000K": (3000,),
    "T30I20D200K": (2000,),
}
FOR_MLXTEND = {("mushroom", 812), ("chess", 2237), ("BMS-WebView-1", 60), ("T10I4D100K", 500)}
FOR_THREADS = [("T30I20D200K", "maximal", 600), ("T10I5D1000K", "closed", 100), ("chess", "maximal", 200)]
HARDEST = FOR_THREADS[0]
LARGE_RESULT = 10_000


class Times(NamedTuple):
    extend: float
    mine: float
    serialise: float


def run() -> Iterator[Measure]:
    yield from _start_up()
    maxset.warm_up()
    yield from _known_answers()
    yield from _hardest()
    yield from _threads()
    yield from _odd_shapes()


def _ours(baskets: Lists, **query: Any) -> tuple[Times, maxset.Result]:
    """Each repeat loads a new window, so that nothing is kept from the one before."""
    runs = []
    for _ in range(REPEATS):
        window = maxset.Window()
        extend, _ = timed(partial(window.extend, baskets))
        mine, result = timed(partial(window.mine, threads=1, **query))
        check(result.complete, f"a limit cut {query}")
        runs.append(Times(extend, mine, timed(partial(result.json_chunks, 2**20))[0]))
    return Times(*map(min, zip(*runs, strict=True))), result


def _agree(result: maxset.Result, peer: peers.Run, name: str) -> str:
    """Check the answers, and describe the peer's time."""
    if peer.fingerprint is None:
        return f"stopped at {_shown(peer.seconds)}"
    check(peers.fingerprint(result) == peer.fingerprint, name)
    return _shown(peer.seconds)


def _shown(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < SHORT_SECONDS else f"{seconds:.2f} s"


def _cases() -> dict[str, list[tuple[int, str]]]:
    cases = defaultdict(list)
    for row in datasets.expected():
        cases[row.dataset].append((row.min_count, row.kind))
    return cases or {
        name: [(count, kind) for count in counts for kind in ("maximal", "closed")]
        for name, counts in STAND_IN_COUNTS.items()
    }


def _known_answers() -> Iterator[Measure]:
    known = {row[:3]: row.itemsets for row in datasets.expected()}
    mining, loading, serialising = {}, [], []
    for dataset, cases in _cases().items():
        baskets = datasets.load(dataset)
        for count, kind in cases:
            name = f"{dataset}, {kind}, count {count}"
            ours, result = _ours(baskets, kind=kind, min_count=count)
            check(len(result) == known.get((dataset, count, kind), len(result)), name)
            peer = peers.pyfim(baskets, kind, count)
            mining[name] = peer.seconds / ours.mine
            loading.append(peer.seconds / (ours.extend + ours.mine))
            if len(result) >= LARGE_RESULT:
                serialising.append((peer.seconds + peer.serialising_seconds) / (ours.mine + ours.serialise))
            detail = f"{len(result):,} sets in {_shown(ours.mine)}; pyfim {_agree(result, peer, name)}"
            yield Measure(name, mining[name], "x pyfim", detail=f"{detail}; extend() {_shown(ours.extend)}")
            if kind == "maximal" and (dataset, count) in FOR_MLXTEND:
                peer = peers.mlxtend(baskets, count, limit=15)
                ratio = peer.seconds / (ours.extend + ours.mine)
                yield Measure(f"{name}, from lists", ratio, "x mlxtend", detail=_agree(result, peer, name))
    rows, worst = f"geometric mean of {len(mining)} cases", min(mining, key=mining.__getitem__)
    yield Measure("First mine()", geometric_mean(mining.values()), "x pyfim", 5, detail=rows)
    yield Measure("First mine(), worst case", mining[worst], "x pyfim", 2, detail=worst)
    yield Measure("extend() and mine() from lists", geometric_mean(loading), "x pyfim", 2, detail=rows)
    detail = f"geometric mean of {len(serialising)} cases; pyfim is followed by a sort and orjson.dumps"
    yield Measure("mine() to ordered JSON", geometric_mean(serialising), "x pyfim", 3, detail=detail)


def _first_mine(baskets: Lists, clock: Any = time.process_time, **query: Any) -> tuple[float, maxset.Result]:
    window = maxset.Window()
    window.extend(baskets)
    return timed(lambda: window.mine(**query), clock)


def _hardest() -> Iterator[Measure]:
    dataset, kind, count = HARDEST
    baskets, name = datasets.load(dataset), f"{dataset}, {kind}, count {count}"
    seconds, result = _first_mine(baskets, kind=kind, min_count=count, threads=1)
    check(
        result.complete and (datasets.folder() is None or len(result) == 2_462_928), name
    )  # as FPmax* found
    peer = peers.pyfim(baskets, kind, count, limit=10.1 * seconds)
    detail = f"{len(result):,} sets in {_shown(seconds)}; pyfim {_agree(result, peer, name)}"
    yield Measure(name, peer.seconds / seconds, "x pyfim", 10, detail=detail)


def _threads() -> Iterator[Measure]:
    for dataset, kind, count in FOR_THREADS if allowed_cores() > 1 else []:
        if datasets.folder() is None and dataset not in datasets.STAND_INS:
            continue
        baskets, name = datasets.load(dataset), f"Two threads: {dataset}, {kind}, count {count}"
        best, answers = {}, set()
        for threads in (1, 2) * REPEATS:
            seconds, result = _first_mine(
                baskets, time.perf_counter, kind=kind, min_count=count, threads=threads
            )
            if threads not in best:
                answers.add(hash(tuple(result.json_chunks(2**20))))
            best[threads] = min(seconds, best.get(threads, seconds))
            del result  # so that each run finds the same memory free
        check(len(answers) == 1, name)
        detail = f"{_shown(best[1])} to {_shown(best[2])} by the clock"
        yield Measure(name, best[1] / best[2], "x one thread", 1.7, detail=detail)


def _odd_shapes() -> Iterator[Measure]:
    chance, short = random.Random(0), quest(100_000)
    rare = [[*basket, *(f"{number}.{part}" for part in range(10))] for number, basket in enumerate(short)]
    long = [[str(item) for item in chance.sample(range(2000), 1000)] for _ in range(8)]
    shapes = {
        "a million distinct items": (rare, 100),
        "eight 1,000-item baskets among short ones": (short[:20_000] + long, 4),
        "all baskets equal": ([[str(item) for item in range(40)]] * 100_000, 100),
        "a window of 100": (short[:100], 2),
    }
    for shape, (baskets, count) in shapes.items():
        for kind in ("maximal", "closed"):
            ours, result = _ours(baskets, kind=kind, min_count=count)
            peer = peers.pyfim(baskets, kind, count, limit=5)
            detail = f"{len(result):,} sets in {_shown(ours.mine)}; pyfim {_agree(result, peer, shape)}"
            yield Measure(f"{shape.capitalize()}, {kind}", peer.seconds / ours.mine, "x pyfim", detail=detail)


def _start_up() -> Iterator[Measure]:
    first_mine = "import maxset; w = maxset.Window(); w.add(['tea']); w.mine(min_count=1)"
    steps = {
        "First start: import, compile and mine": first_mine,
        "First start: compile the other kernels": "import maxset; maxset.warm_up()",
        "Later starts: import and mine": first_mine,
        "Later starts: load every kernel": "import maxset; maxset.warm_up()",
    }
    with tempfile.TemporaryDirectory() as cache:
        for name, code in steps.items():
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            yield Measure(name, time.perf_counter() - start, "s", detail="by the clock")
