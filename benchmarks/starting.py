"""How long a process takes to start, with and without compiled kernels, and how fast the image's are."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import maxset
from benchmarks import datasets
from benchmarks.measure import Measure, check, timed

WITH_KERNELS = Path(__file__).parents[1] / "deploy" / "with-kernels"
WARM_UP = [sys.executable, "-c", "import maxset; maxset.warm_up()"]
SEARCHES = [("retail", 88), ("T10I4D100K", 20), ("mushroom", 5), ("chess", 1500), ("connect", 30_000)]
ROUNDS = 3


def run() -> Iterator[Measure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _first_and_later(Path(folder))
        yield from _image(Path(folder, "kernels"))


def _run(command: list[str | Path], cache: Path, **variables: str) -> tuple[float, str]:
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache), **variables}
    run = partial(subprocess.run, command, env=env, check=True, capture_output=True, text=True)
    return timed(lambda: run().stdout, time.perf_counter)


def _first_and_later(folder: Path) -> Iterator[Measure]:
    (baskets := folder / "a.dat").write_text("tea jam\ntea jam\negg\n")
    mine, cache = (
        [sys.executable, "-m", "maxset_consumer", "mine", baskets, "--min-count=2"],
        folder / "kernels",
    )
    serial, _ = _run(["taskset", "-c", str(min(os.sched_getaffinity(0))), *WARM_UP], folder / "serial")
    first, answer = _run(mine, cache)
    check("jam, tea" in answer, "a first maxset mine")
    detail = f"{first:.1f} s against {serial:.1f} s, by the clock"
    yield Measure("A first maxset mine", first / serial, "of compiling all on one core", 0.5, True, detail)
    for name, command in {
        "Compiling the other kernels": WARM_UP,
        "A later maxset mine": mine,
        "A later start that loads every kernel": WARM_UP,
    }.items():
        yield Measure(name, _run(command, cache)[0], "s", detail="by the clock")


def _image(cache: Path) -> Iterator[Measure]:
    """Each build that this machine can run, against kernels compiled for just its processor."""
    cpus = subprocess.check_output([WITH_KERNELS, "--cpus"], text=True).split()
    search = [sys.executable, "-m", __name__]
    sides = {"": partial(_run, search, cache)}
    sides |= {cpu: partial(_run, [WITH_KERNELS, *search], cache, NUMBA_CPU_NAME=cpu) for cpu in cpus}
    rounds = [{cpu: json.loads(side()[1]) for cpu, side in sides.items()} for _ in range(ROUNDS)]
    check(len({str(sets) for each in rounds for _, sets in each.values()}) == 1, "the image's kernels")
    best = {
        cpu: geometric_mean(map(min, zip(*(each[cpu][0] for each in rounds), strict=True))) for cpu in sides
    }
    for cpu in cpus:
        name = f"The image's kernels for {cpu}{', which it chooses here' * (cpu == cpus[0])}"
        yield Measure(name, 100 * best[""] / best[cpu], "% of native", 95 if cpu == cpus[0] else None)


def _search() -> None:
    seconds, counts = [], []
    for dataset, count in SEARCHES if datasets.folder() else SEARCHES[:2]:
        baskets, runs = maxset.Baskets.encode(datasets.load(dataset)), []
        for _ in range(ROUNDS):
            (window := maxset.Window()).extend(baskets)
            runs.append(timed(partial(window.mine, "closed", min_count=count, threads=1)))
        seconds.append(min(taken for taken, _ in runs))
        counts.append((len(runs[0][1]), int(runs[0][1].ordered.counts.sum())))
    print(json.dumps([seconds, counts]))


if __name__ == "__main__":
    _search()
