"""The closed table, top-k queries, rules, validity and the change feed."""

import csv
from collections.abc import Callable, Iterator
from functools import partial

import fim
import msgspec
import numpy as np
from mlxtend.frequent_patterns import association_rules

from benchmarks import datasets
from benchmarks.measure import Measure, check, timed
from benchmarks.papers.clostream import CloStream
from benchmarks.papers.experiments import add_each
from benchmarks.quest import quest
from maxset import ClosedTable, Window, warm_up
from maxset.changes import detect
from maxset.query import Query

WINDOW, SLIDES, ROUNDS = 10_000, 1_000, 5


def run() -> Iterator[Measure]:
    warm_up()
    yield from _closed_table()
    for name in ("retail", "connect") if datasets.folder() else ("retail",):
        yield _top(name)
    yield from _rules()
    yield from _validity_and_changes()


def _best[Value](work: Callable[[], Value]) -> tuple[float, Value]:
    return min((timed(work) for _ in range(ROUNDS)), key=lambda pair: pair[0])


def _window_of(baskets: list[list[str]]) -> Window:
    window = Window()
    window.extend(baskets)
    return window


def _closed_table() -> Iterator[Measure]:
    """Both sides start from lists of text, and take the same batches."""
    stream = quest(WINDOW + ROUNDS * SLIDES, 5, 4, items=2_000)
    growing, sliding, printed = ClosedTable(), ClosedTable(size=WINDOW), CloStream()
    steps: list[Callable[[list[list[str]]], None]]
    steps = [growing.extend, sliding.extend, partial(add_each, printed)]
    for step in steps:
        step(stream[:WINDOW])
    batches = [stream[first : first + SLIDES] for first in range(WINDOW, len(stream), SLIDES)]
    additions, slides, theirs = (min(timed(partial(step, batch))[0] for batch in batches) for step in steps)
    check(len(growing.mine("closed", min_count=1)) == len(printed.mine()), "the table and CloStream")

    peer, found = _best(lambda: fim.eclat([*stream[-WINDOW:], []], target="c", supp=-1))
    scan, result = _best(lambda: sliding.mine("closed", min_count=1))
    ours = {frozenset(itemset.items): itemset.count for itemset in result}
    check(ours == {frozenset(items): count for items, count in found}, "the table and pyfim")

    detail = f"{SLIDES / additions:,.0f} against {SLIDES / theirs:,.0f} additions a second"
    yield Measure("ClosedTable on T5I4", theirs / additions, "x CloStream as printed", 20, detail=detail)
    detail = f"{1000 * slides:.1f} ms against {1000 * peer:.1f} ms; window {WINDOW:,}"
    yield Measure("ClosedTable, 1,000 slides", slides / peer, "pyfim runs", 1.7, True, detail)
    yield Measure("ClosedTable, a full scan", 1000 * scan, "ms", detail=f"{len(result):,} closed sets")
    yield _one_a_call(sliding, stream)


def _one_a_call(table: ClosedTable, stream: list[list[str]]) -> Measure:
    """`add` may hold baskets back, so the time includes a look at the table. `extend` never does."""

    def slide(step: Callable[[list[str]], object], first: int) -> float:
        return timed(lambda: ([*map(step, stream[first : first + SLIDES])], table.view()))[0]

    firsts = range(0, 2 * ROUNDS * SLIDES, 2 * SLIDES)
    pairs = [
        (slide(table.add, at), slide(lambda basket: table.extend([basket]), at + SLIDES)) for at in firsts
    ]
    added, at_once = map(min, zip(*pairs, strict=True))
    expected = _window_of(table.view().to_baskets().to_lists()).mine("closed", min_count=1)
    check(list(table.mine("closed", min_count=1)) == list(expected), "the table after single additions")
    detail = f"{SLIDES / added:,.0f} against {SLIDES / at_once:,.0f} slides a second"
    return Measure(
        "ClosedTable.add, one basket a call", at_once / added, "x an update for each", 2, detail=detail
    )


