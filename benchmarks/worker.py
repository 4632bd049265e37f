"""The whole worker on a private Apache Kafka: its rate, a request, a backlog and a large window."""

import itertools
import statistics
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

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
from maxset_topics.messages import Snapshot
from tests.support.kafka import LocalKafka
from tests.support.subscriber import Subscriber

QUIX, FAUST = "Quix Streams, JSON parse only", "stock Faust agent, no parsing"
BARE = "a bare consume() loop"
LINES, MANY_PARTITIONS = 2_000_000, 120
LINES_OF_AN_ORDER = 5
LARGE_WINDOW = 5_000_000


def run() -> Iterator[Measure]:
    baskets = quest(DISTINCT)
    with LocalKafka() as kafka:
        plain = fill(kafka.bootstrap, baskets, [{"items": basket} for basket in baskets])
        yield from _against_peers(plain)
        yield from _round_trips(plain)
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


def _round_trips(plain: Input) -> Iterator[Measure]:
    with deployment(plain) as (workers, subscriber):
        workers.start()
        subscriber.wait_snapshot(scope="topic", ends=plain.ends)
        # The timer's counts are kept from the backlog on, and a higher threshold can read them.
        yield _round_trip("request round trip", subscriber, plain, 0.01, 51)
        yield _round_trip(
            "the same with a fresh search", subscriber, plain, 0.01, 51, exclude=["no such item"]
        )
        yield _round_trip("the same with no frequent item", subscriber, plain, 1)


def _round_trip(
    name: str,
    subscriber: Subscriber,
    source: Input,
    highest: float,
    target: float | None = None,
    **fields: Any,
) -> Measure:
    """Each threshold is new, so no answer is a repeat."""
    asked = [
        _ask(subscriber, step / 300, min_support=highest * (1 - step / 100), **fields) for step in range(15)
    ]
    times, replies = zip(*asked, strict=True)
    check_snapshot(replies[-1], source)
    detail = f"{replies[-1].baskets:,} baskets; from {min(times):.0f} to {max(times):.0f} ms"
    return Measure(f"{name}, median", statistics.median(times), "ms", target, True, detail)


def _ask(subscriber: Subscriber, pause: float, **fields: Any) -> tuple[float, Snapshot]:
    """The milliseconds until the reply, and that. Uneven pauses keep it out of step with the worker."""
    time.sleep(0.1 + pause)
    started, request_id = time.perf_counter(), subscriber.request(**fields)
    subscriber.wait(lambda: request_id in subscriber.answers, "a reply", pause=0.001)
    return 1000 * (time.perf_counter() - started), subscriber.answers[request_id][0]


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
    with deployment(source, basket_by="order", basket_gap="1s", idle_after="1s") as (workers, subscriber):
        worker = workers.start()
        first, last = reading(worker, WARM_UP), reading(worker, source.records)
        # Once the input is quiet, the clock goes on from its last line to the present.
        an_hour_ago = 1000 * (time.time() - 3600)
        snapshot = subscriber.wait_snapshot(lambda each: (each.closed_before_ms or 0) > an_hour_ago)
    check_itemsets(snapshot, source.baskets[-snapshot.baskets :])
    return (last.accepted - first.accepted) / (last.wall_seconds - first.wall_seconds)
