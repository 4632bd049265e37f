"""The comparisons of the two papers, at sizes where their algorithms finish in interpreted Python."""

import gc
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from benchmarks.measure import check, timed
from benchmarks.papers.cfi_stream import CfiStream
from benchmarks.papers.clostream import CloStream
from benchmarks.papers.max_fism import MaxFism
from benchmarks.papers.mfi_trans_sw import MfiTransSw
from benchmarks.papers.moment import Moment
from benchmarks.quest import quest
from maxset import ClosedTable, Window
from maxset.query import Query

Stream = list[list[str]]

POINT_SECONDS = 8  # of CPU; an algorithm that needs more drops out of the series
SLIDES, SLIDE_SECONDS = 100, 0.5
ADDITIONS, CFI_ADDITIONS = 1_000, 3


class Point(NamedTuple):
    algorithm: str
    x: float
    milliseconds: float
    megabytes: float


class Series(NamedTuple):
    title: str
    x_label: str
    time_label: str
    points: list[Point]


class _Maxset:
    """`Window` behind the interface of the plain algorithms."""

    def __init__(self, size: int, min_count: int) -> None:
        self.window, self.min_count = Window(size=size), min_count
        self.add = self.window.add

    def mine(self) -> dict[frozenset[str], int]:
        return _counts(self.window, "maximal", self.min_count)


SLIDERS: dict[str, tuple[type[MaxFism | Moment | MfiTransSw | _Maxset], str]] = {
    "Max-FISM": (MaxFism, "maximal"),
    "Moment": (Moment, "closed"),
    "MFI-TransSW": (MfiTransSw, "frequent"),
    "maxset": (_Maxset, "maximal"),
}


def max_fism_by_window() -> Iterator[Series]:
    """Figures 7 and 8."""
    for name, stream, support in (
        ("T10I5", quest(25_700, 10, 5), 0.03),
        ("T30I20", quest(25_700, 30, 20), 0.1),
    ):
        settings = [(size, size, support) for size in (100, 400, 1_600, 6_400, 25_600)]
        yield _slide_series(f"{name}, support {support:.0%}", "window (baskets)", stream, settings)


def max_fism_by_support() -> Iterator[Series]:
    """Figure 9."""
    for name, stream, percents in (
        ("T10I5", quest(500, 10, 5), (8, 4, 3, 2, 1, 0.5)),
        ("T30I20", quest(500, 30, 20), (20, 14, 10, 7, 5, 3)),
    ):
        settings = [(percent, 400, percent / 100) for percent in percents]
        yield _slide_series(f"{name}, window 400", "support (%)", stream, settings)


def clostream_additions() -> Iterator[Series]:
    """Figures 1 and 2: the same baskets are added to tables of several sizes."""
    for pattern_size in (2, 4):
        stream = quest(20_000 + ADDITIONS, 5, pattern_size, items=2_000)
        points = [
            point
            for size in (2_500, 5_000, 10_000, 20_000)
            for point in _additions(size, stream[:size], stream[-ADDITIONS:], with_cfi=True)
        ]
        yield Series(f"T5I{pattern_size}", "baskets before", "ms to add a basket", points)


def clostream_by_basket_size() -> Iterator[Series]:
    """Figure 3."""
    points: list[Point] = []
    for basket_size in (3, 5, 7, 10):
        stream = quest(5_000 + ADDITIONS, basket_size, 4, items=2_000)
        points += _additions(basket_size, stream[:-ADDITIONS], stream[-ADDITIONS:], with_cfi=False)
    yield Series("I4, 5,000 baskets before", "mean basket size", "ms to add a basket", points)


def _slide_series(title: str, x_label: str, stream: Stream, settings: list[tuple[Any, int, float]]) -> Series:
    points = []
    for name in SLIDERS:
        with suppress(TimeoutError):
            for x, size, support in settings:
                min_count = Query(min_support=support).threshold(size)
                points.append(Point(name, x, *_slide(name, stream, size, min_count)))
    return Series(title, x_label, "ms to slide by one basket and mine", points)


def _slide(name: str, stream: Stream, size: int, min_count: int) -> tuple[float, float]:
    algorithm, kind = SLIDERS[name]
    miner = algorithm(size, min_count)
    with _cpu_limit(POINT_SECONDS):
        for basket in stream[:size]:
            miner.add(basket)
        # Before any mining, since the paper counts the summary alone.
        megabytes = _megabytes(miner)
        slides, start = 0, time.process_time()
        while slides < SLIDES and time.process_time() - start < SLIDE_SECONDS:
            miner.add(stream[size + slides])
            found = miner.mine()
            slides += 1
        milliseconds = 1000 * (time.process_time() - start) / slides
    window = Window()
    window.extend(stream[slides : size + slides])
    check(found == _counts(window, kind, min_count), f"{name} on a window of {size}")
    return milliseconds, megabytes


def _additions(x: int, before: Stream, added: Stream, with_cfi: bool) -> Iterator[Point]:
    printed, table = CloStream(), ClosedTable()
    add_each(printed, before)
    table.extend(before)
    if with_cfi:
        # It would take hours to get here by itself, so it starts from CloStream's closed sets.
        cfi = CfiStream()
        for itemset, count in printed.mine().items():
            cfi.put(tuple(sorted(itemset)), count)
        # Its cost doubles with each item, so baskets of just the mean size flatter it.
        typical = [basket for basket in added if len(basket) == 5][:CFI_ADDITIONS]
        seconds, _ = timed(lambda: add_each(cfi, typical))
        yield Point("CFI-Stream", x, 1000 * seconds / CFI_ADDITIONS, _megabytes(cfi))
    for name, miner, work in (
        ("CloStream", printed, lambda: add_each(printed, added)),
        ("maxset", table, lambda: table.extend(added)),
    ):
        megabytes = _megabytes(miner)
        yield Point(name, x, 1000 * timed(work)[0] / len(added), megabytes)
    check(printed.mine() == _counts(table, "closed", 1), f"ClosedTable after {len(before)} baskets")


def add_each(miner: CloStream | CfiStream | Window, baskets: Stream) -> None:
    for basket in baskets:
        miner.add(basket)


def _counts(window: Window, kind: str, min_count: int) -> dict[frozenset[str], int]:
    return {frozenset(found.items): found.count for found in window.mine(kind=kind, min_count=min_count)}


def _megabytes(miner: object) -> float:
    """The size of maxset's arrays, or of every object that a plain algorithm holds."""
    miner = miner.window if isinstance(miner, _Maxset) else miner
    if isinstance(miner, Window):
        return miner.nbytes / 1e6
    sizes: dict[int, int] = {}
    level = [miner]
    while level:
        fresh = {id(held): held for held in level if id(held) not in sizes and not isinstance(held, type)}
        sizes |= {identity: sys.getsizeof(held) for identity, held in fresh.items()}
        level = gc.get_referents(*fresh.values())
    return sum(sizes.values()) / 1e6


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
