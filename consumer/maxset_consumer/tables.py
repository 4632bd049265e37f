"""Snapshots and changes as lines of text for people to read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from msgspec import UNSET
from rich.segment import Segment, Segments
from rich.style import Style

from maxset_consumer.settings.questions import mines_itemsets
from maxset_topics.durations import duration_text
from maxset_topics.messages import (
    Change,
    Companion,
    Count,
    Explanation,
    Incident,
    Itemset,
    Rule,
    Snapshot,
    Suggestion,
)

# Control characters, and those that break a line or reverse the text after them.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Where commas are decimal points, a spreadsheet starts a new cell at each semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")

_CHANGE_STYLES = {"appeared": "green", "rose": "cyan", "fell": "yellow", "disappeared": "red"}
_MOST_SPANS = 6


class Line(NamedTuple):
    """Plain text, and the style it has on a terminal."""

    text: str
    style: str = "none"


def as_segments(lines: Iterable[Line]) -> Segments:
    """Lines as Rich prints them without looking for markup."""
    return Segments((Segment(line.text, Style.parse(line.style)) for line in lines), new_lines=True)


def printable(text: str) -> str:
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def join_items(items: Sequence[str]) -> str:
    """`bread, "salt, coarse"`: the spelling that --containing and --count read."""
    quoted = ('"' + item.replace('"', '""') + '"' if "," in item or '"' in item else item for item in items)
    return printable(", ".join(quoted))


def spreadsheet_cell(items: Sequence[str]) -> str:
    """The items, spelt so that no spreadsheet runs them as a formula."""
    return _FORMULA.sub("'", join_items(items))


def subject(message: Snapshot | Change | Incident) -> str:
    """Whose window a message describes."""
    if message.scope == "group":
        return f"group {printable(message.group or '')}"
    return printable(f"partition {message.partition}") if message.scope == "partition" else "all baskets"


def caveats(snapshot: Snapshot) -> Iterator[str]:
    """Each reason why a snapshot is not complete."""
    if snapshot.limit:
        yield f"INCOMPLETE: stopped by the {printable(snapshot.limit)} limit. What is listed is exact."
    if snapshot.missing_partitions:
        yield printable(f"INCOMPLETE: lacks partitions {', '.join(map(str, snapshot.missing_partitions))}.")
    if snapshot.loading:
        yield f"INCOMPLETE: the window is still loading, and is {snapshot.lag:,} offsets behind."
    for gap in snapshot.gaps:
        lost = f"offsets {gap.first} to {gap.next - 1} of partition {gap.partition}"
        yield f"INCOMPLETE: Kafka deleted {printable(lost)} before they were read."


def snapshot_lines(snapshot: Snapshot, rows: int) -> Iterator[Line]:
    """A heading, then a table for each list, of at most `rows` rows unless that is 0."""
    found = _found(snapshot)
    whose = "" if snapshot.scope == "topic" else f" of {subject(snapshot)}"
    held = _counted(snapshot.baskets, "basket")
    yield Line(f"{_named(snapshot)}{found} in {held}{whose}, min count {_figure(snapshot.min_count)}", "bold")
    yield from (Line(text, "dim") for text in _coverage(snapshot))
    yield from (Line(text, "bold red") for text in caveats(snapshot))
    shown = slice(rows or None)
    yield from _explanation_lines(snapshot, shown)
    yield from _companion_lines(snapshot, shown)
    unit = " s" if snapshot.time_bounds else ""
    yield from _table([_itemset_row(i, "items", unit) for i in snapshot.itemsets[shown]], snapshot.itemsets)
    yield from _table([_rule_row(rule) for rule in snapshot.rules[shown]], snapshot.rules)
    if snapshot.question.rules and not snapshot.rules:
        yield from (Line(""), Line("No rule meets the settings."))
    yield from _table([_itemset_row(i, "items asked for", unit) for i in snapshot.counts], snapshot.counts)


def change_line(change: Change | Incident) -> Line:
    if isinstance(change, Incident):
        whose = _named(change) + ("" if change.scope == "topic" else f"{subject(change)}: ")
        text = f"{_moment(change.time_ms)}  incident {change.change}  {whose}{_causes(change.causes)}"
        return Line(text, "bold green" if change.change == "ended" else "bold red")
    old = "?" if change.old_count is None else f"{_figure(change.old_count)}"
    whose = _named(change) + ("" if change.scope == "topic" else f"{subject(change)}: ")
    new = _figure(change.new_count)
    if (
        change.old_count is not None and change.old_baskets != change.new_baskets
    ):  # it is the share that moved
        old, new = f"{old} of {_figure(change.old_baskets)}", f"{new} of {_figure(change.new_baskets)}"
    counts = f"{old:>7} -> {new:<7}"
    text = f"{_moment(change.time_ms)}  {change.change:<11} {counts} {whose}{join_items(change.items)}"
    return Line(text, _CHANGE_STYLES[change.change])


def _found(snapshot: Snapshot) -> str:
    if mines_itemsets(snapshot.question):
        return _counted(len(snapshot.itemsets), f"{snapshot.kind.replace('_', ' ')} itemset")
    if snapshot.suggestions is not UNSET:
        return _counted(len(snapshot.suggestions), "next item")
    if snapshot.companions is UNSET:
        return "Companions, sent to their own topic, of the items"
    return f"Companions of {_counted(len(snapshot.companions), 'item')}"


def _companion_lines(snapshot: Snapshot, shown: slice) -> Iterator[Line]:
    """The commonest items come first, since a table has room for few."""
    items = sorted(snapshot.companions or (), key=lambda each: -each.count)
    pairs = [(each.item, companion) for each in items for companion in each.companions]
    rows = [
        _companion_row(each) | {"item => companion": f"{join_items([item])} => {join_items([each.item])}"}
        for item, each in pairs[shown]
    ]
    yield from _table(rows, pairs)
    if snapshot.unknown_items:
        yield Line(f"in no basket: {join_items(snapshot.unknown_items)}", "dim")
    suggestions = snapshot.suggestions or []
    yield from _table([*map(_suggestion_row, suggestions[shown])], suggestions)


def _companion_row(companion: Companion) -> dict[str, str]:
    return {
        "count": _figure(companion.count),
        "confidence": f"{companion.confidence:.1%}",
        "lift": f"{companion.lift:,.2f}",
        "score": f"{companion.score:,.2f}",
        **_value_cell(companion.value),
    }


def _suggestion_row(suggestion: Suggestion) -> dict[str, str]:
    some = f"{suggestion.at_least} of " * (suggestion.at_least < len(suggestion.given))
    text = f"{some}{join_items(suggestion.given)} => {join_items([suggestion.item])}"
    return _companion_row(suggestion) | {"given => next item": text}


def _named(message: Snapshot | Change | Incident) -> str:
    return f"{printable(message.analysis)}: " if message.analysis else ""


def _figure(count: Count) -> str:
    return f"{count:,}" if isinstance(count, int) else f"{count:,.1f}"


def _value_cell(value: Decimal | None) -> dict[str, str]:
    """With every digit, and at least two places, so that prices line up."""
    if value is None:
        return {}
    return {"value": f"{value:,.2f}" if value == round(value, 2) else f"{value:,f}"}


def _counted(number: Count, noun: str) -> str:
    return f"{_figure(number)} {noun}{'' if number == 1 else 's'}"


def _moment(time_ms: int) -> str:
    return f"{datetime.fromtimestamp(time_ms // 1000, UTC):%Y-%m-%d %H:%M:%S}Z"


def _coverage(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.topic or snapshot.offsets:
        spans = [f"{partition}:[{span.first},{span.next})" for partition, span in snapshot.offsets.items()]
        where = f"offsets {' '.join(spans)}" if 0 < len(spans) <= _MOST_SPANS else f"{len(spans)} partitions"
        yield printable(f"{snapshot.topic or 'the input'} at {_moment(snapshot.time_ms)}, {where}")
    if bounds := snapshot.time_bounds:
        length = duration_text((bounds.clock_ms - bounds.after_ms) / 1000)
        yield f"the {length} up to {_moment(bounds.clock_ms)}"
    if baseline := snapshot.baseline:
        length = duration_text((baseline.until_ms - baseline.after_ms) / 1000)
        held = _counted(baseline.baskets, "basket")
        yield f"against {held} in the {length} up to {_moment(baseline.until_ms)}"
    if older := sum(snapshot.left_out.values()):
        yield f"partitions hold {older:,} more that are older than the topic's window"


def _causes(causes: Iterable[Sequence[str]]) -> str:
    return "; ".join(join_items(items) or "all the traffic" for items in causes)


def _explanation_lines(snapshot: Snapshot, shown: slice) -> Iterator[Line]:
    if not (whole := snapshot.explained):
        return
    ranked = snapshot.explanations or []
    causes = [each.items for each in ranked if each.primary] + [()] * whole.general
    expected = "" if whole.expected is None else f", where {whole.expected:,.1f} were expected"
    matching = "" if snapshot.question.trending else f"{_figure(whole.matching)} of "
    verdict = f"Behind it: {_causes(causes)}." if causes else "Nothing stands out."
    yield Line("")
    yield Line(
        f"{matching}{_counted(whole.baskets, 'basket')}{' match' * bool(matching)}{expected}. {verdict}",
        "bold",
    )
    if (incident := snapshot.incident) and incident.is_open:
        yield Line(f"An incident has been open since {_moment(incident.opened_ms)}.", "bold red")
    if whole.restating:
        yield Line(f"left out, since they restate the condition: {join_items(whole.restating)}", "dim")
    yield from _table([*map(_explanation_row, ranked[shown])], ranked)


def _explanation_row(explanation: Explanation) -> dict[str, str]:
    return {
        "primary": "yes" if explanation.primary else "",
        "score": f"{explanation.score:,.1f}",
        "matching": _figure(explanation.matching),
        "of": _figure(explanation.baskets),
        "expected": f"{explanation.expected:,.1f}",
        "of the excess": f"{explanation.share:.0%}",
        "explanation": join_items(explanation.items),
    }


def _itemset_row(itemset: Itemset, heading: str, validity_unit: str) -> dict[str, str]:
    row = {"count": f"{_figure(itemset.count)}", "support": f"{itemset.support:.2%}"}
    row |= _value_cell(itemset.value)
    if itemset.baseline_count is not None:
        row["baseline"] = _figure(itemset.baseline_count)
    if itemset.valid_for is not None:
        row["valid for"] = f"{itemset.valid_for:,}{validity_unit}"
    return row | {heading: join_items(itemset.items)}


def _rule_row(rule: Rule) -> dict[str, str]:
    return {
        "count": f"{_figure(rule.count)}",
        "confidence": f"{rule.confidence:.1%}",
        "lift": f"{rule.lift:,.2f}",
        "leverage": f"{rule.leverage:.4f}",
        "conviction": "inf" if rule.conviction is None else f"{rule.conviction:,.2f}",
        "rule": f"{join_items(rule.antecedent)} => {join_items(rule.consequent)}",
    }


def _table(rows: list[dict[str, str]], whole: Sequence[object]) -> Iterator[Line]:
    """Numbers come first and users' text last, so that no width or length of text can shift a column."""
    if not rows:
        return
    *numbers, text = max(rows, key=len)
    widths = {name: max(len(name), *(len(row.get(name, "")) for row in rows)) for name in numbers}

    def aligned(row: dict[str, str]) -> str:
        return "  ".join([*(row.get(name, "").rjust(width) for name, width in widths.items()), row[text]])

    yield Line("")
    yield Line(aligned({name: name for name in (*numbers, text)}), "bold cyan")
    yield from (Line(aligned(row)) for row in rows)
    if len(whole) > len(rows):
        yield Line(f"... and {len(whole) - len(rows):,} more", "dim")
