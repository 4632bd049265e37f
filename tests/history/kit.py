"""Histories of sales, the commands that step through them, and what each step should hold."""

import json
import math
import random
import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from maxset_topics.messages import Snapshot
from tests.pipeline.simulation import HOUR, SECOND
from tests.support.brute import brute
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, itemsets
from tests.support.workers import flags

EVERYTHING = {"kind": "frequent", "min_count": 1, "threads": 1}


def ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


MIDNIGHT = ms("2026-03-02T00:00Z")


class Sale(NamedTuple):
    at: int
    items: list[str]
    store: str = "Leeds"
    order: int = 0


def sales_of(seed, count=120):
    """In order of time, with pauses, ties and times on the hour. An order's lines are seconds apart."""
    rng, at, sales = random.Random(seed), MIDNIGHT, []
    for order in range(count // 2):
        pause = rng.choice([0, SECOND, 200 * SECOND, 900 * SECOND, HOUR - at % HOUR])
        at, store = at + pause + 5 * HOUR * (order == count // 4), rng.choice(["Leeds", "York", "Hull"])
        for _ in range(rng.randint(1, 3)):
            sales.append(Sale(at, rng.sample("abcde", rng.randint(1, 3)), store, order))
            at += rng.choice([0, 1, 2 * SECOND])
    return sales


def snapshots_in(outcome):
    assert outcome.failure is None
    return [msgspec.json.decode(line, type=Snapshot) for line in outcome.out.splitlines()]


def write_file(sales):
    """Returns the file's name."""
    Path("sales.jsonl").write_text("".join(json.dumps(sale._asdict()) + "\n" for sale in sales))
    return "sales.jsonl"


def write_topic(bootstrap, topic, partitions):
    """`partitions` has a list of sales for each. They are stamped with their own times."""
    create_topic(bootstrap, topic, len(partitions), {"retention.ms": -1})
    sender = Sender(bootstrap, topic)
    for partition, sales in enumerate(partitions):
        for sale in sales:
            sender.send(sale._asdict(), partition, timestamp_ms=sale.at if type(sale.at) is int else 0)
    sender.flush()
    return sender


def mine(maxset, sales, **settings):
    return maxset("mine", write_file(sales), *flags(EVERYTHING | {"time": "at", "json": True} | settings))


def replay(maxset, bootstrap, topic, **settings):
    defaults = {"bootstrap": bootstrap, "topic": topic, "name": f"{topic}-replay", "time": "at", "json": True}
    return maxset("replay", *flags(EVERYTHING | defaults | settings))


def length_ms(window):
    found = re.fullmatch(r"(\d+)(h|ms)", str(window))
    return int(found[1]) * (HOUR if found[2] == "h" else 1) if found else math.inf


def due(partitions, end_ms, window="landmark", group_by=None, basket_by=None):
    """{group: baskets} for the step that ends at this time."""
    baskets = [(sale.at, p, n, sale) for p, sales in enumerate(partitions) for n, sale in enumerate(sales)]
    if basket_by:
        orders = defaultdict(list)
        for line in baskets:
            orders[line[3].order].append(line)
        baskets = [
            (max(at for at, *_ in lines), *min((p, n) for _, p, n, _ in lines), _joined(lines))
            for lines in orders.values()
        ]
    windows = defaultdict(list)
    for at, partition, _, sale in sorted(baskets):
        if at < end_ms and at >= end_ms - length_ms(window):
            windows[sale.store if group_by else None if basket_by else partition].append((at, sale.items))
    if isinstance(window, int):
        windows = {key: held[-window:] for key, held in windows.items()}
    if group_by and windows:
        return {group: [items for _, items in held] for group, held in windows.items()}
    starts = [held[0][0] for held in windows.values() if len(held) == window]
    return {None: [items for held in windows.values() for at, items in held if all(at >= s for s in starts)]}


def _joined(lines):
    return lines[0][3]._replace(items=sorted({item for *_, sale in lines for item in sale.items}))


def answer_of(snapshot):
    return snapshot.baskets, itemsets(snapshot)


def recount(baskets):
    return len(baskets), brute(baskets, "frequent", 1)


def check_hourly(snapshots, partitions, **settings):
    """Every hour from the first basket's to the last's is there, and holds what it should."""
    times = [sale.at for sales in partitions for sale in sales]
    if settings.get("basket_by"):
        times = {
            sale.order: sale.at for sale in sorted(sale for sales in partitions for sale in sales)
        }.values()
    ends = range(min(times) // HOUR * HOUR + HOUR, max(times) + HOUR + 1, HOUR)
    assert [(each.time_ms, each.group, answer_of(each)) for each in snapshots] == [
        (end_ms, group, recount(baskets))
        for end_ms in ends
        for group, baskets in sorted(due(partitions, end_ms, **settings).items())
    ]
    assert all(each.complete for each in snapshots)


MODES = [
    {"window": window, **shape}
    for window in ("1h", "3h", 7, "landmark")
    for shape in (
        {},
        {"group_by": "store"},
        {"basket_by": "order"},
        {"group_by": "store", "basket_by": "order"},
    )
]


def mode_name(mode):
    return "-".join(map(str, mode.values()))
