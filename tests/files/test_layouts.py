"""Tables as tools write them give their baskets, or a stop whose flags lead to those."""

import json
import re
import shlex
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from maxset_consumer.files import BasketFile, FileError, FileSettings
from maxset_consumer.files.cells import as_list
from maxset_consumer.settings import load
from maxset_consumer.tables import join_items

# Model-made, after files that people reported.
CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]
WORDS = ["whole milk", "bread", "jam", "tea", "Ben's rice", "crème", "egg", "salt", "B12", "soda"]


def read(path, arguments=()):
    """The baskets, with flags as the command line spells them."""
    settings, words = {}, list(arguments)
    while words:
        name = words.pop(0).removeprefix("--").replace("-", "_")
        if name.endswith("header"):
            settings["header"] = name == "header"
        else:
            settings.setdefault(name, []).append(words.pop(0))
    given = {
        name: each[0] if isinstance(each, list) and len(each) == 1 else each
        for name, each in settings.items()
    }
    return [
        basket for batch in BasketFile(path, load(FileSettings, given)) for basket in batch.baskets.to_lists()
    ]


def outcomes(path, arguments=()):
    """The one reading, or each that the stop offers. It must have shown what that gives."""
    try:
        return [sorted(map(sorted, read(path, arguments)))], False
    except FileError as error:
        notes = getattr(error, "__notes__", [])
    found = []
    for hint, shown in zip(notes[::2], notes[1::2], strict=True):
        baskets = read(path, [*arguments, *shlex.split(re.search(r"\((--.*)\)$", hint)[1])])
        starts = [f"[{join_items([item[:40] for item in basket[:1]])}" for basket in baskets]
        assert shown.strip().startswith(tuple(starts)), hint
        found.append(sorted(map(sorted, baskets)))
    return found, True


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reported_files(case, tmp_path):
    (path := tmp_path / case["file"]).write_text(case["text"])
    found, stopped = outcomes(path, case["args"])
    assert case["may_refuse"] or not stopped
    if case["expected_baskets"] is None or case["id"] == "weka-arff":
        assert (found, stopped) == ([], True)
    else:
        assert sorted(case["expected_baskets"]) in found


def layouts(baskets, random):
    """Columns by name, for each layout."""
    items, width = sorted({item for basket in baskets for item in basket}), max(map(len, baskets))
    ids = random.choice(
        [[*range(1, len(baskets) + 1)], [f"T{n:03}" for n in random.sample(range(999), len(baskets))]]
    )
    id_name = random.choice(["order_id", "TID", "Bon"])
    wide = {
        f"Item {n + 1}": [basket[n] if n < len(basket) else None for basket in baskets] for n in range(width)
    }

    def ticks(yes, no):
        return {str(item): [yes() if item in basket else no for basket in baskets] for item in items}

    lines = [(id_, item) for id_, basket in zip(ids, baskets, strict=True) for item in basket]
    return {
        "wide": wide,
        "wide with ids": {id_name: ids} | wide,
        "wide with counts": {"Item(s)": [*map(len, baskets)]} | wide,
        "counted columns": {str(n): cells for n, cells in enumerate(wide.values())},
        "booleans": ticks(lambda: True, False),
        "ones with ids": {id_name: ids} | ticks(lambda: 1, 0),
        "ones with totals": ticks(lambda: 1.0, 0.0) | {"total": [*map(len, baskets)]},
        "ones and blanks": ticks(lambda: 1, None),
        "quantities": {id_name: ids} | ticks(lambda: random.randint(1, 4), 0),
        "long": {
            id_name: [id_ for id_, _ in lines],
            random.choice(["sku", "Artikel"]): [i for _, i in lines],
        },
        "joined": {id_name: ids, "items": [";".join(map(str, basket)) for basket in baskets]},
        "lists": {id_name: ids, "cart": baskets},
    }


def frame(columns):
    """Whole numbers beside blanks would otherwise become fractions, and be written so."""
    return pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})


def with_polars(columns, path):
    lists = {name: [*map(json.dumps, cells)] for name, cells in columns.items() if isinstance(cells[0], list)}
    pl.DataFrame(columns | lists).write_csv(path)


