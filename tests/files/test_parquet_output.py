"""`--parquet` through `maxset mine`."""

import csv
import io
import json
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from maxset_consumer.cli import parquet
from maxset_consumer.cli.saving import SavingSettings, output
from maxset_consumer.tables import join_items
from maxset_topics.messages import Itemset, Snapshot, Span

START = 1_700_000_040
MINE = ("mine", "sales.jsonl", "--items=items")
STEPS = ("--time=time", "--window=2m", "--every=1m")


@pytest.fixture(autouse=True)
def sales(tmp_path):
    baskets = [["tea", "salt, coarse"], ["tea", "jam"], ["tea", "jam"], ["egg", "ham"]] * 45
    records = [
        {"time": START + at, "shop": "ab"[at % 2], "items": items, "worth": [0.1, 7], "bad": at % 8 == 3}
        for at, items in enumerate(baskets)
    ]
    (tmp_path / "sales.jsonl").write_text("\n".join(map(json.dumps, records)))


@pytest.mark.parametrize(
    ("kinds", "flags"),
    [
        ({"itemset", "rule", "count"}, ("--min-count=5", "--rules", "--count=tea", "--value=worth")),
        ({"itemset"}, ("--min-count=5", "--group-by=shop", *STEPS)),
        ({"itemset"}, ("--min-count=2", "--time=time", "--half-life=1m")),
        ({"explanation"}, ("--explain=bad=true",)),
        ({"companion"}, ("--companions=2", "--value=worth")),
        ({"suggestion"}, ("--cart=jam", "--companions=2")),
    ],
)
def test_parquet_has_the_rows_of_the_csv(maxset, kinds, flags):
    printed = list(csv.DictReader(io.StringIO(maxset(*MINE, *flags, "--csv").out)))
    outcome = maxset(*MINE, *flags, "--parquet=out.parquet")
    assert (outcome.failure, outcome.out) == (None, "")
    rows = pq.read_table("out.parquet").to_pylist()
    assert kinds <= {row["type"] for row in rows}
    for row, texts in zip(rows, printed, strict=True):
        del texts["time_ms"]
        for name, text in texts.items():
            cell = join_items(row[name]) if isinstance(row[name], list) else row[name]
            assert cell == type(cell)(text) if isinstance(cell, float | Decimal) else text == shown(cell)


def shown(cell):
    return "" if cell is None else str(cell)


def moment(seconds):
    """A step ends just before its minute."""
    return datetime.fromtimestamp(START + seconds, UTC) - timedelta(milliseconds=1)


def test_steps_have_their_bounds_and_are_written_in_groups(maxset, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_SIZE", 4)
    maxset(*MINE, "--min-count=5", *STEPS, "--parquet=out.parquet")
    file = pq.ParquetFile("out.parquet")
    assert (file.metadata.num_rows, file.num_row_groups) == (9, 3)
    bounds = {(row["window_after"], row["window_until"], row["baskets"]) for row in file.read().to_pylist()}
    assert bounds == {(moment(end - 120), moment(end), min(end, 120)) for end in (60, 120, 180)}


def test_text_is_not_escaped_and_offsets_are_kept(tmp_path):
    snapshot = Snapshot(
        scope="group", group="=a\n", analysis="sales", offsets={2: Span(5, 9)}, complete=False
    )
    snapshot.itemsets = [Itemset(("=1+1", "\x1b"), 3, 0.5, value=Decimal("-8999999999999.000001"))]
    with output(SavingSettings(parquet=tmp_path / "out.parquet")) as printer:
        printer.snapshot(snapshot)
    [row] = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert (row["analysis"], row["group"], row["items"]) == ("sales", "=a\n", ["=1+1", "\x1b"])
    assert (row["complete"], row["value"]) == (False, snapshot.itemsets[0].value)
    assert row["offsets"] == [{"partition": "2", "first": 5, "next": 9}]


def test_a_run_that_fails_leaves_the_earlier_file_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_SIZE", 1)
    (path := tmp_path / "out.parquet").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), output(SavingSettings(parquet=path)) as printer:
        printer.snapshot(Snapshot(scope="topic", itemsets=[Itemset(("tea",), 1, 1.0)]))
        raise KeyboardInterrupt
    assert path.read_text() == "earlier"
    assert {each.name for each in tmp_path.iterdir()} == {"out.parquet", "sales.jsonl"}


def test_what_cannot_be_written_is_refused_at_once(maxset, monkeypatch):
    asked = (*MINE, "--min-count=5")
    assert "not both" in maxset(*asked, "--parquet=out.parquet", "--csv").failure
    assert "cannot write" in maxset(*asked, "--parquet=absent/out.parquet").failure
    assert "ordinary file" in maxset(*asked, "--parquet=.").failure
    assert "is the input" in maxset(*asked, "--parquet=./sales.jsonl").failure
    assert "No such option" in maxset("watch", "--parquet=out.parquet").err
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "maxset[tables]" in maxset(*asked, "--parquet=out.parquet").failure
