"""What a window holds and what taking a basket in costs, as the window grows and its items change."""

import multiprocessing
import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.measure import Measure, check, timed
from maxset import Baskets, Query, Window, warm_up

WINDOW = 1_000_000
BATCH = 10_000
ID_BYTES = 16
GROUPS, GROUP_SIZE = 10_000, 1_000


def run() -> Iterator[Measure]:
    warm_up()
    lists = datasets.load("T10I5D1000K")
    seconds, batches = _encoded(lists)
    encoding = seconds / WINDOW * 1e9
    yield Measure("Baskets.encode, 10 items", encoding, "ns a basket")
    yield from _ever_new_items(batches)
    yield from _ten_times_the_window(batches, encoding)
    yield from _revisions(lists, batches)
    for size in (WINDOW, 10 * WINDOW):
        yield _cost_of_an_id(batches, size)
    # A process of its own, so that its peak is that of the groups alone.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        yield from pool.submit(_groups, batches[:20]).result()


def _encoded(lists: list[list[str]]) -> tuple[float, list[Baskets]]:
    return timed(lambda: [Baskets.encode(lists[first : first + BATCH]) for first in range(0, WINDOW, BATCH)])


def _renamed(batch: Baskets, prefix: str) -> Baskets:
    names = Baskets.labels([prefix + name for name in batch.names])
    return Baskets(batch.starts, batch.items, names.dictionary)


def _ever_new_items(batches: list[Baskets]) -> Iterator[Measure]:
    """Every batch brings names of its own, so the window holds about 90,000 and sees a million."""
    window, peaks = Window(WINDOW), []
    for batch in batches:
        window.extend(batch)
    yield Measure("A full window of 1,000,000", window.nbytes / WINDOW, "bytes a basket", 80, True)
    for lap in range(10):
        sizes = []
        for number, batch in enumerate(batches):
            window.extend(_renamed(batch, f"{lap}-{number}-"))
            sizes.append(window.nbytes)
        peaks.append(max(sizes))
    name = batches[0].names[0]
    expected = [0, int(np.count_nonzero(batches[0].items == 0))]
    check(window.view().counts([[f"8-0-{name}"], [f"9-0-{name}"]]) == expected, "counts of renamed items")
    yield Measure(
        "The same in its tenth window of ever-new items", peaks[-1] / WINDOW, "bytes a basket", 80, True
    )
    yield Measure("Tenth such window over the second", peaks[-1] / peaks[1], "ratio", 1.05, True)


def _ten_times_the_window(batches: list[Baskets], encoding: float) -> Iterator[Measure]:
    costs, sizes = [], []
    for size in (WINDOW // 10, WINDOW):
        window = Window(size)
        _feed(window, batches)
        stream = [_renamed(batch, "next ") for batch in batches]
        costs.append(timed(lambda: _feed(window, stream))[0] / WINDOW * 1e9)  # noqa: B023
        sizes.append(window.nbytes)
        check(len(window) == size, "the size of a full window")
        yield Measure(f"extend(Baskets), window {size:,}", costs[-1], "ns a basket")
    detail = f"from lists; {costs[1] / costs[0]:.2f} from encoded batches"
    slowdown = (encoding + costs[1]) / (encoding + costs[0])
    yield Measure("Ten times the window: time a basket", slowdown, "ratio", 1.5, True, detail)
    yield Measure("Ten times the window: memory", sizes[1] / sizes[0], "ratio", 11, True)


def _revisions(lists: list[list[str]], batches: list[Baskets]) -> Iterator[Measure]:
    """A fifth of the rows revise a basket that is in the window. Both windows are full, and take turns."""
    random, size = np.random.default_rng(0), WINDOW // 2
    revises = random.random(3 * WINDOW) < 0.2
    numbers = np.cumsum(~revises)
    numbers -= revises * (random.random(len(numbers)) * np.minimum(numbers, size // 2)).astype(np.int64)
    ids = (10**8 + numbers).reshape(3, -1, BATCH)
    plain, revised = Window(size), Window(size)
    for batch, own in zip(batches, ids[0], strict=True):
        plain.extend(batch)
        revised.extend(batch, ids=own)
    slices = [lists[first : first + BATCH] for first in range(0, WINDOW, BATCH)]
    for given, stream, named, target in (
        ("Baskets", batches, list(map(Baskets.labels, ids[1])), None),
        ("lists", slices, ids[2].astype(str).tolist(), 0.5),
    ):
        without = with_ids = 0.0
        for baskets, labels in zip(stream, named, strict=True):
            without += timed(partial(plain.extend, baskets))[0]
            with_ids += timed(partial(revised.extend, baskets, ids=labels))[0]
        detail = f"{with_ids / WINDOW * 1e9:.0f} and {without / WINDOW * 1e9:.0f} ns a row"
        name = f"extend({given}), 20% revisions"
        yield Measure(name, without / with_ids, "of the plain rate", target, detail=detail)
    check(len(revised) == size, "the size of a revised window")


def _cost_of_an_id(batches: list[Baskets], size: int) -> Measure:
    """The most that a window with ids has allocated over one without, while it is full and slides."""
    plain, named, extra = Window(size), Window(size), []
    for number in range(size * 3 // 2 // BATCH):
        batch = batches[number % len(batches)]
        plain.extend(batch)
        named.extend(batch, ids=10 ** (ID_BYTES - 1) + number * BATCH + np.arange(BATCH))
        if len(named) == size:
            extra.append((named.nbytes - plain.nbytes) / size - ID_BYTES)
    check(len(named) == len(plain) == size, "the size of a window with ids")
    return Measure(
        f"An id of {ID_BYTES} bytes, window {size:,}", max(extra), "bytes beyond its text", 40, True
    )


def _feed(window: Window, batches: list[Baskets]) -> None:
    for batch in batches:
        window.extend(batch)


def _groups(batches: list[Baskets]) -> list[Measure]:
    """Fill every group and slide by a half. The names are shuffled for each batch, so few baskets repeat."""
    warm_up()
    random = np.random.default_rng(0)
    window, seconds = Window(GROUP_SIZE), 0.0
    labels = Baskets.labels([f"store {number}" for number in range(GROUPS)])
    first_group = []
    for number in range(GROUP_SIZE * 3 // 2):
        batch, order = batches[number % len(batches)], random.permutation(GROUPS)
        shuffled = random.permutation(batch.name_count).astype(np.int32)
        batch, groups = Baskets(batch.starts, shuffled[batch.items], batch.dictionary), labels.take(order)
        seconds += timed(lambda: window.extend(batch, groups=groups))[0]  # noqa: B023
        first_group += batch.take(order == 0).to_lists()
    query, alone = Query(min_support=0.01), Window(GROUP_SIZE)
    alone.extend(first_group)
    check(list(window.view("store 0").run(query)) == list(alone.view().run(query)), "one group's itemsets")
    mining, _ = timed(lambda: [len(window.view(name).run(query)) for name in labels.names[:1000]])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    name = f"{GROUPS:,} groups of {GROUP_SIZE:,}"
    return [
        Measure(
            f"{name}: peak of the process",
            peak / 2**20,
            "MiB",
            1024,
            True,
            f"window {window.nbytes >> 20} MiB",
        ),
        Measure(f"{name}: extend(Baskets)", seconds / (1.5 * GROUPS * GROUP_SIZE) * 1e9, "ns a basket"),
        Measure(f"{name}: view and mine one", mining, "ms"),
    ]
