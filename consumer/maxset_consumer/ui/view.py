"""Picks from the memory what one visitor's page shows."""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import Any

from msgspec import Struct

from maxset_consumer.client.statuses import stale_after_ms
from maxset_consumer.tables import caveats
from maxset_consumer.ui.memory import PageMemory
from maxset_topics.messages import Items, prefix_of

MAX_ROWS = 100
MAX_WINDOWS = 200
_UNKNOWN_STALE_MS = 60_000


class Selection(Struct, frozen=True):
    """The visitor's choices: a window, words to look for in window names and in items, and an itemset."""

    window: str = ""
    window_search: str = ""
    search: str = ""
    itemset: Items = ()


def view(memory: PageMemory, selection: Selection) -> dict[str, Any]:
    keys = sorted(memory.window_keys(), key=_widest_first)
    key = selection.window if selection.window in keys else next(iter(keys), "")
    offered = _matching(keys, selection.window_search, lambda key: (key,))[:MAX_WINDOWS]
    page: dict[str, Any] = {"problem": memory.problem, "windows": offered, "window_count": len(keys)}
    found = memory.window(key)
    if found is None:
        return page | {"window": None}
    snapshot, points = found
    itemsets = _matching([*snapshot.counts, *snapshot.itemsets], selection.search, lambda row: row.items)
    rules = _matching(snapshot.rules, selection.search, lambda row: row.antecedent + row.consequent)
    changes = _matching(memory.changes(key), selection.search, lambda row: row.items)
    charted = selection.itemset or (itemsets[0].items if itemsets else ())
    is_widest = snapshot.scope != "partition" or _widest_first(key)[:2] == min(
        order[:2] for order in map(_widest_first, keys) if order[0] == _widest_first(key)[0]
    )
    now_ms = time.time_ns() // 1_000_000
    # What has not changed is not published again, so other signs that the worker lives count too.
    if status := memory.oldest_status(snapshot.analysis or ""):
        heard_ms, intervals = max(status.time_ms, snapshot.time_ms), [status.every_ms]
    else:
        heard_ms = memory.newest_ms if snapshot.scope == "group" else snapshot.time_ms
        intervals = [later.time_ms - earlier.time_ms for earlier, later in pairwise(points[-10:])]
    return page | {
        "window": key,
        "topic": snapshot.topic,
        "kind": snapshot.kind,
        "baskets": snapshot.baskets,
        "min_count": snapshot.min_count,
        "itemset_count": len(snapshot.itemsets),
        "age_ms": max(now_ms - snapshot.time_ms, 0),
        "stale": now_ms - heard_ms > _stale_after_ms(intervals),
        "has_status": status is not None,
        "caveats": list(caveats(snapshot)),
        "named": [itemset.items for itemset in snapshot.counts],
        "itemsets": _page_of(itemsets),
        "rules": _page_of(rules) if snapshot.question.rules else None,
        "rule_count": len(snapshot.rules),
        "rules_found": snapshot.rules_found,
        "changes": _page_of(changes) if memory.has_change_feed and is_widest else None,
        "chart": {"items": charted, "points": [(point.time_ms, point.count_of(charted)) for point in points]},
    }


def _widest_first(key: str) -> tuple[str, int, int, str]:
    prefix = prefix_of(key)
    scope, _, name = key.removeprefix(prefix).partition("/")
    return (
        prefix,
        ("topic", "group", "partition").index(scope),
        len(name) if scope == "partition" else 0,
        name,
    )


def _matching[Row](rows: list[Row], search: str, texts_of: Callable[[Row], Iterable[str]]) -> list[Row]:
    """The rows in which each word of `search` occurs, in any case."""
    for word in set(search.casefold().split()):
        rows = [row for row in rows if word in "\n".join(texts_of(row)).casefold()]
    return rows


def _page_of(rows: Sequence[object]) -> dict[str, Any]:
    return {"rows": rows[:MAX_ROWS], "total": len(rows)}


def _stale_after_ms(intervals: list[int]) -> float:
    return stale_after_ms(median(intervals)) if intervals else _UNKNOWN_STALE_MS
