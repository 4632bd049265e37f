"""The parts of an answer that look back: the baseline, the explanations and the incident."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from maxset.answers.explaining.result import Explanations
from maxset.answers.incidents import IncidentState, IncidentWatch
from maxset.answers.view import View
from maxset.budget import Budget
from maxset.columns import spelling
from maxset.query import MAX_EXPLANATION_SIZE, QueryError
from maxset_consumer.settings.questions import conditions_of, duration_ms, look_back_ms
from maxset_topics.batch import OFFSET_BITS
from maxset_topics.messages import (
    BaselineBounds,
    Example,
    Explained,
    Explanation,
    IncidentNote,
    Partition,
    Question,
)
from maxset_topics.records.conditions import parse_conditions


@dataclass(frozen=True)
class WindowFacts:
    """What a driver knows of a window, beyond its baskets."""

    marked_by: tuple[str, ...] = ()  # the conditions that its marked baskets meet
    name_source: Callable[[int], Partition] = int
    incident: IncidentState | None = None  # None if nobody follows this window and question
    follows_incident: bool = False  # whether this look counts towards it


class Stretches(NamedTuple):
    now: View
    baseline: View | None = None
    bounds: BaselineBounds | None = None
    watch: IncidentWatch | None = None


def stretches_of(view: View, question: Question, incident: IncidentState | None) -> Stretches:
    """`view` reaches back over the window and its baseline."""
    if not question.baseline or not view.duration_ms:
        return Stretches(_damped(view, question))
    window_ms, clock_ms = view.duration_ms - look_back_ms(question), view.clock_ms or 0
    watch = IncidentWatch(window_ms, duration_ms(question.baseline), duration_ms(question.baseline_offset))
    after_ms, until_ms = watch.baseline_stretch(
        incident or IncidentState(), clock_ms, clock_ms - view.duration_ms
    )
    if question.trending and view.times is not None:
        # A stream that is younger than its baseline has not grown.
        after_ms = min(max(after_ms, int(view.times.min(initial=until_ms)) - 1), until_ms - 1)
    baseline = view.stretch((until_ms - after_ms) / 1000, before=(clock_ms - until_ms) / 1000)
    now = _damped(view.stretch(window_ms / 1000), question)
    return Stretches(now, baseline, BaselineBounds(after_ms, until_ms, baseline.weight), watch)


def explain(stretches: Stretches, question: Question, facts: WindowFacts, budget: Budget) -> Explanations:
    conditions = conditions_of(question)
    is_marked = not conditions or conditions == facts.marked_by
    return stretches.now.explain(
        stretches.baseline,
        known=facts.incident.known if facts.incident else (),
        budget=budget,
        condition=None if is_marked else _items_that_meet(conditions, stretches.now),
        trending=question.trending,
        top=question.max_explanations,
        max_size=question.max_size and min(question.max_size, MAX_EXPLANATION_SIZE),
        exclude=question.exclude,
    )


def follow_incident(
    stretches: Stretches, found: Explanations, facts: WindowFacts
) -> tuple[IncidentState | None, IncidentNote | None]:
    """The next state, and what a snapshot says of it."""
    state, event = facts.incident, None
    if state and stretches.watch and facts.follows_incident:
        event, state = stretches.watch.follow(state, found, stretches.now.clock_ms or 0)
    if event:
        return state, IncidentNote(event.opened_ms, event.causes, event.change, event.previous)
    return state, IncidentNote(
        state.opened_ms, state.causes
    ) if state and state.opened_ms is not None else None


def as_messages(found: Explanations, facts: WindowFacts) -> tuple[Explained, list[Explanation]]:
    def example(origin: int) -> Example:
        source, offset = divmod(origin, 1 << OFFSET_BITS)
        return Example(facts.name_source(source), offset)

    whole = Explained(**{name: getattr(found, name) for name in Explained.__struct_fields__})
    return whole, [Explanation(*each[:-1], examples=[*map(example, each.examples)]) for each in found]


def _damped(view: View, question: Question) -> View:
    return view.damped(duration_ms(question.half_life) / 1000) if question.half_life else view


def _items_that_meet(texts: tuple[str, ...], view: View) -> list[str]:
    """A condition that the baskets were not marked by can still be told from their `field=value` items."""
    condition, *others = parse_conditions(texts)
    if others:
        raise QueryError("explain takes one condition, unless they are the analysis's own")
    prefix = f"{condition.path.text}="
    names = [name for name in spelling.decode(view.table.names) if name.startswith(prefix)]
    if view.baskets and not names:
        raise QueryError(
            f"explain: no basket has the field {condition.path.text}, and the analysis has another condition"
        )
    matches = condition.matches([name.removeprefix(prefix) for name in names])
    return [name for name, is_match in zip(names, matches, strict=True) if is_match != condition.negated]
