"""Baskets and questions whose whole answer would not fit in memory. Run one by name to see what it takes."""

import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

import maxset
from maxset.changes import compare
from maxset_consumer.pipeline.answering import answer
from maxset_consumer.settings.questions import CappedQuestion, with_defaults
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Question, Snapshot

WORKER = CappedQuestion(min_support=0.01, timeout=600, max_itemsets=100_000, max_rules=1000)


class Case(NamedTuple):
    baskets: list[list[str]]
    question: Question
    limit: str | None
    copies: int = 1  # of the baskets
    windows: int = 1
    threads: int = 2


def names(count, width=0):
    return [f"item {number:05}".ljust(width, "x") for number in range(count)]


def each_less_one(items):
    return [items[:place] + items[place + 1 :] for place in range(len(items))]


def pairs_of(items):
    rng = random.Random(0)
    return [rng.sample(items, 2) for _ in range(10 * len(items))]


EVERYTHING = {"kind": "frequent", "min_count": 1}
ALL_RULES = {"rules": True, "max_rules": 100_000}
CASES = {
    "baskets that each lack one item": lambda: Case(each_less_one(names(1000)), Question(), "memory"),
    "the same on many threads": lambda: Case(each_less_one(names(1000)), Question(), "memory", threads=32),
    "long closed sets": lambda: Case(
        each_less_one(names(1000)), Question(kind="closed", containing=tuple(names(900))), "memory"
    ),
    "containing most of a basket": lambda: Case(
        [names(1000)], Question(kind="frequent", containing=tuple(names(900))), "memory"
    ),
    "ties with the top": lambda: Case([names(30)], Question(kind="frequent", top=10, max_size=15), None),
    "a long top": lambda: Case(
        [names(1000)], Question(kind="frequent", top=100_000, containing=tuple(names(900))), "memory"
    ),
    "long names": lambda: Case([names(40, 4000)], Question(**EVERYTHING, **ALL_RULES), "max_itemsets"),
    "all that the budget allows": lambda: Case(
        [names(60, 12)],
        Question(**EVERYTHING, **ALL_RULES, containing=tuple(names(38, 12)), validity=True),
        "max_itemsets",
    ),
    "rules of huge itemsets": lambda: Case(
        [names(62)], Question(**ALL_RULES, containing=tuple(names(55))), "memory"
    ),
    "a deep search": lambda: Case([names(20_000)], Question(**EVERYTHING, min_size=19_000), "memory"),
    "minimal sets behind many frequent ones": lambda: Case(
        each_less_one(names(60)), Question(kind="minimal_infrequent", min_count=30), "max_itemsets"
    ),
    "minimal sets containing many items": lambda: Case(
        [names(30_000), names(10_000)],
        Question(kind="minimal_infrequent", min_count=2, containing=tuple(names(10_000))),
        None,
    ),
    "validity and counts in a repeated huge basket": lambda: Case(
        [names(20_000)],
        Question(validity=True, count=tuple((name,) for name in names(1000))),
        None,
        copies=4000,
    ),
    "kept counts in many windows": lambda: Case(
        pairs_of(names(4000)), Question(min_count=5), None, windows=30
    ),
}


def peak_bytes():
    """Unlike `ru_maxrss`, this does not start from what the parent process had."""
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024


def publish(view, case, baseline):
    """What a worker does, down to the producer's copy of each message."""
    found = answer(view, with_defaults(case.question, WORKER), Snapshot(scope="topic"), case.threads)
    parts = found.parts(SAFE_MESSAGE_BYTES)
    queued = list(map(bytearray, parts))
    changes, baseline = compare(found.result, baseline, 0)
    queued += [msgspec.json.encode(baseline), *map(msgspec.json.encode, changes)]
    return msgspec.json.decode(parts[0], type=Snapshot).limit, baseline


def main(name):
    case = CASES[name]()
    maxset.warm_up()
    batch = maxset.Baskets.encode(case.baskets)
    windows = [maxset.Window(size=100_000) for _ in range(case.windows)]
    for window in windows:
        for first in range(0, case.copies, 50):
            window.extend(batch.take(np.tile(np.arange(len(batch)), min(case.copies - first, 50))))
    before, limits = peak_bytes(), set()
    with ThreadPoolExecutor(1) as mining:
        for window in windows:
            baseline = None
            for _ in range(2):
                limit, baseline = mining.submit(publish, window.view(), case, baseline).result()
                limits.add(limit)
                window.add(case.baskets[0])
    print(json.dumps({"limits": list(limits), "expected": case.limit, "bytes": peak_bytes() - before}))


if __name__ == "__main__":
    main(sys.argv[1])
