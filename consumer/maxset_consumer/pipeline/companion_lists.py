"""The parts of an answer that go by item: each item's companions, and the best next items for a cart."""

from collections.abc import Iterator
from itertools import batched

from maxset.answers.companions.result import Companions
from maxset.answers.view import View
from maxset.budget import Budget, OutOfTime
from maxset_consumer.settings.questions import companion_options
from maxset_topics.messages import Question, Snapshot, Suggestion

_COMPANIONS_AT_ONCE = 1 << 15


def complete_cart(view: View, question: Question, budget: Budget, header: Snapshot) -> str | None:
    """Puts the suggestions into `header`, and returns any limit that was met."""
    found = view.complete(question.cart or (), **companion_options(question), budget=budget)
    header.suggestions = [Suggestion(**each._asdict()) for each in found]
    header.unknown_items = found.unknown
    return found.limit


def find_companions(view: View, question: Question, budget: Budget, runners_up: int = 0) -> Companions:
    options = companion_options(question)
    return view.companions(**options, items=question.containing, runners_up=runners_up, budget=budget)


def rows_within(companions: Companions, budget: Budget, most_bytes: int) -> tuple[list[bytes], str | None]:
    """The JSON of each item, or of the first ones and the limit that cut the rest."""
    rows: list[bytes] = []
    try:
        for places in batched(
            range(len(companions)), _COMPANIONS_AT_ONCE // companions.query.k, strict=False
        ):
            budget.check()
            if most_bytes < 0:
                return rows, "max_itemsets"
            rows += (more := companions.json_rows(places))
            most_bytes -= sum(map(len, more))
    except OutOfTime:
        return rows, "timeout"
    return rows, companions.limit


def as_arrays(rows: list[bytes], room: int) -> Iterator[bytes]:
    """JSON arrays of at most `room` bytes, unless one row alone is larger."""
    first, size = 0, 1
    for place, row in enumerate(rows):
        if size + len(row) + 1 > room and place > first:
            yield b"[%b]" % b",".join(rows[first:place])
            first, size = place, 1
        size += len(row) + 1
    yield b"[%b]" % b",".join(rows[first:])
