"""Answers a question about a window with a snapshot, for the worker and for files alike."""

import time
import uuid
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from maxset.query import Cancel, Query
from maxset.result import Result
from maxset.rules import RuleQuery, Rules
from maxset.view import View
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Itemset, Question, Snapshot
from maxset_topics.parts import room_for_lists, split

_THRESHOLDS = ("min_support", "min_count", "top")
_RULE_FILTERS = ("min_confidence", "min_lift", "consequent")


def _given(question: Question) -> dict[str, Any]:
    values = asdict(question)
    return {name: values[name] for name in Question.__struct_fields__ if values[name] is not None}


def with_defaults(question: Question, defaults: Question) -> Question:
    """Fill in what `question` leaves open. A threshold of its own replaces all of the default ones."""
    given, inherited = _given(question), _given(defaults)
    if given.keys() & _THRESHOLDS:
        inherited = {name: value for name, value in inherited.items() if name not in _THRESHOLDS}
    if given.keys() & _RULE_FILTERS:
        inherited["rules"] = True
    return Question(**inherited | given)


def _rule_options(question: Question) -> dict[str, Any]:
    return {name: getattr(question, name) for name in _RULE_FILTERS} | {"top": question.max_rules}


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
    rules: Rules | None
    counts: list[Itemset]

    def parts(self, max_bytes: int) -> list[bytes]:
        """The snapshot as JSON messages of at most `max_bytes`, unless one itemset alone is larger.

        One that no broker would take is left out, and the snapshot says so.
        """
        room = room_for_lists(self.header, max_bytes)
        itemsets = self.result.json_chunks(room, validity=bool(self.header.question.validity))
        chunks = [("itemsets", chunk) for chunk in itemsets]
        if self.rules is not None:
            chunks += [("rules", chunk) for chunk in self.rules.json_chunks(room)]
        chunks.append(("counts", msgspec.json.encode(self.counts)))
        sendable = [chunk for chunk in chunks if len(chunk[1]) <= max(room, SAFE_MESSAGE_BYTES)]
        header = self.header
        if len(sendable) < len(chunks):
            header = replace(header, complete=False, limit=header.limit or "max_message_bytes")
        return split(header, sendable, room)


def answer(
    view: View, question: Question, cover: Snapshot, threads: int | None = None, cancel: Cancel | None = None
) -> Answer:
    """Mine `view`. `cover` says whose window it is and which input it holds."""
    result = view.run(to_query(question, threads), cancel)
    rules = result.rules(**_rule_options(question)) if question.rules else None
    limit = result.limit or (rules.limit if rules is not None else None)
    named = [tuple(sorted(set(items))) for items in question.count or ()]
    counts = [
        Itemset(items, count, count / max(view.baskets, 1))
        for items, count in zip(named, view.counts(named) if named else (), strict=True)
    ]
    header = replace(
        cover,
        id=uuid.uuid4().hex,
        time_ms=time.time_ns() // 1_000_000,
        kind=result.kind,
        question=replace(question, count=None),  # `counts` names them; every part repeats the header
        baskets=result.baskets,
        min_count=result.min_count,
        complete=not (limit or cover.gaps or cover.missing_partitions),
        limit=limit,
    )
    return Answer(header, result, rules, counts)
