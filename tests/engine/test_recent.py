from random import Random

import numpy as np
import pyarrow as pa
import pytest

from maxset import Baskets
from maxset.columns import ragged
from maxset.columns.interner import Strings
from maxset.columns.recent import ItemCoder


@pytest.mark.parametrize("distinct", [3, 500, 40_000])
def test_strings_are_numbered_in_order_of_first_sight(distinct):
    """They differ only in length, in a zero byte, or beyond the bytes that are remembered."""
    chance = Random(distinct)
    stems = [b"", b"\0" * 7, b"a" * 14, b"a" * 16]
    pool = [
        chance.choice(stems) + bytes(chance.choices(b"\0\1\xff", k=chance.randrange(10)))
        for _ in range(distinct)
    ]
    coder, numbers = ItemCoder(0, 0), {}
    for size in (10, 5_000, 1, 90_000, 0, 30_000):
        texts = chance.choices(pool, k=size)
        starts = ragged.starts_of(np.array([*map(len, texts)], np.int64))
        found = coder.add(Strings(starts, np.frombuffer(bytearray().join(texts), np.uint8)).spans)
        assert found.tolist() == [numbers.setdefault(text, len(numbers)) for text in texts]
    assert coder.strings.data.tobytes() == b"".join(numbers)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_a_long_sliced_arrow_column_gives_the_baskets_of_its_lists(kind):
    chance = Random(0)
    pool = [None, "", " ", 'a"b', "é" * 9, *map(str, range(50))]
    lists = [chance.choices(pool, k=chance.randrange(8)) for _ in range(30_000)]
    column = pa.array(lists, pa.list_(kind))
    expected = [[*dict.fromkeys(item for item in each if item and item.strip())] for each in lists[7:]]
    assert (
        Baskets.encode(pa.chunked_array([column[7:20_000], column[:0], column[20_000:]])).to_lists()
        == expected
    )


@pytest.mark.parametrize(
    ("kind", "least"), [("int8", -128), ("int64", -(2**63)), ("int64", 2**63 - 256), ("uint64", 2**64 - 256)]
)
def test_whole_numbers_at_the_ends_of_their_type(kind, least):
    chance = Random(0)
    lists = [[least + step for step in chance.sample(range(256), 3)] for _ in range(900)]
    column = pa.array(lists, pa.list_(pa.type_for_alias(kind)))
    expected = [[*map(str, each)] for each in lists]
    assert Baskets.encode(pa.chunked_array([column[:5], column[5:]])).to_lists() == expected
