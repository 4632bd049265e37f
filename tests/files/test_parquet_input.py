"""Below the rows that decide its layout, Parquet is read by columns. The baskets must be the same."""

from datetime import datetime, timedelta
from random import Random

import pyarrow as pa
import pytest
from pyarrow import parquet

from maxset_consumer.files import BasketFile, FileError, FileSettings

ROWS = 23_000
NAMES = ["tea", "jam", 'a "b"', "NA", "crème", "x" * 40, "7"]


def read(tmp_path, table, **settings):
    parquet.write_table(table, path := tmp_path / "a.parquet", row_group_size=700)
    return list(BasketFile(path, FileSettings(**settings)))


def baskets_of(batches):
    return [sorted(basket) for batch in batches for basket in batch.baskets.to_lists()]


@pytest.mark.parametrize("pool", [NAMES, [4011, 0, -3, 2**40]], ids=["text", "numbers"])
def test_lists_with_nulls_beside_a_group_and_a_time(tmp_path, pool):
    chance, start = Random(0), datetime(2024, 1, 1)
    lists = [
        chance.choices([*pool, None], k=chance.randrange(4)) if row % 97 else None for row in range(ROWS)
    ]
    shops = [chance.choice([" north", "south "]) for _ in lists]
    times = [start + timedelta(seconds=row) for row in range(ROWS)]
    table = pa.table({"shop": shops, "at": times, "skus": lists})
    batches = read(tmp_path, table, items="skus", group_by="shop", time="at")
    assert baskets_of(batches) == [
        sorted({str(item) for item in each or [] if item is not None}) for each in lists
    ]
    assert [group for batch in batches for [group] in batch.groups.to_lists()] == [*map(str.strip, shops)]
    assert [time for batch in batches for time in batch.times] == [
        1_704_067_200_000 + 1000 * row for row in range(ROWS)
    ]


def test_an_item_a_row_with_floats_blanks_and_totals(tmp_path):
    rows = [{"order": str(row // 3), "sku": float(row % 5)} for row in range(ROWS // 3 * 3)]
    expected = [sorted(str((3 * order + step) % 5) for step in range(3)) for order in range(ROWS // 3)]
    rows[21_000:21_000] = [{}, {"order": "Total"}]
    assert (
        baskets_of(read(tmp_path, pa.Table.from_pylist(rows), basket_by=["order"], items="sku")) == expected
    )


def test_a_bad_row_is_named_by_its_number(tmp_path):
    lists = [["tea"]] * ROWS
    lists[21_500] = ["x" * 5000]
    with pytest.raises(FileError, match="row 21502: an item may have at most"):
        read(tmp_path, pa.table({"items": lists}))


def test_the_layout_is_judged_across_small_row_groups(tmp_path):
    lists = ["tea"] * 700 + ["tea;jam"] * 1200
    with pytest.raises(FileError, match="--item-separator"):
        read(tmp_path, pa.table({"order": range(1900), "skus": pa.array(lists).dictionary_encode()}))
