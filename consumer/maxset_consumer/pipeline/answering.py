"""Answers a question about a window with a snapshot, for the worker and for files alike."""

import math
import uuid
from dataclasses import dataclass
from typing import cast

import msgspec
import numpy as np
from msgspec.structs import replace

from maxset.answers.result import Result
from maxset.answers.serialising import Columns, json_arrays
from maxset.answers.view import View
from maxset.budget import OutOfTime
from maxset.query import Cancel
from maxset_consumer.pipeline.topic_validity import allow_for_the_start
from maxset_consumer.settings.questions import given_fields, rule_options, to_query
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Itemset, Question, Snapshot
from maxset_topics.parts import room_for_lists, split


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
    """Mine `view`. `cover` says whose window it is, which input it holds, and when.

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
            lists["itemsets"] = columns = dict(result.columns(validity=True))
            is_one_stretch = len(cover.offsets) > 1 and cover.scope == "topic" and not cover.closed_before_ms
            if view.size and view.times is not None and is_one_stretch:
                columns["valid_for"] = allow_for_the_start(view, np.asarray(columns["valid_for"]))
    except OutOfTime:
        limit = limit or "timeout"
    if question.rules:
        rules = result.rules(**rule_options(question))
        limit, lists["rules"] = limit or rules.limit, rules.columns()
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
    return Answer(header, result, lists, counts)
