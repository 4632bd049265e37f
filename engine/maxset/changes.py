"""What changed between looks at a window: itemsets that appeared, disappeared, rose or fell.

Each watched itemset keeps the count at which it was last reported or first seen, and is counted afresh at
each look. So a slow drift adds up until it shows, and nothing depends on the itemset still being in a
result: one that stopped being maximal, or was cut off by a limit, has not changed.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import batched, islice
from typing import Literal, NamedTuple

from maxset.answers.smallest_moves import Share, Tracer, evidence
from maxset.budget import Budget, OutOfTime
from maxset.columns import Bag, Count
from maxset.query import Cancel, Query, QueryError
lazy from maxset.answers.mining import Mined, count_named
lazy from maxset.answers.result import Result
lazy from maxset.answers.view import View
lazy from maxset.store.contents import in_baskets
lazy from maxset.store.max_set import Table

Items = tuple[str, ...]
Direction = Literal["appeared", "disappeared", "rose", "fell"]

MAX_WATCHED = 10_000
_BYTES_AN_ITEM = 64  # beside its name: Python lists and a tape of JSON hold it while it is counted
_ODDS_AGAINST_NOISE = 100  # roughly, against a false alarm among all the watched sets in one comparison


class Change(NamedTuple):
    """`old_count` is None if the itemset is only known to have been below the threshold."""

    items: Items
    change: Direction
    old_count: Count | None
    new_count: Count
    old_baskets: Count
    new_baskets: Count


class Mark(NamedTuple):
    """What a count is compared with, in the `unit` of the window's contents."""

    count: int  # type: ignore[assignment]
    baskets: int
    state: Literal["seen", "reported", "at most"] = "seen"


# Baskets to count in. Unlike the view of a group, these do not keep the whole window in memory.
type _Held = tuple[Table, Bag]


@dataclass
class Baseline:
    """What one look hands to the next. Its fields are plain data, to be stored across restarts."""

    version: Literal[1] = 1
    question: str = ""  # empty until a window with baskets has been seen
    baskets: int = 0
    exhaustive: bool = False  # whether every itemset of the last result is watched
    names: list[str] = field(default_factory=list)
    watched: list[tuple[list[int], Mark]] = field(default_factory=list)  # indices into `names`

    def __post_init__(self) -> None:
        # Not a field, so neither stored nor compared. It gives the old counts of unwatched itemsets.
        self.held: _Held | None = None
        self.limit: str | None = None  # "timeout" if the last look was skipped, "memory" if it left sets out


def detect(
    view: View, query: Query, baseline: Baseline | None, margin: float, cancel: Cancel | None = None
) -> tuple[list[Change], Baseline]:
    """Mine the view, and `compare` the result with the baseline."""
    return compare(view.run(query, cancel), baseline, margin)


def compare(result: Result, baseline: Baseline | None, margin: float) -> tuple[list[Change], Baseline]:
    """The changes since `baseline`, and the next baseline. A first look, or a new query, reports none.

    A change needs the larger of two shares to pass the smaller by `margin` (0.25 is a quarter), and by more
    than sampling noise explains. Only the smallest sets that moved are reported, and a superset if it moved
    by more than they explain. With a margin of 0, every difference is a change. A look that runs out of time
    reports nothing and keeps the marks, so the next one reports what it missed.
    """
    if not 0 <= margin < math.inf:
        raise QueryError(f"the margin of a change must be a number of 0 or more, not {margin!r}")
    mined = result.mined
    if result.kind == "minimal_infrequent":  # watch the same border from its frequent side
        mined = mined.again(replace(result.query, kind="maximal"))
    try:
        return _look(mined, baseline, margin, mined.budget.step())
    except OutOfTime:
        unmoved = copy(baseline or Baseline())
        unmoved.limit = "timeout"
        return [], unmoved


