"""The whole worker on a private Apache Kafka, against other stream processors and across record shapes.

Rates are per CPU-second of the consuming process, from a full topic, once it is under way. Needs Linux.
A machine's speed drifts, so the contenders take turns, and each gets the median of its rounds.
"""

import itertools
import os
import re
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fim
import numpy as np
from confluent_kafka import Producer
from msgspec.json import Decoder, encode

from benchmarks import peers_kafka
from benchmarks.measure import Measure, check, timed
from benchmarks.quest import quest
from maxset_topics.messages import Snapshot
from tests.support.command import maxset
from tests.support.kafka import LocalKafka, create_topic, quiet
from tests.support.subscriber import Subscriber, itemsets, reaches
from tests.support.workers import Worker, Workers, flags

PARTITIONS = 4
DISTINCT = 500_000  # more than the windows hold together, so that repeating them saves nothing
RECORDS = 2_000_000
GROUPS, GROUP_WINDOW = 10_000, 1_000
RESTORED = 1_000_000
WARM_UP = 10_000
ROUNDS = 5
TIME_WINDOW = "100s"  # at four records a millisecond, it holds as many baskets as the default one
WINDOWS = ("3s", "70s", "490s")  # as an hour, a day and a week are to each other
SETTINGS = {"start": "beginning", "every": 1, "min_support": 0.005, "session_timeout": None}
QUIX, FAUST = "Quix Streams, JSON parse only", "stock Faust agent, no parsing"
SHORT_RUNS = ("plain", "time window", "nested path")  # these vary most, so they run twice a round
FIELD_SIZES = {"service": 40, "status": 6, "region": 8, "method": 4, "version": 12, "customer": 500}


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


def run() -> Iterator[Measure]:
    baskets = quest(DISTINCT)
    with LocalKafka() as kafka:
        plain = _fill(kafka.bootstrap, baskets, [{"items": basket} for basket in baskets])
        shapes, peaks, groups = _shapes(plain), list[float](), f"{GROUPS:,} groups of {GROUP_WINDOW:,}"
        shapes[f"{groups}, re-keyed, a snapshot each 10 s"] = partial(_group_rate, _grouped(plain), peaks), 40
        peer = partial(peers_kafka.rate, bootstrap=plain.bootstrap, topic=plain.topic, warm_up=WARM_UP)
        contenders: dict[str, Callable[[], float]] = {
            "plain": partial(_rate, plain),
            QUIX: partial(peer, "quix_parse", records=500_000),
            FAUST: partial(peer, "faust_agent", records=40_000),
            **{label: work for label, (work, _) in shapes.items()},
        }
        rates = {label: Rates() for label in contenders}
        for label in [*SHORT_RUNS, *contenders] * ROUNDS:
            rates[label].append(contenders[label]())
        rate = rates["plain"].median
        yield Measure("worker, plain records", rate, "baskets/CPU-s", detail=str(rates["plain"]))
        for label, target in ((QUIX, 2), (FAUST, 25)):
            yield Measure(
                f"worker against {label}", rate / rates[label].median, "x", target, detail=str(rates[label])
            )
        for label, (_, goal) in shapes.items():
            yield Measure(
                label, 100 * rates[label].median / rate, "% of plain", goal, detail=str(rates[label])
            )
        yield Measure(f"{groups}, peak memory of the worker", max(peaks), "MiB", 1024, lower_is_better=True)
        yield from _sharing(plain)
        yield _replay(plain)
        yield _restore(plain)
        with _deployment(plain) as (workers, subscriber):
            workers.start()
            subscriber.wait_snapshot(scope="topic", ends=plain.ends)
            yield _round_trip(subscriber)


