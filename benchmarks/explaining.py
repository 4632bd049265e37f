"""Explanations: the real incidents, generated streams, and speed against DuckDB's grouping sets."""

import csv
import json
import lzma
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import duckdb
lazy import pandas as pd

from benchmarks import datasets
from benchmarks.measure import Measure, check, timed
from maxset import Baskets, Explanations, Window, warm_up

type Causes = set[tuple[str, ...]]

STREAMS, LOOKS, FIRST_SEED = 200, 1_000, 1_000
CALM = ("steady", "mix shifts", "rates drift", "sampled", "bursts", "all rates double")


def run() -> Iterator[Measure]:
    warm_up()
    if folder := datasets.folder():
        yield from _real(folder)
    yield from _generated()
    yield from _speed()


def f1(outcomes: Iterable[tuple[Explanations, Causes]]) -> float:
    """Of the primary explanations against the causes, by exact match, over all the cases together."""
    pairs = [({each.items for each in found.primary}, causes) for found, causes in outcomes]
    return 2 * sum(len(named & causes) for named, causes in pairs) / sum(len(a) + len(b) for a, b in pairs)


def among_first_three(outcomes: Iterable[tuple[Explanations, Causes]]) -> int:
    return sum(any(each.items in causes for each in found.ranked[:3]) for found, causes in outcomes)


def incidents(folder: Path) -> Iterator[tuple[Window, Causes]]:
    """Five minutes of video viewers each, with the causes that the operators labelled.

    They were published with RobustSpot, and come from the RiskLoc repository.
    """
    for line in (folder / "incidents" / "causes.jsonl").read_text().splitlines():
        case = json.loads(line)
        with lzma.open(folder / "incidents" / case["file"], "rt", encoding="utf-8", newline="") as lines:
            rows = list(csv.DictReader(lines))
        window = Window(duration=300)
        window.extend(
            [[f"{field}={row[field]}" for field in case["fields"] if row[field]] for row in rows],
            [int(row["time"]) for row in rows],
            weights=[int(row["viewers"]) for row in rows],
            marks=[row["stalled"] == "yes" for row in rows],
        )
        yield window, {tuple(sorted(cause)) for cause in case["causes"]}


class Records(NamedTuple):
    values: np.ndarray  # by record and field
    times: np.ndarray
    marks: np.ndarray
    weights: np.ndarray | None = None

    def window(self) -> Window:
        count, fields = self.values.shape
        names = Baskets.labels([f"f{field}={value}" for field in range(fields) for value in range(64)])
        codes = (self.values + 64 * np.arange(fields, dtype=np.int32)).ravel()
        baskets = Baskets.of_codes(fields * np.arange(count + 1), codes, names.dictionary)
        window = Window(duration=300)
        window.extend(baskets, self.times, now=299.999, marks=self.marks, weights=self.weights)
        return window