def _look(
    mined: Mined, baseline: Baseline | None, margin: float, budget: Budget
) -> tuple[list[Change], Baseline]:
    query, baskets, unit = mined.query, mined.baskets, mined.contents.unit
    now = mined.contents.table, mined.contents.bag
    question = repr(replace(query, threads=None, timeout=None, max_itemsets=1))
    # As baselines that were stored without these fields have it.
    question = question.replace(", rank_by='count')", ")").replace(", exclude=())", ")")
    if mined.contents.half_life_ms is not None:
        question += f" with a half-life of {mined.contents.half_life_ms} ms"
    if baseline is None or baseline.question != question:
        if not baskets:
            return [], Baseline()
        baseline = Baseline(question=question)
    found = zip(Result(mined).without_values(), mined.ordered.counts, strict=True)
    counts = _affordable(((itemset.items, int(count)) for itemset, count in found), budget)
    listed = len(counts)
    marks = {tuple(baseline.names[code] for code in codes): mark for codes, mark in baseline.watched}
    absent = [items for items in marks if items not in counts]
    marks |= _first_marks({i: n for i, n in counts.items() if i not in marks}, marks, baseline, mined, budget)
    counts |= zip(absent, count_named(*now, absent, budget) if absent else (), strict=True)

    test = _MoveTest(query, baskets, unit, margin, len(counts))
    surging = _surging(now, test, {i: n for i, n in counts.items() if test.is_pending(marks[i], n)}, budget)
    moved = {
        items: direction
        for items, count in counts.items()
        if (direction := "appeared" if items in surging else test.direction(marks[items], count))
    }
    reported = moved
    if margin and any(len(items) > 1 for items in moved):
        with suppress(OutOfTime):  # then all are reported, or the next look would only run out again
            reported, subsets = _smallest(moved, marks, test, (baseline.held, now), budget.step())
            marks |= {items: mark for items, (mark, _) in subsets.items()}
            counts |= {items: count for items, (_, count) in subsets.items()}
    changes, kept = [], {}
    for items, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
        mark = marks[items]
        if direction := reported.get(items):
            old, *rest = (in_baskets(number, unit) for number in (mark.count, count, mark.baskets, baskets))
            changes.append(Change(items, direction, None if mark.state == "at most" else old, *rest))
            mark = Mark(count, baskets, "reported")
        elif items in moved:
            mark = Mark(count, baskets, "reported" if mark.state == "reported" else "seen")
        elif test.is_outgrown(mark, count):
            mark = Mark(count, baskets)
        if test.is_worth_watching(mark, count):
            kept[items] = mark

    # What was reported must be followed to its end, and the result comes before its leftovers.
    leftovers = set(absent)
    by_worth = sorted(kept.items(), key=lambda pair: (pair[1].state != "reported", pair[0] in leftovers))
    watched = _affordable(by_worth, budget)
    exhaustive = not mined.limit and query.top is None and (listed, len(watched)) == (len(mined), len(kept))
    following = Baseline(1, question, baskets, exhaustive, *_packed(watched))
    following.held = now
    if listed < min(len(mined), MAX_WATCHED) or len(watched) < min(len(kept), MAX_WATCHED):
        following.limit = "memory"
    return changes, following


