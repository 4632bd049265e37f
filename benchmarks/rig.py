"""What the suites that run a worker share: full topics, deployments, readings and the check of an answer.

Rates are per CPU-second of the consuming process, from a full topic, once it is under way. Needs Linux.
"""

import itertools
import math
import re
import statistics
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import fim
from confluent_kafka import Producer
from msgspec.json import encode

from benchmarks.measure import check
from maxset_topics.messages import Snapshot
from tests.support.kafka import create_topic, quiet
from tests.support.subscriber import Subscriber, itemsets
from tests.support.workers import Worker, Workers

PARTITIONS = 4
DISTINCT = 500_000  # more than the windows hold together, so that repeating them saves nothing
RECORDS = 1_500_000
WARM_UP = 10_000
ROUNDS = 3
TIME_WINDOW = "100s"  # at four records a millisecond, it holds as many baskets as the default one
SETTINGS = {"start": "beginning", "every": 1, "min_support": 0.005, "session_timeout": None}


@dataclass(frozen=True)
class Input:
    """A topic whose record number n holds `baskets[n % len(baskets)]`, in partition n % PARTITIONS."""

    bootstrap: str
    topic: str
    baskets: Sequence[list[str]]
    records: int

    @property
    def ends(self) -> dict[int, int]:
        return dict.fromkeys(range(PARTITIONS), self.records // PARTITIONS)


class Reading(NamedTuple):
    accepted: float
    cpu_seconds: float
    wall_seconds: float


class Rates(list[float]):
    @property
    def median(self) -> float:
        return statistics.median(self)

    def __str__(self) -> str:
        return f"{self.median:,.0f}/CPU-s, from {min(self):,.0f} to {max(self):,.0f}"


def in_turns(contenders: Mapping[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, Rates]:
    """A machine's speed drifts, so the contenders take turns, and each gets the median of its rounds."""
    rates = {label: Rates() for label in contenders}
    for label in [*contenders] * rounds:
        rates[label].append(contenders[label]())
    return rates


def fill(bootstrap: str, baskets: Sequence[list[str]], documents: Iterable[object]) -> Input:
    values = itertools.islice(itertools.cycle(map(encode, documents)), RECORDS)
    return Input(bootstrap, write(bootstrap, values), baskets, RECORDS)


def write(bootstrap: str, values: Iterable[bytes], partitions: int = PARTITIONS) -> str:
    """A new topic. Its records are dealt out in turn, and stamped at four a millisecond."""
    topic = f"input-{uuid.uuid4().hex[:8]}"
    create_topic(bootstrap, topic, partitions)
    config = {"enable.idempotence": True, "linger.ms": 50, "delivery.report.only.error": True}
    producer = Producer(quiet(bootstrap) | config)
    producer.list_topics(topic, timeout=30)  # records queued before their partitions are known are slow
    a_day_ago = time.time_ns() // 1_000_000 - 86_400_000
    for number, value in enumerate(values):
        producer.produce(topic, value, None, number % partitions, timestamp=a_day_ago + number // 4)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()
    return topic


@contextmanager
def deployment(source: Input, **settings: Any) -> Iterator[tuple[Workers, Subscriber]]:
    name = f"bench-{uuid.uuid4().hex[:8]}"
    with (
        Workers(
            source.bootstrap, name, show_logs=False, topic=source.topic, **SETTINGS | settings
        ) as workers,
        Subscriber(source.bootstrap, name, roles=["results"]) as subscriber,
    ):
        yield workers, subscriber


def rate(source: Input, belongs: Callable[[int], bool] = lambda _: True, **settings: Any) -> float:
    """Counts all the worker's CPU time up to the snapshot of the last record."""
    with deployment(source, **settings) as (workers, subscriber):
        worker = workers.start()
        first = reading(worker, WARM_UP)
        snapshot = subscriber.wait_snapshot(scope="topic", ends=source.ends)
        last = reading(worker, source.records)
    check_snapshot(snapshot, source, belongs)
    return (last.accepted - first.accepted) / (last.cpu_seconds - first.cpu_seconds)


def reading(worker: Worker, least: int, metric: str = "maxset_records_total") -> Reading:
    """The first scrape in which a metric has reached `least`."""

    def scrape() -> Reading | None:
        metrics = worker.metrics()
        totals = metrics("maxset_records_total", outcome="accepted"), metrics("process_cpu_seconds_total")
        return Reading(*totals, time.perf_counter()) if metrics(metric) >= least else None

    reading: Reading = worker.wait(scrape, f"{metric} to reach {least}", timeout=900)
    return reading


def memory(worker: Worker, kind: str) -> float:
    """In MiB."""
    return (
        int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[0]) / 1024
    )


def check_snapshot(
    snapshot: Snapshot, source: Input, belongs: Callable[[int], bool] = lambda _: True
) -> None:
    """Compare with pyfim on the records that the snapshot names."""
    numbers = (
        offset * PARTITIONS + partition
        for partition, span in snapshot.offsets.items()
        for offset in range(span.first, span.next)
    )
    check_itemsets(snapshot, [source.baskets[n % len(source.baskets)] for n in numbers if belongs(n)])


def check_itemsets(snapshot: Snapshot, baskets: Sequence[list[str]], copies: int = 1) -> None:
    """Compare with pyfim, for a snapshot that holds so many copies of these baskets."""
    found = fim.fpgrowth([*baskets, []], target="m", supp=-math.ceil(snapshot.min_count / copies))
    expected = {frozenset(items): copies * count for items, count in found}
    check(
        snapshot.complete and snapshot.baskets == copies * len(baskets) > 0,
        "the baskets of the final snapshot",
    )
    check(itemsets(snapshot) == expected, "the final snapshot")
