"""Each feature through the library, the command line and a worker, on a shop's orders, small and large.

Times are by the clock, from nothing to the answer, so the last two include starting a process.
"""

import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from benchmarks.measure import Measure, check, timed
from maxset import Window, warm_up
from maxset_topics.messages import Snapshot
from tests.support.command import MAXSET, environment
from tests.support.kafka import LocalKafka, create_topic
from tests.support.subscriber import Sender, Subscriber, read_topic
from tests.support.workers import Workers, flags

SIZES = (5_000, 500_000)
PRODUCTS, BUNDLES, SPAN_MS = 20_000, 300, 3_000_000
OFTEN = {"min_support": 0.002}
RISE = {"time": "at", "window": "10m", "baseline": "30m"}

type Order = dict[str, Any]


class Feature(NamedTuple):
    settings: dict[str, Any]
    ask: Callable[[Window], Any]  # the same of the library
    columns: tuple[str, ...] = ()  # that `extend` gets
    shape: dict[str, Any] = {}  # noqa: RUF012 (never changed)


def _mine(window: Window) -> Any:
    return window.mine(**OFTEN)


FEATURES = {
    "itemsets": Feature(OFTEN, _mine),
    "top": Feature({"top": 100, "min_size": 2}, lambda window: window.mine(top=100, min_size=2)),
    "rules": Feature({**OFTEN, "rules": True, "max_rules": 100}, lambda window: _mine(window).rules(top=100)),
    "revisions": Feature({**OFTEN, "upsert_by": "id"}, _mine, ("ids",)),
    "weights": Feature({**OFTEN, "weight": "times"}, _mine, ("weights",)),
    "values": Feature(
        {**OFTEN, "value": "lines[*].total", "rank_by": "value"},
        lambda window: window.mine(**OFTEN, rank_by="value"),
        ("values",),
    ),
    "half-life": Feature(
        {**OFTEN, "time": "at", "half_life": "10m", "window": "40m"},
        _mine,
        ("times",),
        {"half_life": 600, "duration": 2400},
    ),
    "companions": Feature({"companions": 10}, lambda window: window.companions(10)),
    "cart": Feature({"cart": "SKU-1,SKU-7"}, lambda window: window.complete(["SKU-1", "SKU-7"], 10)),
    "explain": Feature(
        {**OFTEN, **RISE, "explain": "status>=500"},
        lambda window: window.explain(1800),
        ("times", "marks"),
        {"duration": 2400},
    ),
    "trending": Feature(
        {**OFTEN, **RISE, "trending": True},
        lambda window: window.explain(1800, trending=True),
        ("times",),
        {"duration": 2400},
    ),
}


def run() -> Iterator[Measure]:
    warm_up()
    with LocalKafka() as kafka, tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            orders, topic, file = _orders(size), f"orders-{size}", Path(folder, "orders.jsonl")
            file.write_bytes(b"\n".join(records := list(map(orjson.dumps, orders))))
            create_topic(kafka.bootstrap, topic, 1)
            Sender(kafka.bootstrap, topic).send_all(records)
            columns = _columns(orders)
            for name, feature in FEATURES.items():
                settings = {"items": "lines[*].sku", "window": "landmark", **feature.settings}
                library, rows = timed(partial(_in_the_library, feature, columns), time.perf_counter)
                command, printed = timed(partial(_on_the_command_line, file, settings), time.perf_counter)
                worker, published = _in_a_worker(kafka.bootstrap, topic, size, settings, len(rows))
                check(rows and rows == printed == published, f"{name}, {size:,} orders")
                detail = f"library {library:.3g} s; command line {command:.3g} s; {len(rows):,} rows"
                yield Measure(f"{name}, {size:,} orders", worker, "s in a worker", detail=detail)


