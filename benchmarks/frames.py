"""Baskets from frames in each layout, against the same baskets as Python lists."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.measure import Measure, check, timed
from benchmarks.quest import quest
from maxset import Baskets, Window, warm_up
from maxset.columns import ragged

DISTINCT = 100_000  # baskets, which are repeated up to each size
SIZES = (1_000_000, 10_000_000)
ITEMS = 1_000
ROUNDS = 3
LARGEST_FRAME = 1_000_000  # a one-hot frame grows with baskets times items


def run() -> Iterator[Measure]:
    warm_up()
    texts = [[f"item {item}" for item in basket] for basket in _filled(quest(DISTINCT, items=ITEMS))]
    numbers = [[int(item[5:]) for item in basket] for basket in texts]
    for size in SIZES:
        yield from _layouts("text", texts, size)
        yield from _layouts("integers", numbers, size)


def _filled(baskets: list[list[str]]) -> list[list[str]]:
    """An empty basket would have no row in the layout of ids and items."""
    return [basket or ["0"] for basket in baskets]


def _layouts(kind: str, distinct: list[list], size: int) -> Iterator[Measure]:
    copies, chunk = size // DISTINCT, pa.array(distinct)
    expected = Baskets.encode(distinct)
    lists, column = distinct * copies, pa.chunked_array([chunk] * copies)

    def seconds(read: Callable[[], Baskets]) -> float:
        spent, baskets = timed(read)
        check(_same(baskets, expected, copies), f"{kind}, {size:,} baskets")
        return spent

    def against_lists(layout: str, read: Callable[[], Baskets], target: float | None = None) -> Measure:
        rounds = ROUNDS if target and size == SIZES[0] else 1
        pairs = [(seconds(partial(Baskets.encode, lists)), seconds(read)) for _ in range(rounds)]
        return _ratio(f"{layout} of {kind}, {size:,} baskets", pairs, target)

    yield against_lists("Arrow list column", partial(Baskets.encode, column), 3)
    if kind != "text" or size > LARGEST_FRAME:
        return
    coded = pa.ListArray.from_arrays(chunk.offsets, chunk.values.dictionary_encode())
    yield against_lists("dictionary column", partial(Baskets.encode, pa.chunked_array([coded] * copies)), 3)
    lines = pa.table({"order": pc.list_parent_indices(column), "item": pc.list_flatten(column)})
    yield against_lists(
        "id and item columns", partial(Baskets.from_frame, lines, items="item", basket_by="order")
    )
    flags = np.zeros((expected.name_count, DISTINCT), np.bool_)
    flags[expected.items, np.arange(DISTINCT).repeat(np.diff(expected.starts))] = True
    one_hot = pa.concat_tables([pa.table(list(flags), expected.names)] * copies)
    yield against_lists("one-hot frame", partial(Baskets.encode, one_hot))
    pairs = [
        tuple(timed(partial(Window().extend, each))[0] for each in (lists, column)) for _ in range(ROUNDS)
    ]
    yield _ratio(f"all of extend, Arrow list column of text, {size:,} baskets", pairs)


def _ratio(name: str, pairs: list[tuple[float, ...]], target: float | None = None) -> Measure:
    """The median round. Each times both sides, so that other work on the machine slows them alike."""
    plain, spent = sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]
    return Measure(
        name, plain / spent, "x lists", target, detail=f"{spent:.2f} s of CPU; lists {plain:.2f} s"
    )


def _same(baskets: Baskets, expected: Baskets, copies: int) -> bool:
    """Compares a sum of random numbers, one for each item, basket by basket."""
    numbers = dict(zip(expected.names, np.random.default_rng(0).integers(1 << 40, size=ITEMS), strict=False))

    def sums(batch: Baskets) -> np.ndarray:
        mapping = np.array([numbers[name] for name in batch.names])
        return ragged.sums_of_mapped(batch.starts, batch.items, mapping)

    return np.array_equal(sums(baskets), np.tile(sums(expected), copies))
