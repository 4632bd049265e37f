"""One worker on a very large topic window: its memory, the time of a round, and the time to restore.

It needs about 6 GB of disk and 16 GB of memory.
"""

import itertools
import statistics
import time
from collections.abc import Iterator, Sequence

from msgspec.json import encode

from benchmarks.measure import Measure
from benchmarks.quest import quest
from benchmarks.rig import DISTINCT, PARTITIONS, Input, check_itemsets, deployment, memory, write
from maxset_topics.messages import Snapshot
from tests.support.kafka import LocalKafka
from tests.support.subscriber import Sender, Subscriber, reaches
from tests.support.workers import Worker

BASKETS = 50_000_000
RARE_ITEMS = 1000  # each is too rare to be frequent
SLIDES = 3
PATIENCE = 3600


def run() -> Iterator[Measure]:
    with LocalKafka() as kafka:
        yield from measures(kafka.bootstrap, quest(DISTINCT), BASKETS)


def measures(
    bootstrap: str, baskets: Sequence[list[str]], size: int, most_mib: float | None = None
) -> Iterator[Measure]:
    """The window always holds whole laps of `baskets`, so pyfim can check it on one lap."""
    values, name = _distinct_records(baskets), f"a topic window of {size:,}"
    source = Input(bootstrap, write(bootstrap, itertools.islice(values, size)), baskets, size)
    sender, rounds = Sender(bootstrap, source.topic), []
    with deployment(source, window=size // PARTITIONS, timeout=PATIENCE) as (workers, subscriber):
        started, worker = time.perf_counter(), workers.start()
        _whole(worker, subscriber, source.ends)
        yield Measure(f"{name}: from the start to a whole snapshot", time.perf_counter() - started, "s")
        for _ in range(SLIDES):
            ends = sender.send_all(itertools.islice(values, size // 100), PARTITIONS)
            started = time.perf_counter()
            slid = _whole(worker, subscriber, ends)
            rounds.append(time.perf_counter() - started)
        detail = "from the last record to its snapshot: " + ", ".join(f"{each:.1f} s" for each in rounds)
        yield Measure(f"{name}: a round after a 1% slide", statistics.median(rounds), "s", detail=detail)
        time.sleep(21)  # for the worker to give back what it has freed
        detail = f"{memory(worker, 'VmRSS'):,.0f} MiB at rest"
        yield Measure(f"{name}: peak memory", memory(worker, "VmHWM"), "MiB", most_mib, True, detail)
        worker.stop(PATIENCE)
        stopped_ms = time.time_ns() // 1_000_000
        started, worker = time.perf_counter(), workers.start()
        restored = _whole(worker, subscriber, ends, stopped_ms)
        seconds, own = time.perf_counter() - started, worker.metric("maxset_restore_seconds_sum")
        detail = f"{own:.1f} s of it to restore the partitions; peak {memory(worker, 'VmHWM'):,.0f} MiB"
        yield Measure(f"{name}: from a restart to a whole snapshot", seconds, "s", detail=detail)
    for snapshot in (slid, restored):
        check_itemsets(snapshot, baskets, copies=size // len(baskets))


def _distinct_records(baskets: Sequence[list[str]]) -> Iterator[bytes]:
    """The baskets over and over, with a rare item that differs from lap to lap."""
    heads = [encode({"items": [*basket, "r"]}).removesuffix(b'"]}') for basket in baskets]
    tails = [b'%d"]}' % number for number in range(RARE_ITEMS)]
    for lap in itertools.count():
        yield from map(bytes.__add__, heads, itertools.cycle(tails[lap:] + tails[:lap]))


def _whole(worker: Worker, subscriber: Subscriber, ends: dict[int, int], after_ms: int = 0) -> Snapshot:
    """The first snapshot of the topic that has read up to `ends`."""

    def find() -> Snapshot | None:
        recent = (each for each in subscriber.snapshots[:] if each.time_ms > after_ms)
        return next((each for each in recent if each.scope == "topic" and reaches(each, ends)), None)

    snapshot: Snapshot = worker.wait(find, "a snapshot of the whole topic", PATIENCE)
    return snapshot