def _round_trip(subscriber: Subscriber) -> Measure:
    times = []
    for step in range(15):  # each threshold is new, so no answer is a repeat
        started = time.perf_counter()
        request_id = subscriber.request(min_support=(100 - step) / 10_000)
        subscriber.wait(lambda wanted=request_id: wanted in subscriber.answers, "a reply", pause=0.001)
        times.append(1000 * (time.perf_counter() - started))
    detail = f"{subscriber.answers[request_id][0].baskets:,} baskets; slowest {max(times):.0f} ms"
    return Measure("request round trip, median", statistics.median(times), "ms", detail=detail)


def _sharing(plain: Input) -> Iterator[Measure]:
    rounds = [(*_ingest_cost(plain, WINDOWS), *_ingest_cost(plain, WINDOWS[-1:])) for _ in range(ROUNDS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    for what, unit, three, one in zip(
        ("CPU", "memory"), ("CPU-s", "MiB"), medians[:2], medians[2:], strict=True
    ):
        name, detail = (
            f"three windows against the longest alone, {what}",
            f"{three:.2f} against {one:.2f} {unit}",
        )
        yield Measure(name, three / one, "x", 1.3, lower_is_better=True, detail=detail)


def _ingest_cost(plain: Input, windows: Sequence[str]) -> tuple[float, float]:
    """The CPU time to read the input into all windows, with no timer, and the memory gained by then."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        config.writelines(f'analysis.last-{window}.window = "{window}"\n' for window in windows)
        config.flush()
        settings = {"config": config.name, "every": "1h", "idle_after": "1h"}
        with _deployment(plain, **settings) as (workers, subscriber):
            worker = workers.start()
            first, idle = _reading(worker, WARM_UP), _memory(worker, "VmRSS")
            _reading(worker, plain.records)
            for window in windows:
                ask = partial(subscriber.ask, analysis=f"last-{window}", min_count=10**9)
                subscriber.wait(
                    lambda ask=ask: reaches(ask()[0], plain.ends), "the topic's window", pause=0.1
                )
            cost = (
                _reading(worker, plain.records).cpu_seconds - first.cpu_seconds,
                _memory(worker, "VmHWM") - idle,
            )
            _check(subscriber.ask(analysis=f"last-{windows[0]}")[0], plain)
            return cost


def _memory(worker: Worker, kind: str) -> float:
    """In MiB."""
    return (
        int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[0]) / 1024
    )


def _replay(plain: Input) -> Measure:
    """Both give the same window, and both are charged their whole process, start-up included."""
    rounds = [(_worker_seconds(plain), _replay_seconds(plain)) for _ in range(ROUNDS)]
    worker, replay = map(statistics.median, zip(*rounds, strict=True))
    detail = f"{replay:.2f} CPU-s against {worker:.2f}, for {plain.records:,} records"
    return Measure("replay against the worker, time window", worker / replay, "x", 1, detail=detail)


def _worker_seconds(plain: Input) -> float:
    with _deployment(plain, window=TIME_WINDOW, idle_after="1h") as (workers, subscriber):
        worker = workers.start()
        subscriber.wait_snapshot(scope="topic", ends=plain.ends)
        return _reading(worker, plain.records).cpu_seconds


def _replay_seconds(plain: Input) -> float:
    settings = {"window": TIME_WINDOW, "every": TIME_WINDOW, "min_support": SETTINGS["min_support"]}
    arguments = flags({"bootstrap": plain.bootstrap, "topic": plain.topic, "json": True, **settings})
    seconds, done = timed(partial(maxset, "replay", *arguments), lambda: sum(os.times()[2:4]))
    snapshots = Decoder(Snapshot).decode_lines(done.stdout)
    check(sum(snapshot.baskets for snapshot in snapshots) == plain.records, "the baskets of all steps")
    _check(snapshots[-1], plain)
    return seconds


def _restore(plain: Input) -> Measure:
    rounds = [_ingest_and_restore(plain) for _ in range(ROUNDS)]
    ingest, restore = map(statistics.median, zip(*rounds, strict=True))
    detail = f"{restore:.2f} s against {ingest:.2f} s, by the wall clock"
    return Measure("restoring 1,000,000 baskets against ingesting", ingest / restore, "x", 10, detail=detail)


def _ingest_and_restore(plain: Input) -> tuple[float, float]:
    with _deployment(plain, window=RESTORED // PARTITIONS, start="window") as (workers, subscriber):
        worker = workers.start()
        first, last = _reading(worker, WARM_UP), _reading(worker, RESTORED)
        ingest = RESTORED * (last.wall_seconds - first.wall_seconds) / (last.accepted - first.accepted)
        worker.stop()
        subscriber.drain()
        seen = len(subscriber.snapshots)
        worker = workers.start()
        snapshot = subscriber.wait_snapshot(since=seen, scope="topic", ends=plain.ends, baskets=RESTORED)
        _check(snapshot, plain)
        return ingest, worker.metric("maxset_restore_seconds_sum")


def _shapes(plain: Input) -> dict[str, tuple[Callable[[], float], int]]:
    """What measures each, and its target."""
    fill, baskets = partial(_fill, plain.bootstrap), plain.baskets
    orders = ({"order": {"lines": [{"sku": item, "qty": 1} for item in basket]}} for basket in baskets)
    events = _events()
    pairs = [[f"{field}={value}" for field, value in event.items()] for event in events]
    return {
        "time window": (partial(_rate, plain, window=TIME_WINDOW, idle_after="1h"), 80),
        "nested path": (partial(_rate, fill(baskets, orders), items="order.lines[*].sku"), 60),
        "20% revisions": (partial(_revised_rate, _revised(plain)), 50),
        "field mode": (partial(_rate, fill(pairs, events), fields=",".join(FIELD_SIZES)), 60),
    }


def _row_id(number: int) -> int:
    """Every fifth record revises one that came 20,000 earlier in its partition."""
    return number - 20_004 if number // PARTITIONS % 5 == 0 and number >= 20_004 else number


def _revised(plain: Input) -> Input:
    heads = [encode({"items": basket})[:-1] for basket in plain.baskets]
    values = (b'%b,"id":%d}' % (heads[number % len(heads)], _row_id(number)) for number in range(RECORDS))
    return Input(plain.bootstrap, _write(plain.bootstrap, values), plain.baskets, RECORDS)


def _revised_rate(source: Input) -> float:
    """The window is as large as the plain worker's four together."""

    def is_live(number: int) -> bool:
        later = number + 20_004
        return later >= source.records or _row_id(later) != number

    return _rate(source, is_live, upsert_by="id", window=PARTITIONS * 100_000)


def _events() -> list[dict[str, str]]:
    random = np.random.default_rng(0)
    columns = [(random.zipf(1.5, DISTINCT) % size).tolist() for size in FIELD_SIZES.values()]
    return [
        {field: f"{field[0]}{value}" for field, value in zip(FIELD_SIZES, row, strict=True)}
        for row in zip(*columns, strict=True)
    ]


def _store(number: int) -> str:
    return f"store{number // PARTITIONS % GROUPS}"  # every store is in every partition


def _grouped(plain: Input) -> Input:
    records, turn = GROUPS * GROUP_WINDOW, GROUPS * PARTITIONS
    cycle = [*plain.baskets, plain.baskets[0]]  # with this length no store sees a basket twice
    heads = [encode({"items": basket})[:-1] for basket in cycle]
    tails = [f',"store":"{_store(number)}"}}'.encode() for number in range(turn)]
    values = (heads[number % len(heads)] + tails[number % turn] for number in range(records))
    return Input(plain.bootstrap, _write(plain.bootstrap, values), cycle, records)


def _group_rate(source: Input, peaks: list[float]) -> float:
    """Adds the worker's peak memory, in MiB, to `peaks`."""
    settings = {"group_by": "store", "window": GROUP_WINDOW, "min_support": None, "min_count": 50}
    with _deployment(source, every=10, **settings) as (workers, subscriber):
        worker = workers.start()
        first = _reading(worker, WARM_UP)
        last = _reading(worker, source.records, "maxset_window_baskets")
        (snapshot,) = subscriber.ask(group="store7", min_count=5)
        _check(snapshot, source, lambda number: _store(number) == "store7")
        check(snapshot.baskets == GROUP_WINDOW, "the size of a group's window")
        peaks.append(_memory(worker, "VmHWM"))
    return (source.records - first.accepted) / (last.cpu_seconds - first.cpu_seconds)


def _fill(bootstrap: str, baskets: Sequence[list[str]], documents: Iterable[object]) -> Input:
    values = itertools.islice(itertools.cycle(map(encode, documents)), RECORDS)
    return Input(bootstrap, _write(bootstrap, values), baskets, RECORDS)


def _write(bootstrap: str, values: Iterable[bytes]) -> str:
    topic = f"input-{uuid.uuid4().hex[:8]}"
    create_topic(bootstrap, topic, PARTITIONS)
    config = {"enable.idempotence": True, "linger.ms": 50, "delivery.report.only.error": True}
    producer = Producer(quiet(bootstrap) | config)
    producer.list_topics(topic, timeout=30)  # records queued before their partitions are known are slow
    an_hour_ago = time.time_ns() // 1_000_000 - 3_600_000
    for number, value in enumerate(values):
        offset, partition = divmod(number, PARTITIONS)
        producer.produce(topic, value, None, partition, timestamp=an_hour_ago + offset)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()
    return topic


@contextmanager
def _deployment(source: Input, **settings: Any) -> Iterator[tuple[Workers, Subscriber]]:
    name = f"bench-{uuid.uuid4().hex[:8]}"
    with (
        Workers(
            source.bootstrap, name, show_logs=False, topic=source.topic, **SETTINGS | settings
        ) as workers,
        Subscriber(source.bootstrap, name, roles=["results"]) as subscriber,
    ):
        yield workers, subscriber


def _rate(source: Input, belongs: Callable[[int], bool] = lambda _: True, **settings: Any) -> float:
    """Counts all the worker's CPU time up to the snapshot of the last record."""
    with _deployment(source, **settings) as (workers, subscriber):
        worker = workers.start()
        first = _reading(worker, WARM_UP)
        snapshot = subscriber.wait_snapshot(scope="topic", ends=source.ends)
        last = _reading(worker, source.records)
    _check(snapshot, source, belongs)
    return (last.accepted - first.accepted) / (last.cpu_seconds - first.cpu_seconds)


def _reading(worker: Worker, least: int, metric: str = "maxset_records_total") -> Reading:
    """The first scrape in which a metric has reached `least`."""

    def scrape() -> Reading | None:
        metrics = worker.metrics()
        totals = metrics("maxset_records_total", outcome="accepted"), metrics("process_cpu_seconds_total")
        return Reading(*totals, time.perf_counter()) if metrics(metric) >= least else None

    reading: Reading = worker.wait(scrape, f"{metric} to reach {least}", timeout=900)
    return reading


def _check(snapshot: Snapshot, source: Input, belongs: Callable[[int], bool] = lambda _: True) -> None:
    """Compare with pyfim on the records that the snapshot names."""
    numbers = (
        offset * PARTITIONS + partition
        for partition, span in snapshot.offsets.items()
        for offset in range(span.first, span.next)
    )
    baskets = [source.baskets[number % len(source.baskets)] for number in numbers if belongs(number)]
    found = fim.fpgrowth([*baskets, []], target="m", supp=-snapshot.min_count)
    check(snapshot.complete and snapshot.baskets == len(baskets) > 0, "the baskets of the final snapshot")
    check(itemsets(snapshot) == {frozenset(items): count for items, count in found}, "the final snapshot")
