"""`maxset mine --companions --json` prints a line for each item."""

import json

import pytest

ORDERS = [("a", 0, ["tea", "jam"]), ("a", 1, ["tea", "jam"]), ("a", 2, ["egg"]), ("b", 70, ["ham", "egg"])]


@pytest.fixture
def lines(maxset, tmp_path):
    records = [{"shop": shop, "at": 1_700_000_040 + at, "items": items} for shop, at, items in ORDERS]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))

    def run(*flags):
        outcome = maxset("mine", "a.jsonl", "--companions=1", "--rank-by=count", "--json", *flags)
        return [*map(json.loads, outcome.out.splitlines())]

    return run


def test_each_item_has_a_line(lines):
    found = lines()
    assert [set(line) for line in found] == [{"item", "count", "baskets", "companions"}] * 4
    assert [(line["item"], line["count"], line["companions"][0]["item"]) for line in found] == [
        ("egg", 2, "ham"),
        ("ham", 1, "egg"),
        ("jam", 2, "tea"),
        ("tea", 2, "jam"),
    ]


def test_a_line_names_its_group_and_step(lines):
    found = lines("--group-by=shop", "--time=at", "--window=1m", "--every=1m")
    assert [(line["group"], line["time_ms"] % 10**6, line["item"]) for line in found] == [
        *(("a", 100_000, item) for item in ("egg", "jam", "tea")),
        *(("b", 160_000, item) for item in ("egg", "ham")),
    ]


def test_what_else_was_asked_comes_first_as_a_snapshot(lines):
    snapshot, *items = lines("--count=tea")
    assert (snapshot["counts"][0]["count"], "companions" in snapshot, len(items)) == (2, False, 4)
