"""The whole worker on other records and windows, as a share of its rate on plain ones."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.json import encode

from benchmarks.measure import Measure, check
from benchmarks.quest import quest
from benchmarks.rig import (
    DISTINCT,
    PARTITIONS,
    RECORDS,
    TIME_WINDOW,
    WARM_UP,
    Input,
    check_snapshot,
    deployment,
    fill,
    in_turns,
    memory,
    rate,
    reading,
    write,
)
from tests.support.kafka import LocalKafka

GROUPS, GROUP_WINDOW = 10_000, 1_000
FIELD_SIZES = {"service": 40, "status": 6, "region": 8, "method": 4, "version": 12, "customer": 500}


def run() -> Iterator[Measure]:
    baskets = quest(DISTINCT)
    with LocalKafka() as kafka:
        plain = fill(kafka.bootstrap, baskets, [{"items": basket} for basket in baskets])
        shapes = _shapes(plain)
        works = {label: work for label, (work, _) in shapes.items()}
        rates = in_turns({"plain": partial(rate, plain)} | works)
        group_rate, peak = _group_rate(_grouped(plain))  # once, since it is seven times as long
    usual, groups = rates["plain"].median, f"{GROUPS:,} groups of {GROUP_WINDOW:,}"
    for label, (_, goal) in shapes.items():
        yield Measure(label, 100 * rates[label].median / usual, "% of plain", goal, detail=str(rates[label]))
    yield Measure(f"{groups}, re-keyed, a snapshot each 10 s", 100 * group_rate / usual, "% of plain", 40)
    yield Measure(f"{groups}, peak memory of the worker", peak, "MiB", 1024, lower_is_better=True)


def _shapes(plain: Input) -> dict[str, tuple[Callable[[], float], int]]:
    """What measures each, and its target."""
    filled, baskets = partial(fill, plain.bootstrap), plain.baskets
    orders = ({"order": {"lines": [{"sku": item, "qty": 1} for item in basket]}} for basket in baskets)
    events = _events()
    pairs = [[f"{field}={value}" for field, value in event.items()] for event in events]
    return {
        "time window": (partial(rate, plain, window=TIME_WINDOW, idle_after="1h"), 80),
        "nested path": (partial(rate, filled(baskets, orders), items="order.lines[*].sku"), 60),
        "20% revisions": (partial(_revised_rate, _revised(plain)), 50),
        "field mode": (partial(rate, filled(pairs, events), fields=",".join(FIELD_SIZES)), 60),
    }


def _row_id(number: int) -> int:
    """Every fifth record revises one that came 20,000 earlier in its partition."""
    return number - 20_004 if number // PARTITIONS % 5 == 0 and number >= 20_004 else number


def _revised(plain: Input) -> Input:
    heads = [encode({"items": basket})[:-1] for basket in plain.baskets]
    values = (b'%b,"id":%d}' % (heads[number % len(heads)], _row_id(number)) for number in range(RECORDS))
    return Input(plain.bootstrap, write(plain.bootstrap, values), plain.baskets, RECORDS)


def _revised_rate(source: Input) -> float:
    """The window is as large as the plain worker's four together."""

    def is_live(number: int) -> bool:
        later = number + 20_004
        return later >= source.records or _row_id(later) != number

    return rate(source, is_live, upsert_by="id", window=PARTITIONS * 100_000)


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
    return Input(plain.bootstrap, write(plain.bootstrap, values), cycle, records)


def _group_rate(source: Input) -> tuple[float, float]:
    """Also the worker's peak memory, in MiB."""
    settings = {"group_by": "store", "window": GROUP_WINDOW, "min_support": None, "min_count": 50}
    with deployment(source, every=10, **settings) as (workers, subscriber):
        worker = workers.start()
        first = reading(worker, WARM_UP)
        last = reading(worker, source.records, "maxset_window_baskets")
        (snapshot,) = subscriber.ask(group="store7", min_count=5)
        check_snapshot(snapshot, source, lambda number: _store(number) == "store7")
        check(snapshot.baskets == GROUP_WINDOW, "the size of a group's window")
        peak = memory(worker, "VmHWM")
    return (source.records - first.accepted) / (last.cpu_seconds - first.cpu_seconds), peak