def with_xlsxwriter(columns, path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, (name, cells) in enumerate(columns.items()):
            sheet.write_column(1, place + 1, [name, *(str(c) if isinstance(c, list) else c for c in cells)])


WRITERS = {
    "pandas.csv": lambda columns, path: frame(columns).to_csv(path),
    "pandas-bare.csv": lambda columns, path: frame(columns).to_csv(path, index=False, sep=";", na_rep="NA"),
    "pandas.parquet": lambda columns, path: pd.DataFrame(columns).to_parquet(path, index=True),
    "pandas.xlsx": lambda columns, path: pd.DataFrame(columns).to_excel(path, engine="xlsxwriter"),
    "polars.csv": with_polars,
    "polars.parquet": lambda columns, path: pl.DataFrame(columns).write_parquet(path),
    "xlsxwriter.xlsx": with_xlsxwriter,
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("writer", WRITERS)
def test_written_tables_give_their_baskets_or_a_stop(writer, seed, tmp_path):
    random, stops = Random(f"{writer}/{seed}"), []
    items = WORDS if seed % 3 else random.sample(range(20, 900), 10)
    baskets = [random.sample(items, random.randint(1, 5)) for _ in range(random.choice([6, 15, 60]))]
    expected = sorted(sorted(map(str, basket)) for basket in baskets)
    for layout, columns in layouts(baskets, random).items():
        WRITERS[writer](columns, path := tmp_path / writer)
        found, stopped = outcomes(path)
        assert expected in found, layout
        stops += [layout] * stopped
    assert not {"booleans", "lists", "wide with counts"}.intersection(stops)


@pytest.mark.parametrize(
    "cell",
    [
        *(str(kind(["a b", "it's"])) for kind in (list, tuple, np.array)),
        """{'a b', "it's"}""",
        """frozenset({'a b', "it's"})""",
        '["a b", "it\'s", null]',
        "['a b', 'it\\'s', nan]",
        "{a b,it's}",
    ],
)
def test_lists_in_a_cell(cell):
    assert sorted(filter(None, as_list(cell))) == ["a b", "it's"]


@pytest.mark.parametrize("cell", ["tea", "{'a': 1}", "['a' 'b' ... 'z']", "[a, [b]]", "['a'"])
def test_cells_that_are_no_list(cell):
    assert as_list(cell) is None


def test_a_stop_shows_each_reading_on_lines_of_its_own(maxset):
    Path("a.csv").write_text("7,tea,jam\n8,\x1b[2Jegg\n9,tea\n")
    assert maxset("mine", "a.csv").failure.splitlines() == [
        "maxset: a.csv: the table can be read in several ways. Add the flags of the right one:",
        "  one basket a row, leaving out column 1 (--layout rows --ignore-columns 1 --no-header)",
        "      [tea, jam]  [\\x1b[2Jegg]  [tea]",
        "  one basket a row (--layout rows --no-header)",
        "      [7, tea, jam]  [8, \\x1b[2Jegg]  [9, tea]",
    ]
    assert (
        "in 3 baskets"
        in maxset("mine", "a.csv", "--layout", "rows", "--ignore-columns", 1, "--no-header").out
    )


def test_ticks_can_have_groups_and_times_beside_them(tmp_path):
    (path := tmp_path / "a.csv").write_text("shop,day,tea,jam\nLeeds,2026-03-14,1,0\nYork,2026-03-15,1,1\n")
    [batch] = BasketFile(path, FileSettings(group_by="shop", time="day"))
    assert (batch.baskets.to_lists(), batch.groups.to_lists()) == (
        [["tea"], ["tea", "jam"]],
        [["Leeds"], ["York"]],
    )
    assert np.diff(batch.times).tolist() == [86_400_000]


def test_parquet_with_structs_and_times(tmp_path):
    orders = {"at": pd.to_datetime(["2026-03-14 09:30Z"]), "lines": [[{"sku": "tea"}, {"sku": "jam"}]]}
    pd.DataFrame(orders).to_parquet(path := tmp_path / "a.parquet")
    [batch] = BasketFile(path, FileSettings(items="lines[*].sku", time="at"))
    assert (batch.baskets.to_lists(), batch.times.tolist()) == ([["tea", "jam"]], [1773480600000])


def test_a_workbook_with_several_sheets_needs_one_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for name in ("May", "June"):
            book.add_worksheet(name).write_row(0, 0, [name, "tea"])
    with pytest.raises(FileError, match="give --sheet with one of its sheets: May, June"):
        read(path)
    assert read(path, ["--sheet", "June"]) == [["June", "tea"]]
