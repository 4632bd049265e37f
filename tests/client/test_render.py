import csv
import io
import json
import re

import pytest

from maxset_consumer.cli.render import OutputSettings, Printer
from maxset_consumer.settings import QuestionSettings, SettingsError, load
from maxset_consumer.tables import join_items
from maxset_topics.messages import Gap, Itemset, Question, Rule, Span, TimeBounds
from tests.client.kit import change_of, snapshot_of

CONTROLS = "\x1b[2J\x9b31m\r\n\x07\x7f\u202e"
RULE = Rule(("a",), ("b",), 30, 0.3, 1.0, 2.5, 0.18, None)


@pytest.fixture
def printed(capsys):
    def print_all(*messages, **settings):
        printer = Printer(OutputSettings(**settings))
        for message in messages:
            (printer.change if hasattr(message, "change") else printer.snapshot)(message)
        return capsys.readouterr().out

    return print_all


def test_table_shows_every_list_and_what_is_covered(printed):
    snapshot = snapshot_of(
        scope="partition",
        partition=2,
        topic="sales",
        time_ms=86_400_000,
        min_count=5,
        offsets={2: Span(40, 140)},
        itemsets=[Itemset(("a", "b"), 30, 0.3, 7, 6), Itemset(("c",), 9, 0.09, 2, 1)],
        rules=[RULE],
        counts=[Itemset(("z",), 0, 0.0)],
    )
    assert printed(snapshot, rows=1).splitlines() == [
        "2 maximal itemsets in 100 baskets of partition 2, min count 5",
        "sales at 1970-01-02 00:00:00Z, offsets 2:[40,140)",
        "",
        "count  support  valid for  items",
        "   30   30.00%          6  a, b",
        "... and 1 more",
        "",
        "count  confidence  lift  leverage  conviction  rule",
        "   30      100.0%  2.50    0.1800         inf  a => b",
        "",
        "count  support  items asked for",
        "    0    0.00%  z",
    ]


def test_time_window_gives_its_span_and_validity_in_seconds(printed):
    itemsets = [Itemset(("a",), 3, 0.03, 1, 2.5)]
    text = printed(snapshot_of(itemsets=itemsets, time_bounds=TimeBounds(0, 60_000)))
    assert "the 1 min up to 1970-01-01 00:01:00Z" in text
    assert "2.5 s  a" in text


def test_no_limit_on_rows_or_on_width(printed):
    text = printed(snapshot_of({(f"{number}-" + "x" * 300,): 1 for number in range(50)}), rows=0)
    assert text.count("x" * 300) == 50


def test_rules_that_were_asked_for_but_not_found_are_mentioned(printed):
    assert "No rule" in printed(snapshot_of(question=Question(rules=True)))


@pytest.mark.parametrize(
    ("fields", "sign"),
    [
        ({"limit": "timeout"}, "timeout limit"),
        ({"limit": "max_rules"}, "max_rules limit"),
        ({"missing_partitions": [1, 3]}, "lacks partitions 1, 3"),
        ({"gaps": [Gap(2, 10, 20, 0)]}, "offsets 10 to 19 of partition 2"),
    ],
)
def test_incomplete_result_says_why_in_a_table_and_beside_csv(printed, capsys, fields, sign):
    snapshot = snapshot_of({"a": 5}, complete=False, **fields)
    assert re.search(f"INCOMPLETE: .*{sign}", printed(snapshot))
    Printer(OutputSettings(csv=True)).snapshot(snapshot)
    assert sign in capsys.readouterr().err


def test_a_cut_list_of_rules_says_of_how_many(printed, capsys):
    snapshot = snapshot_of(rules=[RULE] * 1000, rules_found=5829, complete=False, limit="max_rules")
    assert "1,000 of 5,829 rules" in printed(snapshot)
    Printer(OutputSettings(csv=True)).snapshot(snapshot)
    assert "1,000 of 5,829 rules" in capsys.readouterr().err


@pytest.mark.parametrize("form", [{}, {"json": True}, {"csv": True}])
def test_control_characters_never_reach_the_terminal(printed, form):
    rules = [Rule((CONTROLS,), (CONTROLS,), 1, 0.1, 1, 1, 0, 1)]
    snapshot = snapshot_of({(CONTROLS,): 1}, "group", group=CONTROLS, topic=CONTROLS, rules=rules)
    text = printed(snapshot, **form) + printed(change_of([CONTROLS], scope="group", group=CONTROLS), **form)
    assert text.replace("\n", "").isprintable()
    assert not any(line.startswith(("\\x07", "\\u0007")) for line in text.splitlines())


def test_markup_is_text_on_a_terminal(printed, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    item = "[bold red]x[/] [/nothing] :smile: [link=http://localhost]"
    text = printed(snapshot_of({(item,): 1}))
    assert "\x1b[1m" in text
    assert item in text


def test_json_is_one_line_that_keeps_the_text(printed):
    (line,) = printed(snapshot_of({(CONTROLS, "é"): 1, "b": 1}), json=True, rows=1).splitlines()
    assert [itemset["items"] for itemset in json.loads(line)["itemsets"]] == [[CONTROLS, "é"], ["b"]]


def test_csv_has_one_header_and_a_row_for_everything(printed):
    first = snapshot_of({"ab": 30}, rules=[RULE], counts=[Itemset(("z",), 0, 0.0)])
    text = printed(first, snapshot_of({"c": 4}, "group", group="Leeds"), csv=True)
    columns = ("group", "type", "items", "consequent", "count", "lift")
    assert [tuple(row[name] for name in columns) for row in csv.DictReader(io.StringIO(text))] == [
        ("", "itemset", "a, b", "", "30", ""),
        ("", "count", "z", "", "0", ""),
        ("", "rule", "a", "b", "30", "2.5"),
        ("Leeds", "itemset", "c", "", "4", ""),
    ]


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("item", ["=1+1", "+1", "-1+2", "@SUM(1)", " =1", "\t=1", "a;=1+1", '=IF(1,"a")'])
def test_no_csv_cell_starts_a_formula(printed, item, separator):
    rules = [Rule((item,), (item,), 1, 0.1, 1, 1, 0, 1)]
    text = printed(snapshot_of({(item,): 1}, "group", group=item, rules=rules), csv=True)
    text += printed(change_of([item], scope="group", group=item), csv=True)
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_printed_items_can_be_pasted_into_a_flag():
    items = ("salt, coarse", '12" pizza', "tea")
    assert load(QuestionSettings, {"containing": join_items(items)}).containing == items


def test_two_formats_are_refused():
    with pytest.raises(SettingsError, match="--json or --csv"):
        load(OutputSettings, {"json": True, "csv": True})
