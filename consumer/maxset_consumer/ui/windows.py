"""Which windows a deployment still has, and which of them a visitor is shown."""

from collections.abc import Mapping

from maxset_consumer.ui.memory import Summary
from maxset_consumer.ui.selection import Selection
from maxset_topics.messages import Status

_WIDEST_FIRST = ("topic", "group", "partition")


def current_windows(summaries: list[Summary], statuses: Mapping[str, list[Status]]) -> list[Summary]:
    """Widest first. The results topic also keeps the last snapshots of windows that are no more."""
    builds = {each.analysis: each.build for each in sorted(summaries, key=lambda each: each.time_ms)}

    def is_current(window: Summary) -> bool:
        scopes = heard[-1].scopes if (heard := statuses.get(window.analysis)) else None
        has_left = window.scope == "group" and window.is_empty
        return (
            window.scope in (scopes or _WIDEST_FIRST)
            and window.build == builds[window.analysis]
            and not has_left
        )

    return sorted(filter(is_current, summaries), key=_order)


def chosen_window(windows: list[Summary], selection: Selection, stale: set[str]) -> Summary | None:
    """Never another than the one asked for. If none was, an incident comes first, and the dead come last."""
    if selection.window:
        alike = [each for each in windows if each.key.casefold() == selection.window.casefold()]
        exact = [each for each in alike if each.key == selection.window]
        return next(iter(alike if len(alike) == 1 else exact), None)
    offered = (each for each in windows if selection.analysis in (None, each.analysis))
    return min(offered, key=lambda each: (each.analysis in stale, not each.has_incident), default=None)


def _order(window: Summary) -> tuple[str, int, int, str]:
    digits = len(window.key) if window.scope == "partition" else 0  # so that 2 comes before 10
    return window.analysis, _WIDEST_FIRST.index(window.scope), digits, window.key.casefold()
