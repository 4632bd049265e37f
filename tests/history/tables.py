"""Histories of a table, as Debezium writes them, and what a dictionary makes of them."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.history.kit import MIDNIGHT, answer_of, length_ms, recount
from tests.pipeline.simulation import HOUR, MINUTE

TOASTED = "__debezium_unavailable_value"
ROWS = {"unwrap": "debezium", "upsert_by": "id", "where": "state=paid"}


class Change(NamedTuple):
    op: str
    id: int = 0
    items: tuple = ()
    at: int = MIDNIGHT
    written: int = MIDNIGHT
    order: int = 0
    store: str = "Leeds"
    state: str = "paid"
    table: str = "sales"

    @property
    def is_live(self):
        return self.op in "cu" and self.state == "paid"

    def event(self):
        sides = {"d": {"before": {"id": self.id}}, "t": {}}.get(self.op, {"after": self._asdict()})
        return {"op": self.op, "before": None, "after": None, "source": {}} | sides


def changes_of(random, count=150, tables=("sales",)):
    """Many are dated hours before they were written. A live row's update may have a placeholder."""
    changes, written, live = [], MIDNIGHT, set()
    for number in range(count):
        written += random.choice([1, MINUTE, 9 * MINUTE])
        [op], row = random.choices("udt", [40, 7, 0.6]), number // 12 + random.randrange(10)
        table = random.choice(tables)
        keeps_items = (table, row) in live and random.random() < 0.2
        change = Change(
            op,
            row,
            (TOASTED,) if keeps_items else tuple(random.sample("abcde", random.randint(1, 2))),
            written - random.choice([0, 0, 0, HOUR, 4 * HOUR]),
            written,
            row // 2 + random.randrange(2),
            random.choice(["Leeds", "York"]),
            random.choice(["paid"] * 6 + ["new"]),
            table,
        )
        changes.append(change)
        live = set() if op == "t" else live | {(table, row)} if change.is_live else live - {(table, row)}
    return changes


def write_events(changes):
    Path("events.jsonl").write_text("".join(json.dumps(change.event()) + "\n" for change in changes))
    return "events.jsonl"


def dated_in_a_file(changes):
    """Each with the time at which it takes effect."""
    clock = -math.inf
    for change in changes:
        clock = max(clock, change.at) if change.is_live else clock
        own = change.at if change.op in "cu" and clock > -math.inf else clock
        yield (own if change.is_live else max(own, clock)), change


def _spelt_out(dated):
    """Placeholders get their items, and a truncate becomes deletes."""
    rows = {}
    for due, change in dated:
        if change.table == "orders":
            yield from [(due, change)] * (change.op != "t")
        elif change.op == "t":
            yield from ((due, change._replace(op="d", id=row)) for row in rows)
            rows.clear()
        else:
            change = (
                change._replace(items=rows[change.id].items)
                if TOASTED in change.items and change.is_live
                else change
            )
            rows[change.id] = change
            yield due, change


def held(dated, end_ms, *, step_ms=math.inf, window="landmark", group_by=None, basket_by=None, timed=True):
    """{group: baskets} just before this time, the least lately changed first.

    A count window of lines is not cut, since its length depends on which changes are applied together.
    """
    changes = [
        (due // step_ms if math.isfinite(due + step_ms) else -1, rank, change)
        for rank, (due, change) in enumerate(_spelt_out(dated))
        if due < end_ms
    ]
    size = window if isinstance(window, int) and not basket_by else math.inf
    rows, ranks, cancelled, changed = {}, {}, set(), {}
    for turn, (_, rank, change) in enumerate(sorted(changes)):
        if rank < ranks.get((change.table, change.id), 0):
            continue
        ranks[change.table, change.id] = rank
        if change.table == "orders":
            changed |= {change.id: (turn, 0)} if change.id in cancelled else {}
            cancelled = cancelled - {change.id} if change.is_live else cancelled | {change.id}
            continue
        if (old := rows.pop(change.id, None)) and basket_by:
            changed[old[1].order] = turn, 0
        if change.is_live:
            rows[change.id], changed[change.order if basket_by else change.id] = (rank, change), (turn, 1)
            rivals = [row for row, (_, each) in rows.items() if not group_by or each.store == change.store]
            if len(rivals) > size:
                del rows[rivals[0]]
    lines = defaultdict(list)
    for rank, row in rows.values():
        lines[row.order if basket_by else row.id].append((row.at * timed, rank, row))
    groups = defaultdict(list)
    for basket in sorted(lines.keys() - cancelled, key=changed.get):
        *_, latest = max(lines[basket])
        if length_ms(window) == math.inf or latest.at >= end_ms - length_ms(window):
            items = {item for *_, row in lines[basket] for item in row.items}
            groups[latest.store if group_by else None].append(sorted(items))
    return groups


def check(snapshots, groups, mode):
    """The snapshots of one moment."""
    if mode.get("basket_by") and isinstance(size := mode["window"], int):
        counts = {each.group: each.baskets for each in snapshots}
        assert max(counts.values()) <= size
        groups = {group: own[-counts[group] :] for group, own in groups.items() if counts.get(group)}
    assert [(each.group, answer_of(each)) for each in snapshots] == [
        (group, recount(baskets)) for group, baskets in sorted((groups or {None: []}).items())
    ]
    assert all(each.complete and each.closed_before_ms is None for each in snapshots)


def check_steps(snapshots, dated, mode):
    ends = sorted({each.time_ms for each in snapshots})
    assert ends == list(range(ends[0], ends[-1] + 1, HOUR))
    assert not held(dated, ends[0] - HOUR, step_ms=HOUR, **mode)
    assert held(dated, ends[-1], step_ms=HOUR) == held(dated, math.inf, step_ms=HOUR)
    for end_ms in ends:
        own = [each for each in snapshots if each.time_ms == end_ms]
        check(own, held(dated, end_ms, step_ms=HOUR, **mode), mode)
    assert sum(bool(each.baskets) for each in snapshots) > 4
