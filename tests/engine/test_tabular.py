"""Answers as Arrow tables and as HTML."""

from decimal import Decimal

import pytest

from maxset import Window

NASTY = '<img src="x">\\é'


@pytest.fixture(scope="module")
def window():
    baskets = [[NASTY, "tea", "jam"]] * 30 + [["tea", f"own {n % 25}"] for n in range(100)] + [["egg"]] * 70
    window = Window()
    values = [["999999999.000001", "-0.1", "2"][: len(basket)] for basket in baskets]
    window.extend(baskets, values=values, marks=[at < 20 or at % 40 == 0 for at in range(len(baskets))])
    return window


def as_rows(answer):
    return [
        {name: list(cell) if isinstance(cell, tuple) else cell for name, cell in row._asdict().items()}
        for row in answer
    ]


def test_arrow_tables_hold_what_iteration_gives(window):
    result = window.mine("frequent", min_count=2)
    valued = [row | {"value": each.value} for row, each in zip(as_rows(result), result, strict=True)]
    assert result.to_arrow().to_pylist() == valued
    assert Decimal("29999999970.00003") in [row["value"] for row in valued]
    rules = result.rules(min_confidence=0.1)
    assert {rule.conviction is None for rule in rules} == {True, False}
    for answer in (rules, window.explain(), window.complete(["jam"], 3)):
        assert len(answer) and answer.to_arrow().to_pylist() == as_rows(answer)
    companions = window.companions(2)
    assert companions.to_arrow().to_pylist() == [
        {"item": each.item, "item_count": each.count, "rank": rank, "companion": other.item}
        | dict(zip(other._fields[1:], other[1:], strict=True))
        for each in companions
        for rank, other in enumerate(each.companions, 1)
    ]


def test_empty_answers_keep_their_columns(window):
    full, empty = window.mine(min_count=2), window.mine(min_count=1000)
    assert empty.to_arrow().schema == full.to_arrow().schema
    assert empty.rules().to_arrow().schema == full.rules().to_arrow().schema
    calm = Window()
    calm.extend([["tea"]] * 4, marks=[True, False] * 2)
    for answer in (empty, empty.rules(), calm.explain(), calm.companions(2), calm.complete(["tea"], 2)):
        assert answer.to_arrow().num_rows == 0 and "<td>" not in answer._repr_html_()


def test_html_is_escaped_and_short(window):
    result = window.mine("frequent", min_count=2)
    assert result._repr_html_().count("<tr>") == 21 and f"and {len(result) - 20} more" in result._repr_html_()
    others = (result.rules(), window.explain(), window.companions(2), window.complete(["jam"], 3))
    for answer in (result, *others):
        assert "<img" not in answer._repr_html_() and "&lt;img src=&quot;x&quot;&gt;" in answer._repr_html_()
    assert "cut short by max_itemsets" in window.mine("frequent", min_count=2, max_itemsets=3)._repr_html_()