def _top(name: str) -> Measure:
    """Each mine gets a new window, so that none can use counts kept from the last."""
    baskets = datasets.load(name)

    def mine(**query: int) -> tuple[float, list[int]]:
        window = _window_of(baskets)
        return timed(lambda: [itemset.count for itemset in window.mine("closed", **query)])

    top, counts = min(mine(top=100) for _ in range(ROUNDS))
    plain, plain_counts = min(mine(min_count=counts[-1]) for _ in range(ROUNDS))
    check(counts == plain_counts[:100], f"top 100 of {name}")
    detail = f"{1000 * top:.1f} ms against {1000 * plain:.1f} ms at count {counts[-1]:,}"
    return Measure(f"top 100 closed sets of {name}", top / plain, "mines at its threshold", 3, True, detail)


def _rules() -> Iterator[Measure]:
    """Both sides start from the frequent itemsets."""
    cases: list[tuple[str, list[list[str]], float, int | None]]
    if folder := datasets.folder():
        with (folder / "named" / "groceries.csv").open(newline="") as lines:
            cases = [("groceries", list(csv.reader(lines)), 0.001, 20)]
        cases.append(("mushroom", datasets.load("mushroom"), 0.35, None))
    else:
        cases = [("T10I4", quest(10_000), 0.005, None)]
    for name, baskets, support, target in cases:
        result = _window_of(baskets).mine("frequent", min_support=support)
        # Off the round number, where mlxtend's rounding would drop rules that are exactly on the threshold.
        confidence = 0.499999
        peer = partial(association_rules, result.to_pandas(), len(baskets), min_threshold=confidence)
        find = partial(result.rules, min_confidence=confidence)
        works = (peer, find, lambda: find().to_pandas())  # noqa: B023
        with np.errstate(invalid="ignore"):
            turns = [[_best(work)[0] for work in works] for _ in range(3)]  # a machine's speed drifts
            frame, rules = peer(), find()
        theirs, ours, framed = map(min, zip(*turns, strict=True))
        expected = set(zip(frame.antecedents, frame.consequents, strict=True))
        check({(frozenset(rule[0]), frozenset(rule[1])) for rule in rules} == expected, f"rules of {name}")
        detail = f"{len(rules):,} rules in {1000 * ours:.1f} ms against {1000 * theirs:.0f} ms"
        yield Measure(f"rules of {name}", theirs / ours, "x mlxtend", target, detail=detail)
        yield Measure(f"rules of {name}, as a DataFrame", theirs / framed, "x mlxtend", target)


def _validity_and_changes() -> Iterator[Measure]:
    size, step = 50_000, 5_000
    stream, window, query = quest(5 * size), Window(size=size), Query(min_support=0.003)
    window.extend(stream[:size])
    result = window.view().run(query)
    seconds, _ = _best(result.validity)
    yield Measure("validity", 1000 * seconds, "ms", detail=f"{len(result):,} itemsets, window {size:,}")

    _, baseline = detect(window.view(), query, None, 0.25)
    noise, looks = 0, []
    for first in range(size, len(stream), step):
        window.extend(stream[first : first + step])
        seconds, (found, baseline) = timed(partial(detect, window.view(), query, baseline, 0.25))
        noise += len(found)
        looks.append(seconds)
    detail = f"{len(baseline.watched):,} itemsets watched in {len(msgspec.json.encode(baseline)):,} bytes"
    yield Measure("change feed, one look", 1000 * sum(looks) / len(looks), "ms", detail=detail)
    yield Measure("change feed, stationary stream", noise, "changes", detail=f"{len(looks)} looks, 4 windows")
    window.extend(quest(size, seed=1))
    yield Measure("change feed, new habits", len(detect(window.view(), query, baseline, 0.25)[0]), "changes")
