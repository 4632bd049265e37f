"""`maxset mine` on records that need taking apart or shaping."""

import csv
import json
from collections import Counter
from pathlib import Path

import pytest

from maxset_consumer.files import BasketFile, FileSettings
from maxset_consumer.files.source import FileError
from maxset_consumer.settings import ShapeSettings
from maxset_topics.records import Shape
from tests.records.reading import changes
from tests.records.telemetry import encode_logs, log

AUDIT = [
    {"org": "north", "calls": [{"who": "eve", "did": "Put"}, {"who": "max", "did": "Get"}]},
    {"org": "south", "calls": [{"who": "eve", "did": "Get"}]},
]
AUDITED = [
    ["did=Put", "org=north", "who=eve"],
    ["did=Get", "org=north", "who=max"],
    ["did=Get", "org=south", "who=eve"],
]
LOGS = [log({"service.name": "pay"}, attributes={"code": code}) for code in (200, 502)]


@pytest.fixture
def mined(maxset):
    """The baskets of a file, none of which may lie within another."""

    def mined(*arguments):
        outcome = maxset("mine", *arguments, "--min-count=1", "--kind=maximal", "--json")
        assert outcome.failure is None
        return Counter({tuple(each["items"]): each["count"] for each in json.loads(outcome.out)["itemsets"]})

    return mined


def write(records):
    Path("a.jsonl").write_text("".join(f"{json.dumps(record) if record else ''}\n" for record in records))
    return "a.jsonl"


def write_table(rows):
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return "a.csv"


@pytest.mark.parametrize(
    ("records", "flags", "baskets"),
    [
        (AUDIT, "--each calls[*] --fields who,did,$.org", AUDITED),
        ([[["a"], ["b"]]], "--each [*]", [["a"], ["b"]]),
        (
            [json.loads(encode_logs(LOGS, "json"))],
            "--unwrap otlp --fields service.name,code",
            [["code=200", "service.name=pay"], ["code=502", "service.name=pay"]],
        ),
        ([{"tags": {"a": "x", "b": "x"}}], "--fields tags.*", [["tags.a=x", "tags.b=x"]]),
        (
            [
                {"code": 404, "items": ["a"]},
                {"code": "400", "items": ["b"]},
                {"code": 50, "items": ["c"]},
                ["d"],
            ],
            "--where code>=400",
            [["a"], ["b"]],
        ),
    ],
)
def test_json_lines(mined, records, flags, baskets):
    assert mined(write(records), *flags.split()) == Counter(map(tuple, baskets))


def test_a_table_is_shaped_as_records_are(mined):
    table = write_table([["Url", "Time ms"], ["/api/a", 30], ["/api/b", 700], ["/img", 5], ["/api/c", 1]])
    found = mined(table, "--fields", "ms=Time ms=100..", "--where", "url=/api*", "--where", "Time ms>1")
    assert found == {("ms=..100",): 1, ("ms=100..",): 1}


def test_paths_go_on_into_a_table_s_cells(mined):
    rows = [[each["org"], json.dumps(each["calls"])] for each in AUDIT]
    table = write_table([["Audit"], ["org", "calls"], rows[0], [], rows[1]])
    assert mined(table, "--each", "calls", "--fields", "who,did,$.org") == Counter(map(tuple, AUDITED))
    assert mined(table, "--items", "calls[*].who") == {("eve", "max"): 1}
    assert mined(write_table([["a", "b"], [1, 2]]), "--fields", "*") == {("a=1", "b=2"): 1}


def test_a_bad_element_is_named_with_its_line(maxset):
    file = write([*AUDIT, None, {"calls": []}, {"calls": [{"who": "eve"}, {}, {}]}])
    flags = ["mine", file, "--each", "calls", "--fields", "who"]
    assert "line 5: the record has none of the fields (element 2)" in maxset(*flags).failure
    assert "Left out 2: the record has none of the fields." in maxset(*flags, "--skip-bad").err


@pytest.mark.parametrize(
    "text",
    [
        "tea,drinks\nale,drinks\n",
        "\ufeffOur range\r\n\r\nitem;category\r\n tea ; drinks ;\r\nale;drinks\r\njam;\r\n",
        'sep=|\n"tea"|drinks\nale|drinks',
        "Category,Code\ndrinks,tea\ndrinks,ale\n",
        "price,SKU,category\n3,tea,drinks\n4,ale,drinks\n2,jam,\n",
        "ale\tdrinks\ntea\tdrinks\n",
        '{"tea": "drinks", "ale": ["drinks"], "jam": null}',
    ],
)
def test_a_lookup_file(mined, text):
    Path("a.dat").write_text("tea ale jam\n")
    Path("range.csv").write_text(text, newline="")
    assert mined("a.dat", "--lookup", "range.csv") == {("drinks", "jam"): 1}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "cannot read range.csv"),
        (b"item,category\ntea,\n", "no row with an item and its category"),
        (b"sku,product name,category\ntea,Tea,drinks\n", "line 1 has 3 cells"),
        (b"tea\n", "no row with an item and its category"),
        (b"tea,drinks\nale,Old ale,drinks\n", "line 2 has 3 cells: keep two columns"),
        (b'tea,"drinks\n', "a quote is unclosed"),
        ("té,drinks".encode("cp1252"), "not UTF-8"),
        ("tea,drinks".encode("utf-16-le"), "not UTF-8"),
        (b'{"tea": 1}', "not a JSON object of items"),
        (b"a,b\n" * 2_000_001, "more than 8,000,000 characters"),
    ],
    ids=range(10),
)
def test_a_wrong_lookup_file_is_refused(maxset, content, problem):
    if content:
        Path("range.csv").write_bytes(content)
    assert problem in maxset("mine", write([["tea"]]), "--lookup", "range.csv").failure


def test_a_lookup_that_lists_no_item_is_pointed_out(maxset):
    for text, is_told in (("drinks,tea\n", True), ("tea,drinks\n", False)):
        Path("range.csv").write_text(text)
        outcome = maxset("mine", write([["tea"]]), "--lookup", "range.csv")
        assert ("No item is in the lookup" in outcome.err) == is_told


def test_settings_hold_the_lookup_and_survive_json(tmp_path):
    (file := tmp_path / "range.csv").write_text("tea,hot\ntea,drinks\n")
    settings = ShapeSettings(lookup=str(file), each="a", fields="b=1..2,c.*", where="d>=1")
    file.unlink()
    stored = json.loads(json.dumps(settings.model_dump(mode="json")))
    assert stored["lookup"] == {"tea": ["drinks", "hot"]}
    assert ShapeSettings(**stored) == settings
    assert len({ShapeSettings(**stored).shape(), settings.shape()}) == 1
    assert not any(ShapeSettings().model_dump(mode="json").values())


def test_change_events_in_a_file_need_the_path_of_their_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create = {"op": "c", "after": {"id": 1, "skus": ["a"], "at": "2026-03-14"}}
    file = Path(write([create, None, {"op": "d", "before": {"id": 1}}]))
    monkeypatch.setattr(FileSettings, "shape", lambda _: Shape("skus", unwrap="debezium"))
    with pytest.raises(FileError, match="--upsert-by"):
        BasketFile(file, FileSettings())
    monkeypatch.setattr(
        FileSettings, "shape", lambda _: Shape("skus", time="at", unwrap="debezium", upsert_by="id")
    )
    [batch] = BasketFile(file, FileSettings())
    assert (changes(batch), batch.origins.tolist()) == ([("PUT", "1", ["a"]), ("REMOVE", "1", [])], [1, 3])
