"""A small request log, of which 1% fails, and more where a test says so."""

from types import SimpleNamespace

import numpy as np

from maxset import Baskets, Window

_NOT_ITEMS = ("time", "roll", "failed")


def requests(per_minute=10_000, *, rate, minutes=5, seed=0):
    """`rate` takes the columns and the mask of the last minute, and gives the extra share that fails."""
    rng, count = np.random.default_rng(seed), minutes * per_minute
    columns = {
        name: rng.integers(size, size=count) for name, size in (("host", 12), ("app", 4), ("path", 20))
    }
    columns |= {"rack": columns["host"] // 3, "roll": rng.random(count)}
    columns["time"] = np.sort(rng.integers(60_000 * minutes, size=count)) / 1000
    extra = rate(SimpleNamespace(**columns), columns["time"] >= 60 * (minutes - 1))
    return columns | {"failed": rng.random(count) < 0.01 + extra}


def baskets_of(columns):
    fields = [name for name in columns if name not in _NOT_ITEMS]
    names = Baskets.labels([f"{field}={value}" for field in fields for value in range(600)])
    codes = np.column_stack([600 * place + columns[field] for place, field in enumerate(fields)])
    return Baskets.of_codes(
        len(fields) * np.arange(len(codes) + 1), codes.ravel().astype(np.int32), names.dictionary
    )


def watched(columns, **more):
    window = Window(duration=300)
    window.extend(baskets_of(columns), columns["time"], now=299.999, marks=columns["failed"], **more)
    return window
