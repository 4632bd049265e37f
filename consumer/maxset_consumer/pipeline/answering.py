"""Answers a question about a window with a snapshot, for the worker and for files alike."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import msgspec
import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from maxset.answers.incidents import IncidentState
from maxset.answers.result import Result
from maxset.answers.serialising import Columns, json_arrays
from maxset.answers.view import View
from maxset.budget import Budget, OutOfTime
from maxset.query import Cancel
from maxset_consumer.pipeline import comparing
from maxset_consumer.pipeline.comparing import Stretches, WindowFacts
from maxset_consumer.pipeline.topic_validity import allow_for_the_start
from maxset_consumer.settings.questions import explains, given_fields, look_back_ms, rule_options, to_query
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Explanation, Itemset, Question, Snapshot, TimeBounds
from maxset_topics.parts import room_for_lists, split

_NO_FACTS = WindowFacts()


@dataclass(frozen=True)
class Answer:
    """A snapshot whose lists are still in the engine's arrays."""

    header: Snapshot
    result: Result
    lists: dict[str, Columns]  # by their field in a snapshot
    counts: list[Itemset]
    explanations: Sequence[Explanation] = ()
    incident: IncidentState | None = None  # as this look leaves it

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
        chunks.insert(0, ("explanations", msgspec.json.encode(self.explanations)))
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
    facts: WindowFacts = _NO_FACTS,
) -> Answer:
    """Mine `view`, which holds any baseline too. `cover` says whose it is, which input it holds, and when.

    All of it, and a later comparison of its result, gets the question's timeout or `seconds_left`, whichever
    is less. With no time left, the answer is empty and says so.
    """
    query, stretches = to_query(question, threads), comparing.stretches_of(view, question, facts.incident)
    budget = Budget(query.max_itemsets, cancel, min(question.timeout or math.inf, seconds_left))
    # Explanations go first, so that a flood of itemsets cannot use up their time.
    found = comparing.explain(stretches, question, facts, budget) if explains(question) else None
    result = stretches.now.run(query, cancel, budget.seconds_left)
    limit, lists, counts, rules = result.limit, {"itemsets": result.columns()}, [], None
    try:
        counts = _named_counts(stretches, question, result)
        lists["itemsets"] = _itemset_columns(stretches, question, result, cover)
    except OutOfTime:
        limit = limit or "timeout"
    if question.rules:
        rules = result.rules(**rule_options(question))
        limit, lists["rules"] = limit or rules.limit, rules.columns()
    limit = limit or (None if found is None else found.limit)
    header = replace(
        cover,
        id=uuid.uuid4().hex,
        kind=result.kind,
        # Every part repeats it, and `counts` names them.
        question=Question(**given_fields(question) | {"count": None}),
        baskets=result.baskets,
        min_count=result.min_count,
        complete=not (limit or cover.lacks),
        limit=limit,
        rules_found=rules.found if rules is not None and not rules.complete else None,
    )
    if stretches.bounds and (bounds := cover.time_bounds):
        header.baseline = stretches.bounds
        header.time_bounds = TimeBounds(bounds.after_ms + look_back_ms(question), bounds.clock_ms)
    if found is None:
        return Answer(header, result, lists, counts)
    incident, note = comparing.follow_incident(stretches, found, facts)
    header.explained, explanations = comparing.as_messages(found, facts)
    header.explanations, header.incident = [], note or UNSET
    return Answer(header, result, lists, counts, explanations, incident)


def _named_counts(stretches: Stretches, question: Question, result: Result) -> list[Itemset]:
    if not (named := [tuple(sorted(set(items))) for items in question.count or ()]):
        return []
    now, baseline, budget = stretches.now, stretches.baseline, result.mined.budget
    earlier = baseline.counts(named, budget.step()) if baseline else [None] * len(named)
    return [
        Itemset(items, count, count / (now.weight or 1), baseline_count=old_count)
        for items, count, old_count in zip(named, now.counts(named, budget.step()), earlier, strict=True)
    ]


def _itemset_columns(stretches: Stretches, question: Question, result: Result, cover: Snapshot) -> Columns:
    view, columns = stretches.now, dict(result.columns(validity=bool(question.validity)))
    is_one_stretch = len(cover.offsets) > 1 and cover.scope == "topic" and not cover.closed_before_ms
    if question.validity and view.size and view.times is not None and view.ids is None and is_one_stretch:
        columns["valid_for"] = allow_for_the_start(view, np.asarray(columns["valid_for"]))
    if stretches.baseline:
        columns["baseline_count"] = stretches.baseline.counts_of(result)
    return columns