class Traffic:
    """Requests whose fields have skewed values, half of them tied to an earlier field.

    About 1% fail, and some values and one pair of values always fail far more than others.
    """

    def __init__(self, seed: int, fields: int = 20) -> None:
        rng = self.rng = np.random.default_rng(seed)
        sizes = rng.choice([2, 3, 5, 8, 12, 20, 50], fields)
        self.shares = [_normalised(1 / np.arange(1, size + 1) ** rng.uniform(0.7, 1.5)) for size in sizes]
        self.ties = {
            field: (
                parent := rng.integers(field),
                rng.choice(sizes[field], sizes[parent], p=self.shares[field]),
            )
            for field in range(1, fields, 2)
        }
        self.risky = rng.choice(fields, 3, replace=False)
        self.risks = {field: rng.lognormal(0, 0.7, sizes[field]) for field in self.risky}
        self.chronic = self.segment(2, 0.01, 0.05)

    def draw(self, count: int) -> np.ndarray:
        values = np.empty((len(self.shares), count), np.uint8)
        for field, shares in enumerate(self.shares):
            values[field] = self.rng.choice(len(shares), count, p=shares)
            if field in self.ties:
                parent, follows = self.ties[field]
                values[field] = np.where(self.rng.random(count) < 0.6, follows[values[parent]], values[field])
        return values.T

    def segment(self, size: int, least: float, most: float) -> dict[int, int]:
        """Values that this share of the traffic has together, each of which keeps out a fifth or more."""
        sample = self.draw(20_000)
        while True:
            record, fields = self.rng.choice(sample), self.rng.choice(sample.shape[1], size, replace=False)
            has = sample[:, fields] == record[fields]
            share = has.all(axis=1).mean()
            parents = (np.delete(has, place, axis=1).all(axis=1).mean() for place in range(size))
            if least <= share <= most and all(share <= 0.8 * parent for parent in parents):
                return {int(field): int(record[field]) for field in fields}

    def records(
        self, per_minute: int, kind: str = "steady", causes: Iterable[dict[int, int]] = ()
    ) -> Records:
        """Five minutes, of which the last has the causes, or the shift of the mix."""
        rng, count = self.rng, 5 * per_minute
        values, times = self.draw(count), np.sort(rng.uniform(0, 299.999, count))
        minutes = (times // 60).astype(np.intp)
        if kind == "mix shifts":
            pool = self.draw(8 * per_minute)
            field = rng.choice(self.risky)
            pull = rng.lognormal(0, 1, 64)[pool[:, field]] * np.where(_holds(pool, self.chronic), 4, 1)
            chosen = rng.choice(len(pool), np.count_nonzero(minutes == 4), replace=False, p=_normalised(pull))
            values[minutes == 4] = pool[chosen]
        rates = 0.007 * np.where(_holds(values, self.chronic), 8, 1)
        for field, risks in self.risks.items():
            rates *= risks[values[:, field]] / (risks @ self.shares[field])
        if kind == "rates drift":
            for field in rng.choice(values.shape[1], 5, replace=False):
                rates *= rng.lognormal(0, 0.15, (5, 64))[minutes, values[:, field]]
        if kind == "all rates double":
            rates[minutes == 4] *= 2
        for cause in causes:
            rates[(minutes == 4) & _holds(values, cause)] += rng.uniform(0.1, 0.5)
        marks, weights = rng.random(count) < rates, None
        if kind == "sampled":  # one field's values are sampled at different rates
            weights = rng.choice([1, 10, 100], 64)[values[:, rng.integers(values.shape[1])]]
        if kind == "bursts":  # a failed request is tried again, and fails again
            copies = np.where(marks, rng.geometric(0.2, count), 1)
            values, times, marks = (column.repeat(copies, axis=0) for column in (values, times, marks))
        return Records(values, times, marks, weights)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()


def _holds(values: np.ndarray, segment: dict[int, int]) -> np.ndarray:
    return (values[:, list(segment)] == list(segment.values())).all(axis=1)


def named(segment: dict[int, int]) -> tuple[str, ...]:
    return tuple(sorted(f"f{field}={value}" for field, value in segment.items()))


def planted(seed: int, per_minute: int = 50_000, kind: str = "steady") -> tuple[Explanations, Causes]:
    """One to three causes of one to four items, each in 0.3% to 10% of the traffic."""
    traffic = Traffic(seed)
    causes = [traffic.segment(size, 0.003, 0.1) for size in traffic.rng.integers(1, 5, 1 + seed % 3)]
    return traffic.records(per_minute, kind, causes).window().explain(240), set(map(named, causes))


def calm(seed: int, kind: str) -> Explanations:
    return Traffic(seed).records((5_000, 20_000, 50_000)[seed % 3], kind).window().explain(240)


def _real(folder: Path) -> Iterator[Measure]:
    outcomes = [(window.explain(240), causes) for window, causes in incidents(folder)]
    thirds = outcomes[2::3]  # the first design was made without these
    detail = f"{f1(thirds):.2f} on every third"
    yield Measure(f"F1 on {len(outcomes)} real incidents", f1(outcomes), "", 0.78, detail=detail)
    detail = f"{among_first_three(thirds)} of every third"
    yield Measure(
        "a true cause in the first three", among_first_three(outcomes), "incidents", 43, detail=detail
    )


def _generated() -> Iterator[Measure]:
    for kind in CALM[:-1]:
        streams = STREAMS if kind == "steady" else STREAMS // 5
        score = f1(planted(seed, kind=kind) for seed in range(FIRST_SEED, FIRST_SEED + streams))
        target = 0.9 if kind == "steady" else None
        yield Measure(f"F1 on planted causes, {kind}", score, "", target, detail=f"{streams} streams")
    for kind in CALM:
        looks, target = (LOOKS, 1) if kind in CALM[:2] else (LOOKS // 5, None)
        found = [calm(seed, kind) for seed in range(FIRST_SEED, FIRST_SEED + looks)]
        detail = f"of {looks:,}; a general rise in {sum(each.general for each in found)}"
        alarms = sum(bool(each.primary) for each in found)
        yield Measure(f"looks with a primary, {kind}", alarms, "looks", target, True, detail)


def _speed() -> Iterator[Measure]:
    """Both sides start from their own columns in memory, and use one thread."""
    for kind in ("steady", "mix shifts", "an incident"):
        traffic = Traffic(FIRST_SEED, fields=12)
        causes = [traffic.segment(size, 0.001, 0.01) for size in (2, 3) if kind == "an incident"]
        records = traffic.records(1_000_000, kind, causes)
        window = records.window()
        seconds, found = min(
            (timed(partial(window.explain, 240)) for _ in range(3)), key=lambda pair: pair[0]
        )
        check({each.items for each in found.primary} == set(map(named, causes)), f"the causes of {kind}")
        detail = f"{window.view().table.row_count:,} distinct baskets"
        yield Measure(f"explain 1,000,000 against 4,000,000, {kind}", seconds, "s", 1, True, detail)
    theirs, ranking = _grouping_sets(records, len(found))
    ours = {each.items: each.score for each in found}
    lowest = min(each.score for each in found if not each.primary)
    check(
        all(abs(ours.get(items, 0) - score) < 1e-4 for items, score in ranking if score >= lowest), "DuckDB"
    )
    yield Measure("the same ranking", theirs / seconds, "x DuckDB", 10, detail=f"DuckDB takes {theirs:.1f} s")


def _grouping_sets(records: Records, top: int) -> tuple[float, list[tuple[tuple[str, ...], float]]]:
    """The best sets of up to four fields, by the same score."""
    fields = [f"f{field}" for field in range(records.values.shape[1])]
    frame = pd.DataFrame(records.values, columns=fields).assign(new=records.times >= 240, bad=records.marks)
    database = duckdb.connect(config={"threads": 1, "memory_limit": "8GB"})
    database.execute("set enable_progress_bar = false")
    database.from_df(frame).create("records")
    sets = [f"({', '.join(some)})" for size in range(1, 5) for some in combinations(fields, size)]
    old = frame[~frame.new]
    ratio, prior = (len(frame) - len(old)) / len(old), (len(old) + 1) / (old.bad.sum() + 1)
    query = f"""
        with counts as (
            select {", ".join(fields)},
                count_if(new and bad)::double k, count_if(new)::double n,
                count_if(not new and bad)::double k0, count_if(not new)::double n0
            from records group by grouping sets ({", ".join(sets)})
        ), means as (
            select *, n * (k0 + 1) / (n0 + {prior}) expected, (k + k0) / (1 + {ratio}) part from counts
        )
        select {", ".join(fields)}, least(
            k * ln(k / (part * {ratio})) + k0 * ln(greatest(k0, 1) / part),
            k * ln(k / expected) - k + expected
        ) score
        from means where k > {ratio} * k0 and k > expected order by score desc limit {top}
    """
    seconds, rows = timed(lambda: database.sql(query).fetchall())
    segments = [{field: value for field, value in enumerate(row[:-1]) if value is not None} for row in rows]
    return seconds, [(named(segment), row[-1]) for segment, row in zip(segments, rows, strict=True)]
