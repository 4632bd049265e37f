"""The page's lists: which rows each has, in which order, and how it is spelt as CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from maxset_consumer.settings.questions import mines_itemsets
from maxset_consumer.tables import spreadsheet_cell
from maxset_consumer.ui.items import ItemView
from maxset_consumer.ui.selection import Selection, matching
from maxset_topics.messages import Change, Items, Snapshot

type Lists = dict[str, list[Any]]

_COLUMNS = {
    "itemsets": ("items", "count", "support", "baseline_count", "value"),
    "rules": ("antecedent", "consequent", "count", "support", "confidence", "lift"),
    "changes": ("time_ms", "change", "items", "old_count", "old_baskets", "new_count", "new_baskets"),
    "explanations": ("items", "primary", "matching", "baskets", "expected", "share", "score"),
    "companions": ("item", "count", "confidence", "lift", "value"),
    "partners": ("item", "at_least"),
}


def lists_of(snapshot: Snapshot, changes: list[Change], item: ItemView | None, selection: Selection) -> Lists:
    """Only those that the analysis has."""

    def chosen[Row](rows: Iterable[Row], items_of: Callable[[Row], Items] = attrgetter("items")) -> list[Row]:
        holding = [row for row in rows if not selection.item or selection.item in items_of(row)]
        return matching(holding, selection.search, items_of)

    lists: Lists = {}
    if mines_itemsets(snapshot.question) or snapshot.counts:
        # A named set may be named twice, and be frequent too. Only the frequent one has a value.
        lists["itemsets"] = chosen(
            {row.items: row for row in (*snapshot.counts, *snapshot.itemsets)}.values()
        )
    if snapshot.question.rules:
        lists["rules"] = chosen(snapshot.rules, lambda rule: rule.antecedent + rule.consequent)
    if snapshot.explanations:
        lists["explanations"] = chosen(snapshot.explanations)
    if changes:
        lists["changes"] = chosen(changes)
    if item and item.reply:
        lists["companions"] = [row for each in item.reply.companions or () for row in each.companions]
    elif item and item.partners:
        lists["partners"] = item.partners
    for name, _, column in (order.partition(":") for order in selection.sort[: len(_COLUMNS)]):
        if name in lists and column.lstrip("-") in _COLUMNS[name]:
            lists[name] = _sorted(lists[name], column.lstrip("-"), descending=column.startswith("-"))
    return lists


def columns_of(name: str, rows: Sequence[object]) -> list[str]:
    """Those in which any row has something."""
    return [
        each for each in _COLUMNS[name] if not rows or any(getattr(row, each) is not None for row in rows)
    ]


def as_csv(name: str, rows: Sequence[object]) -> str:
    text, columns = io.StringIO(), columns_of(name, rows)
    cells = ([_cell(getattr(row, column)) for column in columns] for row in rows)
    csv.writer(text).writerows([columns, *cells])
    return text.getvalue()


def _sorted[Row](rows: list[Row], column: str, *, descending: bool) -> list[Row]:
    """Rows that lack the figure come last."""
    figure = attrgetter(column)
    having = sorted((row for row in rows if figure(row) is not None), key=figure, reverse=descending)
    return having + [row for row in rows if figure(row) is None]


def _cell(value: object) -> object:
    if isinstance(value, str):
        return spreadsheet_cell([value])
    return spreadsheet_cell(value) if isinstance(value, tuple) else value
