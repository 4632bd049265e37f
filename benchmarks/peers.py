"""The other miners, each run in a process of its own so that it can be stopped."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import fim
import orjson
import pandas as pd
from mlxtend.frequent_patterns import fpmax
from mlxtend.preprocessing import TransactionEncoder

from benchmarks.measure import timed

Lists = list[list[str]]
Counted = list[tuple[Any, int]]
REPEATS = 3
SHORT_SECONDS = 0.5  # anything quicker is repeated, and its best time taken


class Run(NamedTuple):
    """CPU seconds. Without a fingerprint the miner was stopped, and would have taken longer."""

    seconds: float
    fingerprint: int | None = None
    serialising_seconds: float = 0


def fingerprint(itemsets: Iterable[tuple[Any, ...]]) -> int:
    """Equal for the same (items, count) pairs in any order."""
    return sum(hash((frozenset(itemset[0]), itemset[1])) for itemset in itemsets)


def pyfim(baskets: Lists, kind: str, min_count: int, limit: float = 20) -> Run:
    """The faster of eclat and fpgrowth."""
    best = Run(limit)
    for algorithm in (fim.eclat, fim.fpgrowth):
        # The empty basket keeps pyfim from omitting the sets that are in every basket.
        run = _run_apart(partial(algorithm, target=kind[0], supp=-min_count), [*baskets, []], best.seconds)
        best = run if run.seconds < best.seconds else best
    return best


def mlxtend(baskets: Lists, min_count: int, limit: float) -> Run:
    """Maximal sets by fpmax, with the encoding that it needs."""

    def mine(baskets: Lists) -> Counted:
        encoder = TransactionEncoder()
        table = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
        found = fpmax(table, (min_count - 0.5) / len(baskets), use_colnames=True)
        return [(items, round(support * len(baskets))) for support, items in found.itertuples(index=False)]

    return _run_apart(mine, baskets, limit)


def _run_apart(mine: Callable[[Lists], Counted], baskets: Lists, limit: float) -> Run:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=_report, args=(mine, baskets, limit, sender))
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


def _report(mine: Callable[[Lists], Counted], baskets: Lists, limit: float, sender: Connection) -> None:
    baskets = [list(basket) for basket in baskets]  # so that the peer does not pay for copy-on-write
    times = []
    for _ in range(REPEATS):
        signal.setitimer(signal.ITIMER_PROF, limit + min(limit, SHORT_SECONDS))
        seconds, found = timed(lambda: mine(baskets), time.thread_time)  # the timer coarsens process_time
        signal.setitimer(signal.ITIMER_PROF, 0)
        times.append(seconds)
        if seconds > SHORT_SECONDS:
            break
    if min(times) < limit:
        sender.send(Run(min(times), fingerprint(found), timed(lambda: _serialise(found, len(baskets)))[0]))


def _serialise(found: Counted, baskets: int) -> bytes:
    ordered = sorted((-count, -len(items), sorted(items)) for items, count in found)
    return orjson.dumps(
        [{"items": items, "count": -key, "support": -key / baskets} for key, _, items in ordered]
    )
