import bz2
import gzip
import json
import lzma
import random
from collections import defaultdict
from compression import zstd

import pytest

from maxset_consumer.files import BasketFile, FileError, FileSettings
from maxset_consumer.files.layout import SAMPLE_ROWS
from maxset_consumer.history import spool
from maxset_topics.records import MAX_RECORD_BYTES
from tests.support import data

BASKETS = [["jam", "tea"], ["egg"], ["egg", "jam", "tea"], ["egg", "tea"]]
ROWS = "tea,jam\negg\ntea,jam,egg\ntea,egg\n"
LINES = "Order ID,Item,Qty\n1,tea,1\n1,jam,2\n2,egg,1\n3,tea,1\n3,jam,1\n4,tea,1\n3,egg,1\n4,egg,3\n"
JSON_LINES = '{"items":["tea","jam"]}\n["egg"]\n["tea","jam","egg"]\n["tea","egg"]'
INSTANT = 1773480600000


@pytest.fixture
def chunks(tmp_path):
    def chunks(name, content, tell=lambda _: None, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(BasketFile(tmp_path / name, FileSettings(**settings), tell))

    return chunks


@pytest.fixture
def read(chunks):
    return lambda *file, **settings: [
        sorted(basket) for chunk in chunks(*file, **settings) for basket in chunk.baskets.to_lists()
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", JSON_LINES),
        ("a", JSON_LINES),
        ("a.dat", ROWS.replace(",", " \t")),
        ("a.txt", ROWS.replace(",", " ")),
        ("a.txt", ROWS),
        ("a.CSV", ROWS),
        ("a.csv", ROWS.replace(",", ";")),
        ("a.csv", ROWS.replace(",", " , ")),
        ("a.csv", "sep=|\n" + ROWS.replace(",", "|")),
        ("a.tsv", ROWS.replace(",", "\t")),
        ("a.csv", '"tea","jam",\negg,,\n,,\ntea,jam,egg\ntea,egg,\n'),
        ("a.csv", "Item 1,Item 2,Item 3\n" + ROWS),
        ("a.csv", "tea,jam,egg\n1,1,0\n0,0,1\nTrue,TRUE,true\nx,,x\n"),
        ("a.csv", LINES),
        ("a.csv", "# Exported today\n# Source: tills\n" + ROWS),
        ("a.json", "[" + JSON_LINES.replace("\n", ",\n") + "]"),
        ("a", "[" + JSON_LINES.replace("\n", ",") + "]"),
        ("a.jsonl", "\n".join(map(json.dumps, JSON_LINES.split("\n")))),
        ("a.csv", "id,tea,jam,egg\n,-,-,-\n1,1E+00,1,0\n2,0,0,1\n3,1,1,1\n4,1,0,1\n"),
        ("a.basket", ROWS.replace(",", ", ")),
        ("a.csv", LINES + "Total,,11\n"),
        ("a.csv", LINES.replace(",", ";").replace(";1\n", ";1,5\n")),
        (
            "a.csv",
            "Sales, March\n\n"
            + LINES.upper().replace("TEA", "tea").replace("JAM", "jam").replace("EGG", "egg"),
        ),
        ("a.csv", LINES.replace("2,egg", ",,\nOrder ID,Item,Qty\n2,egg")),
        ("a.tsv", LINES.replace(",", "\t")),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n"])
def test_files_as_people_save_them(read, name, text, line_end):
    assert read(name, "\ufeff" + text.replace("\n", line_end)) == BASKETS


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_compressed_files_whole_joined_and_cut_short(read, compress):
    packed = compress(ROWS.encode())
    assert read("a.csv.z", packed + packed) == BASKETS * 2
    with pytest.raises(FileError, match="cannot read"):
        read("a.csv.z", packed[:-6])


def test_columns_by_name_or_number(read):
    assert read("a.csv", LINES, items="item", basket_by="order_id") == BASKETS
    assert read("a.csv", LINES.partition("\n")[2], header=False, items="2", basket_by="1") == BASKETS
    assert read("a.csv", LINES, where="qty=2,3") == [["jam"], ["egg"]]
    assert read("a.csv", LINES, fields="Item,Qty", exclude="Qty=1")[:2] == [
        ["Item=tea"],
        ["Item=jam", "Qty=2"],
    ]
    assert read("a.csv", 'id,goods\n1,"tea, jam"\n2,\n', items="goods", item_separator=",") == [
        ["jam", "tea"],
        [],
    ]


def test_a_header_that_no_setting_names_is_told(read):
    told = []
    assert read("a.csv", LINES, told.append, items="2", basket_by="1") == BASKETS
    assert read("a.csv", LINES, told.append, items="2", basket_by="1", header=True) == BASKETS
    assert told == ["Reading row 1 as the header, one item a row (--header).", "Reading one item a row."]


def test_what_is_assumed_or_left_out_is_told(read):
    told = []
    assert read("a.csv", LINES + ",salt,1\n", told.append, skip_bad=True) == BASKETS
    assert told == [
        "Reading one item a row (--items Item --basket-by 'Order ID').",
        "Left out 1: the record has no value at Order ID.",
    ]


@pytest.mark.parametrize(
    ("name", "content", "settings", "cause"),
    [
        ("a.jsonl", '["a"]\n\n["a",\n', {}, "line 3: the record is not valid JSON"),
        (
            "a.jsonl",
            '#\n["a"]\n{"items":"a"}\n',
            {"skip_lines": 1},
            "line 3: the value at items is not a list",
        ),
        (
            "a.jsonl",
            '{"x":1}\n',
            {"skip_bad": True},
            "every record was left out: the record has nothing at items",
        ),
        ("a.jsonl", '{"items":[]}\n', {"where": "op=c"}, "every record was left out: ruled out by --where"),
        ("a.jsonl", '{"items":[]}\n', {"time": "ts"}, "line 1: the record has no time at ts"),
        ("a.dat", "a b\n", {"group_by": "store"}, "no named columns"),
        ("a.json", '[\n  ["a"],\n  ["b"', {}, "neither one JSON record a line nor one array"),
        ("a.json", '[\n  ["a"],\n  {"x": 1}]', {}, "record 2: the record has nothing at items"),
        ("a.txt", "1 2:9:4 5\n", {}, "SPMF's format with utilities"),
        ("a.txt", "@ITEM=1=tea\n1\n1 2\n", {}, "line 3: the line has a number for which no @ITEM"),
        ("a.basket", "tea=2, jam\n", {}, "Orange's baskets with quantities"),
        ("a.tab", "tea\tjam\nd\td\n\tclass\n1\t0\n", {}, "Orange's table"),
        ("a.txt", "tea jam egg\n1 1 0\n0 1 1\n", {}, "--separator space"),
        ("a.csv", "id,items\n1,[a]\n2,[b]\n3,[c\n", {}, "row 4: the cell is not a list"),
        ("a.csv", "id,Item 1,Item 2\n1,tea,jam\nEnd of report\n", {}, "row 3: the row has one cell"),
        ("a.csv", "Report\nid,tea,jam\n1,1,0\n2,0,1\nEnd of report\n", {}, "row 5: the row has one cell"),
        ("a.csv", "id,Item 1,Item 2\n", {}, "nothing to mine"),
        ("a.csv", "Order ID,Qty\n1,1\n1,1\n2,1\n", {}, "several ways"),
        ("a.parquet", b"PAR1\x15...", {}, "the Parquet cannot be read"),
        ("a.jsonl", "[]\n[]\n", {}, "nothing to mine: its baskets are empty"),
        ("a.dat", "Sales 2026\n" + "1 2\n" * 5, {}, "may be a title"),
        ("a.csv", "Sales\n\n" + ROWS, {}, "line 1 as a title.*--skip-lines 1"),
        ("a.csv", "Sales,,\n" + ROWS, {}, "line 1 as a title.*--skip-lines 1"),
        ("a.csv", "Sales\n" + ROWS * 20, {}, "line 1 as a title.*--skip-lines 1"),
        ("a.csv", "Day,Item\n46095,tea\n", {"fields": "Item", "time": "Day"}, "spreadsheet or epoch"),
        ("a.csv", '"tea,jam"\n"tea,egg"\n', {}, "--item-separator"),
        ("a.csv", "1,tea\n1,jam\n2,tea\n", {}, "--items 2 --basket-by 1 --no-header"),
        ("a.csv", "7,tea\n8,jam\n", {"basket_by": "1", "items": "2"}, "(?s)--header.*--no-header"),
        ("a.csv", "o7,tea\no7,jam\n", {"basket_by": "1", "items": "2"}, "(?s)--header.*--no-header"),
        ("a.dat", "a,b\nb,c\n", {}, "--file-format"),
        ("a.csv", LINES, {"items": "sku"}, "no column 'sku'; the columns are Order ID, Item, Qty"),
        ("a.csv", LINES.replace("Order ID", "Till"), {"items": "Item"}, "--items Item --basket-by Till"),
        ("a.csv", LINES.replace("Order ID,Item", "Bon,Artikel"), {}, "--items Artikel --basket-by Bon"),
        ("a.csv", 'order_id,items\n1,"a,b"\n2,c\n', {}, "--item-separator"),
        ("a.csv", LINES + "5,salt, coarse,1\n", {}, "row 10: the row has 4 cells and the header has 3"),
        ("a.csv", LINES + "5\n", {}, "row 10: the row has 1 cells"),
        ("a.csv", 'a,"b\nc,d\n', {}, "a quote is unclosed"),
        ("a.csv", "café\n".encode("cp1252"), {}, "give --encoding"),
        ("a.csv", "tea\n".encode("utf-16-le"), {}, "give --encoding"),
        ("a.xlsx", b"PK\3\4....", {}, "no spreadsheet that can be read"),
    ],
)
def test_a_fault_or_a_doubt_names_its_cause(read, name, content, settings, cause):
    with pytest.raises(FileError, match=cause):
        read(name, content, **settings)


@pytest.mark.parametrize("row", ["2,1", "1,0,1"])
def test_ticks_are_checked_beyond_the_rows_that_showed_the_layout(read, row):
    text = "tea,jam\n0,0\n" + "1,0\n" * SAMPLE_ROWS + row
    with pytest.raises(FileError, match=f"row {SAMPLE_ROWS + 3}: the row is not a yes or no"):
        read("a.csv", text)
    assert read("a.csv", text, skip_bad=True) == [[]] + [["tea"]] * SAMPLE_ROWS


def test_an_endless_line_is_refused(read):
    with pytest.raises(FileError, match="has a line of"):
        read("a.dat", b"a" * (2 * MAX_RECORD_BYTES))


def test_a_missing_file(tmp_path):
    with pytest.raises(FileError, match="No such file"):
        list(BasketFile(tmp_path / "absent.csv", FileSettings()))


@pytest.mark.parametrize("name", ["a.csv", "a.dat", "a.jsonl", "a"])
@pytest.mark.parametrize("text", ["", "\n \n"])
def test_an_empty_file_is_an_error(read, name, text):
    with pytest.raises(FileError, match="nothing to mine"):
        read(name, text)


def test_a_setting_settles_a_doubt(read, chunks):
    assert read("a.csv", "Sales\n\n" + ROWS, skip_lines=1) == BASKETS
    assert read("a.csv", "Sales\n\n" + ROWS, skip_lines=0) == [["Sales"], *BASKETS]
    assert read("a.csv", '"tea,jam"\n"egg"\n', item_separator=",") == BASKETS[:2]
    for time_format, expected in [("spreadsheet", INSTANT), ("epoch", 46095395)]:
        [chunk] = chunks(
            "a.csv", "Day,Item\n46095.39583333,tea\n", fields="Item", time="Day", time_format=time_format
        )
        assert chunk.times.tolist() == [expected]


def test_a_row_of_units_and_no_break_spaces(read):
    assert read("a.csv", "Order,Item,Weight\n-,,(kg)\n1,green\xa0tea,1\n1,green tea,2\n") == [["green tea"]]


def test_items_with_numbers_are_no_header(read):
    assert read("a.csv", "sku8,sku43\nsku5,sku7\nsku7\n") == [["sku43", "sku8"], ["sku5", "sku7"], ["sku7"]]


def test_another_encoding(read):
    assert read("a.csv", "café,thé\n".encode("utf-16"), encoding="utf-16") == [["café", "thé"]]


def test_line_numbers_run_on_from_block_to_block(read):
    with pytest.raises(FileError, match="line 100001:"):
        read("a.jsonl", '["a"]\n' * 100_000 + "oops\n")


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14,09:30:00",
        "14-03-2026,09:30:00",
        "3/14/26,9:30 AM",
        "14.03.2026,09:30",
        "14 Mar 2026,09:30",
    ],
)
def test_dates_as_spreadsheets_spell_them(chunks, spelling):
    [chunk] = chunks("a.csv", f"Date,Time,Item\n{spelling},tea\n", fields="Item", time="Date+Time")
    assert chunk.times.tolist() == [INSTANT]


