"""What the demo streams, how its worker is set, and what it says. Each story turns once, halfway through."""

import random
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from maxset_consumer.demo.shoppers import Shoppers

PARTITIONS = 4
RECORDS_A_SECOND = 2000
WINDOW = 2000
CAUSE = {"region": "eu-west", "route": "/checkout", "version": "2.4.1"}

_FIELDS = {
    "route": {"/home": 40, "/search": 30, "/cart": 15, "/checkout": 15},
    "region": {"us-east": 45, "eu-west": 35, "ap-south": 20},
    "version": {"2.4.0": 60, "2.4.1": 40},
    "client": {"web": 50, "ios": 30, "android": 20},
}
_USUAL_FAILURES, _FAILURES_OF_THE_CAUSE = 0.01, 0.5

type StoryName = Literal["shop", "logs"]
type Writer = Callable[[bool, float], object]  # a record, given whether the story has turned, and its age


class Story(NamedTuple):
    topic: str
    flags: tuple[str, ...]
    new_writer: Callable[[], Writer]
    past_records: int  # sent before the worker starts
    remarks: tuple[str, str]


def _shopping() -> Writer:
    shoppers = Shoppers()
    return lambda has_turned, _: {"items": shoppers.basket("winter" if has_turned else "summer")}


def _logging() -> Writer:
    chance = random.Random(0)

    def request(has_turned: bool, age_seconds: float) -> object:
        fields = {name: chance.choices([*shares], [*shares.values()])[0] for name, shares in _FIELDS.items()}
        is_hit = has_turned and CAUSE.items() <= fields.items()
        has_failed = chance.random() < (_FAILURES_OF_THE_CAUSE if is_hit else _USUAL_FAILURES)
        return fields | {"status": 503 if has_failed else 200, "at": time.time() - age_seconds}

    return request


STORIES: dict[StoryName, Story] = {
    "shop": Story(
        "groceries",
        (
            *("--window", str(WINDOW), "--min-support", "3%", "--min-size", "2"),
            *("--rules", "--min-confidence", "70%", "--changes"),
        ),
        _shopping,
        WINDOW * PARTITIONS,
        (
            f"Summer: {RECORDS_A_SECOND:,} baskets a second, with barbecues and strawberries.",
            "Winter has come: watch cocoa and soup push the barbecues out of the window.",
        ),
    ),
    "logs": Story(
        "requests",
        (
            *(
                "--fields",
                ",".join(_FIELDS),
                "--explain",
                "status>=500",
                "--max-explanations",
                "4",
                "--top",
                "3",
            ),
            *("--time", "at", "--window", "3s", "--baseline", "20s", "--idle-after", "5m"),
        ),
        _logging,
        10 * RECORDS_A_SECOND,
        (
            f"All is well: {RECORDS_A_SECOND:,} requests a second, and one in a hundred fails.",
            "Something has broken. Watch maxset name it.",
        ),
    ),
}
