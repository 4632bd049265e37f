"""What the worker's windows cost to share, to replay and to restore."""

import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.json import Decoder

from benchmarks.measure import Measure, check, timed
from benchmarks.quest import quest
from benchmarks.rig import (
    DISTINCT,
    PARTITIONS,
    ROUNDS,
    SETTINGS,
    TIME_WINDOW,
    WARM_UP,
    Input,
    check_snapshot,
    deployment,
    fill,
    memory,
    reading,
)
from maxset_topics.messages import Snapshot
from tests.support.command import maxset
from tests.support.kafka import LocalKafka
from tests.support.subscriber import reaches
from tests.support.workers import flags

RESTORED = 1_000_000
WINDOWS = ("3s", "70s", "490s")  # as an hour, a day and a week are to each other


def run() -> Iterator[Measure]:
    baskets = quest(DISTINCT)
    with LocalKafka() as kafka:
        plain = fill(kafka.bootstrap, baskets, [{"items": basket} for basket in baskets])
        yield from _sharing(plain)
        yield _replay(plain)
        yield _restore(plain)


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
        with deployment(plain, **settings) as (workers, subscriber):
            worker = workers.start()
            first, idle = reading(worker, WARM_UP), memory(worker, "VmRSS")
            reading(worker, plain.records)
            for window in windows:
                ask = partial(subscriber.ask, analysis=f"last-{window}", min_count=10**9)
                subscriber.wait(
                    lambda ask=ask: reaches(ask()[0], plain.ends), "the topic's window", pause=0.1
                )
            cost = (
                reading(worker, plain.records).cpu_seconds - first.cpu_seconds,
                memory(worker, "VmHWM") - idle,
            )
            check_snapshot(subscriber.ask(analysis=f"last-{windows[0]}")[0], plain)
            return cost


def _replay(plain: Input) -> Measure:
    """Both give the same window, and both are charged their whole process, start-up included."""
    rounds = [(_worker_seconds(plain), _replay_seconds(plain)) for _ in range(ROUNDS)]
    worker, replay = map(statistics.median, zip(*rounds, strict=True))
    detail = f"{replay:.2f} CPU-s against {worker:.2f}, for {plain.records:,} records"
    return Measure("replay against the worker, time window", worker / replay, "x", 1, detail=detail)


def _worker_seconds(plain: Input) -> float:
    with deployment(plain, window=TIME_WINDOW, idle_after="1h") as (workers, subscriber):
        worker = workers.start()
        subscriber.wait_snapshot(scope="topic", ends=plain.ends)
        return reading(worker, plain.records).cpu_seconds


def _replay_seconds(plain: Input) -> float:
    settings = {"window": TIME_WINDOW, "every": TIME_WINDOW, "min_support": SETTINGS["min_support"]}
    arguments = flags({"bootstrap": plain.bootstrap, "topic": plain.topic, "json": True, **settings})
    seconds, done = timed(partial(maxset, "replay", *arguments), lambda: sum(os.times()[2:4]))
    snapshots = Decoder(Snapshot).decode_lines(done.stdout)
    check(sum(snapshot.baskets for snapshot in snapshots) == plain.records, "the baskets of all steps")
    check_snapshot(snapshots[-1], plain)
    return seconds


def _restore(plain: Input) -> Measure:
    rounds = [_ingest_and_restore(plain) for _ in range(ROUNDS)]
    ingest, restore = map(statistics.median, zip(*rounds, strict=True))
    detail = f"{restore:.2f} s against {ingest:.2f} s, by the wall clock"
    return Measure("restoring 1,000,000 baskets against ingesting", ingest / restore, "x", 10, detail=detail)


def _ingest_and_restore(plain: Input) -> tuple[float, float]:
    with deployment(plain, window=RESTORED // PARTITIONS, start="window") as (workers, subscriber):
        worker = workers.start()
        first, last = reading(worker, WARM_UP), reading(worker, RESTORED)
        ingest = RESTORED * (last.wall_seconds - first.wall_seconds) / (last.accepted - first.accepted)
        worker.stop()
        subscriber.drain()
        seen = len(subscriber.snapshots)
        worker = workers.start()
        snapshot = subscriber.wait_snapshot(since=seen, scope="topic", ends=plain.ends, baskets=RESTORED)
        check_snapshot(snapshot, plain)
        return ingest, worker.metric("maxset_restore_seconds_sum")