def test_day_and_month_that_could_be_swapped_need_a_format(chunks):
    text = "Date,Item\n03/04/2026,tea\n"
    with pytest.raises(FileError, match="day-first or month-first: give --time-format '%d/%m/%Y' or"):
        chunks("a.csv", text, fields="Item", time="Date")
    [chunk] = chunks("a.csv", text, fields="Item", time="Date", time_format="%d/%m/%Y")
    assert str(chunk.times.astype("datetime64[ms]")[0]).startswith("2026-04-03")


@pytest.mark.parametrize("bucket", [None, 100])
def test_scattered_lines_join_as_a_dictionary_joins_them(chunks, monkeypatch, bucket):
    monkeypatch.setattr(spool, "_LARGE_BYTES", 1)
    rng = random.Random(3)
    lines = [
        (rng.choice("ab"), str(rng.randrange(n // 9 + 1)), str(rng.randrange(30)), rng.randrange(300))
        for n in range(40_000)
    ]
    items, times, last = defaultdict(set), defaultdict(int), {}
    for number, (store, order, sku, time) in enumerate(lines):
        key = (store, order, bucket and time // bucket)
        items[key].add(sku)
        times[key], last[key] = max(times[key], time * 1000), number
    text = "store,order,sku,time\n" + "".join(",".join(map(str, line)) + "\n" for line in lines)
    joined = chunks("a.csv", text, group_by="store", time="time", basket_by="order", basket_bucket=bucket)
    assert len(joined) > 2
    assert [
        (group, set(basket), time)
        for chunk in joined
        for [group], basket, time in zip(
            chunk.groups.to_lists(), chunk.baskets.to_lists(), chunk.times, strict=True
        )
    ] == [(key[0], items[key], times[key]) for key in sorted(last, key=last.get)]


@pytest.mark.parametrize(
    ("name", "count"),
    [("groceries.csv", 9835), ("BreadBasket_DMS.csv", 9531), ("online-retail-2010-12.csv", 2025)],
)
def test_public_files_work_as_they_are(name, count):
    assert sum(map(len, BasketFile(data.folder() / "named" / name, FileSettings()))) == count
