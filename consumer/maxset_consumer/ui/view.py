"""Picks from the memory what one visitor's page shows."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from maxset_consumer.tables import caveats
from maxset_consumer.ui import charts
from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.health import Health, health_by_snapshots, health_by_statuses
from maxset_consumer.ui.heartbeats import longest_silence_ms
from maxset_consumer.ui.items import ItemView, found_items, item_view
from maxset_consumer.ui.lists import Lists, columns_of, lists_of
from maxset_consumer.ui.memory import PageMemory, Remembered, Summary
from maxset_consumer.ui.selection import Selection, matching
from maxset_consumer.ui.windows import chosen_window, current_windows
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.messages import prefix_of

MAX_ROWS = 100
MAX_WINDOWS = 200
_MAX_INCIDENTS = 10


class _Deployment(NamedTuple):
    windows: list[Summary]
    analyses: dict[str, Health]
    shown: Remembered | None


class _Contents(NamedTuple):
    found_items: list[str]
    item: ItemView | None
    lists: Lists


def view(memory: PageMemory, enquirer: Enquirer, selection: Selection) -> dict[str, Any]:
    now_ms = wall_ms()
    deployment = windows, analyses, shown = _deployment(memory, selection, now_ms)
    analysis = shown.summary.analysis if shown else _analysis_named(selection, analyses)
    keys = [each.key for each in windows if each.analysis == analysis]
    offered = matching(keys, selection.window_search, lambda key: [key.removeprefix(prefix_of(key))])
    incidents = [each for each in windows if each.has_incident and not analyses[each.analysis].stale]
    page = {
        "now_ms": now_ms,
        "problem": memory.problem,
        "reading_back": memory.is_reading_back,
        "analyses": analyses,
        "analysis": analysis,
        "health": analyses.get(analysis),
        "windows": offered[:MAX_WINDOWS],
        "window_count": len(keys),
        "open_incidents": [each.key for each in incidents[:MAX_WINDOWS]],
        "window": None,
    }
    if shown is None:
        return page
    return (
        page
        | _figures(shown)
        | _answers(shown, _health(shown, deployment, now_ms), memory, enquirer, selection)
    )


def whole_lists(memory: PageMemory, enquirer: Enquirer, selection: Selection) -> Lists:
    """The lists of the view, past the rows that fit on the page."""
    shown = _deployment(memory, selection, wall_ms()).shown
    return _contents(shown, enquirer, selection).lists if shown else {}


def _deployment(memory: PageMemory, selection: Selection, now_ms: int) -> _Deployment:
    statuses = memory.heartbeats.latest()
    windows = [] if memory.is_reading_back else current_windows(memory.summaries(), statuses)
    published = {each.analysis: each.time_ms for each in sorted(windows, key=lambda each: each.time_ms)}
    analyses = {name: health_by_snapshots(time_ms, [], now_ms) for name, time_ms in published.items()}
    for name, own in statuses.items():
        health = health_by_statuses(own, now_ms)
        if name in published or not health.stale:  # a reset leaves the statuses
            analyses[name] = health
    chosen = chosen_window(windows, selection, {name for name, health in analyses.items() if health.stale})
    return _Deployment(windows, dict(sorted(analyses.items())), memory.window(chosen.key) if chosen else None)


def _analysis_named(selection: Selection, analyses: dict[str, Health]) -> str:
    """The one whose windows to offer while none is shown."""
    named = prefix_of(selection.window).split("/")[1] if prefix_of(selection.window) else selection.analysis
    return named if named in analyses else next(iter(analyses), "")


def _health(shown: Remembered, deployment: _Deployment, now_ms: int) -> Health:
    summary, whole = shown.summary, deployment.analyses[shown.summary.analysis]
    if whole.lag is None:  # there are no statuses, so any group's snapshot has to count for a quiet one
        heard_ms = whole.heard_ms if summary.scope == "group" else summary.time_ms
        return health_by_snapshots(heard_ms, shown.points, now_ms)
    return whole


def _contents(shown: Remembered, enquirer: Enquirer, selection: Selection) -> _Contents:
    found = found_items(shown, enquirer, selection)
    name = selection.item or next(iter(found), "")
    item = item_view(shown, enquirer, name) if name else None
    return _Contents(found, item, lists_of(shown.snapshot, shown.changes, item, selection))


def _answers(
    shown: Remembered, health: Health, memory: PageMemory, enquirer: Enquirer, selection: Selection
) -> dict[str, Any]:
    found, item, lists = _contents(shown, enquirer, selection)
    timeline, itemsets = charts.timeline_of(shown, health, memory.heartbeats), lists.get("itemsets")
    charted = tuple(sorted({*selection.itemset})) or (itemsets[0].items if itemsets else None)
    return {
        "health": health,
        "quiet": health.heard_ms - shown.summary.changed_ms > longest_silence_ms(health.every_ms),
        "found_items": found,
        "item": item and _item_figures(item),
        "lists": {
            name: {"rows": rows[:MAX_ROWS], "total": len(rows), "columns": columns_of(name, rows)}
            for name, rows in lists.items()
        },
        "chart": charted and charts.itemset_chart(shown, timeline, enquirer, charted, selection.change),
        "excess": charts.excess_chart(timeline) if shown.snapshot.explained else None,
    }


def _figures(shown: Remembered) -> dict[str, Any]:
    snapshot = shown.snapshot
    return {
        "window": shown.summary.key,
        "snapshot": replace(snapshot, itemsets=[], rules=[], counts=[], explanations=[], offsets={}),
        "changed_ms": shown.summary.changed_ms,
        "caveats": list(caveats(snapshot)),
        "itemset_count": len(snapshot.itemsets),
        "rule_count": len(snapshot.rules),
        "named": [each.items for each in snapshot.counts],
        "causes": [each for each in snapshot.explanations or () if each.primary],
        "ended_incidents": [each for each in shown.incidents if each.change == "ended"][:_MAX_INCIDENTS],
    }


def _item_figures(item: ItemView) -> dict[str, Any]:
    figures: dict[str, Any] = {"name": item.name, "failure": item.failure}
    if reply := item.reply:
        count = sum(each.count for each in reply.companions or ())
        figures |= {"count": count, "baskets": reply.baskets, "caveats": list(caveats(reply))}
    return figures
