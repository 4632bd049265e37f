"""Answers a question about a window with a snapshot, for the worker and for files alike."""

import math
import time
import uuid
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, cast

import msgspec
from msgspec.structs import asdict, replace

from maxset.budget import OutOfTime
from maxset.query import Cancel, Query, RuleQuery
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Itemset, Question, Snapshot
from maxset_topics.parts import room_for_lists, split
lazy from maxset.answers.serialising import Columns, json_arrays
lazy from maxset.result import Result
lazy from maxset.view import View

_THRESHOLDS = ("min_support", "min_count", "top")
_RULE_FILTERS = ("min_confidence", "min_lift", "consequent")


class CappedQuestion(Question, frozen=True):
    """A question whose `max_rules` nobody asked for, so that a list which it cuts is not complete."""


def _given(question: Question) -> dict[str, Any]:
    values = asdict(question)
    return {name: values[name] for name in Question.__struct_fields__ if values[name] is not None}


def with_defaults(question: Question, defaults: Question) -> Question:
    """Fill in what `question` leaves open. A threshold of its own replaces all of the default ones.

    Its `max_rules` is held to the larger of the default `max_rules` and `max_itemsets`, if both are set.
    """
    given, inherited = _given(question), _given(defaults)
    if given.keys() & _THRESHOLDS:
        inherited = {name: value for name, value in inherited.items() if name not in _THRESHOLDS}
    if given.keys() & _RULE_FILTERS:
        inherited["rules"] = True
    if question.max_rules is None:
        return type(defaults)(**inherited | given)
    if defaults.max_rules and defaults.max_itemsets:
        most_rules = max(defaults.max_rules, defaults.max_itemsets)
        if question.max_rules > most_rules:
            return replace(CappedQuestion(**inherited | given), max_rules=most_rules)
    return (CappedQuestion if isinstance(question, CappedQuestion) else Question)(**inherited | given)


def _rule_options(question: Question) -> dict[str, Any]:
    cut = "cap" if isinstance(question, CappedQuestion) else "top"
    return {name: getattr(question, name) for name in _RULE_FILTERS} | {cut: question.max_rules}


@lru_cache(16)  # a round asks the same of thousands of groups
def to_query(question: Question, threads: int | None = None) -> Query:
    """The engine's part of a question. Raises `QueryError` if it makes no sense."""
    RuleQuery.of(**_rule_options(question))
    names = {field.name for field in fields(Query)}
    return Query.of(
        threads=threads, **{name: value for name, value in _given(question).items() if name in names}
    )


@dataclass(frozen=True)
class Answer:
    """A snapshot whose lists are still in the engine's arrays."""

    header: Snapshot
    result: Result
    lists: dict[str, Columns]  # by their field in a snapshot
    counts: list[Itemset]

    def parts(self, max_bytes: int) -> list[bytes]:
        """The snapshot as JSON messages of at most `max_bytes`, unless one itemset alone is larger.

        One that no broker would take is left out, and the snapshot says so.
        """
        room = room_for_lists(self.header, max_bytes)
        chunks = [
            (name, cast(bytes, array))  # any buffer will do, and a copy would take as much memory again
            for name, columns in self.lists.items()
            for array in json_arrays(columns, room)
        ]
        chunks.append(("counts", msgspec.json.encode(self.counts)))
        sendable = [chunk for chunk in chunks if len(chunk[1]) <= max(room, SAFE_MESSAGE_BYTES)]
        header = self.header
        if len(sendable) < len(chunks):
            header = replace(header, complete=False, limit=header.limit or "max_message_bytes")
        return split(header, sendable, room)


def answer(
    view: View,
    question: Question,
    cover: Snapshot,
    threads: int | None = None,
    cancel: Cancel | None = None,
    seconds_left: float = math.inf,
) -> Answer:
    """Mine `view`. `cover` says whose window it is and which input it holds.

    All of it, and a later comparison of its result, gets the question's timeout or `seconds_left`, whichever
    is less. With no time left, the answer is empty and says so.
    """
    result = view.run(to_query(question, threads), cancel, min(question.timeout or math.inf, seconds_left))
    limit, lists, counts, rules = result.limit, {"itemsets": result.columns()}, [], None
    try:
        if named := [tuple(sorted(set(items))) for items in question.count or ()]:
            pairs = zip(named, view.counts(named, result.mined.budget.step()), strict=True)
            counts = [Itemset(items, count, count / max(view.baskets, 1)) for items, count in pairs]
        if question.validity:
            lists["itemsets"] = result.columns(validity=True)
    except OutOfTime:
        limit = limit or "timeout"
    if question.rules:
        rules = result.rules(**_rule_options(question))
        limit, lists["rules"] = limit or rules.limit, rules.columns()
    header = replace(
        cover,
        id=uuid.uuid4().hex,
        time_ms=time.time_ns() // 1_000_000,
        kind=result.kind,
        question=Question(
            **_given(question) | {"count": None}
        ),  # every part repeats it, and `counts` names them
        baskets=result.baskets,
        min_count=result.min_count,
        complete=not (limit or cover.gaps or cover.missing_partitions),
        limit=limit,
        rules_found=rules.found if rules is not None and not rules.complete else None,
    )
    return Answer(header, result, lists, counts)
