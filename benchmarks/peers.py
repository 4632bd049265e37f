"""The other miners, which run in a process of their own where they may have to be stopped."""

import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from multiprocessing.connection import Connection
from operator import itemgetter
from typing import Any, NamedTuple

import fim
import pandas as pd
from mlxtend.frequent_patterns import fpmax
from mlxtend.preprocessing import TransactionEncoder

from benchmarks.measure import timed

Lists = list[list[str]]
Counted = list[tuple[Any, int]]
REPEATS = 3  # on both sides, of which the best time counts
SHORT_SECONDS = 0.5
_LONGEST_TRIAL = 10


class Run(NamedTuple):
    """CPU seconds. Without a fingerprint the miner was stopped, and would have taken longer."""

    seconds: float
    fingerprint: int | None = None


def fingerprint(itemsets: Iterable[tuple[Any, ...]]) -> int:
    """Equal for the same (items, count) pairs in any order."""
    return sum(hash((frozenset(itemset[0]), itemset[1])) for itemset in itemsets)


def pyfim(baskets: Lists, kind: str, min_count: int, limit: float = 20, repeats: int = REPEATS) -> Run:
    """The faster of fpgrowth and eclat."""
    best = Run(limit)
    for mine in _pyfim_miners(kind, min_count):
        run = _run_apart(mine, _for_pyfim(baskets), best.seconds, repeats)
        best = run if run.seconds < best.seconds else best
    return best


def pyfim_here(baskets: Lists, kind: str, min_count: int, *, trial: bool = True) -> Callable[[], Run]:
    """One run in this process, where pyfim finds memory as warm as maxset does.

    A trial apart first rules out an algorithm that is far slower than the other, and might take minutes.
    """
    miners, baskets = _pyfim_miners(kind, min_count), _for_pyfim(baskets)
    if trial:
        first = _run_apart(miners[0], baskets, _LONGEST_TRIAL, 1).seconds
        seconds = [first, _run_apart(miners[1], baskets, 2 * first, 1).seconds]
        miners = [mine for mine, taken in zip(miners, seconds, strict=True) if taken < 2 * min(seconds)]

    def run() -> Run:
        seconds, found = min((timed(partial(mine, baskets)) for mine in miners), key=itemgetter(0))
        return Run(seconds, fingerprint(found))

    return run


def _pyfim_miners(kind: str, min_count: int) -> list[Callable[[Lists], Counted]]:
    return [partial(algorithm, target=kind[0], supp=-min_count) for algorithm in (fim.fpgrowth, fim.eclat)]


def _for_pyfim(baskets: Lists) -> Lists:
    """An empty basket keeps it from omitting the sets that are in every basket."""
    return [*baskets, []]


def mlxtend(baskets: Lists, min_count: int, limit: float) -> Run:
    """Maximal sets by fpmax, with the encoding that it needs."""

    def mine(baskets: Lists) -> Counted:
        encoder = TransactionEncoder()
        table = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
        found = fpmax(table, (min_count - 0.5) / len(baskets), use_colnames=True)
        return [(items, round(support * len(baskets))) for support, items in found.itertuples(index=False)]

    return _run_apart(mine, baskets, limit, REPEATS)


def _run_apart(mine: Callable[[Lists], Counted], baskets: Lists, limit: float, repeats: int) -> Run:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=_report, args=(mine, baskets, limit, repeats, sender)
    )
    with warnings.catch_warnings(action="ignore"):  # the libraries' threads are idle
        process.start()
    sender.close()
    try:
        run: Run = receiver.recv()
    except EOFError:
        run = Run(limit)
    process.join()
    if process.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"a peer failed with exit code {process.exitcode}")
    return run


def _report(
    mine: Callable[[Lists], Counted], baskets: Lists, limit: float, repeats: int, sender: Connection
) -> None:
    baskets = [list(basket) for basket in baskets]  # so that the peer does not pay for copy-on-write
    times = []
    for _ in range(repeats):
        found = None
        signal.setitimer(signal.ITIMER_PROF, limit + max(limit / 2, SHORT_SECONDS))
        seconds, found = timed(lambda: mine(baskets), time.thread_time)  # the timer coarsens process_time
        signal.setitimer(signal.ITIMER_PROF, 0)
        times.append(seconds)
    if min(times) < limit:
        sender.send(Run(min(times), fingerprint(found)))
