"""Reading each file format, at 1,000,000 baskets of five items and at ten times that."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

import pyarrow as pa
import xlsxwriter
from pyarrow import parquet

from benchmarks.measure import Measure, check, timed
from maxset import warm_up
from maxset_consumer.files import BasketFile, FileSettings

BLOCK, SIZES, SHEET_ROWS = 100_000, (1_000_000, 10_000_000), 1 << 20
ITEMS = [f"sku{number}" for number in range(1000)]
COMMON = ITEMS[:20]  # few enough for a column each

type Lists = list[list[str]]
type Writer = Callable[[Path, Lists, int], None]


def _text(row: Callable[[list[str]], str], start: str = "", end: str = "") -> Writer:
    def write(path: Path, block: Lists, times: int) -> None:
        path.write_text(start + ("".join(map(row, block)) * times).removesuffix(",") + end)

    return write


def _lines(path: Path, block: Lists, times: int) -> None:
    with path.open("w") as file:
        file.write("order,sku\n")
        for number, basket in enumerate(block * times):
            file.write(f"{number}," + f"\n{number},".join(basket) + "\n")


def _parquet(path: Path, block: Lists, times: int) -> None:
    parquet.write_table(pa.concat_tables([pa.table({"items": block})] * times), path)


def _sheet(path: Path, block: Lists, times: int) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, basket in enumerate(block * times):
            sheet.write_row(number, 0, basket)


def _ticks(basket: list[str]) -> str:
    return ",".join("01"[item in basket] for item in COMMON) + "\n"


FORMATS: dict[str, Writer] = {
    "lines.jsonl": _text(lambda basket: json.dumps({"items": basket}) + "\n"),
    "array.json": _text(lambda basket: json.dumps({"items": basket}) + ",", "[", "]"),
    "spaced.dat": _text(lambda basket: " ".join(basket) + "\n"),
    "rows.csv": _text(lambda basket: ",".join(basket) + "\n"),
    "item-a-row.csv": _lines,
    "python-lists.csv": _text(lambda basket: f'"{basket}"\n', "items\n"),
    "ticks.csv": _text(_ticks, ",".join(COMMON) + "\n"),
    "lists.parquet": _parquet,
    "rows.xlsx": _sheet,
}


def _read(path: Path) -> tuple[int, int]:
    """How many baskets there are, and how many have the first item."""
    sizes = Counter[str]()
    for batch in BasketFile(path, FileSettings()):
        baskets = batch.baskets
        codes = [code for code, name in enumerate(baskets.names) if name == ITEMS[0]]
        sizes.update(baskets=len(baskets), first=sum(int((baskets.items == code).sum()) for code in codes))
    return sizes["baskets"], sizes["first"]


def run() -> Iterator[Measure]:
    warm_up()
    random = Random(0)
    for size in SIZES:
        for name, write in FORMATS.items():
            if write is _sheet and size > SHEET_ROWS:
                continue
            block = [random.sample(COMMON if name == "ticks.csv" else ITEMS, 5) for _ in range(BLOCK)]
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), block, size // BLOCK)
                seconds, found = timed(partial(_read, path))
            check(found == (size, sum(ITEMS[0] in basket for basket in block) * size // BLOCK), name)
            yield Measure(f"{name}, {size:,} baskets", size / seconds, "baskets a second")
