"""Works out what one window's companions need sent. It is part of a mining job."""

from dataclasses import dataclass, field

from maxset.answers.companions.sending import Sent, update_for
from maxset.answers.view import View
from maxset_consumer.pipeline.answering import Answer
from maxset_consumer.pipeline.companion_lists import find_companions
from maxset_topics.companions import keyed_values
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Question


@dataclass(eq=False)
class CompanionUpdate:
    before: Sent | None
    margin: float
    # The outcome, unless a limit cut the companions:
    after: Sent | None = None
    is_exact: bool = False
    values: dict[str, bytes | None] = field(default_factory=dict)  # by item

    def work_out(self, found: Answer, view: View, question: Question) -> None:
        companions = find_companions(view, question, found.budget, runners_up=question.companions or 0)
        found.note_limit(companions.limit)
        if not companions.complete:
            return
        chosen, left, self.after, self.is_exact = update_for(
            companions, self.before, self.margin, near_ties=True
        )
        self.values = dict.fromkeys(left)
        values = keyed_values(found.header, companions.json_rows(chosen))
        for item, value in zip(companions.names(chosen), values, strict=True):
            is_sendable = len(value) <= SAFE_MESSAGE_BYTES
            self.values[item] = value if is_sendable else None
            found.note_limit(None if is_sendable else "max_message_bytes")
