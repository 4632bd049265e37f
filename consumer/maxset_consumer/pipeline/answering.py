"""Answers a question about a window with a snapshot, for the worker and for files alike."""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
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
from maxset.store.values import ValuesTooLarge
from maxset_consumer.pipeline import comparing
from maxset_consumer.pipeline.companion_lists import as_arrays, complete_cart, find_companions, rows_within
from maxset_consumer.pipeline.comparing import Stretches, WindowFacts
from maxset_consumer.pipeline.topic_validity import allow_for_the_start
from maxset_consumer.settings.questions import (
    explains,
    given_fields,
    look_back_ms,
    mines_itemsets,
    rule_options,
    seeks_companions,
    to_query,
)
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Explanation, Itemset, Question, Snapshot, TimeBounds
from maxset_topics.parts import room_for_lists, split

_NO_FACTS = WindowFacts()


@dataclass
class Answer:
    """A snapshot whose lists are still in the engine's arrays."""

    header: Snapshot
    budget: Budget
    result: Result | None = None  # None if the question has no use for itemsets
    lists: dict[str, Columns] = field(default_factory=dict)  # by their field in a snapshot
    counts: list[Itemset] = field(default_factory=list)
    explanations: Sequence[Explanation] = ()
    incident: IncidentState | None = None  # as this look leaves it
    companions: list[bytes] = field(default_factory=list)

    def note_limit(self, limit: str | None) -> None:
        if limit and not self.header.limit:
            self.header.limit, self.header.complete = limit, False

    @contextmanager
    def noting_limits(self) -> Iterator[None]:
        """For a step that cannot give part of its answer. What a window holds must not end a worker."""
        try:
            yield
        except OutOfTime:
            self.note_limit("timeout")
        except ValuesTooLarge:
            self.note_limit("value")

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
        chunks += [("companions", array) for array in as_arrays(self.companions, room)]
        chunks.append(("counts", msgspec.json.encode(self.counts)))
        sendable = [chunk for chunk in chunks if len(chunk[1]) <= max(room, SAFE_MESSAGE_BYTES)]
        header = self.header
        if len(sendable) < len(chunks):
            header = replace(header, complete=False, limit=header.limit or "max_message_bytes")
        return split(header, sendable, room)


def add_companions(found: Answer, view: View, question: Question) -> None:
    """Into the snapshot itself, with as many bytes as the most itemsets might take."""
    budget, most_rows = found.budget, to_query(question).max_itemsets
    companions = find_companions(view, question, budget)
    found.companions, limit = rows_within(companions, budget, budget.most_json(most_rows))
    found.header.companions = []
    found.note_limit(limit)


def answer(
    view: View,
    question: Question,
    cover: Snapshot,
    threads: int | None = None,
    cancel: Cancel | None = None,
    seconds_left: float = math.inf,
    facts: WindowFacts = _NO_FACTS,
    list_companions: Callable[[Answer, View, Question], None] | None = add_companions,
) -> Answer:
    """Mine `view`, which holds any baseline too. `cover` says whose it is, which input it holds, and when.

    All of it, and a later comparison of its result, gets the question's timeout or `seconds_left`, whichever
    is less. With no time left, the answer is empty and says so.
    """
    query, stretches = to_query(question, threads), comparing.stretches_of(view, question, facts.incident)
    budget = Budget(query.max_itemsets, cancel, min(question.timeout or math.inf, seconds_left))
    # Every part repeats the question, and `counts` names the sets.
    asked = Question(**given_fields(question) | {"count": None})
    view = stretches.now
    header = replace(
        cover, id=uuid.uuid4().hex, question=asked, baskets=view.weight, complete=not cover.lacks
    )
    found = Answer(header, budget)
    if stretches.bounds and (bounds := cover.time_bounds):
        header.baseline = stretches.bounds
        header.time_bounds = TimeBounds(bounds.after_ms + look_back_ms(question), bounds.clock_ms)
    # Itemsets go last, so that a flood of them cannot use up the time of the rest.
    if explains(question):
        _add_explanations(found, stretches, question, facts)
    if seeks_companions(question):
        header.min_count = question.min_count or 1
        with found.noting_limits():
            if question.cart is not None:
                found.note_limit(complete_cart(view, question, budget, header))
            elif list_companions:
                list_companions(found, view, question)
    if mines_itemsets(question):
        with found.noting_limits():
            found.result = view.run(query, cancel, budget.seconds_left)
            _add_itemsets(found, found.result, stretches, question)
    else:
        _add_counts(found, stretches, question, budget)
    return found


def _add_explanations(found: Answer, stretches: Stretches, question: Question, facts: WindowFacts) -> None:
    ranked = comparing.explain(stretches, question, facts, found.budget)
    found.incident, note = comparing.follow_incident(stretches, ranked, facts)
    found.header.explained, found.explanations = comparing.as_messages(ranked, facts)
    found.header.explanations, found.header.incident = [], note or UNSET
    found.note_limit(ranked.limit)


def _add_itemsets(found: Answer, result: Result, stretches: Stretches, question: Question) -> None:
    header = found.header
    header.kind, header.baskets, header.min_count = result.kind, result.baskets, result.min_count
    found.lists["itemsets"] = result.bare_columns()
    found.note_limit(result.limit)
    _add_counts(found, stretches, question, result.mined.budget)
    with found.noting_limits():
        found.lists["itemsets"] = _itemset_columns(stretches, question, result, header)
    if question.rules:
        rules = result.rules(**rule_options(question))
        found.lists["rules"], header.rules_found = rules.columns(), None if rules.complete else rules.found
        found.note_limit(rules.limit)


def _add_counts(found: Answer, stretches: Stretches, question: Question, budget: Budget) -> None:
    with found.noting_limits():
        found.counts = _named_counts(stretches, question, budget)


def _named_counts(stretches: Stretches, question: Question, budget: Budget) -> list[Itemset]:
    if not (named := [tuple(sorted(set(items))) for items in question.count or ()]):
        return []
    now, baseline = stretches.now, stretches.baseline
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
