"""Repeated flags and misspelt paths, as a user of the commands meets them."""

import json
from pathlib import Path

import pytest

ROWS = [
    ("a b", "c", "tea"),
    ("a", "b c", "soap"),
    ("a b", "c", "jam"),
    ("a,b", "c", "rice"),
    ("a", "b,c", "oil"),
]


@pytest.fixture
def lines(maxset):
    records = [dict(zip(("store", "receipt", "sku"), row, strict=True)) for row in ROWS]
    Path("a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    Path("a.csv").write_text("store;receipt;sku\n" + "".join(";".join(row) + "\n" for row in ROWS))


def found(outcome):
    assert outcome.failure is None
    return sorted(sorted(itemset["items"]) for itemset in json.loads(outcome.out)["itemsets"])


@pytest.mark.parametrize(
    ("arguments", "repeated"),
    [
        (["run", "--name=a", "--name=b"], "--name"),
        (["mine", "a.csv", "--window=10", "--window=1h"], "--window"),
        (["mine", "a.csv", "--json", "--no-json"], "--json"),
        (["mine", "a.csv", "--config=a.toml", "--config=b.toml"], "--config"),
        (["watch", "--kafka-file=a", "--kafka-file=b"], "--kafka-file"),
        (
            ["watch", "--kafka=sasl.password=x", "--kafka=acks=1", "--kafka=sasl.password=y"],
            "--kafka sasl.password",
        ),
    ],
)
def test_a_flag_that_takes_one_value_cannot_be_given_two(maxset, arguments, repeated):
    assert maxset(*arguments).failure == f"maxset: {repeated} was given more than once, but takes one value"


def test_lists_add_up(maxset, lines):
    outcome = maxset(
        "mine", "a.jsonl", "--json", "--fields=sku", "--fields=store", "--where=sku=tea", "--where=sku=oil"
    )
    assert found(outcome) == [["sku=oil", "store=a"], ["sku=tea", "store=a b"]]


def test_the_path_of_the_settings_file_may_have_a_space(maxset, lines, monkeypatch):
    Path("my settings.toml").write_text('items = "sku"\nbasket-by = ["store", "receipt"]\njson = true')
    monkeypatch.setenv("MAXSET_CONFIG", "my settings.toml")
    assert len(found(maxset("mine", "a.jsonl"))) == 4


@pytest.mark.parametrize("file", ["a.jsonl", "a.csv"])
def test_repeated_basket_by_is_a_compound_id(maxset, lines, file):
    outcome = maxset("mine", file, "--json", "--items=sku", "--basket-by=store", "--basket-by=receipt")
    assert found(outcome) == [["jam", "tea"], ["oil"], ["rice"], ["soap"]]


@pytest.mark.parametrize("file", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    "flags",
    [
        ["--fields=sku,stroe"],
        ["--fields=sku", "--where=stroe=a"],
        ["--fields=sku", "--where=stroe!=a"],
        ["--fields=sku", "--group-by=stroe"],
        ["--items=sku", "--basket-by=stroe"],
    ],
)
def test_mine_stops_at_a_misspelt_path_and_names_the_real_one(maxset, lines, file, flags):
    outcome = maxset("mine", file, *flags)
    assert outcome.out == ""
    assert "stroe" in outcome.failure
    assert "did you mean store" in outcome.failure.replace("'", "")


def test_mine_tells_of_a_path_that_is_like_no_key_and_goes_on(maxset, lines):
    outcome = maxset("mine", "a.jsonl", "--json", "--fields=sku", "--where=void!=true")
    assert len(found(outcome)) == 5
    assert "no record has a value at void" in outcome.err
