"""The public data sets in the folder that MAXSET_DATA names, and generated stand-ins for when it is unset."""

import csv
import lzma
import os
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.quest import quest

# name: baskets, mean basket size, mean pattern size, items, patterns
STAND_INS = {
    "T10I4D100K": (100_000, 10, 4, 1_000, 2_000),
    "T10I5D1000K": (1_000_000, 10, 5, 1_000, 2_000),
    "T30I20D200K": (200_000, 30, 20, 1_000, 2_000),
    "retail": (88_162, 10, 3, 16_000, 10_000),
}


class Expected(NamedTuple):
    """A row of expected.tsv."""

    dataset: str
    min_count: int
    kind: str
    itemsets: int
    count_sum: int


def folder() -> Path | None:
    name = os.environ.get("MAXSET_DATA")
    return Path(name) if name else None


def load(name: str) -> list[list[str]]:
    """The baskets of a data set, or without MAXSET_DATA those of its entry in `STAND_INS`."""
    data = folder()
    if data is None:
        return quest(*STAND_INS[name])
    with lzma.open(data / f"{name}.dat.xz", "rt") as lines:
        return [list(map(sys.intern, line.split())) for line in lines]


def expected() -> list[Expected]:
    """The known answers for the public data sets; none without MAXSET_DATA."""
    data = folder()
    if data is None:
        return []
    _, *rows = csv.reader((data / "expected.tsv").read_text().splitlines(), delimiter="\t")
    return [
        Expected(name, int(count), kind, int(sets), int(total)) for name, count, kind, sets, total in rows
    ]