def _orders(size: int) -> list[Order]:
    """Products follow a power law, some sell in bundles, and late on one sells well and often fails."""
    chance, end = np.random.default_rng(size), time.time_ns() // 10**6
    odds = 1 / np.arange(10, PRODUCTS + 10)
    singles = iter(chance.choice(PRODUCTS, 40 * size, p=odds / odds.sum()).tolist())
    bundles, orders = chance.integers(PRODUCTS, size=(BUNDLES, 3)).tolist(), []
    for number, (length, bundle, luck) in enumerate(
        zip(chance.geometric(0.25, size), chance.zipf(1.3, size), chance.random(size), strict=True)
    ):
        is_hit = number > 0.8 * size and luck < 0.05
        skus = {next(singles) for _ in range(length)} | {*(bundles[bundle] if bundle < BUNDLES else ())}
        orders.append(
            {
                "id": number - 21 * (number % 10 == 9),
                "at": end - SPAN_MS + number * SPAN_MS // size,
                "status": 503 if luck < (0.03 if is_hit else 0.005) else 200,
                "times": 1 + number % 3,
                "lines": [
                    {"sku": f"SKU-{sku}", "total": (99 + sku % 900) / 100}
                    for sku in skus | {77}
                    if sku in skus or is_hit
                ],
            }
        )
    return orders


def _columns(orders: list[Order]) -> dict[str, Any]:
    return {
        "baskets": [[line["sku"] for line in order["lines"]] for order in orders],
        "values": [[line["total"] for line in order["lines"]] for order in orders],
        "ids": [order["id"] for order in orders],
        "weights": [order["times"] for order in orders],
        "times": [order["at"] / 1000 for order in orders],
        "marks": [order["status"] >= 500 for order in orders],
    }


def _in_the_library(feature: Feature, columns: dict[str, Any]) -> list[Any]:
    window = Window(**feature.shape)
    window.extend(columns["baskets"], **{name: columns[name] for name in feature.columns})
    return _rows(feature.ask(window))


def _on_the_command_line(file: Path, settings: dict[str, Any]) -> list[Any]:
    printed = subprocess.check_output([*MAXSET, "mine", file, "--json", *flags(settings)], env=environment())
    if "companions" in settings:
        return _rows(_as_objects(printed.splitlines()))
    return _rows_of(msgspec.json.decode(printed, type=Snapshot))


def _in_a_worker(
    bootstrap: str, topic: str, size: int, settings: dict[str, Any], rows: int
) -> tuple[float, list[Any]]:
    name, started = f"bench-{uuid.uuid4().hex[:8]}", time.perf_counter()
    fixed = {
        "topic": topic,
        "start": "beginning",
        "scope": "topic",
        "every": 0.5,
        "idle_after": "1h",
        "timeout": 100,
    }
    with (
        Workers(bootstrap, name, show_logs=False, **fixed, **settings) as workers,
        Subscriber(bootstrap, name) as subscriber,
    ):
        worker = workers.start()
        snapshot = subscriber.wait_snapshot(lambda each: each.complete, ends={0: size})
        if "companions" not in settings:
            return time.perf_counter() - started, _rows_of(snapshot)
        while (
            len(sent := {each.key(): each.value() for each in read_topic(bootstrap, f"{name}.companions")})
            < rows
        ):
            worker.require_alive()
        return time.perf_counter() - started, _rows(_as_objects(sent.values()))


class _Companion(msgspec.Struct):
    item: str
    count: int
    companions: list[_Companion] = []


def _as_objects(texts: Iterable[bytes]) -> list[_Companion]:
    return [msgspec.json.decode(text, type=_Companion) for text in texts]


def _rows_of(snapshot: Snapshot) -> list[Any]:
    return _rows(snapshot.explanations or snapshot.suggestions or snapshot.rules or snapshot.itemsets)


def _rows(answer: Any) -> list[Any]:
    """What the three interfaces have in common: each row's items and its count."""

    def row(each: Any) -> Any:
        if hasattr(each, "companions"):
            return each.item, each.count, [(other.item, other.count) for other in each.companions]
        names = ("items", "item", "antecedent", "consequent")
        count = each.matching if hasattr(each, "matching") else each.count
        return [getattr(each, name) for name in names if hasattr(each, name)], round(count, 3)

    return sorted(map(row, answer))
