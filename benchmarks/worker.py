"""The whole worker on a private Apache Kafka: its rate, a request, a backlog and a large window."""

import itertools
import statistics
import time
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks import ceiling, peers_kafka
from benchmarks.measure import Measure
from benchmarks.quest import quest
from benchmarks.rig import (
    DISTINCT,
    PARTITIONS,
    WARM_UP,
    Input,
    check_itemsets,
    check_snapshot,
    deployment,
    fill,
    in_turns,
    rate,
    reading,
    write,
)
from tests.support.kafka import LocalKafka

QUIX, FAUST = "Quix Streams, JSON parse only", "stock Faust agent, no parsing"
BARE = "a bare consume() loop"
LINES, MANY_PARTITIONS = 2_400_000, 120
LINES_OF_AN_ORDER = 5
LARGE_WINDOW = 5_000_000


def run() -> Iterator[Measure]:
    baskets = quest(DISTINCT)
    with LocalKafka() as kafka:
        plain = fill(kafka.bootstrap, baskets, [{"items": basket} for basket in baskets])
        yield from _against_peers(plain)
        yield _round_trip(plain)
        yield _backlog(kafka.bootstrap, baskets)
        yield from ceiling.measures(kafka.bootstrap, baskets, LARGE_WINDOW, most_mib=900e6 / 2**20)


def _against_peers(plain: Input) -> Iterator[Measure]:
    peer = partial(peers_kafka.rate, bootstrap=plain.bootstrap, topic=plain.topic, warm_up=WARM_UP)
    rates = in_turns(
        {
            "plain": partial(rate, plain),
            QUIX: partial(peer, "quix_parse", records=400_000),
            BARE: partial(peer, "bare_consume", records=plain.records - 2 * WARM_UP),
            FAUST: partial(peer, "faust_agent", records=20_000),
        }
    )
    own = rates["plain"].median
    yield Measure("worker, plain records", own, "baskets/CPU-s", detail=str(rates["plain"]))
    for label, target in ((QUIX, 3.2), (FAUST, 25)):
        yield Measure(
            f"worker against {label}", own / rates[label].median, "x", target, detail=str(rates[label])
        )
    yield Measure(
        f"worker as a share of {BARE}", 100 * own / rates[BARE].median, "%", detail=str(rates[BARE])
    )


def _round_trip(plain: Input) -> Measure:
    times = []
    with deployment(plain) as (workers, subscriber):
        workers.start()
        subscriber.wait_snapshot(scope="topic", ends=plain.ends)
        for step in range(25):  # each threshold is new, so no answer is a repeat
            time.sleep(0.1 + step / 250)  # so requests fall anywhere between the worker's ticks
            started = time.perf_counter()
            request_id = subscriber.request(min_support=(100 - 0.6 * step) / 10_000)
            subscriber.wait(lambda wanted=request_id: wanted in subscriber.answers, "a reply", pause=0.001)
            times.append(1000 * (time.perf_counter() - started))
    (reply,) = subscriber.answers[request_id]
    check_snapshot(reply, plain)
    detail = f"{reply.baskets:,} baskets; from {min(times):.0f} to {max(times):.0f} ms"
    return Measure("request round trip, median", statistics.median(times), "ms", 51, True, detail)


def _backlog(bootstrap: str, baskets: Sequence[list[str]]) -> Measure:
    """Both topics have the same lines at the same times, and each order's lines lie in several partitions."""
    items = list(itertools.islice(itertools.chain.from_iterable(baskets), LINES))
    lines = [
        b'{"order":%d,"items":"%b"}' % (n // LINES_OF_AN_ORDER, item.encode()) for n, item in enumerate(items)
    ]
    orders = [list(set(order)) for order in itertools.batched(items, LINES_OF_AN_ORDER, strict=True)]
    rates = in_turns(
        {
            str(count): partial(_line_rate, Input(bootstrap, write(bootstrap, lines, count), orders, LINES))
            for count in (PARTITIONS, MANY_PARTITIONS)
        }
    )
    few, many = (each.median for each in rates.values())
    name = f"--basket-by on a backlog of {MANY_PARTITIONS} partitions"
    detail = f"{many:,.0f} against {few:,.0f} lines a second, by the clock"
    return Measure(name, 100 * many / few, f"% of its rate on {PARTITIONS}", 70, detail=detail)


def _line_rate(source: Input) -> float:
    """By the clock, since waiting for the slowest partition takes no CPU."""
    with deployment(source, basket_by="order", basket_gap="1s", idle_after="2s") as (workers, subscriber):
        worker = workers.start()
        first, last = reading(worker, WARM_UP), reading(worker, source.records)
        snapshot = subscriber.wait_snapshot(
            lambda each: (
                sum(span.next for span in each.offsets.values()) == source.records
                and each.closed_before_ms
                and not each.open_lines
            )
        )
    check_itemsets(snapshot, source.baskets[-snapshot.baskets :])
    return (last.accepted - first.accepted) / (last.wall_seconds - first.wall_seconds)