def _smallest(
    moved: dict[Items, Direction],
    marks: dict[Items, Mark],
    test: _MoveTest,
    looks: tuple[_Held | None, _Held],
    budget: Budget,
) -> tuple[dict[Items, Direction], dict[Items, tuple[Mark, int]]]:
    """The changes to report, and the mark and count of those sets among them that were not watched."""
    last, now = looks
    table, bag = last or now
    before = table, bag.first(bag.weight // 2)  # a window that slides has taken in part of the move already

    def count(itemsets: list[frozenset[str]]) -> Iterator[tuple[int, int]]:
        budget.check()
        for some in batched(itemsets, MAX_WATCHED, strict=False):
            yield from zip(count_named(*before, some, budget), count_named(*now, some, budget), strict=True)

    tracer = Tracer(count, test.differ, test.query)
    moves = {(frozenset(items), direction in ("appeared", "rose")) for items, direction in moved.items()}
    smallest = {tuple(sorted(items)): is_up for items, is_up in tracer.smallest(moves)}
    # What was reported is followed to its end, whatever explains that.
    ended = {items for items in moved if (moved[items], marks[items].state) == ("disappeared", "reported")}
    reported = {items: moved[items] for items in moved if items in smallest or items in ended}
    unwatched, subsets = sorted(smallest.keys() - marks.keys()), {}
    for items, last_count in zip(unwatched, count_named(table, bag, unwatched, budget), strict=True):
        (old, new), mark = tracer.counts[frozenset(items)], Mark(last_count, bag.weight)
        direction = test.direction(mark, new)
        subsets[items] = mark if direction else Mark(old, bag.weight // 2), new
        reported[items] = direction or test.named(mark, new, smallest[items])
    return reported, subsets


def _affordable[Value](itemsets: Iterable[tuple[Items, Value]], budget: Budget) -> dict[Items, Value]:
    """The first of these itemsets, as many as may be watched."""
    kept, room = {}, budget.most_json(0)
    for items, value in islice(itemsets, MAX_WATCHED):
        room -= _BYTES_AN_ITEM * len(items) + len("".join(items))
        if room < 0:
            break
        kept[items] = value
    return kept


class _MoveTest:
    """Tells a real move from a borderline one."""

    def __init__(self, query: Query, baskets: int, unit: int, margin: float, watched: int) -> None:
        self.query = query
        self._baskets = baskets
        self._unit = unit
        self._margin = margin
        self._least_evidence = unit * math.log(_ODDS_AGAINST_NOISE * max(watched, 1))
        self._thresholds: dict[int, int] = {}

    def direction(self, mark: Mark, count: int) -> Direction | None:
        was, is_now = self._is_frequent(*mark[:2]), self._is_frequent(count, self._baskets)
        now = Mark(count, self._baskets)
        if was and is_now and self.differ(mark[:2], now[:2]):
            return "rose" if count * mark.baskets > mark.count * self._baskets else "fell"
        if was != is_now and self._has_crossed(mark, now):
            return "appeared" if is_now else "disappeared"
        return None

    def is_pending(self, mark: Mark, count: int) -> bool:
        """Whether the itemset is frequent, and that has not been reported."""
        return self._is_frequent(count, self._baskets) and not self._is_frequent(*mark[:2])

    def is_outgrown(self, mark: Mark, count: int) -> bool:
        """Whether a filling window now gives a far better estimate than the mark."""
        same_side = self._is_frequent(*mark[:2]) == self._is_frequent(count, self._baskets)
        unreported = mark.state != "reported" and (same_side or self.query.min_support is not None)
        return unreported and 0 < 2 * mark.baskets <= self._baskets

    def is_worth_watching(self, mark: Mark, count: int) -> bool:
        if self._is_frequent(count, self._baskets):
            return True
        return self._is_frequent(*mark[:2]) and self._has_crossed(mark, Mark(0, self._baskets))

    def named(self, mark: Mark, count: int, is_up: bool) -> Direction:
        """What to call a move that is known to be real."""
        if is_up:
            return "appeared" if self.is_pending(mark, count) else "rose"
        return "fell" if self._is_frequent(count, self._baskets) else "disappeared"

    def differ(self, one: Share, other: Share) -> bool:
        """Whether two shares differ by the margin, and by a likelihood-ratio test of two proportions."""
        low, high = sorted((one[0] * other[1], other[0] * one[1]))
        if high == low or high < low * (1 + self._margin):
            return False
        return not self._margin or evidence(one, other) >= self._least_evidence

    def _has_crossed(self, mark: Mark, now: Mark) -> bool:
        if not self._margin or (mark.state == "reported" and not now.count):
            return True
        if self.query.min_support is not None and mark.baskets and now.baskets:
            return self.differ(mark[:2], now[:2])
        # A fixed count is also crossed when the traffic changes and the share does not.
        baskets = max(mark.baskets, now.baskets)
        return self.differ((mark.count, baskets), (now.count, baskets))

    def _is_frequent(self, count: int, baskets: int) -> bool:
        if baskets not in self._thresholds:
            self._thresholds[baskets] = self.query.threshold(baskets, self._unit)
        return count >= self._thresholds[baskets]


def _first_marks(
    fresh: dict[Items, int], watched: dict[Items, Mark], baseline: Baseline, mined: Mined, budget: Budget
) -> dict[Items, Mark]:
    """Marks for itemsets new to the result: from the last look if possible, or else from this one."""
    if baseline.held is not None and fresh:
        old_counts = count_named(*baseline.held, list(fresh), budget)
        return {items: Mark(count, baseline.baskets) for items, count in zip(fresh, old_counts, strict=True)}
    marks = {items: Mark(count, mined.baskets) for items, count in fresh.items()}
    if baseline.exhaustive and fresh:
        # Whatever was frequent lay inside a watched itemset.
        is_covered = _inside_any(list(watched), budget)
        most = min(mined.query.threshold(baseline.baskets, mined.contents.unit) - 1, baseline.baskets)
        bound = Mark(most, baseline.baskets, "at most" if most else "seen")
        marks |= {items: bound for items in fresh if not is_covered(items)}
    return marks


def _inside_any(itemsets: list[Items], budget: Budget) -> Callable[[Items], bool]:
    holders = defaultdict(set)
    for index, items in enumerate(itemsets):
        for item in items:
            holders[item].add(index)

    def is_inside(items: Items) -> bool:
        budget.check()
        return bool(set.intersection(*(holders[item] for item in items)))

    return is_inside


def _surging(held: _Held, test: _MoveTest, pending: dict[Items, int], budget: Budget) -> set[Items]:
    """Those that are far more common in the newer half of the window than in the older.

    A new habit climbs past the threshold in small steps, none of which beats the margin by itself.
    """
    if not pending:
        return set()
    table, bag = held
    baskets = bag.weight
    older = baskets // 2
    older_counts = count_named(table, bag.first(older), list(pending), budget)
    return {
        items
        for (items, count), early in zip(pending.items(), older_counts, strict=True)
        if early * baskets < count * older and test.differ((early, older), (count - early, baskets - older))
    }


def _packed(marks: dict[Items, Mark]) -> tuple[list[str], list[tuple[list[int], Mark]]]:
    """The marks in an order that does not depend on the counts, with each name once."""
    watched = sorted(marks.items())
    names = sorted({item for items, _ in watched for item in items})
    codes = {name: code for code, name in enumerate(names)}
    return names, [([codes[item] for item in items], mark) for items, mark in watched]
